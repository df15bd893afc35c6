//! Adding up the entries of value sites.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::instr::model::ValueCount;

/// The 0 of unknown targets can repeat in a site. Summed into one entry they would outrank known
/// targets, so each input's largest is added to the largest, and so on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct SiteKey {
    site: u32,
    value: u64,
    rank: u32,
}

/// Sums of value-site entries, in any order of addition.
#[derive(Clone, Default)]
pub(super) struct SiteTotals(HashMap<SiteKey, u64>);

impl SiteTotals {
    /// Adds one input's entries for `site`, and leaves them reordered.
    pub(super) fn add(&mut self, site: usize, entries: &mut [ValueCount], weight: u64) {
        entries.sort_unstable_by_key(|entry| (entry.value, Reverse(entry.count)));
        for equal in entries.chunk_by(|a, b| a.value == b.value) {
            for (entry, rank) in equal.iter().zip(0..) {
                let total = self
                    .0
                    .entry(SiteKey { site: site as u32, value: entry.value, rank })
                    .or_default();
                *total = total.saturating_add(entry.count.saturating_mul(weight));
            }
        }
    }

    pub(super) fn into_sorted(self) -> SortedTotals {
        let mut totals: Vec<_> = self.0.into_iter().collect();
        totals.sort_unstable();
        SortedTotals(totals.into_iter().peekable())
    }
}

pub(super) struct SortedTotals(std::iter::Peekable<std::vec::IntoIter<(SiteKey, u64)>>);

impl SortedTotals {
    /// The entries of `site` by ascending value. Take every site, in ascending order.
    pub(super) fn take(&mut self, site: usize) -> impl Iterator<Item = ValueCount> {
        std::iter::from_fn(move || self.0.next_if(|(key, _)| key.site as usize == site))
            .map(|(key, count)| ValueCount { value: key.value, count })
    }
}

/// Makes one entry of each value that repeats, except for 0. `scratch` only saves allocations.
#[inline]
pub(super) fn sum_repeated_values(entries: &mut Vec<ValueCount>, scratch: &mut Vec<u64>) {
    if entries.len() < 2 {
        return;
    }
    scratch.clear();
    scratch.extend(entries.iter().map(|entry| entry.value).filter(|&value| value != 0));
    scratch.sort_unstable();
    if scratch.windows(2).any(|pair| pair[0] == pair[1]) {
        entries.sort_by_key(|entry| entry.value);
        entries.dedup_by(|later, first| {
            let repeats = later.value == first.value && later.value != 0;
            if repeats {
                first.count = first.count.saturating_add(later.count);
            }
            repeats
        });
    }
}
