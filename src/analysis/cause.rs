//! Why a function's data does not apply.

use super::symbol::{c_name, is_rust, stem, unsuffixed};
use crate::names::naming::split_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Path,
    Delimiter,
    RustHash,
    Suffix,
    /// Another path, signature, mangling or linkage, and the same control flow.
    Renamed,
    ControlFlow,
    Removed,
    /// A GUID that no function of the build has, so that nothing more can be said.
    Unnamed,
}

impl Cause {
    /// How two names of one function differ. Of several differences, the hardest to repair counts.
    pub(super) fn between(old: &[u8], new: &[u8]) -> Cause {
        let (old, new) = (split_name(old), split_name(new));
        let (a, b) = (old.symbol, new.symbol);
        if a != b {
            let is_same_in_c = || c_name(a).is_some_and(|name| Some(name) == c_name(b));
            return if unsuffixed(a) == unsuffixed(b) || is_same_in_c() {
                Cause::Suffix
            } else if stem(a) == stem(b) {
                Cause::RustHash
            } else {
                Cause::Renamed
            };
        }
        match (old.file, new.file) {
            (Some(old), Some(new)) if old.0 == new.0 => Cause::Delimiter,
            _ if is_rust(a) => Cause::RustHash,
            (Some(_), Some(_)) => Cause::Path,
            _ => Cause::Renamed,
        }
    }

    /// Its name in JSON.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Cause::Path => "path",
            Cause::Delimiter => "delimiter",
            Cause::RustHash => "rust_hash",
            Cause::Suffix => "suffix",
            Cause::Renamed => "renamed",
            Cause::ControlFlow => "control_flow",
            Cause::Removed => "removed",
            Cause::Unnamed => "unnamed",
        }
    }
}
