//! Making a raw profile of counters that were copied out of a program's memory.

use super::withheld::ProgramRecords;
use super::written::Written;
use crate::base::error::{Error, Result, Warning};
use crate::base::limits::reserve;
use crate::instr::format::raw::{MARKER_PADDING, RawRecord, counters_only};

/// One way to read a dump, without the markers.
#[derive(Clone, Copy, PartialEq)]
struct Reading<'a> {
    counters: &'a [u8],
    bitmaps: Option<&'a [u8]>,
}

impl ProgramRecords {
    /// A correlated raw profile of this program, and what it distorts. `dump` has the counters, and
    /// perhaps the bitmaps after them.
    pub(crate) fn profile_from(&self, dump: &[u8]) -> Result<(Vec<u8>, Option<Warning>)> {
        if self.all.records.is_empty() {
            return Err(Error::invalid_input(format!("{} has no function records", self.label))
                .help("keep its __llvm_prf_data and __llvm_prf_names sections when linking"));
        }
        let Some((spec, flags)) = self.header else {
            return Err(Error::invalid_input(format!(
                "{} has no symbol __llvm_profile_raw_version to tell how it was instrumented",
                self.label
            ))
            .help(
                "do not strip it, and link with -Wl,-u,__llvm_profile_raw_version, or with \
                 lld-link's /include:__llvm_profile_raw_version",
            ));
        };
        let mut readings = Vec::from_iter(
            [true, false].into_iter().filter_map(|is_whole| self.read_dump(dump, is_whole)),
        );
        readings.dedup();
        let &Reading { counters, bitmaps } = readings.first().ok_or_else(|| self.misfit(dump))?;
        let loss = if readings.len() > 1 {
            let cause = "the dump is taken for the counters with their markers and no MC/DC \
                         bitmaps, but it has the size of the counters and bitmaps without markers too";
            Some(Warning::new(cause).help("dump the whole section .lprfc, and append the bitmaps"))
        } else {
            let cause = "the dump has no MC/DC bitmaps, so no condition would count as covered";
            let loss = Warning::new(cause).help("append the section __llvm_prf_bits to it");
            bitmaps.is_none().then_some(loss)
        };
        let size = usize::try_from(self.bitmaps.size()).unwrap_or(usize::MAX);
        let mut bitmaps = bitmaps.unwrap_or_default().to_vec();
        reserve(&mut bitmaps, size, "bitmaps")?;
        bitmaps.resize(size, 0);
        Ok((counters_only(spec, flags, self.machine, self.id(), counters, &bitmaps), loss))
    }

    /// Whether its runs would also profile values, which no dump of counters has.
    pub(crate) fn has_value_sites(&self) -> bool {
        self.all.records.iter().any(RawRecord::has_sites)
    }

    /// Nothing if the dump cannot have its markers, or lack them, as `is_whole` says.
    fn read_dump<'a>(&self, dump: &'a [u8], is_whole: bool) -> Option<Reading<'a>> {
        let (counters, rest) = split_off(dump, &self.counters, is_whole)?;
        if self.all.follows_marker {
            let (padding, words) = counters.split_at_checked(MARKER_PADDING as usize)?;
            // A bitmap in the place of the last counter's top byte would make that count absurd.
            let top =
                words.last().filter(|_| is_whole && rest.is_empty() && self.bitmaps.size() > 0);
            padding.iter().chain(top).all(|&byte| byte == 0).then_some(())?;
        }
        let bitmaps = [is_whole, false].into_iter().find_map(|is_whole| {
            let (bitmaps, rest) = split_off(rest, &self.bitmaps, is_whole)?;
            rest.is_empty().then_some(bitmaps)
        });
        (bitmaps.is_some() || rest.is_empty()).then_some(Reading { counters, bitmaps })
    }

    fn misfit(&self, dump: &[u8]) -> Error {
        let bitmaps = match self.bitmaps.size() {
            0 => String::new(),
            size => format!(" and {size} of bitmaps"),
        };
        let markers = if self.counters.has_markers { ", between marker bytes of zero" } else { "" };
        Error::invalid_input(format!(
            "the dump has {} bytes, but {} has {} bytes of counters{bitmaps}{markers}",
            dump.len(),
            self.label,
            self.counters.size()
        ))
        .help("dump all of the __llvm_prf_cnts section, from this very build")
    }
}

/// The bytes of `section` that `dump` starts with, and what follows. With `is_whole`, the dump has
/// the section's markers too.
fn split_off<'a>(
    dump: &'a [u8],
    section: &Written,
    is_whole: bool,
) -> Option<(&'a [u8], &'a [u8])> {
    let marker: &[u8] = if is_whole && section.has_markers { &[0] } else { &[] };
    let (own, rest) =
        dump.strip_prefix(marker)?.split_at_checked(section.size().try_into().ok()?)?;
    Some((own, rest.strip_prefix(marker)?))
}
