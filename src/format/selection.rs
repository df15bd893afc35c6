//! The part of a profile that goes into a file.

use std::borrow::Cow;
use std::ops::Range;

use crate::guid::Guid;
use crate::names::{Name, NameId, NameTable};
use crate::prefetch;
use crate::profile::{Profile, RecordData};

/// The names to write, numbered in byte order, with their records.
pub(super) struct Selection<'a> {
    pub(super) profile: &'a Profile,
    names: Vec<(NameId, Range<u32>)>,
    pub(super) vtables: Cow<'a, NameTable>,
}

impl<'a> Selection<'a> {
    pub(super) fn new(
        profile: &'a Profile,
        is_sparse: bool,
        keeps_vtable_names: bool,
    ) -> Selection<'a> {
        assert!(!profile.in_file_order, "only a merged profile can be written");
        let records = &profile.contents.records;
        let mut names: Vec<(NameId, Range<u32>)> = Vec::with_capacity(records.len());
        for (record, row) in records.iter().zip(0..) {
            match names.last_mut() {
                Some((name, rows)) if *name == record.name => rows.end += 1,
                _ => names.push((record.name, row..row + 1)),
            }
        }
        if is_sparse {
            let ran = |row: u32| {
                let record = records.get(row as usize);
                record.counters.iter().any(|&count| count > 0)
                    || record.bitmap().iter().any(|&byte| byte > 0)
            };
            names.retain(|(_, rows)| rows.clone().any(ran));
        }
        let vtables = match keeps_vtable_names {
            true => Cow::Borrowed(&profile.contents.vtables),
            false => Default::default(),
        };
        Selection { profile, names, vtables }
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    #[inline]
    pub(super) fn name(&self, number: usize) -> Name<'a> {
        self.profile.names.get(self.names[number].0)
    }

    #[inline]
    pub(super) fn guid(&self, number: usize) -> Guid {
        self.profile.names.guid(self.names[number].0)
    }

    pub(super) fn records(&self) -> impl Iterator<Item = RecordData<'a>> {
        let records = &self.profile.contents.records;
        self.names.iter().flat_map(|(_, rows)| rows.clone()).map(|row| records.get(row as usize))
    }

    /// The names with the numbers `number(0..count)`, and their rows. Each is three scattered steps
    /// away, so those of later names are fetched from memory meanwhile.
    #[inline(always)]
    pub(super) fn gather(
        &self,
        count: usize,
        number: impl Fn(usize) -> usize,
        needs_bytes: bool,
    ) -> impl Iterator<Item = (Name<'a>, Range<usize>)> {
        const STEP: usize = 8;
        let (table, records) = (&self.profile.names, &self.profile.contents.records);
        (0..count).map(move |at| {
            let ahead = |steps: usize| number((at + steps * STEP).min(count - 1));
            prefetch::item(&self.names, ahead(3));
            let (name, rows) = &self.names[ahead(2)];
            table.prefetch_entry(*name);
            records.prefetch_row(rows.start as usize);
            let (name, rows) = &self.names[ahead(1)];
            records.prefetch_counters(rows.start as usize);
            if needs_bytes {
                prefetch::slice(table.bytes(*name));
            }
            let (name, rows) = &self.names[number(at)];
            (table.get(*name), rows.start as usize..rows.end as usize)
        })
    }
}
