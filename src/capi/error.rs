//! Errors as C sees them.

use std::ffi::{CString, c_char};

use crate::ErrorKind;
use crate::base::error::Error;

/// The kind of a null error.
pub const PGOKIT_OK: u32 = 0;
/// The data ends before something that it announces.
pub const PGOKIT_TRUNCATED: u32 = 1;
/// The data contradicts itself or its format.
pub const PGOKIT_MALFORMED: u32 = 2;
/// The data uses a version or feature that pgokit does not handle.
pub const PGOKIT_UNSUPPORTED: u32 = 3;
/// Valid data cannot be combined, or cannot be written in the form asked for.
pub const PGOKIT_INCOMPATIBLE: u32 = 4;
/// The data is larger than pgokit's limits or memory allow.
pub const PGOKIT_LIMIT_EXCEEDED: u32 = 5;
/// An argument is unusable.
pub const PGOKIT_INVALID_INPUT: u32 = 6;
/// A bug in pgokit. The objects passed to the call can only be freed.
pub const PGOKIT_INTERNAL: u32 = 7;

/// A failure. It belongs to the caller, who releases it with `pgokit_error_free`.
pub struct pgokit_error {
    kind: u32,
    text: CString,
}

impl pgokit_error {
    pub(super) fn internal() -> pgokit_error {
        pgokit_error { kind: PGOKIT_INTERNAL, text: c"a bug in pgokit stopped the call".into() }
    }
}

impl From<Error> for pgokit_error {
    fn from(error: Error) -> pgokit_error {
        let kind = match error.kind() {
            ErrorKind::Truncated => PGOKIT_TRUNCATED,
            ErrorKind::Malformed => PGOKIT_MALFORMED,
            ErrorKind::Unsupported => PGOKIT_UNSUPPORTED,
            ErrorKind::Incompatible => PGOKIT_INCOMPATIBLE,
            ErrorKind::LimitExceeded => PGOKIT_LIMIT_EXCEEDED,
            ErrorKind::InvalidInput => PGOKIT_INVALID_INPUT,
            // This interface reads and writes only memory.
            ErrorKind::Io => PGOKIT_INTERNAL,
        };
        let remedy = error.remedy().map(|remedy| format!("; {remedy}")).unwrap_or_default();
        let text = format!("{error}{remedy}").replace('\0', "\\0");
        pgokit_error { kind, text: CString::new(text).unwrap_or_default() }
    }
}

/// One of `PGOKIT_OK` to `PGOKIT_INTERNAL`; later releases may add kinds. Borrows `error`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_error_kind(error: Option<&pgokit_error>) -> u32 {
    error.map_or(PGOKIT_OK, |error| error.kind)
}

/// The offset, cause and remedy, in UTF-8. The string belongs to `error`, and ends with it.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_error_text(error: Option<&pgokit_error>) -> *const c_char {
    error.map_or(c"no error", |error| &error.text).as_ptr()
}

/// Takes `error` and releases it.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_error_free(error: Option<Box<pgokit_error>>) {
    drop(error);
}
