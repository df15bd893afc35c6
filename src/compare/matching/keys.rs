//! Digests of the parts of a name, which rounds of matching compare in place of bytes.

use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;

use hashbrown::DefaultHashBuilder;

use crate::base::parallel;
use crate::compare::function::{Fingerprint, Function};
use crate::names::canonical_name;
use crate::names::demangle::outline;
use crate::names::naming::split_name;
use crate::names::symbol::{codegen_unit, is_rust, stem, unsuffixed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Digest(u64);

/// Seeded, because names are whatever a file's author chose.
#[derive(Default)]
pub(super) struct Digester(DefaultHashBuilder);

impl Digester {
    pub(super) fn of(&self, value: impl Hash) -> Digest {
        Digest(self.0.hash_one(value))
    }
}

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
    /// Demangling is slow, and few functions get as far as needing it.
    outline: OnceLock<Outline>,
}

impl<'a> Keys<'a> {
    pub(super) fn of_each(functions: &[Function<'a>], digester: &Digester) -> Vec<Keys<'a>> {
        let keys = |function: &Function<'a>| {
            let parts = split_name(function.name);
            let file = parts.file.map(|(file, _)| file);
            Keys {
                name: function.name,
                fingerprint: function.fingerprint,
                symbol: digester.of(canonical_name(parts.symbol)),
                stem: digester.of(&*stem(parts.symbol)),
                place: file.map(|file| digester.of(file)),
                unit_crate: file.and_then(codegen_unit).map(|unit| digester.of(unit.0)),
                is_rust: is_rust(parts.symbol),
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
