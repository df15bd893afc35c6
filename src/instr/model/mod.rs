//! An instrumentation profile in memory.

mod records;
mod sort;
pub(crate) mod summary;

use std::collections::BTreeSet;

pub use self::records::{FunctionHash, Record, ValueCount, ValueKind};
pub(crate) use self::records::{MAX_COUNT, Pseudo, RecordData, Records};
use super::version::Flags;
use crate::names::{Guid, Name, NameTable};

/// The format that some of a profile's data was read from. It hints at the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Raw(crate::instr::version::RawVersion),
    Indexed(crate::instr::version::IndexedVersion),
    Text,
}

/// The order in which one run first called its functions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Trace {
    pub(crate) weight: u64,
    pub(crate) functions: Vec<Guid>,
}

/// All of a profile but its function names, which the inputs of a merge share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub(crate) flags: Flags,
    pub(crate) origins: BTreeSet<Origin>,
    pub(crate) records: Records,
    pub(crate) vtables: NameTable,
    pub(crate) traces: Vec<Trace>,
    /// How many traces `traces` is a sample of.
    pub(crate) traces_seen: u64,
    pub(crate) binary_ids: Vec<Vec<u8>>,
}

/// The order of a profile's records. Users only get profiles that are `ByName`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Order {
    /// And then by function hash.
    #[default]
    ByName,
    /// As a merge leaves them, which will do for writing an indexed file.
    Any,
    /// Straight from `format::read`. Records may repeat, so they cannot be written.
    OfFile,
}

/// The counters and value profiles of a program's functions.
///
/// ```
/// use pgokit::{Guid, Profile, WriteOptions};
/// let profile = Profile::parse(b":ir\nmain\n42\n2\n10\n3\n")?;
/// let main = profile.lookup(Guid::of(b"main")).next().unwrap();
/// assert_eq!(main.counters(), [10, 3]);
///
/// let mut profdata = Vec::new();
/// profile.write(&mut profdata, &WriteOptions::indexed())?;
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// May hold names that no record has.
    pub(crate) names: NameTable,
    pub(crate) contents: Contents,
    pub(crate) order: Order,
}

impl Profile {
    /// The records, by name and then function hash. Each such pair occurs once.
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        (0..self.contents.records.len()).map(|row| self.record(row))
    }

    /// The records of the names with this GUID.
    pub fn lookup(&self, guid: Guid) -> impl Iterator<Item = Record<'_>> {
        assert!(self.order == Order::ByName, "only a sorted profile can be searched");
        self.names.lookup(guid).flat_map(|name| {
            let records = &self.contents.records;
            let first = records.partition_point(|id| self.names.bytes(id) < name.bytes());
            let rest = (first..records.len()).map(|row| self.record(row));
            rest.take_while(move |record| record.name() == name)
        })
    }

    /// The names of the vtables that [`ValueKind::Vtable`] sites refer to, if the inputs had them.
    pub fn vtables(&self) -> &NameTable {
        &self.contents.vtables
    }

    #[inline]
    pub(crate) fn record(&self, row: usize) -> Record<'_> {
        Record::new(&self.names, self.contents.records.get(row))
    }

    /// The function or vtable with this GUID, among all names that came with the profile.
    pub(crate) fn name_of(&self, guid: Guid) -> Option<Name<'_>> {
        self.names.lookup(guid).chain(self.contents.vtables.lookup(guid)).next()
    }

    pub(crate) fn retain_names(&mut self, mut keep: impl FnMut(Name<'_>) -> bool) {
        self.contents.records.retain(|id| keep(self.names.get(id)));
    }

    /// For the result of a merge.
    pub(crate) fn sorted(mut self) -> Profile {
        self.contents.records.sort(&self.names);
        Profile { order: Order::ByName, ..self }
    }

    pub(crate) fn flags(&self) -> Flags {
        self.contents.flags
    }
}
