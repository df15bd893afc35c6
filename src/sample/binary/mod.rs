//! The binary formats. They share their records; the extended one keeps them in sections.

mod read;
mod records;
mod section;
mod write;

pub(super) use self::read::read;
pub(crate) use self::section::{Section, sections};
pub(super) use self::write::{write_extended, write_plain};
use super::SampleForm;
use crate::base::bytes::{Cursor, put_uleb128};
use crate::base::error::{Error, Result};

/// The version that is written, since every LLVM reads it.
const VERSION: u64 = 103;
/// LLVM 23 also reads this version, in which the known sections are unchanged.
const NEWEST_VERSION: u64 = 104;
const BINARY: u64 = u64::from_be_bytes(*b"SPROF42\xff");
const COMPACT_BINARY: u64 = u64::from_be_bytes(*b"SPROF42\x02");
const EXTENDED_BINARY: u64 = u64::from_be_bytes(*b"SPROF42\x04");

pub(super) fn form_of(bytes: &[u8]) -> Option<SampleForm> {
    match Cursor::new(bytes).uleb128("the magic number").ok()? {
        BINARY => Some(SampleForm::Binary),
        COMPACT_BINARY => Some(SampleForm::CompactBinary),
        EXTENDED_BINARY => Some(SampleForm::ExtendedBinary),
        _ => None,
    }
}

fn after_header(bytes: &[u8]) -> Result<Cursor<'_>> {
    let mut input = Cursor::new(bytes);
    input.uleb128("the magic number")?;
    let offset = input.offset();
    match input.uleb128("the version")? {
        VERSION..=NEWEST_VERSION => Ok(input),
        other => {
            let cause =
                format!("sample profile version {other} is neither {VERSION} nor {NEWEST_VERSION}");
            Err(Error::unsupported(cause)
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
