//! Raw profiles from dumps of a program's counter section.

use super::Program;
use crate::error::{Error, Result};
use crate::format::raw::{RawRecord, counters_only};

impl Program {
    /// A correlated raw profile of this program. `dump` has its counters, and perhaps its bitmaps
    /// after them. Adds to `losses` what such a profile lacks.
    pub(crate) fn profile_from(&self, dump: &[u8], losses: &mut Vec<&str>) -> Result<Vec<u8>> {
        if self.all.records.is_empty() {
            return Err(Error::invalid_input(format!("{} has no function records", self.label))
                .help("keep its __llvm_prf_data and __llvm_prf_names sections when linking"));
        }
        let Some((spec, flags)) = self.header else {
            return Err(Error::invalid_input(format!(
                "{} has no symbol __llvm_profile_raw_version to tell how it was instrumented",
                self.label
            ))
            .help("do not strip it, and link with -Wl,-u,__llvm_profile_raw_version"));
        };
        let (counter_bytes, bitmap_bytes) = (self.counter_bytes, self.bitmap_bytes);
        let bitmaps_in_dump = (dump.len() as u64).checked_sub(counter_bytes);
        if bitmaps_in_dump.is_none_or(|size| size != 0 && size != bitmap_bytes) {
            let bitmaps = match bitmap_bytes {
                0 => String::new(),
                size => format!(" and {size} of bitmaps"),
            };
            return Err(Error::invalid_input(format!(
                "the dump has {} bytes, but {} has {counter_bytes} bytes of counters{bitmaps}",
                dump.len(),
                self.label
            ))
            .help("dump all of the __llvm_prf_cnts section, from this very build"));
        }
        let (counters, dumped_bitmaps) = dump.split_at(counter_bytes as usize);
        let mut bitmaps = dumped_bitmaps.to_vec();
        if bitmaps.is_empty() && bitmap_bytes > 0 {
            losses.push("MC/DC bitmaps, so no condition counts as covered; append the __llvm_prf_bits section");
            let size = usize::try_from(bitmap_bytes).unwrap_or(usize::MAX);
            crate::limits::reserve(&mut bitmaps, size, "bitmaps")?;
            bitmaps.resize(size, 0);
        }
        if self.all.records.iter().any(RawRecord::has_sites) {
            losses.push("value profiles, so indirect calls and memory sizes stay unprofiled");
        }
        Ok(counters_only(spec, flags, self.machine, self.id(), counters, &bitmaps))
    }
}
