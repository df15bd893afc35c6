//! One record's value sites, stored alike in raw and indexed files.

use crate::base::bytes::{ByteOrder, Cursor};
use crate::base::error::{Error, Result};
use crate::instr::model::{RecordData, ValueCount, ValueKind};

/// The little-endian block of a record with no sites.
pub(super) const EMPTY: [u8; 8] = [8, 0, 0, 0, 0, 0, 0, 0];

#[derive(Clone, Copy, Default)]
struct Kind<'a> {
    /// A byte per site: its number of entries.
    sizes: &'a [u8],
    entries: &'a [[u8; 16]],
}

pub(crate) struct ValueBlock<'a> {
    kinds: [Kind<'a>; ValueKind::ALL.len()],
    order: ByteOrder,
}

impl<'a> ValueBlock<'a> {
    #[inline(always)]
    pub(super) fn parse(cursor: &mut Cursor<'a>) -> Result<ValueBlock<'a>> {
        const WHAT: &str = "the value data";
        let offset = cursor.offset();
        let malformed = |cause: String| Err(Error::malformed(cause).at(offset));
        let size = cursor.u32(WHAT)?;
        if size < 8 || size % 8 != 0 {
            return malformed(format!(
                "a value block's size is {size}, not a positive multiple of 8"
            ));
        }
        let mut body = cursor.section(u64::from(size) - 4, WHAT)?;
        let mut block = ValueBlock { kinds: Default::default(), order: cursor.order() };
        let mut least_number = 0;
        for _ in 0..body.u32(WHAT)? {
            let number = body.u32(WHAT)?;
            let Some(kind) =
                block.kinds.get_mut(number as usize).filter(|_| number >= least_number)
            else {
                return malformed(format!("value kind {number} is unknown or out of order"));
            };
            least_number = number + 1;
            let sites = body.u32(WHAT)?.into();
            kind.sizes = body.take(sites, "a block's value sites")?;
            body.skip_padding(sites, "a block's value sites")?;
            let entries: u64 = kind.sizes.iter().map(|&size| u64::from(size)).sum();
            kind.entries = body.take(entries * 16, "a block's values")?.as_chunks().0;
        }
        Ok(block)
    }

    #[inline]
    pub(crate) fn site_count(&self, kind: ValueKind) -> usize {
        self.kinds[kind as usize].sizes.len()
    }

    #[inline]
    pub(crate) fn has_entries(&self, kind: ValueKind) -> bool {
        !self.kinds[kind as usize].entries.is_empty()
    }

    #[inline]
    pub(crate) fn sites(
        &self,
        kind: ValueKind,
    ) -> impl Iterator<Item = impl ExactSizeIterator<Item = ValueCount>> {
        let (Kind { sizes, mut entries }, order) = (self.kinds[kind as usize], self.order);
        sizes.iter().map(move |&size| {
            let site;
            (site, entries) = entries.split_at(size.into());
            site.iter()
                .map(move |entry| ValueCount::new(order.uint(&entry[..8]), order.uint(&entry[8..])))
        })
    }
}

/// The size of the block that `encode` writes.
#[inline]
pub(super) fn size(record: RecordData<'_>, known_kinds: usize) -> usize {
    if !record.has_extra() {
        return EMPTY.len();
    }
    let kind_size = |kind| {
        let sites = record.sites(kind);
        8 + sites.len().next_multiple_of(8) + 16 * sites.map(<[_]>::len).sum::<usize>()
    };
    8 + kinds(record, known_kinds).map(kind_size).sum::<usize>()
}

#[inline]
pub(super) fn encode(record: RecordData<'_>, known_kinds: usize, out: &mut Vec<u8>) {
    if !record.has_extra() {
        return out.extend_from_slice(&EMPTY);
    }
    out.extend((size(record, known_kinds) as u32).to_le_bytes());
    out.extend((kinds(record, known_kinds).count() as u32).to_le_bytes());
    for kind in kinds(record, known_kinds) {
        let sites = record.sites(kind);
        out.extend((kind as u32).to_le_bytes());
        out.extend((sites.len() as u32).to_le_bytes());
        let padded_end = out.len() + sites.len().next_multiple_of(8);
        out.extend(sites.clone().map(|site| u8::try_from(site.len()).expect("a merge cuts sites")));
        out.resize(padded_end, 0);
        for entry in sites.flatten() {
            out.extend(entry.value.to_le_bytes());
            out.extend(entry.count.to_le_bytes());
        }
    }
}

fn kinds(record: RecordData<'_>, known_kinds: usize) -> impl Iterator<Item = ValueKind> {
    record.kinds().filter(move |&kind| (kind as usize) < known_kinds)
}
