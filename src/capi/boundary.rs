//! Taking arguments from C and handing results back.

use std::mem::MaybeUninit;
use std::ptr;

use super::error::pgokit_error;
use crate::base::error::Error;
use crate::{Instrumentation, Warning};

/// Counters on source constructs, as for coverage.
pub const PGOKIT_FRONT_END: u32 = 0;
/// Counters on the edges of LLVM IR, as for `-fprofile-generate`.
pub const PGOKIT_IR: u32 = 1;

/// Bytes that belong to the caller, who releases them with `pgokit_bytes_free`. A 0 follows them
/// that `size` does not count, so text can be used as a C string.
#[repr(C)]
pub struct pgokit_bytes {
    pub data: *mut u8,
    pub size: usize,
}

impl From<Vec<u8>> for pgokit_bytes {
    fn from(mut bytes: Vec<u8>) -> pgokit_bytes {
        let size = bytes.len();
        bytes.reserve_exact(1);
        bytes.push(0);
        pgokit_bytes { data: Box::into_raw(bytes.into_boxed_slice()).cast(), size }
    }
}

/// Releases bytes that pgokit gave out, with `data` and `size` as they were then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_bytes_free(bytes: pgokit_bytes) {
    if !bytes.data.is_null() {
        // SAFETY: `from` made this from a box one byte longer than `size`.
        drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(bytes.data, bytes.size + 1)) });
    }
}

/// Runs the body of an entry point, so that no panic reaches C.
pub(super) fn guarded(body: impl FnOnce() -> Result<(), Error>) -> Option<Box<pgokit_error>> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)) {
        Ok(outcome) => outcome.err().map(|error| Box::new(error.into())),
        Err(_) => Some(Box::new(pgokit_error::internal())),
    }
}

pub(super) fn required<T>(pointer: Option<T>, parameter: &str) -> Result<T, Error> {
    pointer.ok_or_else(|| Error::invalid_input(format!("`{parameter}` is null")))
}

/// # Safety
/// `items` is null, or points to `count` items that nothing changes during `'a`.
pub(super) unsafe fn slice<'a, T>(
    items: *const T,
    count: usize,
    parameter: &str,
) -> Result<&'a [T], Error> {
    if count == 0 {
        return Ok(&[]);
    }
    required((!items.is_null()).then_some(()), parameter)?;
    // SAFETY: not null, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

/// The start of an array that C may read, or null if it is empty.
pub(super) fn lent<T>(items: &[T]) -> *const T {
    if items.is_empty() { ptr::null() } else { items.as_ptr() }
}

pub(super) fn unknown(parameter: &str, value: u32) -> Error {
    Error::invalid_input(format!("{value} is no value of `{parameter}`"))
}

pub(super) fn instrumentation_of(value: u32) -> Result<Instrumentation, Error> {
    match value {
        PGOKIT_FRONT_END => Ok(Instrumentation::FrontEnd),
        PGOKIT_IR => Ok(Instrumentation::Ir),
        _ => Err(unknown("instrumentation", value)),
    }
}

/// A line for each warning, after the numbers of the inputs that it is about.
pub(super) fn give_warnings(warnings: &[Warning], out: Option<&mut MaybeUninit<pgokit_bytes>>) {
    let line = |warning: &Warning| {
        let inputs: String = warning.inputs().iter().map(|at| format!("input {at}: ")).collect();
        format!("{inputs}{warning}\n")
    };
    if let Some(out) = out {
        out.write(warnings.iter().map(line).collect::<String>().into_bytes().into());
    }
}

#[cfg(test)]
mod tests {
    use super::super::error::{PGOKIT_INTERNAL, pgokit_error_kind};
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = guarded(|| panic!("a bug")).unwrap();
        assert_eq!(pgokit_error_kind(Some(&error)), PGOKIT_INTERNAL);
    }
}
