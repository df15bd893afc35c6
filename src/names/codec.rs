//! The packed form of a name table: chunks of two ULEB128 lengths and a payload.

use super::NameTable;
use super::table::{NameBlock, SEPARATOR};
use crate::base::bytes::{Cursor, put_uleb128};
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::{parallel, zlib};

/// How [`NameTable::encode`] stores the names.
///
/// ```
/// use pgokit::{Compression, NameTable};
/// let mut table = NameTable::default();
/// table.push(b"main")?;
/// assert_eq!(table.encode(Compression::None), b"\x04\x00main");
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// As they are.
    None,
    /// As a zlib stream of level 9.
    Zlib,
}

/// One object file's names, still packed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk<'a> {
    pub(crate) offset: usize,
    /// The whole chunk, its lengths included.
    pub(crate) packed: &'a [u8],
    pub(crate) plain_size: u64,
    pub(crate) compression: Compression,
    payload: &'a [u8],
}

impl Chunk<'_> {
    pub(crate) fn decode(&self) -> Result<NameBlock> {
        let plain = match self.compression {
            Compression::None => Ok(self.payload.to_vec()),
            Compression::Zlib => zlib::inflate(self.payload, self.plain_size),
        };
        plain.and_then(NameBlock::split).map_err(|error| error.at(self.offset))
    }
}

/// Finds the chunks of a table and checks their lengths, without inflating any.
pub(crate) fn chunks<'a>(table: Cursor<'a>, limits: &Limits) -> Result<Vec<Chunk<'a>>> {
    let mut chunks = Vec::new();
    find_chunks(table, limits, &mut chunks).map(|()| chunks)
}

/// Like `chunks`, but on an error `chunks` holds those before it.
pub(crate) fn find_chunks<'a>(
    mut table: Cursor<'a>,
    limits: &Limits,
    chunks: &mut Vec<Chunk<'a>>,
) -> Result<()> {
    let (mut compressed, mut inflated) = (0, 0u64);
    loop {
        // Linkers pad between object files, and PE files at both ends too.
        table.skip_zeros();
        if table.is_empty() {
            return Ok(());
        }
        let start = table;
        let offset = start.offset();
        let plain_size = table.uleb128("a name chunk's plain length")?;
        let compressed_size = table.uleb128("a name chunk's compressed length")?;
        let (compression, stored_size) = match compressed_size {
            0 => (Compression::None, plain_size),
            size => (Compression::Zlib, size),
        };
        let payload = table.take(stored_size, "a name chunk")?;
        if compression == Compression::Zlib {
            compressed += compressed_size;
            inflated = inflated.saturating_add(plain_size);
            limits.check_inflation(compressed, inflated).map_err(|error| error.at(offset))?;
        }
        let packed = &start.rest()[..table.offset() - offset];
        chunks.push(Chunk { offset, packed, plain_size, compression, payload });
    }
}

impl NameTable {
    /// Reads the contents of a `__llvm_prf_names` or `__llvm_prf_vns` section.
    ///
    /// # Errors
    /// If a chunk is cut short or damaged, holds an empty name, or exceeds the default [`Limits`].
    pub fn decode(section: &[u8]) -> Result<NameTable, Error> {
        NameTable::decode_with(section, &Limits::default())
    }

    /// Like [`decode`](NameTable::decode), under other limits.
    pub fn decode_with(section: &[u8], limits: &Limits) -> Result<NameTable, Error> {
        let mut table = NameTable::default();
        table.extend_from_packed(Cursor::new(section), limits)?;
        Ok(table)
    }

    pub(crate) fn extend_from_packed(&mut self, packed: Cursor<'_>, limits: &Limits) -> Result<()> {
        parallel::map(chunks(packed, limits)?, |chunk| chunk.decode())
            .into_iter()
            .try_for_each(|block| self.push_block(block?))
    }

    /// Packs the names as one chunk, as a compiler does for one object file. An empty table
    /// gives no bytes.
    pub fn encode(&self, compression: Compression) -> Vec<u8> {
        if self.is_empty() {
            return Vec::new();
        }
        let plain = self.iter().map(|name| name.bytes()).collect::<Vec<_>>().join(&SEPARATOR);
        let stream = (compression == Compression::Zlib).then(|| zlib::deflate(&plain));
        let mut chunk = Vec::new();
        put_uleb128(&mut chunk, plain.len() as u64);
        put_uleb128(&mut chunk, stream.as_ref().map_or(0, |stream| stream.len() as u64));
        chunk.extend(stream.unwrap_or(plain));
        chunk
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::{ErrorKind, Guid};

    fn table_of(names: &[Vec<u8>]) -> NameTable {
        let mut table = NameTable::default();
        for name in names {
            table.push(name).unwrap();
        }
        table
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]
        #[test]
        fn padded_chunks_round_trip(
            chunks in vec((vec(vec(2u8.., 1..200), 0..20), any::<bool>(), 0..9usize), 0..5),
            leading_zeros in 0..9usize,
        ) {
            let mut section = vec![0; leading_zeros];
            for (names, compress, zeros) in &chunks {
                let compression = if *compress { Compression::Zlib } else { Compression::None };
                section.extend(table_of(names).encode(compression));
                section.extend(vec![0; *zeros]);
            }
            let table = NameTable::decode(&section).unwrap();
            let decoded: Vec<_> = table.iter().map(|name| (name.bytes(), name.guid())).collect();
            let names = chunks.iter().flat_map(|(names, ..)| names);
            let expected: Vec<_> = names.map(|name| (&name[..], Guid::of(name))).collect();
            prop_assert_eq!(decoded, expected);
        }
    }

    #[test]
    fn a_plain_chunk_past_the_section_gives_offset_and_both_sizes() {
        let error = NameTable::decode(b"\xff\xff\xff\x7f\x00abc").unwrap_err();
        assert_eq!((error.kind(), error.offset()), (ErrorKind::Truncated, Some(5)));
        assert!(error.to_string().contains("268435455 bytes are needed, but 3 remain"), "{error}");
    }

    fn chunk_claiming(plain_size: u64, stream: &[u8]) -> Vec<u8> {
        let mut chunk = Vec::new();
        put_uleb128(&mut chunk, plain_size);
        put_uleb128(&mut chunk, stream.len() as u64);
        chunk.extend(stream);
        chunk
    }

    #[test]
    fn wrong_plain_sizes_are_refused() {
        let stream = zlib::deflate(b"0123456789");
        let kind = |size| NameTable::decode(&chunk_claiming(size, &stream)).unwrap_err().kind();
        assert_eq!(kind(3), ErrorKind::Malformed);
        assert_eq!(kind(9), ErrorKind::Malformed);
        assert_eq!(kind(11), ErrorKind::Malformed);
        assert_eq!(kind(1 << 40), ErrorKind::LimitExceeded);
    }

    #[test]
    fn many_small_bombs_count_together() {
        let bomb = chunk_claiming(1 << 20, &zlib::deflate(&vec![b'a'; 1 << 20]));
        assert_eq!(NameTable::decode(&bomb).unwrap().len(), 1);
        let error = NameTable::decode(&bomb.repeat(100)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    }

    #[test]
    fn empty_names_and_endless_lengths_are_refused() {
        for section in [
            &b"\x04\x00a\x01\x01b"[..],
            b"\x02\x00a\x01",
            b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
        ] {
            assert_eq!(NameTable::decode(section).unwrap_err().kind(), ErrorKind::Malformed);
        }
    }
}
