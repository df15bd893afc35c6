//! The part of a profile that goes into a file.

use std::borrow::Cow;
use std::ops::Range;

use crate::instr::model::{Order, Profile, RecordData};
use crate::names::NameTable;

pub(super) struct Selection<'a> {
    pub(super) profile: &'a Profile,
    /// By name, whether any of its records ran. `None` if all are written regardless.
    ran: Option<Vec<bool>>,
    pub(super) vtables: Cow<'a, NameTable>,
}

impl<'a> Selection<'a> {
    pub(super) fn new(
        profile: &'a Profile,
        is_sparse: bool,
        keeps_vtable_names: bool,
    ) -> Selection<'a> {
        assert!(profile.order != Order::OfFile, "only a merged profile can be written");
        let ran = is_sparse.then(|| {
            let mut ran = vec![false; profile.names.len()];
            for record in profile.contents.records.iter() {
                ran[record.name.index()] |= record.counters.iter().any(|&count| count > 0)
                    || record.bitmap().iter().any(|&byte| byte > 0);
            }
            ran
        });
        let vtables = match keeps_vtable_names {
            true => Cow::Borrowed(&profile.contents.vtables),
            false => Default::default(),
        };
        Selection { profile, ran, vtables }
    }

    pub(super) fn all_rows(&self) -> Range<usize> {
        0..self.profile.contents.records.len()
    }

    /// Those of `rows` that are written.
    #[inline]
    pub(super) fn among(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        let name = |row: usize| self.profile.contents.records.key(row).0;
        rows.filter(move |&row| self.ran.as_ref().is_none_or(|ran| ran[name(row).index()]))
    }

    pub(super) fn records(&self) -> impl Iterator<Item = RecordData<'a>> {
        self.among(self.all_rows()).map(|row| self.profile.contents.records.get(row))
    }
}
