//! Which names and records go in which bucket.

use super::chains::{ChainOrder, bucket_count};
use crate::format::selection::Selection;
use crate::names::{Name, NameId};
use crate::profile::{Profile, RecordData};
use crate::{parallel, prefetch};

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
    /// The rows of the names that have several, by name and function hash.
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
        versions.sort_unstable_by_key(|&(_, row)| records.key(row as usize));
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
                table.prefetch_entry(slot.name);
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

    /// By function hash.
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
