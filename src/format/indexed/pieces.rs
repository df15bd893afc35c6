//! An indexed file in pieces, cut where its hash table says that buckets start.
//!
//! Nothing here gives an error. A file that is in any way unusual gives `None`, and reading it whole
//! then says what is wrong.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use super::MAGIC;
use super::header::Header;
use super::piece::Piece;
use super::read::read_trailers;
use crate::bytes::Cursor;
use crate::format::version::IndexedSpec;
use crate::limits::Limits;
use crate::profile::{Contents, Origin};

/// The items of this many buckets fit the processor's cache.
pub(crate) const BEST_PIECE: usize = if cfg!(any(test, fuzzing)) { 2 } else { 2048 };
/// The header and the summaries, as any LLVM writes them, fit in this.
const FRONT: u64 = 4096;
/// Among this many buckets, one is nearly always used.
const GLANCE: usize = if cfg!(test) { 1 } else { 64 };

/// What a file states of its hash table.
pub(crate) struct Table {
    spec: &'static IndexedSpec,
    /// A power of two. An item's bucket is its GUID modulo this.
    pub(crate) buckets: usize,
    pub(crate) items: u64,
    /// Where the items lie. The table follows them.
    payload: Range<u64>,
}

pub(crate) struct Pieces {
    pub(crate) table: Table,
    /// Where each piece starts, and where the last one ends.
    bounds: Vec<u64>,
}

/// `buffer` only grows, so that it is zeroed only once.
fn read_range<'b>(
    file: &mut (impl Read + Seek),
    range: Range<u64>,
    buffer: &'b mut Vec<u8>,
) -> Option<Cursor<'b>> {
    let length: usize = range.end.checked_sub(range.start)?.try_into().ok()?;
    buffer.try_reserve(length.saturating_sub(buffer.len())).ok()?;
    buffer.resize(length.max(buffer.len()), 0);
    let bytes = &mut buffer[..length];
    file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(bytes)).ok()?;
    Some(Cursor::starting_at(bytes, range.start.try_into().ok()?))
}

impl Table {
    /// Also gives all of the file but its records.
    pub(crate) fn of(file: &mut (impl Read + Seek), limits: &Limits) -> Option<(Table, Contents)> {
        let (size, buffer) = (file.seek(SeekFrom::End(0)).ok()?, &mut Vec::new());
        let mut front = read_range(file, 0..size.min(FRONT), buffer)
            .filter(|front| front.rest().starts_with(&MAGIC.to_le_bytes()))?;
        let header = Header::parse(&mut front).ok()?;
        header.parse_summaries(&mut front).ok()?;
        let payload = front.offset() as u64..header.table;

        let array = header.table.checked_add(16)?;
        let mut counts = read_range(file, header.table..array, buffer)?;
        let (buckets, items) = (counts.u64("").ok()?, counts.u64("").ok()?);
        let back = read_range(file, array.checked_add(buckets.checked_mul(8)?)?..size, buffer)?;
        let mut contents = Contents { flags: header.flags, ..Contents::default() };
        contents.origins.insert(Origin::Indexed(header.spec.version));
        read_trailers(back, &header, limits, &mut contents).ok()?;
        let buckets = usize::try_from(buckets).ok().filter(|count| count.is_power_of_two())?;
        Some((Table { spec: header.spec, buckets, items, payload }, contents))
    }

    /// Into pieces of `width` buckets, which is a power of two, or into one if there are fewer.
    pub(crate) fn cut(self, file: &mut (impl Read + Seek), width: usize) -> Option<Pieces> {
        let mut buffer = Vec::new();
        let mut first_used = |buckets: Range<usize>| {
            let place = |bucket: usize| self.payload.end + 16 + 8 * bucket as u64;
            let slots = read_range(file, place(buckets.start)..place(buckets.end), &mut buffer)?;
            let mut offsets = slots.rest().as_chunks().0.iter().map(|&at| u64::from_le_bytes(at));
            Some(offsets.find(|&offset| offset != 0))
        };
        let mut bounds = vec![self.payload.end];
        for first in (width..self.buckets).step_by(width).rev() {
            let start = match first_used(first..first + GLANCE.min(width))? {
                None => first_used(first..first + width)?,
                found => found,
            };
            bounds.push(start.unwrap_or(bounds[bounds.len() - 1]));
        }
        bounds.push(self.payload.start);
        bounds.reverse();
        bounds.is_sorted().then_some(Pieces { table: self, bounds })
    }
}

impl Pieces {
    pub(crate) fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(crate) fn read<'b>(
        &self,
        file: &mut (impl Read + Seek),
        piece: usize,
        buffer: &'b mut Vec<u8>,
    ) -> Option<Piece<'b>> {
        let (start, end) = (self.bounds[piece], self.bounds[piece + 1]);
        let bytes = read_range(file, start..end, buffer)?.rest();
        let may_end_in_padding = end == self.table.payload.end;
        Some(Piece { bytes, spec: self.table.spec, may_end_in_padding })
    }
}
