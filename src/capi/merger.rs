//! Adding profiles up.

use std::mem::MaybeUninit;
use std::num::NonZeroU64;

use super::boundary::{guarded, pgokit_bytes, required, slice, unknown};
use super::error::pgokit_error;
use super::limits::{limits_of, pgokit_limits};
use super::profile::{give_profile, pgokit_profile};
use crate::{Error, Merger};

/// Sums raw, indexed and text profiles of any LLVM version.
pub struct pgokit_merger(Merger);

/// A merger with no inputs, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_merger_new() -> Box<pgokit_merger> {
    Box::new(pgokit_merger(Merger::default()))
}

/// Like `pgokit_merger_new`, for inputs under other limits. Borrows `limits`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_merger_with_limits(limits: Option<&pgokit_limits>) -> Box<pgokit_merger> {
    Box::new(pgokit_merger(Merger::with_limits(limits_of(limits))))
}

/// Adds the contents of a profile file, with every count multiplied by `weight`. After an error
/// nothing of it has been added, and the merger can go on. Borrows all arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_merger_add(
    merger: Option<&mut pgokit_merger>,
    file: *const u8,
    size: usize,
    weight: u64,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let weight = weight_of(weight)?;
        // SAFETY: the header's rule for arrays.
        required(merger, "merger")?.0.add(unsafe { slice(file, size, "file") }?, weight)
    })
}

/// Like `pgokit_merger_add`, for a profile that was parsed, built or edited.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_merger_add_profile(
    merger: Option<&mut pgokit_merger>,
    profile: Option<&pgokit_profile>,
    weight: u64,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let profile = &required(profile, "profile")?.0;
        required(merger, "merger")?.0.add_profile(profile, weight_of(weight)?)
    })
}

/// Takes `merger`, even on failure. The caller owns `*profile` and, unless that pointer is null,
/// `*warnings`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_merger_finish(
    merger: Option<Box<pgokit_merger>>,
    profile: Option<&mut MaybeUninit<Box<pgokit_profile>>>,
    warnings: Option<&mut MaybeUninit<pgokit_bytes>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| give_profile(required(merger, "merger")?.0.finish(), profile, warnings))
}

/// Takes a merger that is not to be finished, and releases it.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_merger_free(merger: Option<Box<pgokit_merger>>) {
    drop(merger);
}

fn weight_of(weight: u64) -> Result<NonZeroU64, Error> {
    NonZeroU64::new(weight).ok_or_else(|| unknown("weight", 0))
}
