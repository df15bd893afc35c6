//! Merging and writing profiles.

use std::mem::MaybeUninit;
use std::num::NonZeroU64;

use super::boundary::{give_warnings, guarded, pgokit_bytes, required, slice, unknown};
use super::error::pgokit_error;
use crate::base::error::Error;
use crate::instr::model::Profile;
use crate::{LlvmRelease, Merger, WriteOptions};

/// Write the text form.
pub const PGOKIT_WRITE_TEXT: u32 = 1;
/// Leave out the functions that never ran; for coverage, not for PGO.
pub const PGOKIT_WRITE_SPARSE: u32 = 2;
/// Drop, with a warning, what the release cannot read, instead of failing.
pub const PGOKIT_WRITE_LOSSY: u32 = 4;
/// Keep the names of vtables.
pub const PGOKIT_WRITE_VTABLE_NAMES: u32 = 8;

/// The counters and value profiles of a program's functions.
pub struct pgokit_profile(pub(super) Profile);

/// Sums raw, indexed and text profiles of any LLVM version.
pub struct pgokit_merger(Merger);

/// A merger with no inputs, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_merger_new() -> Box<pgokit_merger> {
    Box::new(pgokit_merger(Merger::default()))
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
        let weight = NonZeroU64::new(weight).ok_or_else(|| unknown("weight", 0))?;
        // SAFETY: the header's rule for arrays.
        required(merger, "merger")?.0.add(unsafe { slice(file, size, "file") }?, weight)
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
    guarded(|| {
        let (sum, noted) = required(merger, "merger")?.0.finish();
        required(profile, "profile")?.write(Box::new(pgokit_profile(sum)));
        give_warnings(&noted, warnings);
        Ok(())
    })
}

/// Takes a merger that is not to be finished, and releases it.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_merger_free(merger: Option<Box<pgokit_merger>>) {
    drop(merger);
}

/// Gives the contents of a `.profdata` file for LLVM release `llvm`, or with 0 for the compiler
/// behind the profile's inputs. `flags` is a sum of `PGOKIT_WRITE_` constants; text needs an `llvm`
/// of 0.
///
/// Borrows `profile`. The caller owns `*file` and, unless that pointer is null, `*warnings`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_write(
    profile: Option<&pgokit_profile>,
    llvm: u32,
    flags: u32,
    file: Option<&mut MaybeUninit<pgokit_bytes>>,
    warnings: Option<&mut MaybeUninit<pgokit_bytes>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let mut bytes = Vec::new();
        let noted = required(profile, "profile")?.0.write(&mut bytes, &options(llvm, flags)?)?;
        required(file, "file")?.write(bytes.into());
        give_warnings(&noted, warnings);
        Ok(())
    })
}

fn options(llvm: u32, flags: u32) -> Result<WriteOptions, Error> {
    if flags >= 2 * PGOKIT_WRITE_VTABLE_NAMES {
        return Err(unknown("flags", flags));
    }
    let has = |flag| flags & flag != 0;
    let form = match (llvm, has(PGOKIT_WRITE_TEXT)) {
        (0, true) => WriteOptions::text(),
        (0, false) => WriteOptions::indexed(),
        (_, true) => {
            return Err(Error::invalid_input("the text form is the same for every `llvm`"));
        }
        (_, false) => WriteOptions::for_llvm(LlvmRelease::new(llvm)?),
    };
    let options = form.sparse(has(PGOKIT_WRITE_SPARSE)).lossy(has(PGOKIT_WRITE_LOSSY));
    Ok(if has(PGOKIT_WRITE_VTABLE_NAMES) { options.vtable_names(true) } else { options })
}

/// Takes `profile` and releases it.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_profile_free(profile: Option<Box<pgokit_profile>>) {
    drop(profile);
}
