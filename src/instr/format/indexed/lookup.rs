//! Finding names through a file's own hash table, reading only the buckets concerned.

use std::io::{Read, Seek, SeekFrom};

use super::MAGIC;
use super::header::Header;
use crate::base::bytes::Cursor;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::instr::version::Trailer;
use crate::names::{Guid, NameTable};

const WHAT: &str = "the hash table";

pub(crate) struct Lookup<R> {
    file: R,
    table: u64,
    buckets: u64,
    vtable_names: Option<u64>,
}

impl<R: Read + Seek> Lookup<R> {
    /// `None` if the file is not an indexed profile.
    pub(crate) fn open(mut file: R) -> Result<Option<Lookup<R>>> {
        let mut head = Vec::new();
        file.by_ref().take(Header::MAX_SIZE).read_to_end(&mut head)?;
        if !head.starts_with(&MAGIC.to_le_bytes()) {
            return Ok(None);
        }
        let header = Header::parse(&mut Cursor::new(&head))?;
        let (table, vtable_names) = (header.table, header.offset_of(Trailer::VtableNames));
        let mut lookup = Lookup { file, table, buckets: 0, vtable_names };
        lookup.buckets = lookup.number(table, 8)?;
        if !lookup.buckets.is_power_of_two() {
            let cause =
                format!("the hash table has {} buckets, not a power of two", lookup.buckets);
            return Err(Error::malformed(cause).at(table as usize));
        }
        Ok(Some(lookup))
    }

    /// The names of the functions with this GUID, in byte order.
    pub(crate) fn names(&mut self, guid: Guid) -> Result<Vec<Vec<u8>>> {
        let slot = (u64::from(guid) % self.buckets).saturating_mul(8);
        let bucket = self.number(slot.saturating_add(self.table + 16), 8)?;
        let items = if bucket == 0 { 0 } else { self.number(bucket, 2)? };
        let mut offset = bucket + 2;
        let mut names = Vec::new();
        for _ in 0..items {
            let stored = Guid::from(self.number(offset, 8)?);
            let (name_size, data_size) =
                (self.number(offset + 8, 8)?, self.number(offset + 16, 8)?);
            if stored == guid {
                let name = self.bytes(offset + 24, name_size)?;
                if Guid::of(&name) != guid {
                    let cause = format!("the name stored with GUID {guid} has another GUID");
                    return Err(Error::malformed(cause).at(offset as usize));
                }
                names.push(name);
            }
            offset = (offset + 24).saturating_add(name_size).saturating_add(data_size);
        }
        names.sort_unstable();
        Ok(names)
    }

    pub(crate) fn vtables(&mut self, limits: &Limits) -> Result<NameTable> {
        let mut table = NameTable::default();
        if let Some(offset) = self.vtable_names {
            let size = self.number(offset, 8)?;
            table.extend_from_packed(
                Cursor::starting_at(&self.bytes(offset + 8, size)?, offset as usize + 8),
                &mut limits.allowance(),
            )?;
        }
        Ok(table)
    }

    fn number(&mut self, offset: u64, size: u64) -> Result<u64> {
        Ok(crate::base::bytes::ByteOrder::Little.uint(&self.bytes(offset, size)?))
    }

    fn bytes(&mut self, offset: u64, size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        // An offset that the system refuses lies past the end, and is reported as such below.
        if self.file.seek(SeekFrom::Start(offset)).is_ok() {
            self.file.by_ref().take(size).read_to_end(&mut bytes)?;
        }
        Cursor::starting_at(&bytes, offset as usize).take(size, WHAT)?;
        Ok(bytes)
    }
}
