//! Walking, looking up and dropping a profile's records.

use std::ffi::c_void;
use std::mem::offset_of;

use super::boundary::{guarded, lent, required, slice, unknown};
use super::error::pgokit_error;
use super::names::pgokit_name;
use super::profile::pgokit_profile;
use crate::{Error, Record, ValueCount, ValueKind};

/// A value site whose values are the GUIDs of an indirect call's targets, or 0 for unknown ones.
pub const PGOKIT_CALL_TARGET: u32 = 0;
/// A value site whose values are the sizes passed to `memcpy` or its kin.
pub const PGOKIT_MEMORY_SIZE: u32 = 1;
/// A value site whose values are the GUIDs of a virtual call's vtables, or 0 for unknown ones.
pub const PGOKIT_VTABLE: u32 = 2;

pub(super) fn value_kind_of(kind: u32) -> Result<ValueKind, Error> {
    match kind {
        PGOKIT_CALL_TARGET => Ok(ValueKind::CallTarget),
        PGOKIT_MEMORY_SIZE => Ok(ValueKind::MemorySize),
        PGOKIT_VTABLE => Ok(ValueKind::Vtable),
        _ => Err(unknown("kind", kind)),
    }
}

/// How often a value site saw one value.
#[repr(C)]
pub struct pgokit_value_count {
    pub value: u64,
    pub count: u64,
}

/// What one value site saw, commonest first. It is valid as long as its record.
#[repr(C)]
pub struct pgokit_value_site {
    pub entries: *const pgokit_value_count,
    pub entry_count: usize,
}

/// One version of one function, valid until its profile is changed or released.
#[repr(C)]
pub struct pgokit_record<'a> {
    /// Null if there is no such record. All else is then 0 too.
    pub profile: Option<&'a pgokit_profile>,
    /// As for `pgokit_profile_record_at`.
    pub index: usize,
    pub name: pgokit_name,
    pub function_hash: u64,
    /// At least one. A first counter of `UINT64_MAX` or one less is no count, but marks the function
    /// as hot or warm.
    pub counters: *const u64,
    pub counter_count: usize,
    /// The MC/DC test vectors that ran, a bit each.
    pub bitmap: *const u8,
    pub bitmap_size: usize,
    /// Whether the record comes from the round after inlining.
    pub is_context_sensitive: bool,
}

impl<'a> pgokit_record<'a> {
    fn at(profile: Option<&'a pgokit_profile>, index: Option<usize>) -> pgokit_record<'a> {
        let record = profile.zip(index).and_then(|(profile, index)| record_at(profile, index));
        let counters = record.map_or(&[][..], |record| record.counters());
        let bitmap = record.map_or(&[][..], |record| record.bitmap());
        pgokit_record {
            profile: record.and(profile),
            index: record.and(index).unwrap_or(0),
            name: record.map(|record| record.name()).into(),
            function_hash: record.map_or(0, |record| record.function_hash().into()),
            counters: lent(counters),
            counter_count: counters.len(),
            bitmap: lent(bitmap),
            bitmap_size: bitmap.len(),
            is_context_sensitive: record.is_some_and(|record| record.is_context_sensitive()),
        }
    }

    pub(super) fn get(&self) -> Option<Record<'a>> {
        record_at(self.profile?, self.index)
    }
}

fn record_at(profile: &pgokit_profile, index: usize) -> Option<Record<'_>> {
    (index < profile.0.records().len()).then(|| profile.0.record(index))
}

/// The number of records. Borrows `profile`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_record_count(profile: Option<&pgokit_profile>) -> usize {
    profile.map_or(0, |profile| profile.0.records().len())
}

/// The record at `index`, by name and then function hash, or none past the end.
/// Borrows `profile`, which owns the result.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_record_at(
    profile: Option<&pgokit_profile>,
    index: usize,
) -> pgokit_record<'_> {
    pgokit_record::at(profile, Some(index))
}

/// The first record whose name has `guid` for an `nth` of 0, and so on until there is none.
/// Borrows `profile`, which owns the result.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_lookup(
    profile: Option<&pgokit_profile>,
    guid: u64,
    nth: usize,
) -> pgokit_record<'_> {
    pgokit_record::at(profile, profile.and_then(|it| it.0.rows_with(guid.into()).nth(nth)))
}

/// Like `pgokit_profile_lookup`, by PGO name. A null `name` counts as empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_profile_lookup_name(
    profile: Option<&pgokit_profile>,
    name: *const u8,
    size: usize,
    nth: usize,
) -> pgokit_record<'_> {
    // SAFETY: the header's rule for arrays.
    let name = unsafe { slice(name, size, "name") }.unwrap_or_default();
    pgokit_record::at(profile, profile.and_then(|it| it.0.rows_named(name).nth(nth)))
}

/// The record's number of value sites of `kind`: `PGOKIT_CALL_TARGET`, `PGOKIT_MEMORY_SIZE` or
/// `PGOKIT_VTABLE`. Of any other kind it has none. Borrows `record`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_record_site_count(record: Option<&pgokit_record>, kind: u32) -> usize {
    let found = record.and_then(pgokit_record::get).zip(value_kind_of(kind).ok());
    found.map_or(0, |(record, kind)| record.value_sites(kind).len())
}

/// The record's value site of `kind` at `index`, or an empty one past the end. Borrows `record`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_record_site_at(
    record: Option<&pgokit_record>,
    kind: u32,
    index: usize,
) -> pgokit_value_site {
    let found = record.and_then(pgokit_record::get).zip(value_kind_of(kind).ok());
    let site = found.and_then(|(record, kind)| record.data.site(kind, index)).unwrap_or_default();
    const {
        assert!(size_of::<ValueCount>() == size_of::<pgokit_value_count>());
        assert!(offset_of!(ValueCount, count) == offset_of!(pgokit_value_count, count));
    }
    pgokit_value_site { entries: lent(site).cast(), entry_count: site.len() }
}

/// Drops the records for which `keep` returns false. All else stays, so a compiler gives the other
/// functions the same weights as before.
///
/// `keep` is called once for each record in order, with `context`, before any is dropped. It may read
/// the profile but not change it, and must return normally. Borrows all arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_profile_retain(
    profile: *mut pgokit_profile,
    keep: Option<unsafe extern "C" fn(record: &pgokit_record, context: *mut c_void) -> bool>,
    context: *mut c_void,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        // SAFETY: null or a live profile. The borrow is shared, because `keep` may read it too.
        let whole = required(unsafe { profile.as_ref() }, "profile")?;
        let keep = required(keep, "keep")?;
        // SAFETY: the caller vouches for its own function and context.
        let ask = |index| unsafe { keep(&pgokit_record::at(Some(whole), Some(index)), context) };
        let mut verdicts = Vec::from_iter((0..whole.0.records().len()).map(ask)).into_iter();
        // SAFETY: not null, and no call of `keep` is left to read it.
        unsafe { &mut *profile }.0.retain(|_| verdicts.next() == Some(true));
        Ok(())
    })
}
