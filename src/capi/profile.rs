//! Reading and writing profiles.

use std::io;
use std::mem::MaybeUninit;

use super::boundary::{give_warnings, guarded, pgokit_bytes, required, slice, unknown};
use super::error::pgokit_error;
use super::limits::{limits_of, pgokit_limits};
use crate::{Error, LlvmRelease, Profile, Warning, WriteOptions};

/// Write the text form.
pub const PGOKIT_WRITE_TEXT: u32 = 1;
/// Leave out the functions that never ran; for coverage, not for PGO.
pub const PGOKIT_WRITE_SPARSE: u32 = 2;
/// Drop, with a warning, what the release cannot read, instead of failing.
pub const PGOKIT_WRITE_LOSSY: u32 = 4;
/// Keep the names of vtables even if all came from raw files.
pub const PGOKIT_WRITE_VTABLE_NAMES: u32 = 8;

/// The counters and value profiles of a program's functions.
pub struct pgokit_profile(pub(super) Profile);

/// Reads the contents of a raw, indexed or text profile. Records that repeat in it are summed.
///
/// Borrows `file` and `limits`. The caller owns `*profile` and, unless that pointer is null,
/// `*warnings`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_profile_parse(
    file: *const u8,
    size: usize,
    limits: Option<&pgokit_limits>,
    profile: Option<&mut MaybeUninit<Box<pgokit_profile>>>,
    warnings: Option<&mut MaybeUninit<pgokit_bytes>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        // SAFETY: the header's rule for arrays.
        let file = unsafe { slice(file, size, "file") }?;
        give_profile(Profile::parse_with(file, &limits_of(limits))?, profile, warnings)
    })
}

pub(super) fn give_profile(
    (made, noted): (Profile, Vec<Warning>),
    profile: Option<&mut MaybeUninit<Box<pgokit_profile>>>,
    warnings: Option<&mut MaybeUninit<pgokit_bytes>>,
) -> Result<(), Error> {
    required(profile, "profile")?.write(Box::new(pgokit_profile(made)));
    give_warnings(&noted, warnings);
    Ok(())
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
        let mut bytes = Output::default();
        let noted = required(profile, "profile")?.0.write(&mut bytes, &options(llvm, flags)?)?;
        required(file, "file")?.write(bytes.0.into());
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

/// A buffer that fails, where a `Vec` would abort the host, if memory is short.
#[derive(Default)]
struct Output(Vec<u8>);

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // One more for the 0 that ends a `pgokit_bytes`.
        self.0.try_reserve(bytes.len() + 1)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
