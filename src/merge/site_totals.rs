//! Sums of value-site entries, in any order of addition.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::profile::ValueCount;

/// A value can repeat in a site, above all the 0 of unknown targets. Summed into one entry they
/// would outrank known targets, so each input's largest is added to the largest, and so on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    site: u32,
    value: u64,
    rank: u32,
}

#[derive(Clone, Default)]
pub(super) struct SiteTotals(HashMap<Key, u64>);

impl SiteTotals {
    /// Adds one input's entries for `site`, and leaves them reordered.
    pub(super) fn add(&mut self, site: usize, entries: &mut [ValueCount], weight: u64) {
        entries.sort_unstable_by_key(|entry| (entry.value, Reverse(entry.count)));
        for equal in entries.chunk_by(|a, b| a.value == b.value) {
            for (entry, rank) in equal.iter().zip(0..) {
                let total =
                    self.0.entry(Key { site: site as u32, value: entry.value, rank }).or_default();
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

pub(super) struct SortedTotals(std::iter::Peekable<std::vec::IntoIter<(Key, u64)>>);

impl SortedTotals {
    /// The entries of `site` by ascending value. Take every site, in ascending order.
    pub(super) fn take(&mut self, site: usize) -> impl Iterator<Item = ValueCount> {
        std::iter::from_fn(move || self.0.next_if(|(key, _)| key.site as usize == site))
            .map(|(key, count)| ValueCount { value: key.value, count })
    }
}
