//! The distribution of counts, from which a compiler takes its hot and cold thresholds.

use super::functions::Function;
use super::samples::{Attributes, Checksum, Samples};
use crate::instr::model::summary::{DEFAULT_CUTOFFS, Summary, cutoff_counts};

/// The cutoff whose minimum count is the threshold for "cold".
pub(crate) const COLD_CUTOFF: u32 = 999_999;

/// A line counts as a counter, and head samples as a first count. As in LLVM, the contexts of one
/// function count as one record.
pub(super) fn summarize(functions: &[&Function]) -> Summary {
    if functions.iter().all(|function| function.context.callers.is_empty()) {
        return summarize_bases(functions.iter().copied(), collect_counts);
    }
    let copies = functions.iter().map(|&function| {
        // Otherwise the order of the contexts would decide which version of a function counts.
        let mut copy = function.clone();
        copy.samples.walk_mut(&mut |samples| samples.checksum = Checksum::NONE);
        copy
    });
    summarize_bases(super::contexts::bases(copies, &mut Default::default()).list(), collect_counts)
}

/// The summary if every inlinee is also counted in its own function. Nesting can leave such a
/// profile, and only a pre-inlined one has attributes in its file to say so.
pub(super) fn without_inlinees(functions: &[Function]) -> Summary {
    summarize_bases(functions, collect_own_counts)
}

fn summarize_bases<'a>(
    functions: impl IntoIterator<Item = &'a Function>,
    collect_counts: fn(&Samples, &mut Vec<u64>),
) -> Summary {
    let mut summary = Summary::default();
    let mut counts = Vec::new();
    for function in functions {
        summary.records += 1;
        summary.max_first_count = summary.max_first_count.max(function.samples.head);
        collect_counts(&function.samples, &mut counts);
    }
    counts.sort_unstable();
    summary.counters = counts.len() as u64;
    summary.max_count = counts.last().copied().unwrap_or(0);
    summary.total_count = counts.iter().copied().fold(0, u64::wrapping_add);
    let descending = counts.chunk_by(u64::eq).rev().map(|equal| (equal[0], equal.len() as u64));
    summary.cutoffs = cutoff_counts(descending, summary.total_count, &DEFAULT_CUTOFFS);
    summary
}

impl Summary {
    /// The least count among those that make up `cutoff` millionths of the total.
    pub(crate) fn min_count_at(&self, cutoff: u32) -> u64 {
        let entry = self.cutoffs.iter().find(|entry| entry.cutoff >= cutoff.into());
        entry.map_or(0, |entry| entry.min_count)
    }
}

fn collect_own_counts(samples: &Samples, counts: &mut Vec<u64>) {
    counts.extend(samples.lines.iter().map(|line| line.count));
}

fn collect_counts(samples: &Samples, counts: &mut Vec<u64>) {
    collect_own_counts(samples, counts);
    for inlinee in &samples.inlinees {
        if !inlinee.samples.attributes.has(Attributes::COPIED_INTO_BASE) {
            collect_counts(&inlinee.samples, counts);
        }
    }
}

/// A function's lines in figures, with those of its inlinees.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Heat {
    pub(crate) sum: u64,
    pub(crate) max: u64,
    pub(crate) hot_lines: u64,
}

impl Heat {
    pub(crate) fn of(samples: &Samples, hot_threshold: u64) -> Heat {
        let mut heat = Heat::default();
        samples.walk(&mut |samples| {
            for line in &samples.lines {
                heat.sum = heat.sum.saturating_add(line.count);
                heat.max = heat.max.max(line.count);
                heat.hot_lines += u64::from(line.count >= hot_threshold);
            }
        });
        heat
    }
}
