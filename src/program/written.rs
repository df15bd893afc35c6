//! Which bytes of a linked program's memory a run writes to its profile.

use std::ops::Range;

use object::BinaryFormat;

use super::{Image, Part};
use crate::instr::format::raw::Extent;

/// The counters or the bitmaps.
#[derive(Clone, Debug)]
pub(super) struct Written {
    pub(super) addresses: Range<u64>,
    /// Whether the section has a byte more at each end, as LLVM's runtime for Windows adds.
    pub(super) has_markers: bool,
}

impl Written {
    /// `claims` are the records' parts of the section. They tell what its name cannot.
    pub(super) fn of(
        image: &Image<'_>,
        part: Part,
        claims: impl Iterator<Item = Extent> + Clone,
    ) -> Written {
        let (section, claims) = (image.span(part), claims.filter(|claim| claim.count > 0));
        let first = claims.clone().map(|claim| claim.offset).min();
        let (addresses, has_markers) = match (image.format(), first) {
            // The MSVC runtime has the linker merge the bitmaps into `.data`.
            (BinaryFormat::Pe, Some(first)) if section.is_empty() && part == Part::Bitmaps => {
                let ends = claims.map(|claim| claim.offset.saturating_add(claim.count.into()));
                (first..ends.max().unwrap_or(first), false)
            }
            (BinaryFormat::Pe, _)
                if first != Some(section.start) && section.end - section.start >= 2 =>
            {
                (section.start + 1..section.end - 1, true)
            }
            _ => (section, false),
        };
        Written { addresses, has_markers }
    }

    pub(super) fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// Makes an extent count from the first byte that is written.
    pub(super) fn rebase(&self, extent: &mut Extent) {
        extent.offset = extent.offset.wrapping_sub(self.addresses.start);
    }
}
