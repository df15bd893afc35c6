//! What a profile says about itself.

use std::mem::MaybeUninit;

use super::boundary::{PGOKIT_FRONT_END, PGOKIT_IR, guarded, lent, required, unknown};
use super::error::pgokit_error;
use super::names::pgokit_name_table;
use super::profile::pgokit_profile;
use crate::{Error, Form, Instrumentation, Mode};

/// Records may come from the round after inlining: `-fcs-profile-generate`.
pub const PGOKIT_MODE_CONTEXT_SENSITIVE: u32 = 0;
/// A function's first counter is its entry count.
pub const PGOKIT_MODE_ENTRY_FIRST: u32 = 1;
/// The entries of loops have counters.
pub const PGOKIT_MODE_LOOP_ENTRIES: u32 = 2;
/// A run counts only whether code ran.
pub const PGOKIT_MODE_SINGLE_BYTE: u32 = 3;
/// Only functions' entries are covered. Implies `PGOKIT_MODE_SINGLE_BYTE`.
pub const PGOKIT_MODE_FUNCTION_ENTRY: u32 = 4;
/// Runs note the order of first calls.
pub const PGOKIT_MODE_TEMPORAL: u32 = 5;

/// `.profraw`, as an instrumented program writes it.
pub const PGOKIT_FORM_RAW: u32 = 1;
/// `.profdata`, as compilers read it.
pub const PGOKIT_FORM_INDEXED: u32 = 2;
/// `.proftext`.
pub const PGOKIT_FORM_TEXT: u32 = 3;

pub(super) fn mode_of(mode: u32) -> Result<Mode, Error> {
    match mode {
        PGOKIT_MODE_CONTEXT_SENSITIVE => Ok(Mode::ContextSensitive),
        PGOKIT_MODE_ENTRY_FIRST => Ok(Mode::EntryFirst),
        PGOKIT_MODE_LOOP_ENTRIES => Ok(Mode::LoopEntries),
        PGOKIT_MODE_SINGLE_BYTE => Ok(Mode::SingleByte),
        PGOKIT_MODE_FUNCTION_ENTRY => Ok(Mode::FunctionEntry),
        PGOKIT_MODE_TEMPORAL => Ok(Mode::Temporal),
        _ => Err(unknown("mode", mode)),
    }
}

/// The form and version of a file that some of a profile was read from.
#[repr(C)]
pub struct pgokit_origin {
    /// A `PGOKIT_FORM_` constant, or 0 if there is no such origin.
    pub form: u32,
    /// 0 for text.
    pub version: u32,
}

/// The id of a program that ran, valid until its profile is changed or released.
#[repr(C)]
pub struct pgokit_build_id {
    /// Null if there is no such id.
    pub data: *const u8,
    pub size: usize,
}

/// The largest counters that together reach some share of the total count.
#[repr(C)]
pub struct pgokit_cutoff {
    pub parts_per_million: u64,
    /// The least count among those counters.
    pub min_count: u64,
    /// How many counters it takes.
    pub counters: u64,
}

/// The distribution of a profile's counts, without context-sensitive records and pseudo counts.
#[repr(C)]
pub struct pgokit_summary {
    pub records: u64,
    pub counters: u64,
    /// It wraps on overflow, as in LLVM.
    pub total_count: u64,
    pub max_count: u64,
    /// The largest of the records' first counts.
    pub max_first_count: u64,
    /// The largest of the other counts.
    pub max_internal_count: u64,
    /// A compiler takes this count and all above it for hot. It is 0 if nothing ran.
    pub hot_threshold: u64,
    /// A compiler takes this count and all below it for cold.
    pub cold_threshold: u64,
    /// From 1% to 99.9999% of the total count.
    pub cutoffs: [pgokit_cutoff; 16],
}

/// `PGOKIT_FRONT_END` or `PGOKIT_IR`. Borrows `profile`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_instrumentation(profile: Option<&pgokit_profile>) -> u32 {
    match profile.map(|profile| profile.0.instrumentation()) {
        Some(Instrumentation::Ir) => PGOKIT_IR,
        Some(Instrumentation::FrontEnd) | None => PGOKIT_FRONT_END,
    }
}

/// Whether the profile was instrumented in `mode`, a `PGOKIT_MODE_` constant. Borrows `profile`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_has_mode(profile: Option<&pgokit_profile>, mode: u32) -> bool {
    profile.zip(mode_of(mode).ok()).is_some_and(|(profile, mode)| profile.0.has_mode(mode))
}

/// The origin at `index`, or none past the end. A merge has several, and a tool's own counters have
/// none. Borrows `profile`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_origin_at(
    profile: Option<&pgokit_profile>,
    index: usize,
) -> pgokit_origin {
    let origin = profile.and_then(|profile| profile.0.origins().nth(index));
    let form = origin.map_or(0, |origin| match origin.form() {
        Form::Raw => PGOKIT_FORM_RAW,
        Form::Indexed => PGOKIT_FORM_INDEXED,
        Form::Text => PGOKIT_FORM_TEXT,
    });
    pgokit_origin { form, version: origin.and_then(|origin| origin.version()).unwrap_or(0) }
}

/// The build id at `index`, in byte order, or none past the end. Borrows `profile`, which owns the
/// result.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_build_id_at(
    profile: Option<&pgokit_profile>,
    index: usize,
) -> pgokit_build_id {
    let id = profile.and_then(|profile| profile.0.build_ids().nth(index)).unwrap_or_default();
    pgokit_build_id { data: lent(id), size: id.len() }
}

/// Copies the names of the vtables that `PGOKIT_VTABLE` sites refer to, if the inputs had them.
///
/// Borrows `profile`. The caller owns `*table`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_vtables(
    profile: Option<&pgokit_profile>,
    table: Option<&mut MaybeUninit<Box<pgokit_name_table>>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let vtables = required(profile, "profile")?.0.vtables();
        required(table, "table")?.write(Box::new(pgokit_name_table(vtables.clone())));
        Ok(())
    })
}

/// Works out the summary of the records as they are now. Borrows `profile`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_summary(
    profile: Option<&pgokit_profile>,
    summary: Option<&mut MaybeUninit<pgokit_summary>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let figures = required(profile, "profile")?.0.summary();
        let cutoff = |at: usize| {
            let cutoff = figures.cutoffs()[at];
            pgokit_cutoff {
                parts_per_million: cutoff.parts_per_million(),
                min_count: cutoff.min_count(),
                counters: cutoff.counters(),
            }
        };
        required(summary, "summary")?.write(pgokit_summary {
            records: figures.records(),
            counters: figures.counters(),
            total_count: figures.total_count(),
            max_count: figures.max_count(),
            max_first_count: figures.max_first_count(),
            max_internal_count: figures.max_internal_count(),
            hot_threshold: figures.hot_threshold(),
            cold_threshold: figures.cold_threshold(),
            cutoffs: std::array::from_fn(cutoff),
        });
        Ok(())
    })
}
