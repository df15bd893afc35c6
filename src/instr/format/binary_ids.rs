//! The build ids of the profiled binaries, stored alike in raw and indexed files.

use crate::base::bytes::{Cursor, padding};
use crate::base::error::{Error, Result};

pub(super) fn read(mut section: Cursor<'_>) -> Result<Vec<Vec<u8>>> {
    let mut ids = Vec::new();
    while !section.is_empty() {
        let offset = section.offset();
        let length = section.u64("a binary id's length")?;
        if length == 0 {
            return Err(Error::malformed("a binary id has length 0").at(offset));
        }
        ids.push(section.take(length, "a binary id")?.to_vec());
        // LLVM 13 leaves the padding out.
        if !section.is_empty() {
            section.skip_padding(length, "a binary id's padding")?;
        }
    }
    Ok(ids)
}

pub(super) fn encode(ids: &[Vec<u8>]) -> Vec<u8> {
    let mut section = Vec::new();
    for id in ids {
        section.extend((id.len() as u64).to_le_bytes());
        section.extend(id);
        section.resize(section.len() + padding(id.len() as u64) as usize, 0);
    }
    section
}
