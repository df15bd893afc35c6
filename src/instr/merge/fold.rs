//! The general path of a merge: records are added one by one, by name and function hash.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroU64;

use hashbrown::HashMap;

use crate::base::error::{Result, Warning, quoted};
use crate::base::prefetch;
use crate::instr::model::{
    FunctionHash, MAX_COUNT, Pseudo, RecordData, Records, ValueCount, ValueKind,
};
use crate::names::{NameId, NameTable};

/// A file stores a site's number of entries in one byte.
const MAX_SITE_ENTRIES: usize = 255;
/// Records whose sums are fetched from memory before any is added to.
const BATCH: usize = 128;
const LOOKAHEAD: usize = 12;
const NO_ROW: u32 = u32::MAX;

#[derive(Clone, Default)]
pub(super) struct Fold {
    records: Records,
    /// By name, the row of the first record with that name.
    first_rows: Vec<u32>,
    other_rows: HashMap<(NameId, FunctionHash), u32>,
    /// A site that only one record fed keeps its entries, and their order, in `records`.
    is_site_summed: Vec<bool>,
    site_totals: SiteTotals,
    entries: Vec<ValueCount>,
    /// At least the sum of all counts so far. While that is itself a count, there is no overflow and
    /// no pseudo count, so the records of an object file that two inputs share are added in one go.
    mass: u128,
    /// By row, with the first input that caused it.
    troubles: BTreeMap<(u32, Trouble), Option<usize>>,
}

impl Fold {
    /// Checks that `incoming` would fit even if all of it were new, so that `add` cannot fail.
    pub(super) fn check_room_for(&self, incoming: &Records) -> Result<()> {
        self.records.check_room_for(incoming)
    }

    pub(super) fn add(&mut self, incoming: Records, weight: NonZeroU64, input: Option<usize>) {
        if self.records.is_empty() && weight == NonZeroU64::MIN {
            self.make_ready_for(&incoming, weight);
            return self.adopt(incoming, input);
        }
        self.add_copies(&incoming, weight, input);
    }

    fn make_ready_for(&mut self, incoming: &Records, weight: NonZeroU64) {
        let names = (0..incoming.len()).map(|row| incoming.key(row).0.index() + 1).max();
        self.first_rows.resize(names.unwrap_or(0).max(self.first_rows.len()), NO_ROW);
        self.mass = self.mass.saturating_add(incoming.mass().saturating_mul(weight.get().into()));
    }

    pub(super) fn add_copies(
        &mut self,
        incoming: &Records,
        weight: NonZeroU64,
        input: Option<usize>,
    ) {
        self.make_ready_for(incoming, weight);
        let is_plain = self.mass <= MAX_COUNT.into();
        let (mut at, mut runs) = (0, Vec::new());
        while at < incoming.len() {
            let end = incoming.len().min(at + BATCH);
            while at < end {
                self.prefetch_for(incoming, at);
                let (name, hash) = incoming.key(at);
                let row = self.claim_row(name, hash, self.records.len() as u32);
                let run = row.filter(|_| is_plain);
                let run = run.map(|row| self.records.alike_run(row as usize, incoming, at));
                match (row, run) {
                    (Some(row), Some(run)) if run.rows > 0 => {
                        self.records.prefetch_counters(row as usize);
                        at += run.rows - 1;
                        runs.push(run);
                    }
                    (Some(row), _) => self.add_to(row, incoming.get(at), weight.get(), input),
                    (None, _) => self.insert(incoming.get(at), weight.get()),
                }
                at += 1;
            }
            self.records.add_runs(&mut runs, incoming, weight.get());
        }
    }

    /// Prefetches the rows of the records after `at`. Finding a row takes two loads, so the first
    /// is fetched twice as far ahead.
    #[inline(always)]
    fn prefetch_for(&self, incoming: &Records, at: usize) {
        let name = |ahead: usize| incoming.key((at + ahead).min(incoming.len() - 1)).0.index();
        prefetch::item(&self.first_rows, name(2 * LOOKAHEAD));
        self.records.prefetch_row(self.first_rows[name(LOOKAHEAD)] as usize);
    }

    /// Takes the first input's columns as they are, and folds only its repeated records.
    fn adopt(&mut self, incoming: Records, input: Option<usize>) {
        let mut repeated = Records::default();
        self.records = incoming;
        let mut kept = 0;
        for row in 0..self.records.len() {
            let (name, hash) = self.records.key(row);
            // Rows move up as repeated ones are dropped, and `claim_row` must see them there.
            self.records.copy_row(row, kept);
            let is_new = self.claim_row(name, hash, kept as u32).is_none();
            if !is_new {
                repeated
                    .push_copy(name, self.records.get(kept))
                    .expect("a part fits where the whole did");
            }
            kept += usize::from(is_new);
        }
        self.records.truncate(kept);
        if !repeated.is_empty() {
            self.add(repeated, NonZeroU64::MIN, input);
        }
    }

    /// The row that has this name and hash. If there is none, it will be `new_row`.
    #[inline(always)]
    fn claim_row(&mut self, name: NameId, hash: FunctionHash, new_row: u32) -> Option<u32> {
        let first = &mut self.first_rows[name.index()];
        let row = if *first == NO_ROW {
            *first = new_row;
            new_row
        } else if self.records.key(*first as usize).1 == hash {
            *first
        } else {
            *self.other_rows.entry((name, hash)).or_insert(new_row)
        };
        (row != new_row).then_some(row)
    }

    fn insert(&mut self, record: RecordData<'_>, weight: u64) {
        let (row, first_site) = (self.records.len(), self.records.site_count());
        self.records.push_copy(record.name, record).expect("`check_room_for` was called");
        if weight == 1 || Pseudo::of(record.counters).is_some() {
            return;
        }
        self.records.counters_mut(row).fill(0);
        self.add_counters(row as u32, record.counters, weight);
        for entry in self.records.entries_from_mut(first_site) {
            entry.count = entry.count.saturating_mul(weight);
        }
    }

    fn add_to(&mut self, row: u32, record: RecordData<'_>, weight: u64, input: Option<usize>) {
        let known = self.records.get(row as usize);
        let has_extra = known.has_extra() || record.has_extra();
        if known.counters.len() != record.counters.len() {
            return self.note(row, Trouble::Counters, input);
        }
        match (Pseudo::of(known.counters), Pseudo::of(record.counters)) {
            (None, None) => {}
            (Some(_), Some(Pseudo::Hot)) => {
                return self.records.counters_mut(row as usize)[0] = u64::MAX;
            }
            (Some(_), Some(Pseudo::Warm)) => return,
            _ => return self.note(row, Trouble::Pseudo, input),
        }
        self.add_counters(row, record.counters, weight);
        if has_extra {
            self.add_extra(row, record, weight, input);
        }
    }

    #[inline(always)]
    fn add_counters(&mut self, row: u32, counters: &[u64], weight: u64) {
        let mut has_overflowed = false;
        for (total, &count) in self.records.counters_mut(row as usize).iter_mut().zip(counters) {
            let sum = total.saturating_add(count.saturating_mul(weight));
            has_overflowed |= sum > MAX_COUNT;
            *total = sum.min(MAX_COUNT);
        }
        if has_overflowed {
            // Which input tips a sum over depends on how the threads grouped them.
            self.note(row, Trouble::Overflow, None);
        }
    }

    fn add_extra(&mut self, row: u32, record: RecordData<'_>, weight: u64, input: Option<usize>) {
        let bitmap = self.records.bitmap_mut(row as usize);
        if bitmap.len() != record.bitmap().len() {
            return self.note(row, Trouble::Bitmap, input);
        }
        bitmap.iter_mut().zip(record.bitmap()).for_each(|(total, byte)| *total |= byte);
        let uniformity = self.records.uniformity_mut(row as usize);
        uniformity.iter_mut().zip(record.uniformity()).for_each(|(total, byte)| *total &= byte);
        self.is_site_summed.resize(self.records.site_count(), false);
        for kind in ValueKind::ALL {
            let sites = self.records.get(row as usize).site_ids(kind);
            if sites.len() != record.site_ids(kind).len() {
                self.note(row, Trouble::Sites, input);
                continue;
            }
            for (site, incoming) in sites.zip(record.sites(kind)) {
                let is_first_sum = !std::mem::replace(&mut self.is_site_summed[site], true);
                let original = if is_first_sum { self.records.site(site) } else { &[] };
                for (entries, weight) in [(original, 1), (incoming, weight)] {
                    entries.clone_into(&mut self.entries);
                    self.site_totals.add(site, &mut self.entries, weight);
                }
            }
        }
    }

    #[cold]
    fn note(&mut self, row: u32, trouble: Trouble, input: Option<usize>) {
        self.troubles.entry((row, trouble)).or_insert(input);
    }

    /// Puts each site's commonest values first.
    pub(super) fn finish(mut self) -> Folded {
        let mut totals = self.site_totals.into_sorted();
        self.records.edit_sites(|site, entries| {
            if self.is_site_summed.get(site) == Some(&true) {
                entries.clear();
                entries.extend(totals.take(site));
            }
            entries.sort_by_key(|entry| Reverse(entry.count));
            entries.truncate(MAX_SITE_ENTRIES);
        });
        let troubles = self.troubles.into_iter();
        let troubles = troubles
            .map(|((row, trouble), input)| (self.records.key(row as usize), trouble, input));
        Folded { troubles: troubles.collect(), records: self.records }
    }
}

const MAX_WARNINGS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    Counters,
    Pseudo,
    Bitmap,
    Sites,
    Overflow,
}

impl Trouble {
    fn describe(self) -> &'static str {
        match self {
            Trouble::Counters => {
                "has the same hash as an earlier record but another number of counters (counter mismatch), and is dropped; do the inputs come from different builds?"
            }
            Trouble::Pseudo => {
                "has real counts in one input and a pseudo count in another; the earlier is kept"
            }
            Trouble::Bitmap => {
                "has another bitmap size than an earlier record; only its counters are added"
            }
            Trouble::Sites => {
                "has another number of value sites than an earlier record; those values are dropped"
            }
            Trouble::Overflow => "has a counter overflow; the sum stops at 2^64-3",
        }
    }
}

/// Records that take no more additions, and what went wrong in adding to them.
#[derive(Default)]
pub(super) struct Folded {
    pub(super) records: Records,
    /// Each with its record, and the first input that caused it.
    pub(super) troubles: Vec<((NameId, FunctionHash), Trouble, Option<usize>)>,
}

impl Folded {
    /// Appends records of other names, whose own table was appended at `first_name`.
    #[cfg(feature = "cli")]
    pub(super) fn append(
        &mut self,
        other: Folded,
        first_name: usize,
    ) -> crate::base::error::Result<()> {
        let moved = |name: NameId| NameId::at(first_name + name.index());
        for ((name, hash), trouble, input) in other.troubles {
            self.troubles.push(((moved(name), hash), trouble, input));
        }
        other
            .records
            .iter()
            .try_for_each(|record| self.records.push_copy(moved(record.name), record))
    }

    /// Gives the warnings by name, since rows depend on the path that a merge took.
    pub(super) fn into_records(
        mut self,
        names: &NameTable,
        warnings: &mut Vec<Warning>,
    ) -> Records {
        self.troubles
            .sort_unstable_by_key(|&((name, hash), trouble, _)| (names.bytes(name), hash, trouble));
        for &((name, _), trouble, input) in self.troubles.iter().take(MAX_WARNINGS) {
            let name = quoted(names.bytes(name));
            let warning = Warning::new(format!("function {name} {}", trouble.describe()));
            warnings.push(input.into_iter().fold(warning, Warning::about));
        }
        if let Some(more @ 1..) = self.troubles.len().checked_sub(MAX_WARNINGS) {
            warnings.push(Warning::new(format!("and {more} more mismatches or overflows")));
        }
        self.records
    }
}

/// A value can repeat in a site, above all the 0 of unknown targets. Summed into one entry they
/// would outrank known targets, so each input's largest is added to the largest, and so on.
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

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::names::NameTable;

    #[test]
    fn adding_runs_equals_adding_record_by_record() {
        let mut names = NameTable::default();
        let ids: Vec<_> =
            (0..300).map(|at| names.intern(format!("f{at}").as_bytes()).unwrap()).collect();
        for seed in 0..40 {
            let rng = &mut Rng::with_seed(seed);
            let (mut fast, mut plain) =
                (Fold::default(), Fold { mass: u128::MAX, ..Fold::default() });
            for input in 0..6 {
                let (mut records, mut at) = (Records::default(), 0);
                for _ in 0..400 {
                    at = if rng.u8(..20) == 0 { rng.usize(..300) } else { (at + 1) % 300 };
                    let mut rarely = || rng.u8(..40) == 0;
                    let (hash, more, has_bitmap) = (rarely(), rarely(), rarely());
                    let most = if seed % 8 == 0 && input > 3 { u64::MAX } else { rng.u64(..2) * 9 };
                    let counters = (0..=at % 3 + usize::from(more)).map(|_| rng.u64(..=most));
                    records.push(ids[at], u64::from(hash).into(), counters).unwrap();
                    records.attach_bitmap([1].into_iter().take(has_bitmap.into())).unwrap();
                }
                let weight = NonZeroU64::new(rng.u64(1..3)).unwrap();
                fast.add(records.clone(), weight, Some(input));
                plain.add(records, weight, Some(input));
            }
            assert_eq!(fast.troubles, plain.troubles);
            for (fast, plain) in fast.records.iter().zip(plain.records.iter()) {
                assert_eq!((fast.name, fast.counters), (plain.name, plain.counters), "seed {seed}");
            }
        }
    }
}
