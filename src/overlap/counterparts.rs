//! Finding the records of one profile in another.

use hashbrown::HashMap;

use crate::names::NameId;
use crate::parallel;
use crate::profile::{FunctionHash, Profile};

/// Names whose lookups wait for memory together.
const BATCH: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counterpart {
    None,
    OtherHash,
    Row(u32),
}

pub(super) struct Counterparts<'p> {
    base: &'p Profile,
    /// By name. Few names have a second record.
    first_rows: Vec<Option<u32>>,
    other_rows: HashMap<(NameId, FunctionHash), u32>,
}

impl Counterparts<'_> {
    /// What `base` has for each record of `test`.
    pub(super) fn find(base: &Profile, test: &Profile) -> impl Iterator<Item = Counterpart> {
        let mut index = Counterparts {
            base,
            first_rows: vec![None; base.names.len()],
            other_rows: HashMap::new(),
        };
        for row in 0..base.contents.records.len() {
            let (name, hash) = base.contents.records.key(row);
            match &mut index.first_rows[name.index()] {
                first @ None => *first = Some(row as u32),
                Some(_) => drop(index.other_rows.entry((name, hash)).or_insert(row as u32)),
            }
        }
        let records = &test.contents.records;
        let find_batch = |start: usize| {
            let keys = (start..records.len().min(start + BATCH)).map(|row| records.key(row));
            let names =
                keys.clone().map(|(name, _)| (test.names.guid(name), test.names.bytes(name)));
            let names = base.names.find_each(&names.collect::<Vec<_>>());
            keys.zip(names).map(|((_, hash), name)| index.get(name, hash)).collect::<Vec<_>>()
        };
        parallel::map((0..records.len()).step_by(BATCH).collect(), find_batch).into_iter().flatten()
    }

    fn get(&self, name: Option<NameId>, hash: FunctionHash) -> Counterpart {
        let Some((name, first)) =
            name.and_then(|name| Some((name, self.first_rows[name.index()]?)))
        else {
            return Counterpart::None;
        };
        if self.base.contents.records.key(first as usize).1 == hash {
            return Counterpart::Row(first);
        }
        self.other_rows
            .get(&(name, hash))
            .map_or(Counterpart::OtherHash, |&row| Counterpart::Row(row))
    }
}
