//! The items of indexed files that a merge has taken in already.
//!
//! Shards repeat each other's items, most of them with zero counts. One that is known by its digest
//! needs no look-up of its name, and if it never ran it adds nothing and is passed over.

use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};

use hashbrown::DefaultHashBuilder;

use super::read::Item;
use crate::format::value_block;
use crate::format::version::{BitmapForm, IndexedSpec};
use crate::guid::Guid;
use crate::names::NameId;
use crate::parallel::Unpoisoned;
use crate::prefetch;
use crate::profile::FunctionHash;

/// An item that is one record with nothing but counters.
pub(super) struct PlainItem<'a> {
    pub(super) hash: FunctionHash,
    counters: &'a [[u8; 8]],
}

impl<'a> PlainItem<'a> {
    /// What follows the counters of such an item.
    pub(super) fn ending(spec: &IndexedSpec) -> Option<Vec<[u8; 8]>> {
        let sizes = match spec.bitmap {
            BitmapForm::Absent => 0,
            BitmapForm::WordPerByte => 1,
            BitmapForm::Packed => 2,
        };
        let mut ending = vec![[0; 8]; sizes];
        ending.extend((spec.value_kinds > 0).then_some(value_block::EMPTY));
        spec.counts_counters.then_some(ending)
    }

    #[inline(always)]
    pub(super) fn of(item: &Item<'a>, ending: &[[u8; 8]]) -> Option<PlainItem<'a>> {
        let ([hash, count, words @ ..], []) = item.data.rest().as_chunks() else { return None };
        let (counters, rest) = words.split_at_checked(words.len().wrapping_sub(ending.len()))?;
        let is_plain = u64::from_le_bytes(*count) == counters.len() as u64
            && rest.iter().zip(ending).all(|(found, expected)| found == expected);
        is_plain.then(|| PlainItem { hash: u64::from_le_bytes(*hash).into(), counters })
    }

    #[inline(always)]
    pub(super) fn counters(&self) -> impl Iterator<Item = u64> {
        self.counters.iter().map(|&word| u64::from_le_bytes(word))
    }

    #[inline(always)]
    pub(super) fn ran(&self) -> bool {
        self.counters().fold(0, |bits, count| bits | count) != 0
    }
}

/// Stands for a GUID, name, function hash and number of counters. Unequal items would have to agree
/// in 32 bits of their GUIDs and in a hash whose seed no input can know.
#[derive(Clone, Copy)]
pub(crate) struct ItemKey {
    place: u32,
    /// Never zero.
    digest: u64,
}

#[derive(Default)]
struct Slot {
    digest: AtomicU64,
    place_and_name: AtomicU64,
}

/// A cache line. An item that finds its set full stays unknown, so that no input makes a long search.
#[derive(Default)]
#[repr(align(64))]
struct Set([Slot; 4]);

/// Sets are chosen by the low bits of the GUID, as a file's buckets are, so a file sweeps over them.
pub(super) struct Sets {
    sets: Box<[Set]>,
    hasher: DefaultHashBuilder,
}

impl Sets {
    fn new(count: usize, hasher: DefaultHashBuilder) -> Sets {
        Sets { sets: (0..count).map(|_| Set::default()).collect(), hasher }
    }

    #[inline(always)]
    pub(super) fn key(&self, item: &Item<'_>, plain: &PlainItem<'_>) -> ItemKey {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(item.name);
        hasher.write_u64(item.guid.into());
        hasher.write_u64(plain.hash.into());
        hasher.write_usize(plain.counters.len());
        ItemKey { place: u64::from(item.guid) as u32, digest: hasher.finish() | 1 }
    }

    #[inline(always)]
    fn slots(&self, place: u32) -> &[Slot; 4] {
        &self.sets[place as usize & (self.sets.len() - 1)].0
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, guid: Guid) {
        prefetch::item(self.slots(u64::from(guid) as u32), 0);
    }

    #[inline(always)]
    pub(super) fn find(&self, key: ItemKey) -> Option<NameId> {
        let slots = self.slots(key.place);
        let is_match = |at: usize| slots[at].digest.load(Ordering::Acquire) == key.digest;
        // Which slot holds it cannot be predicted, so there is no branch on that.
        let matches = (0..4).fold(0u32, |bits, at| bits | u32::from(is_match(at)) << at);
        let word = slots.get(matches.trailing_zeros() as usize)?;
        let word = word.place_and_name.load(Ordering::Relaxed);
        ((word >> 32) as u32 == key.place).then(|| NameId::from_bits(word as u32))
    }

    /// Only one thread at a time may insert. Returns whether a slot was taken.
    fn insert(&self, digest: u64, place_and_name: u64) -> bool {
        for slot in self.slots((place_and_name >> 32) as u32) {
            match slot.digest.load(Ordering::Relaxed) {
                0 => {
                    slot.place_and_name.store(place_and_name, Ordering::Relaxed);
                    slot.digest.store(digest, Ordering::Release);
                    return true;
                }
                known if known == digest => break,
                _ => {}
            }
        }
        false
    }
}

pub(crate) struct KnownItems {
    current: RwLock<Arc<Sets>>,
    len: AtomicUsize,
}

impl Default for KnownItems {
    fn default() -> KnownItems {
        let sets = Sets::new(1, DefaultHashBuilder::default());
        KnownItems { current: RwLock::new(sets.into()), len: AtomicUsize::new(0) }
    }
}

impl KnownItems {
    pub(super) fn sets(&self) -> Arc<Sets> {
        self.current.read().unpoisoned().clone()
    }

    /// Takes the items of an input that has been committed.
    pub(crate) fn publish(&self, items: &[(ItemKey, NameId)]) {
        let mut sets = self.sets();
        let wanted = ((self.len.load(Ordering::Relaxed) + items.len()) / 2).next_power_of_two();
        if wanted > sets.sets.len() {
            let larger = Sets::new(wanted, sets.hasher.clone());
            for slot in sets.sets.iter().flat_map(|set| &set.0) {
                if let digest @ 1.. = slot.digest.load(Ordering::Relaxed) {
                    larger.insert(digest, slot.place_and_name.load(Ordering::Relaxed));
                }
            }
            sets = larger.into();
            *self.current.write().unpoisoned() = sets.clone();
        }
        let insert = |&&(key, name): &&(ItemKey, NameId)| {
            sets.insert(key.digest, u64::from(key.place) << 32 | name.index() as u64)
        };
        for batch in items.chunks(32) {
            batch.iter().for_each(|(key, _)| prefetch::item(sets.slots(key.place), 0));
            self.len.fetch_add(batch.iter().filter(insert).count(), Ordering::Relaxed);
        }
    }
}
