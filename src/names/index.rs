//! From a GUID to the distinct names that have it.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::table::{Entry, NameId};
use crate::guid::Guid;

#[derive(Clone, Debug, Default)]
pub(super) struct GuidIndex {
    /// Seeded, because the GUIDs in a file are whatever its author chose.
    hasher: DefaultHashBuilder,
    /// The first name seen with each GUID.
    first: HashTable<NameId>,
    /// All others. Ordered, so that even a heap of crafted collisions is searched quickly.
    colliding: BTreeMap<Guid, BTreeMap<Box<[u8]>, NameId>>,
}

// `entries` are those of the table that the index belongs to.
impl GuidIndex {
    pub(super) fn reserve(&mut self, additional: usize, entries: &[Entry]) {
        self.first.reserve(additional, |id| self.hasher.hash_one(guid_of(id, entries)));
    }

    #[inline]
    pub(super) fn first(&self, guid: Guid, entries: &[Entry]) -> Option<NameId> {
        self.first.find(self.hasher.hash_one(guid), |id| guid_of(id, entries) == guid).copied()
    }

    /// `None` only if `first` is, and otherwise nearly always the same. It waits for no entry.
    #[inline]
    pub(super) fn likely_first(&self, guid: Guid) -> Option<NameId> {
        self.first.find(self.hasher.hash_one(guid), |_| true).copied()
    }

    pub(super) fn others(&self, guid: Guid) -> Option<&BTreeMap<Box<[u8]>, NameId>> {
        self.colliding.get(&guid)
    }

    #[inline]
    pub(super) fn first_or_insert(&mut self, id: NameId, entries: &[Entry]) -> NameId {
        let guid = guid_of(&id, entries);
        let hash = |id: &NameId| self.hasher.hash_one(guid_of(id, entries));
        *self.first.entry(hash(&id), |id| guid_of(id, entries) == guid, hash).or_insert(id).get()
    }

    pub(super) fn other_or_insert(&mut self, guid: Guid, name: &[u8], id: NameId) -> NameId {
        *self.colliding.entry(guid).or_default().entry(name.into()).or_insert(id)
    }

    pub(super) fn collisions(&self) -> impl Iterator<Item = Guid> {
        self.colliding.keys().copied()
    }
}

#[inline]
fn guid_of(id: &NameId, entries: &[Entry]) -> Guid {
    entries[id.index()].guid
}
