//! Some of the lines of one file.

use std::ops::RangeInclusive;

/// Line numbers, which start at 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LineSet(Vec<u32>);

impl LineSet {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, line: u32) -> bool {
        self.0.binary_search(&line).is_ok()
    }

    /// In ascending order.
    pub(crate) fn within(&self, lines: RangeInclusive<u32>) -> &[u32] {
        let rest = &self.0[self.0.partition_point(|line| line < lines.start())..];
        &rest[..rest.partition_point(|line| line <= lines.end())]
    }
}

impl FromIterator<u32> for LineSet {
    fn from_iter<I: IntoIterator<Item = u32>>(lines: I) -> LineSet {
        let mut lines = Vec::from_iter(lines);
        lines.sort_unstable();
        lines.dedup();
        LineSet(lines)
    }
}
