//! The items of some consecutive buckets. Most are *plain*: one record with nothing but counters.

use super::read::read_records;
use crate::bytes::Cursor;
use crate::format::value_block::EMPTY;
use crate::format::version::{BitmapForm, IndexedSpec};
use crate::guid::Guid;
use crate::prefetch;
use crate::profile::Records;

pub(crate) struct Piece<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) spec: &'static IndexedSpec,
    pub(super) may_end_in_padding: bool,
}

/// Half the size of an `Item`, since it has no offsets to give in errors.
#[derive(Clone, Copy)]
pub(crate) struct BareItem<'a> {
    pub(crate) guid: Guid,
    name_size: usize,
    /// The name, and then the records.
    body: &'a [u8],
}

pub(crate) struct PlainItem<'a> {
    /// The name, and then the function hash.
    pub(crate) key: &'a [u8],
    /// Little-endian, and at least one.
    pub(crate) counters: &'a [[u8; 8]],
}

/// The number of words after the counters of a plain item: sizes of bitmaps, and a value block.
#[derive(Clone, Copy)]
pub(crate) struct PlainEnding(usize);

impl<'a> Piece<'a> {
    /// `None` unless `visit` accepts each item, and they end where the next piece starts.
    #[inline(always)]
    pub(crate) fn walk(&self, mut visit: impl FnMut(BareItem<'a>) -> Option<()>) -> Option<()> {
        let mut rest = self.bytes;
        while rest.len() >= 8 {
            let count;
            (count, rest) = rest.split_first_chunk()?;
            for _ in 0..u16::from_le_bytes(*count) {
                // Each item's place follows from the one before, so the processor cannot run ahead.
                (0..4).for_each(|line| prefetch::item(rest, 1024 + 64 * line));
                let (head, after) = rest.split_first_chunk::<24>()?;
                let word = |at: usize| u64::from_le_bytes(head.as_chunks().0[at]);
                let body;
                (body, rest) =
                    after.split_at_checked(word(1).checked_add(word(2))?.try_into().ok()?)?;
                visit(BareItem { guid: word(0).into(), name_size: word(1) as usize, body })?;
            }
        }
        (rest.is_empty() || self.may_end_in_padding).then_some(())
    }

    /// Appends the records of an item, with no name yet.
    #[inline]
    pub(crate) fn decode(&self, item: &BareItem<'_>, records: &mut Records) -> Option<()> {
        let (name, data) = item.body.split_at(item.name_size);
        read_records(name, Cursor::new(data), self.spec, records).ok()
    }

    /// `None` for the oldest versions, which have no value blocks.
    pub(crate) fn plain_ending(&self) -> Option<PlainEnding> {
        let sizes = match self.spec.bitmap {
            BitmapForm::Absent => 0,
            BitmapForm::WordPerByte => 1,
            BitmapForm::Packed => 2,
        };
        (self.spec.counts_counters && self.spec.value_kinds > 0).then_some(PlainEnding(sizes + 1))
    }
}

impl<'a> BareItem<'a> {
    #[inline]
    pub(crate) fn name(&self) -> &'a [u8] {
        &self.body[..self.name_size]
    }

    #[inline(always)]
    pub(crate) fn plain(&self, PlainEnding(ending): PlainEnding) -> Option<PlainItem<'a>> {
        const ZERO: [u8; 8] = [0; 8];
        let (key, rest) = self.body.split_at_checked(self.name_size + 8)?;
        let ([count, words @ ..], []) = rest.as_chunks() else { return None };
        let (counters, rest) = words.split_at_checked(words.len().wrapping_sub(ending))?;
        let is_plain = self.name_size > 0
            && !counters.is_empty()
            && u64::from_le_bytes(*count) == counters.len() as u64
            && match *rest {
                [block] => block == EMPTY,
                [size, block] => size == ZERO && block == EMPTY,
                _ => *rest == [ZERO, ZERO, EMPTY],
            };
        is_plain.then_some(PlainItem { key, counters })
    }
}

impl PlainItem<'_> {
    /// `false` only if all counts are 0. It looks at the few that most items have, with no loop.
    #[inline(always)]
    pub(crate) fn may_have_run(&self) -> bool {
        let last = self.counters.len() - 1;
        let count = |at: usize| u64::from_le_bytes(self.counters[at]);
        (last > 3) | (count(0) | count(last / 2) | count(last - last / 2) | count(last) != 0)
    }
}
