//! Making a profile from records rather than from files.

use std::num::NonZeroU64;

use super::total::{Total, TraceLimits};
use crate::base::error::{Error, Result, Warning, quoted};
use crate::instr::model::{Contents, FunctionHash, Profile, RecordData, ValueCount, ValueKind};
use crate::instr::version::Flags;
use crate::names::{Guid, NameTable};

/// Where in a compiler the counters were placed, which decides who can use them.
///
/// ```
/// use pgokit::{Instrumentation, ProfileBuilder};
/// let (profile, _) = ProfileBuilder::new(Instrumentation::Ir).finish();
/// assert_eq!(profile.instrumentation(), Instrumentation::Ir);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Instrumentation {
    /// On source constructs: coverage, and clang's `-fprofile-instr-generate`.
    FrontEnd,
    /// On the edges of LLVM IR: `-fprofile-generate` and `-Cprofile-generate`.
    Ir,
}

/// Makes a [`Profile`] from a tool's own names and counters.
///
/// ```
/// use pgokit::{Guid, Instrumentation, ProfileBuilder, ValueCount, ValueKind};
/// let mut builder = ProfileBuilder::new(Instrumentation::Ir);
/// builder.add_function(b"callee", 1.into(), &[90])?;
/// builder.add_function(b"caller", 2.into(), &[1, 90])?;
/// builder.add_value_site(ValueKind::CallTarget, &[ValueCount::new(Guid::of(b"callee").into(), 90)])?;
/// let (profile, _warnings) = builder.finish();
/// assert_eq!(profile.records().len(), 2);
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Debug)]
pub struct ProfileBuilder {
    names: NameTable,
    /// Its records may repeat and come in any order.
    pub(crate) contents: Contents,
}

impl ProfileBuilder {
    /// A builder with no functions.
    pub fn new(instrumentation: Instrumentation) -> ProfileBuilder {
        let flags = match instrumentation {
            Instrumentation::FrontEnd => Flags::NONE,
            Instrumentation::Ir => Flags::IR,
        };
        ProfileBuilder {
            names: NameTable::default(),
            contents: Contents { flags, ..Contents::default() },
        }
    }

    /// A builder with the flags, origins and binary ids of `profile`, and none of its other data.
    pub(crate) fn of_same_kind(profile: &Profile) -> ProfileBuilder {
        let Contents { flags, origins, binary_ids, .. } = &profile.contents;
        let (flags, origins, binary_ids) = (*flags, origins.clone(), binary_ids.clone());
        ProfileBuilder {
            names: NameTable::default(),
            contents: Contents { flags, origins, binary_ids, ..Contents::default() },
        }
    }

    /// Adds a record. Those with equal name and hash are summed, as in a merge.
    ///
    /// # Errors
    /// If `name` or `counters` is empty.
    pub fn add_function(
        &mut self,
        name: &[u8],
        hash: FunctionHash,
        counters: &[u64],
    ) -> Result<(), Error> {
        if name.is_empty() || counters.is_empty() {
            return Err(Error::invalid_input(format!(
                "function {} needs a name and at least one counter",
                quoted(name)
            )));
        }
        self.contents.records.push(self.names.intern(name)?, hash, counters.iter().copied())
    }

    /// Gives the function added last its next value site of this kind.
    ///
    /// # Errors
    /// If there is no function yet, or if it got a site of another kind since its last of this one.
    pub fn add_value_site(&mut self, kind: ValueKind, entries: &[ValueCount]) -> Result<(), Error> {
        let earlier = self.last()?.site_ids(kind);
        if !earlier.is_empty() && earlier.end != self.contents.records.site_count() {
            return Err(Error::invalid_input(
                "a function's value sites of one kind must be added together",
            ));
        }
        self.contents.records.attach_site(kind, entries.iter().copied())
    }

    /// Gives the function added last its MC/DC bitmap.
    ///
    /// # Errors
    /// If there is no function yet.
    pub fn set_bitmap(&mut self, bitmap: &[u8]) -> Result<(), Error> {
        self.last()?;
        self.contents.records.attach_bitmap(bitmap.iter().copied())
    }

    /// Adds the name of a vtable, and returns the GUID by which value sites refer to it.
    ///
    /// # Errors
    /// As for [`NameTable::push`].
    pub fn add_vtable(&mut self, name: &[u8]) -> Result<Guid, Error> {
        self.contents.vtables.push(name)
    }

    fn last(&self) -> Result<RecordData<'_>> {
        let row = self.contents.records.len().checked_sub(1);
        row.map(|row| self.contents.records.get(row))
            .ok_or_else(|| Error::invalid_input("add a function first"))
    }

    /// The profile, and a warning for each record that did not fit an earlier one of its name.
    pub fn finish(self) -> (Profile, Vec<Warning>) {
        let mut total = Total::new(TraceLimits::NONE);
        total
            .add(None, self.contents, NonZeroU64::MIN)
            .expect("a first input fits and clashes with nothing");
        let (profile, warnings) = total.finish(self.names);
        (profile.sorted(), warnings)
    }
}

impl Profile {
    /// Where the profile's counters were placed.
    pub fn instrumentation(&self) -> Instrumentation {
        if self.flags().has(Flags::IR) { Instrumentation::Ir } else { Instrumentation::FrontEnd }
    }
}
