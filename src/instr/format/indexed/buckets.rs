//! Which names and records go in which bucket.
//!
//! The order of the names within a bucket.
//!
//! Readers accept any. This is LLVM's, so that equal profiles are equal files, and `show` lists them
//! alike. LLVM enters the names in byte order into a table that starts at 64 buckets and doubles when
//! three quarters full. An entry goes to its bucket's front, and each move to a new table reverses
//! the buckets. So all that matters of a name's rank is how many moves come after it, and the names
//! need no sorting: they are only parted at the ranks where the table moves.

use std::cmp::Ordering;

use crate::base::{parallel, prefetch};
use crate::instr::format::selection::Selection;
use crate::instr::model::{Profile, RecordData};
use crate::names::{Name, NameId, NameTable};

/// Buckets encoded in one go: few enough to stay in the processor's cache.
const PIECE: usize = if cfg!(test) { 16 } else { 2048 };
const LOOKAHEAD: usize = 8;
const NO_ROW: u32 = u32::MAX;

/// A name to write.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    name: NameId,
    /// Its only record, or `NO_ROW` if it has several.
    row: u32,
    /// Counted from its piece's first.
    pub(super) bucket: u32,
}

pub(super) struct Buckets<'a> {
    profile: &'a Profile,
    pub(super) len: usize,
    pub(super) used: usize,
    /// The size of all names together.
    pub(super) name_bytes: u64,
    /// Piece by piece, and in no order within one.
    slots: Vec<Slot>,
    piece_starts: Vec<u32>,
    /// The rows of the names that have several, by name and precedence.
    versions: Vec<(NameId, u32)>,
    order: ChainOrder,
}

/// Turns counts into the sums of those before them.
fn accumulate(counts: &mut [u32]) {
    counts.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));
}

impl<'a> Buckets<'a> {
    pub(super) fn new(selection: &Selection<'a>) -> Buckets<'a> {
        let profile = selection.profile;
        let (table, records) = (&profile.names, &profile.contents.records);
        let (mut rows, mut versions) = (vec![NO_ROW; table.len()], Vec::new());
        for row in selection.among(selection.all_rows()) {
            let name = records.key(row).0;
            match std::mem::replace(&mut rows[name.index()], row as u32) {
                NO_ROW => {}
                other => versions.extend([(name, other), (name, row as u32)]),
            }
        }
        let record = |row: u32| records.get(row as usize);
        versions.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| record(a.1).precedence(&record(b.1))).then(a.1.cmp(&b.1))
        });
        versions.dedup();
        let mut ids = Vec::with_capacity(table.len());
        ids.extend(table.ids().filter(|id| rows[id.index()] != NO_ROW));
        versions.iter().for_each(|(name, _)| rows[name.index()] = NO_ROW);

        let len = bucket_count(ids.len());
        let bucket = |id: NameId| u64::from(table.guid(id)) as usize & (len - 1);
        let distribute = || {
            let mut piece_starts = vec![0; len.div_ceil(PIECE) + 1];
            let mut is_used = vec![0u64; len.div_ceil(64)];
            for bucket in ids.iter().map(|&id| bucket(id)) {
                piece_starts[bucket / PIECE] += 1;
                is_used[bucket / 64] |= 1 << (bucket % 64);
            }
            accumulate(&mut piece_starts);
            let mut ends = piece_starts.clone();
            let mut slots = vec![Slot { name: NameId::PENDING, row: 0, bucket: 0 }; ids.len()];
            for (name, bucket) in ids.iter().map(|&id| (id, bucket(id))) {
                let end = &mut ends[bucket / PIECE];
                slots[*end as usize] =
                    Slot { name, row: rows[name.index()], bucket: (bucket % PIECE) as u32 };
                *end += 1;
            }
            let used = is_used.iter().map(|bits| bits.count_ones() as usize).sum();
            (slots, piece_starts, used, ids.iter().map(|&id| table.bytes(id).len() as u64).sum())
        };
        let (order, (slots, piece_starts, used, name_bytes)) =
            parallel::join(|| ChainOrder::new(&ids, table), distribute);
        Buckets { profile, len, used, name_bytes, slots, piece_starts, versions, order }
    }

    pub(super) fn names(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn pieces(&self) -> usize {
        self.piece_starts.len() - 1
    }

    pub(super) fn in_a_piece(&self) -> usize {
        self.len.min(PIECE)
    }

    /// Calls `visit` with the names of each bucket of a piece that has any, all in the file's order.
    #[inline(always)]
    pub(super) fn for_each_in<E>(
        &self,
        piece: usize,
        mut visit: impl FnMut(&[Slot]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (table, records) = (&self.profile.names, &self.profile.contents.records);
        let mut slots = self.by_bucket(piece);
        let mut start = 0;
        for at in 0..slots.len() + 2 * LOOKAHEAD {
            // What a slot leads to is scattered in memory, and two steps away.
            if let Some(slot) = slots.get(at) {
                table.prefetch_span(slot.name);
                self.order.prefetch(slot.name);
                records.prefetch_row(slot.row as usize);
            }
            if let Some(slot) = slots.get(at.wrapping_sub(LOOKAHEAD)) {
                prefetch::slice(table.bytes(slot.name));
                if slot.row != NO_ROW {
                    records.prefetch_counters(slot.row as usize);
                }
            }
            let end = (at + 1).saturating_sub(2 * LOOKAHEAD);
            if end > 0 && slots.get(end).is_none_or(|next| next.bucket != slots[start].bucket) {
                let bucket = &mut slots[start..end];
                let named = |slot: &Slot| (slot.name, self.name(slot));
                bucket.sort_unstable_by(|a, b| self.order.compare(named(a), named(b)));
                visit(bucket)?;
                start = end;
            }
        }
        Ok(())
    }

    fn by_bucket(&self, piece: usize) -> Vec<Slot> {
        let slots =
            &self.slots[self.piece_starts[piece] as usize..self.piece_starts[piece + 1] as usize];
        let mut places = [0; PIECE];
        slots.iter().for_each(|slot| places[slot.bucket as usize] += 1);
        accumulate(&mut places);
        let mut sorted = slots.to_vec();
        for &slot in slots {
            let place = &mut places[slot.bucket as usize];
            sorted[*place as usize] = slot;
            *place += 1;
        }
        sorted
    }

    #[inline(always)]
    pub(super) fn name(&self, slot: &Slot) -> Name<'a> {
        self.profile.names.get(slot.name)
    }

    /// In the order of their precedence.
    #[inline(always)]
    pub(super) fn for_each_record(&self, slot: &Slot, mut visit: impl FnMut(RecordData<'a>)) {
        let records = &self.profile.contents.records;
        let only = [(slot.name, slot.row)];
        let rows = if slot.row == NO_ROW { self.versions_of(slot.name) } else { &only };
        rows.iter().for_each(|&(_, row)| visit(records.get(row as usize)));
    }

    fn versions_of(&self, name: NameId) -> &[(NameId, u32)] {
        let rest = &self.versions[self.versions.partition_point(|version| version.0 < name)..];
        &rest[..rest.partition_point(|version| version.0 == name)]
    }
}

const FIRST_SIZE: usize = 64;

/// The number of buckets for so many names.
pub(super) fn bucket_count(names: usize) -> usize {
    if names <= 2 { 1 } else { (4 * names / 3 + 1).next_power_of_two() }
}

pub(super) struct ChainOrder {
    /// By name, how often its bucket is reversed after it is entered.
    reversals: Vec<u8>,
}

/// A name's first bytes, which settle most comparisons, as a number. Its id fills the low bits.
#[derive(Clone, Copy)]
struct NamePrefix(u128);

impl NamePrefix {
    const BYTES: usize = 12;

    #[inline]
    fn new(name: &[u8], id: NameId) -> NamePrefix {
        let start = name.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..name.len()].copy_from_slice(name);
            padded
        });
        NamePrefix(u128::from_be_bytes(start) >> 32 << 32 | id.index() as u128)
    }

    #[inline]
    fn start(self) -> u128 {
        self.0 >> 32
    }

    #[inline]
    fn id(self) -> NameId {
        NameId::at(self.0 as u32 as usize)
    }
}

impl ChainOrder {
    pub(super) fn new(ids: &[NameId], table: &NameTable) -> ChainOrder {
        let mut prefixes = parallel::tabulate(ids.len(), |at| {
            prefetch::item(table.bytes(ids[(at + 16).min(ids.len() - 1)]), 0);
            NamePrefix::new(table.bytes(ids[at]), ids[at])
        });
        let buckets = bucket_count(ids.len());
        // The rank of the name that a table of this size has no room for.
        let overflow = |size: usize| size / 4 * 3 - 1;
        let smaller = std::iter::successors(Some(buckets / 2), |size| Some(size / 2));
        let moves = smaller.take_while(|&size| size >= FIRST_SIZE).map(overflow).chain([0]);

        let mut reversals = vec![0; table.len()];
        let mut earlier = &mut prefixes[..];
        // A table of few names is made smaller at the end.
        for (rank, count) in moves.zip(u8::from(buckets < FIRST_SIZE)..) {
            part(earlier, rank, 0, table);
            let later;
            (earlier, later) = earlier.split_at_mut(rank);
            later.iter().for_each(|prefix| reversals[prefix.id().index()] = count);
        }
        ChainOrder { reversals }
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, name: NameId) {
        prefetch::item(&self.reversals, name.index());
    }

    /// For two names of one bucket.
    #[inline]
    pub(super) fn compare(&self, a: (NameId, Name<'_>), b: (NameId, Name<'_>)) -> Ordering {
        let first_bucket = |name: Name<'_>| u64::from(name.guid()) as usize % FIRST_SIZE;
        let [ours, theirs] = [a.0, b.0].map(|id| self.reversals[id.index()]);
        let by_rank = || theirs.cmp(&ours).then_with(|| a.1.bytes().cmp(b.1.bytes()));
        first_bucket(b.1).cmp(&first_bucket(a.1)).then_with(|| match (ours % 2, theirs % 2) {
            (0, 0) => by_rank().reverse(),
            (1, 1) => by_rank(),
            (ours, theirs) => ours.cmp(&theirs),
        })
    }
}

/// Puts the `rank` least names first. All names are alike in their first `depth` bytes, and the
/// keys have those that follow, before and after.
fn part(prefixes: &mut [NamePrefix], rank: usize, depth: usize, table: &NameTable) {
    /// Names alike for this long are compared directly.
    const MAX_DEPTH: usize = 40 * NamePrefix::BYTES;
    if rank == 0 {
        return;
    }
    if depth >= MAX_DEPTH {
        prefixes.select_nth_unstable_by_key(rank, |prefix| table.bytes(prefix.id()));
        return;
    }
    let (before, &mut pivot, after) =
        prefixes.select_nth_unstable_by_key(rank, |prefix| prefix.start());
    let is_tied = |prefix: &NamePrefix| prefix.start() == pivot.start();
    let first = move_to_front(before, |prefix| !is_tied(prefix));
    let end = rank + 1 + move_to_front(after, is_tied);
    let tied = &mut prefixes[first..end];
    let deeper = depth + NamePrefix::BYTES;
    for prefix in tied.iter_mut() {
        *prefix = NamePrefix::new(
            table.bytes(prefix.id()).get(deeper..).unwrap_or_default(),
            prefix.id(),
        );
    }
    part(tied, rank - first, deeper, table);
    tied.iter_mut()
        .for_each(|prefix| *prefix = NamePrefix(pivot.start() << 32 | prefix.id().index() as u128));
}

/// Returns how many keys `belongs` holds for.
fn move_to_front(prefixes: &mut [NamePrefix], belongs: impl Fn(&NamePrefix) -> bool) -> usize {
    let mut count = 0;
    for at in 0..prefixes.len() {
        if belongs(&prefixes[at]) {
            prefixes.swap(at, count);
            count += 1;
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// The table as LLVM fills it.
    fn entered_one_by_one<'a>(mut names: Vec<Name<'a>>) -> Vec<Vec<Name<'a>>> {
        let enter = |table: &mut Vec<Vec<_>>, name: Name<'a>| {
            let bucket = u64::from(name.guid()) as usize % table.len();
            table[bucket].insert(0, name);
        };
        let moved = |old: Vec<Vec<_>>, size| {
            let mut new = vec![Vec::new(); size];
            old.into_iter().flatten().for_each(|name| enter(&mut new, name));
            new
        };
        names.sort();
        let mut table = vec![Vec::new(); FIRST_SIZE];
        for (&name, count) in names.iter().zip(1..) {
            if let size = table.len()
                && 4 * count >= 3 * size
            {
                table = moved(table, 2 * size);
            }
            enter(&mut table, name);
        }
        let size = bucket_count(names.len());
        if size == table.len() { table } else { moved(table, size) }
    }

    #[test]
    fn equals_entering_the_names_one_by_one() {
        let rng = &mut Rng::with_seed(1);
        for count in (0..200).chain([383, 384, 385, 767, 768, 3000]) {
            let (mut table, shared) = (NameTable::default(), rng.choice([0, 9, 30, 475]).unwrap());
            while table.len() < count {
                let mut name = vec![7; shared];
                name.extend((0..rng.usize(1..30)).map(|_| u8::from(rng.u8(..6) == 0)));
                table.intern(&name).unwrap();
            }
            let (ids, buckets) = (Vec::from_iter(table.ids()), bucket_count(count));
            let order = ChainOrder::new(&ids, &table);
            let mut names = Vec::from_iter(ids.iter().map(|&id| (id, table.get(id))));
            let bucket = |name: Name<'_>| u64::from(name.guid()) as usize % buckets;
            names.sort_by(|&a, &b| bucket(a.1).cmp(&bucket(b.1)).then_with(|| order.compare(a, b)));
            let expected = entered_one_by_one(table.iter().collect()).concat();
            assert!(names.iter().map(|name| name.1).eq(expected), "{count} names");
        }
    }
}
