//! A program's functions, from its symbol table or its pseudo probes.

use object::{Architecture, BinaryFormat, Object, ObjectSymbol, SymbolKind};

use super::{Image, Part, Program, damaged};
use crate::base::error::Result;
use crate::names::Linkage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FunctionSymbol<'a> {
    /// Mangled, without the platform's prefix, as it stands in a PGO name.
    pub(crate) name: &'a [u8],
    /// As a linker spells it.
    pub(crate) decorated: &'a [u8],
    /// Linkers make hidden functions local too, though their PGO names have no file.
    pub(crate) linkage: Linkage,
}

impl<'a> Program<'a> {
    /// The functions that the binary defines; of a stripped one, those that it exports.
    pub(crate) fn function_symbols(&self) -> Result<Vec<FunctionSymbol<'a>>> {
        self.gather(Image::function_symbols)
    }

    pub(crate) fn is_mach_o(&self) -> bool {
        self.images().first().is_some_and(|image| image.format() == BinaryFormat::MachO)
    }
}

impl<'a> Image<'a> {
    fn function_symbols(&self) -> Result<Vec<FunctionSymbol<'a>>> {
        let file = &self.file;
        let is_stripped = file.symbols().next().is_none();
        let mut functions = Vec::new();
        for symbol in if is_stripped { file.dynamic_symbols() } else { file.symbols() } {
            if symbol.kind() != SymbolKind::Text || symbol.section_index().is_none() {
                continue;
            }
            let name = symbol.name_bytes().map_err(damaged)?;
            let is_function = match file.format() {
                // The assembler's own labels lack the prefix.
                BinaryFormat::MachO => !name.starts_with(b"ltmp"),
                // Any label counts as text, but only entry points have the dot.
                BinaryFormat::Xcoff => name.starts_with(b".") && name != b".text",
                _ => true,
            };
            // Instrumentation takes a function's address through a private alias.
            if is_function && !name.is_empty() && !name.ends_with(b".local") {
                let linkage = if symbol.is_local() { Linkage::Local } else { Linkage::External };
                functions.push(FunctionSymbol {
                    name: self.undecorated(name),
                    decorated: name,
                    linkage,
                });
            }
        }
        Ok(functions)
    }

    pub(super) fn undecorated<'n>(&self, symbol: &'n [u8]) -> &'n [u8] {
        let prefix: &[u8] = match (self.file.format(), self.file.architecture()) {
            (BinaryFormat::MachO, _) => b"_",
            (BinaryFormat::Coff | BinaryFormat::Pe, Architecture::I386) => b"_",
            (BinaryFormat::Xcoff, _) => b".",
            _ => b"",
        };
        symbol.strip_prefix(prefix).unwrap_or(symbol)
    }
}

const WHAT: &str = "a pseudo-probe descriptor";

impl<'a> Program<'a> {
    /// Each function's symbol and checksum. Empty without `-fpseudo-probe-for-profiling`.
    pub(crate) fn probe_checksums(&self) -> Result<Vec<(&'a [u8], u64)>> {
        let mut functions = Vec::new();
        for mut section in self.contents(&[Part::ProbeDescriptors]) {
            while !section.is_empty() {
                let (_guid, checksum) = (section.u64(WHAT)?, section.u64(WHAT)?);
                let length = section.uleb128(WHAT)?;
                functions.push((section.take(length, WHAT)?, checksum));
            }
        }
        Ok(functions)
    }
}
