//! One function's data, borrowed from a profile.

use std::fmt;

use super::records::{Extra, Records};
use crate::names::{Name, NameId, NameTable};

/// Sums stop here, because the two values above it are pseudo counts.
pub(crate) const MAX_COUNT: u64 = u64::MAX - 2;

/// A compiler's digest of a function's control flow. Counters apply only where it is equal.
///
/// ```
/// let hash = pgokit::FunctionHash::from(42);
/// assert_eq!(hash.to_string(), "0x000000000000002a");
/// assert_eq!(u64::from(hash), 42);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionHash(u64);

impl FunctionHash {
    /// In an IR profile, whether the record comes from the pass after inlining.
    pub(crate) fn is_context_sensitive(self) -> bool {
        self.0 >> 60 & 1 == 1
    }
}

impl From<u64> for FunctionHash {
    fn from(value: u64) -> FunctionHash {
        FunctionHash(value)
    }
}

impl From<FunctionHash> for u64 {
    fn from(hash: FunctionHash) -> u64 {
        hash.0
    }
}

impl fmt::Display for FunctionHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

/// What a value site observes.
///
/// ```
/// use pgokit::{Profile, ValueKind};
/// // One counter, then one site of kind 1 that saw the size 64 ten times.
/// let profile = Profile::parse(b":ir\nf\n1\n1\n10\n1\n1\n1\n1\n64:10\n")?;
/// let record = profile.records().next().unwrap();
/// assert_eq!(record.value_sites(ValueKind::MemorySize).len(), 1);
/// assert_eq!(record.value_sites(ValueKind::CallTarget).len(), 0);
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueKind {
    /// The GUID of an indirect call's target, or 0 if it was not instrumented.
    CallTarget,
    /// The size passed to `memcpy` and its kin.
    MemorySize,
    /// The GUID of a virtual call's vtable, or 0 if it was not instrumented.
    Vtable,
}

impl ValueKind {
    /// In the order of their numbers in files.
    pub(crate) const ALL: [ValueKind; 3] =
        [ValueKind::CallTarget, ValueKind::MemorySize, ValueKind::Vtable];

    pub(crate) fn from_number(number: u64) -> Option<ValueKind> {
        ValueKind::ALL.get(usize::try_from(number).ok()?).copied()
    }

    pub(crate) fn holds_guids(self) -> bool {
        self != ValueKind::MemorySize
    }
}

/// How often a value site saw one value.
///
/// ```
/// use pgokit::{Guid, ValueCount};
/// let calls = ValueCount::new(Guid::of(b"callee").into(), 10);
/// assert_eq!((Guid::from(calls.value()), calls.count()), (Guid::of(b"callee"), 10));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueCount {
    pub(crate) value: u64,
    pub(crate) count: u64,
}

impl ValueCount {
    /// `value`, seen `count` times.
    pub fn new(value: u64, count: u64) -> ValueCount {
        ValueCount { value, count }
    }

    /// A GUID or a size, as the site's [`ValueKind`] says.
    pub fn value(&self) -> u64 {
        self.value
    }

    /// How often it was seen.
    pub fn count(&self) -> u64 {
        self.count
    }
}

/// A mark in the first counter that says "no counts, but treat the function as warm or hot".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pseudo {
    Warm,
    Hot,
}

impl Pseudo {
    #[inline]
    pub(crate) fn of(counters: &[u64]) -> Option<Pseudo> {
        match *counters.first()? {
            0..=MAX_COUNT => None,
            u64::MAX => Some(Pseudo::Hot),
            _ => Some(Pseudo::Warm),
        }
    }
}

/// A record without its name's bytes.
#[derive(Clone, Copy)]
pub(crate) struct RecordData<'a> {
    pub(crate) name: NameId,
    pub(crate) hash: FunctionHash,
    pub(crate) counters: &'a [u64],
    pub(super) extra: Option<&'a Extra>,
    pub(super) store: &'a Records,
}

impl<'a> RecordData<'a> {
    /// Whether the record may have more than counters.
    #[inline]
    pub(crate) fn has_extra(&self) -> bool {
        self.extra.is_some()
    }

    #[inline]
    pub(crate) fn bitmap(&self) -> &'a [u8] {
        self.extra.map_or(&[], |extra| &self.store.bytes[extra.bitmap.range()])
    }

    /// For GPU code, a bit per counter that says whether all lanes of a wave ran the block.
    #[inline]
    pub(crate) fn uniformity(&self) -> &'a [u8] {
        self.extra.map_or(&[], |extra| &self.store.bytes[extra.uniformity.range()])
    }

    /// The positions of this kind's sites among all sites of the store.
    #[inline]
    pub(crate) fn site_ids(&self, kind: ValueKind) -> std::ops::Range<usize> {
        self.extra.map_or(0..0, |extra| extra.sites[kind as usize].range())
    }

    pub(crate) fn sites(
        &self,
        kind: ValueKind,
    ) -> impl ExactSizeIterator<Item = &'a [ValueCount]> + Clone + use<'a> {
        let store = self.store;
        self.site_ids(kind).map(move |site| store.site(site))
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = ValueKind> + use<'a> {
        let record = *self;
        ValueKind::ALL.into_iter().filter(move |&kind| !record.site_ids(kind).is_empty())
    }
}

/// The data of one version of one function.
///
/// ```
/// let profile = pgokit::Profile::parse(b"main\n42\n2\n10\n3\n")?;
/// let record = profile.records().next().unwrap();
/// assert_eq!(record.name().bytes(), b"main");
/// assert_eq!(u64::from(record.function_hash()), 42);
/// assert_eq!(record.counters(), [10, 3]);
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Record<'a> {
    names: &'a NameTable,
    pub(crate) data: RecordData<'a>,
}

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn new(names: &'a NameTable, data: RecordData<'a>) -> Record<'a> {
        Record { names, data }
    }

    /// The function's PGO name.
    #[inline]
    pub fn name(&self) -> Name<'a> {
        self.names.get(self.data.name)
    }

    /// The digest of the control flow that the counters belong to.
    pub fn function_hash(&self) -> FunctionHash {
        self.data.hash
    }

    /// The counters, at least one. A first counter of `u64::MAX` or `u64::MAX - 1` is no count,
    /// but marks the function as hot or warm.
    pub fn counters(&self) -> &'a [u64] {
        self.data.counters
    }

    /// The MC/DC test vectors that ran, a bit each.
    pub fn bitmap(&self) -> &'a [u8] {
        self.data.bitmap()
    }

    /// The function's value sites of one kind, each with its commonest value first.
    pub fn value_sites(
        &self,
        kind: ValueKind,
    ) -> impl ExactSizeIterator<Item = &'a [ValueCount]> + use<'a> {
        self.data.sites(kind)
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("name", &self.name())
            .field("function_hash", &self.function_hash())
            .field("counters", &self.counters())
            .finish_non_exhaustive()
    }
}
