//! Sorting records by name and hash.
//!
//! Mangled names share long prefixes and lie scattered in memory, so comparing them directly is
//! slow. Instead, 8 bytes of each name at a time are copied beside its row and sorted as a number.

use super::records::Records;
use crate::base::parallel;
use crate::names::NameTable;

/// Groups this small, and names alike for this long, are compared directly.
const SMALL_GROUP: usize = 12;
const MAX_DEPTH: usize = 512;
const PARALLEL_GROUP: usize = 1 << 14;

struct Item<'a> {
    key: u64,
    name: &'a [u8],
    row: u32,
}

impl Records {
    pub(crate) fn sort(&mut self, names: &NameTable) {
        let item =
            |row: usize| Item { key: 0, name: names.bytes(self.rows[row].name), row: row as u32 };
        let mut items = parallel::tabulate(self.rows.len(), item);
        self.sort_from(0, &mut items);
        self.rows = parallel::tabulate(items.len(), |at| self.rows[items[at].row as usize]);
    }

    /// Sorts items whose names, padded with zeros, are equal in their first `depth` bytes.
    fn sort_from(&self, depth: usize, items: &mut [Item<'_>]) {
        if items.len() <= SMALL_GROUP || depth >= MAX_DEPTH {
            let record = |item: &Item| self.get(item.row as usize);
            items.sort_unstable_by(|a, b| {
                a.name.cmp(b.name).then_with(|| record(a).precedence(&record(b)))
            });
            return;
        }
        for item in items.iter_mut() {
            item.key = key(item.name.get(depth..).unwrap_or_default());
        }
        parallel::sort_by_key(items, |item| item.key);
        let is_large = items.len() >= PARALLEL_GROUP;
        let groups = items.chunk_by_mut(|a, b| a.key == b.key).filter(|group| group.len() > 1);
        if is_large {
            parallel::map(groups.collect(), |group| self.sort_from(depth + 8, group));
        } else {
            groups.for_each(|group| self.sort_from(depth + 8, group));
        }
    }
}

#[inline]
fn key(rest: &[u8]) -> u64 {
    u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    }))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]
        #[test]
        fn equals_a_plain_sort(
            shared in prop_oneof![0..20usize, 505..520usize],
            keys in vec((vec(0..2u8, 1..20), 0..3u64), 0..300),
        ) {
            let mut keys: Vec<_> =
                keys.into_iter().map(|(tail, hash)| ([vec![7; shared], tail].concat(), hash)).collect();
            let (mut names, mut records) = (NameTable::default(), Records::default());
            for (name, hash) in &keys {
                records.push(names.intern(name).unwrap(), (*hash).into(), [1].into_iter()).unwrap();
            }
            records.sort(&names);
            keys.sort();
            let sorted = records.iter().map(|r| (names.bytes(r.name).to_vec(), u64::from(r.hash)));
            prop_assert_eq!(sorted.collect::<Vec<_>>(), keys);
        }
    }
}
