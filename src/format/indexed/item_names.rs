//! Giving the records of an indexed file their names.
//!
//! Names that earlier inputs had are looked up in batches, while the file's bytes are still in the
//! processor's cache. The others wait for the end, to be hashed together.

use std::ops::Range;

use super::read::Item;
use crate::bytes::Cursor;
use crate::error::{Error, Result, quoted};
use crate::format::Reader;
use crate::guid::Guid;
use crate::names::{NameId, NamePool};
use crate::profile::Records;

const BATCH: usize = 256;

/// The items whose records have no name yet.
#[derive(Default)]
pub(super) struct ItemNames<'a> {
    names: Vec<(Guid, &'a [u8])>,
    rows: Vec<Range<u32>>,
    /// How many of them the pool is known to lack.
    new: usize,
}

impl<'a> ItemNames<'a> {
    /// The item's records are `records[first_row..]`.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        item: &Item<'a>,
        first_row: usize,
        records: &mut Records,
        pool: &NamePool,
    ) {
        self.names.push((item.guid, item.name));
        self.rows.push(first_row as u32..records.len() as u32);
        if self.names.len() == self.new + BATCH {
            self.name_known(records, pool);
        }
    }

    fn name_known(&mut self, records: &mut Records, pool: &NamePool) {
        let ids = pool.with_table(|table| table.find_each(&self.names[self.new..]));
        for (at, id) in (self.new..).zip(ids) {
            match id {
                Some(id) => records.set_name(self.rows[at].clone(), id),
                None => {
                    self.names[self.new] = self.names[at];
                    self.rows[self.new] = self.rows[at].clone();
                    self.new += 1;
                }
            }
        }
        self.names.truncate(self.new);
        self.rows.truncate(self.new);
    }

    /// Names the rest, and drops the records of names that do not have the GUID stored with them.
    pub(super) fn finish(
        self,
        file: Cursor<'_>,
        records: &mut Records,
        reader: &mut Reader<'_>,
    ) -> Result<()> {
        let ids = reader.pool.intern_claimed(&self.names).inspect_err(|_| records.truncate(0))?;
        for (rows, id) in self.rows.into_iter().zip(&ids) {
            records.set_name(rows, id.unwrap_or(NameId::PENDING));
        }
        if ids.contains(&None) {
            records.retain(|name| name != NameId::PENDING);
        }
        for (&(guid, name), _) in self.names.iter().zip(ids).filter(|(_, id)| id.is_none()) {
            let cause =
                format!("the name {} does not have the GUID {guid} stored with it", quoted(name));
            let distance = name.as_ptr().addr() - file.rest().as_ptr().addr();
            let error = Error::malformed(cause).at(file.offset() + distance);
            reader.forgive(error, |losses| losses.dropped_records += 1)?;
        }
        Ok(())
    }
}
