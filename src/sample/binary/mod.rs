//! The binary formats. They share their records; the extended one keeps them in sections.

mod read;
mod records;
mod section;
mod write;

pub(super) use read::read;
pub(crate) use section::{Section, sections};
pub(super) use write::{write_extended, write_plain};

use super::Format;
use crate::bytes::{Cursor, put_uleb128};
use crate::error::{Error, Result};

const VERSION: u64 = 103;
const BINARY: u64 = u64::from_be_bytes(*b"SPROF42\xff");
const COMPACT_BINARY: u64 = u64::from_be_bytes(*b"SPROF42\x02");
const EXTENDED_BINARY: u64 = u64::from_be_bytes(*b"SPROF42\x04");

pub(super) fn format_of(bytes: &[u8]) -> Option<Format> {
    match Cursor::new(bytes).uleb128("the magic number").ok()? {
        BINARY => Some(Format::Binary),
        COMPACT_BINARY => Some(Format::CompactBinary),
        EXTENDED_BINARY => Some(Format::ExtendedBinary),
        _ => None,
    }
}

fn after_header(bytes: &[u8]) -> Result<Cursor<'_>> {
    let mut input = Cursor::new(bytes);
    input.uleb128("the magic number")?;
    let offset = input.offset();
    match input.uleb128("the version")? {
        VERSION => Ok(input),
        other => {
            Err(Error::unsupported(format!("sample profile version {other} is not {VERSION}"))
                .at(offset)
                .help("convert it with the `llvm-profdata merge --sample --text` of its own LLVM"))
        }
    }
}

fn header(magic: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    put_uleb128(&mut bytes, magic);
    put_uleb128(&mut bytes, VERSION);
    bytes
}

/// The entry of a table that a file refers to at `offset`.
#[inline]
pub(super) fn entry<'a, T>(table: &'a [T], index: u64, what: &str, offset: usize) -> Result<&'a T> {
    usize::try_from(index).ok().and_then(|index| table.get(index)).ok_or_else(|| {
        let cause = format!("{what} {index} is used, but the {what} table has {}", table.len());
        Error::malformed(cause).at(offset)
    })
}
