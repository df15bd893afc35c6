//! Making a profile from a tool's own counters.

use std::mem::MaybeUninit;

use super::boundary::{
    give_warnings, guarded, instrumentation_of, pgokit_bytes, required, slice, unknown,
};
use super::error::pgokit_error;
use super::profile::pgokit_profile;
use crate::{ProfileBuilder, ValueCount, ValueKind};

/// A value site whose values are the GUIDs of an indirect call's targets.
pub const PGOKIT_CALL_TARGET: u32 = 0;
/// A value site whose values are the sizes passed to `memcpy` or its kin.
pub const PGOKIT_MEMORY_SIZE: u32 = 1;
/// A value site whose values are the GUIDs of a virtual call's vtables.
pub const PGOKIT_VTABLE: u32 = 2;

/// Collects functions and their counters.
pub struct pgokit_builder(ProfileBuilder);

/// How often a value site saw one value.
#[repr(C)]
pub struct pgokit_value_count {
    pub value: u64,
    pub count: u64,
}

/// A builder for `PGOKIT_FRONT_END` or `PGOKIT_IR` counters. The caller owns `*builder`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_builder_new(
    instrumentation: u32,
    builder: Option<&mut MaybeUninit<Box<pgokit_builder>>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let empty = ProfileBuilder::new(instrumentation_of(instrumentation)?);
        required(builder, "builder")?.write(Box::new(pgokit_builder(empty)));
        Ok(())
    })
}

/// Adds a function with at least one counter. Those with equal name and hash are summed.
/// Borrows all arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_builder_add_function(
    builder: Option<&mut pgokit_builder>,
    name: *const u8,
    name_size: usize,
    function_hash: u64,
    counters: *const u64,
    counter_count: usize,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        // SAFETY: the header's rule for arrays.
        let (name, counters) = unsafe {
            (slice(name, name_size, "name")?, slice(counters, counter_count, "counters")?)
        };
        required(builder, "builder")?.0.add_function(name, function_hash.into(), counters)
    })
}

/// Gives the function added last its next value site of `kind`: `PGOKIT_CALL_TARGET`,
/// `PGOKIT_MEMORY_SIZE` or `PGOKIT_VTABLE`. Add the sites of one kind together.
/// Borrows all arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_builder_add_value_site(
    builder: Option<&mut pgokit_builder>,
    kind: u32,
    entries: *const pgokit_value_count,
    entry_count: usize,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let kind = match kind {
            PGOKIT_CALL_TARGET => ValueKind::CallTarget,
            PGOKIT_MEMORY_SIZE => ValueKind::MemorySize,
            PGOKIT_VTABLE => ValueKind::Vtable,
            _ => return Err(unknown("kind", kind)),
        };
        // SAFETY: the header's rule for arrays.
        let entries = unsafe { slice(entries, entry_count, "entries") }?.iter();
        let entries: Vec<_> =
            entries.map(|entry| ValueCount::new(entry.value, entry.count)).collect();
        required(builder, "builder")?.0.add_value_site(kind, &entries)
    })
}

/// Gives the function added last its MC/DC bitmap. Borrows all arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_builder_set_bitmap(
    builder: Option<&mut pgokit_builder>,
    bitmap: *const u8,
    size: usize,
) -> Option<Box<pgokit_error>> {
    // SAFETY: the header's rule for arrays.
    guarded(|| {
        required(builder, "builder")?.0.set_bitmap(unsafe { slice(bitmap, size, "bitmap") }?)
    })
}

/// Adds the name of a vtable. Borrows all arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_builder_add_vtable(
    builder: Option<&mut pgokit_builder>,
    name: *const u8,
    size: usize,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        // SAFETY: the header's rule for arrays.
        let name = unsafe { slice(name, size, "name") }?;
        required(builder, "builder")?.0.add_vtable(name).map(drop)
    })
}

/// Takes `builder`, even on failure. The caller owns `*profile` and, unless that pointer is null,
/// `*warnings`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_builder_finish(
    builder: Option<Box<pgokit_builder>>,
    profile: Option<&mut MaybeUninit<Box<pgokit_profile>>>,
    warnings: Option<&mut MaybeUninit<pgokit_bytes>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let (built, noted) = required(builder, "builder")?.0.finish();
        required(profile, "profile")?.write(Box::new(pgokit_profile(built)));
        give_warnings(&noted, warnings);
        Ok(())
    })
}

/// Takes a builder that is not to be finished, and releases it.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_builder_free(builder: Option<Box<pgokit_builder>>) {
    drop(builder);
}
