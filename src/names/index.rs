//! From a GUID to the distinct names that have it.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::NameId;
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

// `guids` is the GUID column of the table that the index belongs to.
impl GuidIndex {
    pub(super) fn reserve(&mut self, additional: usize, guids: &[Guid]) {
        self.first.reserve(additional, |id| self.hasher.hash_one(guids[id.index()]));
    }

    #[inline]
    pub(super) fn first(&self, guid: Guid, guids: &[Guid]) -> Option<NameId> {
        self.first.find(self.hasher.hash_one(guid), |id| guids[id.index()] == guid).copied()
    }

    pub(super) fn others(&self, guid: Guid) -> Option<&BTreeMap<Box<[u8]>, NameId>> {
        self.colliding.get(&guid)
    }

    #[inline]
    pub(super) fn insert_first(&mut self, id: NameId, guids: &[Guid]) {
        let hash = |id: &NameId| self.hasher.hash_one(guids[id.index()]);
        self.first.insert_unique(hash(&id), id, hash);
    }

    pub(super) fn insert_other(&mut self, guid: Guid, name: &[u8], id: NameId) {
        self.colliding.entry(guid).or_default().entry(name.into()).or_insert(id);
    }

    pub(super) fn collisions(&self) -> impl Iterator<Item = Guid> {
        self.colliding.keys().copied()
    }
}
