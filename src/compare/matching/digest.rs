//! Short stand-ins for keys of any length.

use std::hash::{BuildHasher, Hash};

use hashbrown::DefaultHashBuilder;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Digest(u64);

/// Seeded, because names are whatever a file's author chose.
#[derive(Default)]
pub(super) struct Digester(DefaultHashBuilder);

impl Digester {
    pub(super) fn of(&self, value: impl Hash) -> Digest {
        Digest(self.0.hash_one(value))
    }
}
