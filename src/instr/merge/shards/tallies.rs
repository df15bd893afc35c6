//! The names of a slice, each with the sum of its plain items beside it in memory.

use std::hash::BuildHasher;
use std::num::NonZeroU64;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::base::error::Result;
use crate::base::limits::{index32, reserve};
use crate::base::prefetch;
use crate::instr::format::indexed::{BEST_PIECE, PlainItem};
use crate::instr::model::{MAX_COUNT, Records};
use crate::names::{Guid, NameId};

/// Where a tally starts: its `Head`, name, function hash and sums follow each other.
#[derive(Clone, Copy)]
pub(super) struct Place(u32);

#[derive(Clone, Copy)]
struct Head {
    guid: Guid,
    id: u32,
    name_size: u32,
    /// 0 once the name has had an item that cannot be added here. It is then *closed*.
    sums: u32,
}

const HEAD: usize = 20;

impl Head {
    #[inline(always)]
    fn at(bytes: &[u8], Place(place): Place) -> Head {
        let head = &bytes[place as usize..][..HEAD];
        let half = |at: usize| u32::from_le_bytes(head.as_chunks().0[at]);
        let guid = (u64::from(half(0)) | u64::from(half(1)) << 32).into();
        Head { guid, id: half(2), name_size: half(3), sums: half(4) }
    }

    fn bytes(self) -> [[u8; 4]; HEAD / 4] {
        let guid = u64::from(self.guid);
        [guid as u32, (guid >> 32) as u32, self.id, self.name_size, self.sums].map(u32::to_le_bytes)
    }
}

pub(super) struct Tallies {
    bytes: Vec<u8>,
    /// By `NameId`.
    places: Vec<Place>,
    by_guid: HashTable<Place>,
    /// Seeded, because the GUIDs in a file are whatever its author chose.
    hasher: DefaultHashBuilder,
    /// No sum in any tally is larger than this.
    bound: u64,
}

impl Default for Tallies {
    /// With room for a usual slice, since growing would touch new memory at each step.
    fn default() -> Tallies {
        const NAMES: usize = 4 * BEST_PIECE;
        let (bytes, places) = (Vec::with_capacity(256 * NAMES), Vec::with_capacity(NAMES));
        let by_guid = HashTable::with_capacity(NAMES / 2);
        Tallies { bytes, places, by_guid, hasher: DefaultHashBuilder::default(), bound: 0 }
    }
}

impl Tallies {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.places.clear();
        self.by_guid.clear();
        self.bound = 0;
    }

    /// Like `find`, but skips comparing GUIDs, which costs a cache miss. May return another name's
    /// tally: confirm with `fits`.
    #[inline(always)]
    pub(super) fn guess(&self, guid: Guid) -> Option<Place> {
        self.by_guid.find(self.hasher.hash_one(guid), |_| true).copied()
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, place: Option<Place>) {
        let start = place.map_or(0, |place| place.0 as usize);
        (0..4).for_each(|line| prefetch::item(&self.bytes, start + 64 * line));
    }

    pub(super) fn find(&self, guid: Guid) -> Option<Place> {
        let has_guid = |&place: &Place| Head::at(&self.bytes, place).guid == guid;
        self.by_guid.find(self.hasher.hash_one(guid), has_guid).copied()
    }

    /// Adds a tally for a new GUID, with a zero for each counter of `plain`. Without `plain`, the
    /// tally starts closed.
    pub(super) fn insert(
        &mut self,
        guid: Guid,
        name: &[u8],
        plain: Option<&PlainItem<'_>>,
    ) -> Result<Place> {
        let (key, sums) = plain.map_or((name, 0), |plain| (plain.key, plain.counters.len()));
        let (start, size) = (self.bytes.len(), HEAD + key.len() + 8 * sums);
        index32(start + size, "bytes of names and counters")?;
        reserve(&mut self.bytes, size, "names and counters")?;
        let [id, name_size, sums] = [self.places.len(), name.len(), sums].map(|size| size as u32);
        self.bytes.extend_from_slice(Head { guid, id, name_size, sums }.bytes().as_flattened());
        self.bytes.extend_from_slice(key);
        self.bytes.resize(start + size, 0);
        let place = Place(start as u32);
        self.places.push(place);
        let hash = |&place: &Place| self.hasher.hash_one(Head::at(&self.bytes, place).guid);
        self.by_guid.insert_unique(self.hasher.hash_one(guid), place, hash);
        Ok(place)
    }

    /// Whether the tally is open, and is that of this GUID, name, hash and number of counters.
    #[inline(always)]
    pub(super) fn fits(&self, place: Place, guid: Guid, item: &PlainItem<'_>) -> bool {
        let head = Head::at(&self.bytes, place);
        head.guid == guid
            && head.sums as usize == item.counters.len()
            && head.name_size as usize + 8 == item.key.len()
            && self.bytes[place.0 as usize + HEAD..][..item.key.len()] == *item.key
    }

    /// Adds an item that `fits`. Adds nothing if a sum might overflow or a count is a pseudo one.
    #[inline(always)]
    pub(super) fn try_add(
        &mut self,
        place: Place,
        item: &PlainItem<'_>,
        weight: NonZeroU64,
    ) -> bool {
        let start = place.0 as usize + HEAD + item.key.len();
        let sums = self.bytes[start..][..size_of_val(item.counters)].as_chunks_mut().0;
        let mut add_times = |factor: u64| {
            sums.iter_mut().zip(item.counters).fold(0, |union, (sum, &count)| {
                let count = u64::from_le_bytes(count);
                *sum =
                    u64::from_le_bytes(*sum).wrapping_add(count.wrapping_mul(factor)).to_le_bytes();
                union | count
            })
        };
        // One loop costs less than two, so the rare addition that goes too far is taken back.
        let union: u64 =
            if weight == NonZeroU64::MIN { add_times(1) } else { add_times(weight.get()) };
        let bound = self.bound.saturating_add(union.saturating_mul(weight.get()));
        if bound > MAX_COUNT {
            add_times(weight.get().wrapping_neg());
            return false;
        }
        self.bound = bound;
        true
    }

    pub(super) fn name(&self, place: Place) -> (NameId, &[u8]) {
        let Head { id, name_size, .. } = Head::at(&self.bytes, place);
        (NameId::at(id as usize), &self.bytes[place.0 as usize + HEAD..][..name_size as usize])
    }

    /// By `NameId`.
    pub(super) fn names(&self) -> impl Iterator<Item = (Guid, &[u8])> + Clone {
        self.places.iter().map(|&place| (Head::at(&self.bytes, place).guid, self.name(place).1))
    }

    pub(super) fn sum_count(&self) -> usize {
        self.places.iter().map(|&place| Head::at(&self.bytes, place).sums as usize).sum()
    }

    /// Appends the record of the tally if that is open, and closes it.
    pub(super) fn close(&mut self, place: Place, records: &mut Records) -> Result<()> {
        self.copy(place, 0, records)?;
        let closed = Head { sums: 0, ..Head::at(&self.bytes, place) };
        self.bytes[place.0 as usize..][..HEAD].copy_from_slice(closed.bytes().as_flattened());
        Ok(())
    }

    /// Appends the records of all open tallies, for a table that has their names from `first_name` on.
    pub(super) fn copy_all(&self, first_name: usize, records: &mut Records) -> Result<()> {
        self.places.iter().try_for_each(|&place| self.copy(place, first_name, records))
    }

    #[inline(always)]
    fn copy(&self, place: Place, first_name: usize, records: &mut Records) -> Result<()> {
        let Head { id, name_size, sums, .. } = Head::at(&self.bytes, place);
        if sums == 0 {
            return Ok(());
        }
        let words = self.bytes[place.0 as usize + HEAD + name_size as usize..].as_chunks().0;
        let counters = words[1..][..sums as usize].iter().map(|&word| u64::from_le_bytes(word));
        let name = NameId::at(first_name + id as usize);
        records.push(name, u64::from_le_bytes(words[0]).into(), counters)
    }
}
