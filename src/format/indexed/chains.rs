//! The order of the names within a bucket.
//!
//! Readers accept any. This is LLVM's, so that equal profiles are equal files, and `show` lists them
//! alike. LLVM enters the names in byte order into a table that starts at 64 buckets and doubles when
//! three quarters full. An entry goes to its bucket's front, and each move to a new table reverses
//! the buckets. So all that matters of a name's rank is how many moves come after it, and the names
//! need no sorting: they are only parted at the ranks where the table moves.

use std::cmp::Ordering;

use crate::names::{Name, NameId, NameTable};
use crate::{parallel, prefetch};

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
struct Key(u128);

impl Key {
    const BYTES: usize = 12;

    #[inline]
    fn new(name: &[u8], id: NameId) -> Key {
        let start = name.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..name.len()].copy_from_slice(name);
            padded
        });
        Key(u128::from_be_bytes(start) >> 32 << 32 | id.index() as u128)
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
        let mut keys = parallel::tabulate(ids.len(), |at| {
            prefetch::item(table.bytes(ids[(at + 16).min(ids.len() - 1)]), 0);
            Key::new(table.bytes(ids[at]), ids[at])
        });
        let buckets = bucket_count(ids.len());
        // The rank of the name that a table of this size has no room for.
        let overflow = |size: usize| size / 4 * 3 - 1;
        let smaller = std::iter::successors(Some(buckets / 2), |size| Some(size / 2));
        let moves = smaller.take_while(|&size| size >= FIRST_SIZE).map(overflow).chain([0]);

        let mut reversals = vec![0; table.len()];
        let mut earlier = &mut keys[..];
        // A table of few names is made smaller at the end.
        for (rank, count) in moves.zip(u8::from(buckets < FIRST_SIZE)..) {
            part(earlier, rank, 0, table);
            let later;
            (earlier, later) = earlier.split_at_mut(rank);
            later.iter().for_each(|key| reversals[key.id().index()] = count);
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
fn part(keys: &mut [Key], rank: usize, depth: usize, table: &NameTable) {
    /// Names alike for this long are compared directly.
    const MAX_DEPTH: usize = 40 * Key::BYTES;
    if rank == 0 {
        return;
    }
    if depth >= MAX_DEPTH {
        keys.select_nth_unstable_by_key(rank, |key| table.bytes(key.id()));
        return;
    }
    let (before, &mut pivot, after) = keys.select_nth_unstable_by_key(rank, |key| key.start());
    let is_tied = |key: &Key| key.start() == pivot.start();
    let first = move_to_front(before, |key| !is_tied(key));
    let end = rank + 1 + move_to_front(after, is_tied);
    let tied = &mut keys[first..end];
    let deeper = depth + Key::BYTES;
    for key in tied.iter_mut() {
        *key = Key::new(table.bytes(key.id()).get(deeper..).unwrap_or_default(), key.id());
    }
    part(tied, rank - first, deeper, table);
    tied.iter_mut().for_each(|key| *key = Key(pivot.start() << 32 | key.id().index() as u128));
}

/// Returns how many keys `belongs` holds for.
fn move_to_front(keys: &mut [Key], belongs: impl Fn(&Key) -> bool) -> usize {
    let mut count = 0;
    for at in 0..keys.len() {
        if belongs(&keys[at]) {
            keys.swap(at, count);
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
