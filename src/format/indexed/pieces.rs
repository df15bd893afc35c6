//! An indexed file in pieces that fit the processor's cache, cut where its hash table says that
//! buckets start.
//!
//! Nothing here gives an error. A file that is in any way unusual gives `None`, and reading it whole
//! then says what is wrong.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Mutex;

use super::MAGIC;
use super::header::Header;
use super::read::{bucket_array, read_items, read_trailers};
use crate::bytes::Cursor;
use crate::format::Reader;
use crate::limits::Limits;
use crate::parallel::Unpoisoned;
use crate::profile::{Contents, Origin};

const BUCKETS_IN_A_PIECE: usize = if cfg!(test) { 2 } else { 2048 };
/// The header and the summaries, as any LLVM writes them, fit in this.
const FRONT: u64 = 4096;

pub(super) struct Pieces<F> {
    file: Mutex<F>,
    pub(super) header: Header,
    pub(super) ranges: Vec<Range<u64>>,
    /// The number of items that the hash table states.
    pub(super) items: u64,
}

fn read_range(file: &mut (impl Read + Seek), range: Range<u64>, bytes: &mut Vec<u8>) -> Option<()> {
    let length = range.end.checked_sub(range.start)?.try_into().ok()?;
    bytes.try_reserve(usize::saturating_sub(length, bytes.len())).ok()?;
    bytes.resize(length, 0);
    file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(bytes)).ok()
}

impl<F: Read + Seek> Pieces<F> {
    /// Also gives all of the file but its records.
    pub(super) fn open(mut file: F, limits: &Limits) -> Option<(Pieces<F>, Contents)> {
        let (size, mut bytes) = (file.seek(SeekFrom::End(0)).ok()?, Vec::new());
        read_range(&mut file, 0..size.min(FRONT), &mut bytes)?;
        let mut front = bytes.starts_with(&MAGIC.to_le_bytes()).then(|| Cursor::new(&bytes))?;
        let header = Header::parse(&mut front).ok()?;
        header.parse_summaries(&mut front).ok()?;
        let mut bounds = vec![front.offset() as u64];

        read_range(&mut file, header.table..size, &mut bytes)?;
        let back = Cursor::starting_at(&bytes, header.table.try_into().ok()?);
        let (buckets, items) = bucket_array(back, &header).ok()?;
        let first_used = |slots: &[[u8; 8]]| {
            slots.iter().map(|&slot| u64::from_le_bytes(slot)).find(|&offset| offset != 0)
        };
        bounds.extend(buckets.chunks(BUCKETS_IN_A_PIECE).skip(1).filter_map(first_used));
        bounds.push(header.table);
        let ranges = bounds.is_sorted().then(|| bounds.windows(2).map(|pair| pair[0]..pair[1]))?;

        let mut contents = Contents { flags: header.flags, ..Contents::default() };
        contents.origins.insert(Origin::Indexed(header.spec.version));
        read_trailers(back, &header, limits, &mut contents).ok()?;
        Some((Pieces { file: Mutex::new(file), ranges: ranges.collect(), header, items }, contents))
    }

    pub(super) fn read<'b>(
        &self,
        range: &Range<u64>,
        buffer: &'b mut Vec<u8>,
    ) -> Option<Cursor<'b>> {
        read_range(&mut *self.file.lock().unpoisoned(), range.clone(), buffer)?;
        Some(Cursor::starting_at(buffer, range.start as usize))
    }

    /// The number of items in a piece, if a walk over them ended where the next piece starts.
    pub(super) fn count(&self, range: &Range<u64>, (items, end): (u64, usize)) -> Option<u64> {
        (end as u64 == range.end || range.end == self.header.table).then_some(items)
    }
}

/// Gives what `read` does, without the whole file in memory.
pub(crate) fn read_in_pieces(file: impl Read + Seek, reader: &mut Reader<'_>) -> Option<Contents> {
    let (pieces, mut contents) = Pieces::open(file, reader.limits)?;
    let (mut buffer, mut found) = (Vec::new(), 0);
    for range in &pieces.ranges {
        let piece = pieces.read(range, &mut buffer)?;
        let walked =
            read_items(piece, range.end, pieces.header.spec, &mut contents.records, reader);
        found += pieces.count(range, walked.ok()?)?;
    }
    (found == pieces.items).then_some(contents)
}
