//! Digests of the parts of a name, which rounds of matching compare in place of bytes.

use std::sync::OnceLock;

use super::digest::{Digest, Digester};
use super::rust_v0::RustSymbol;
use crate::base::parallel;
use crate::compare::function::{Fingerprint, Function};
use crate::names::canonical_name;
use crate::names::demangle::outline;
use crate::names::naming::split_name;
use crate::names::symbol::{codegen_unit, is_rust, stem, unsuffixed};

/// A function's path without generic arguments and parameters, and the last segment of it.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub(super) path: Digest,
    pub(super) last: Digest,
}

pub(super) struct Keys<'a> {
    pub(super) name: &'a [u8],
    pub(super) fingerprint: Fingerprint,
    /// Without the suffixes of optimizers.
    pub(super) symbol: Digest,
    pub(super) stem: Digest,
    /// The file or codegen unit of a local function. In a profile, the build's name for it.
    pub(super) place: Option<Digest>,
    /// The crate that a local Rust function was compiled in.
    pub(super) unit_crate: Option<Digest>,
    pub(super) is_rust: bool,
    /// Whether the record comes from the pass after inlining.
    pub(super) is_late: bool,
    /// The hashes of the crates in a v0 symbol. In a profile, the build's hashes for them.
    pub(super) crates: Box<[u64]>,
    /// Demangling is slow, and few functions get as far as needing it.
    outline: OnceLock<Outline>,
}

impl<'a> Keys<'a> {
    pub(super) fn of_each(
        functions: &[Function<'a>],
        is_ir: bool,
        digester: &Digester,
    ) -> Vec<Keys<'a>> {
        let keys = |function: &Function<'a>| {
            let parts = split_name(function.name);
            let file = parts.file.map(|(file, _)| file);
            let rust = RustSymbol::parse(unsuffixed(parts.symbol), digester);

            Keys {
                name: function.name,
                fingerprint: function.fingerprint,
                symbol: digester.of(canonical_name(parts.symbol)),
                stem: rust.as_ref().map_or_else(|| digester.of(&*stem(parts.symbol)), |it| it.stem),
                place: file.map(|file| digester.of(file)),
                unit_crate: file.and_then(codegen_unit).map(|unit| digester.of(unit.0)),
                is_rust: rust.is_some() || is_rust(parts.symbol),
                is_late: is_ir && function.fingerprint.is_late(),
                crates: rust.map(|rust| rust.crates.into()).unwrap_or_default(),
                outline: OnceLock::new(),
            }
        };
        parallel::map(functions.iter().collect(), keys)
    }

    pub(super) fn outline(&self, digester: &Digester) -> Outline {
        *self.outline.get_or_init(|| {
            let path = outline(unsuffixed(self.symbol_bytes()));
            Outline { path: digester.of(&path), last: digester.of(path.last()) }
        })
    }

    pub(super) fn file(&self) -> Option<&'a [u8]> {
        split_name(self.name).file.map(|(file, _)| file)
    }

    pub(super) fn symbol_bytes(&self) -> &'a [u8] {
        split_name(self.name).symbol
    }
}
