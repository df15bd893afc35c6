//! What is known of the program that a profile is meant for.

use super::function::{Function, Shape};
use super::symbol::unsuffixed;
use crate::binary::{Binary, CoverageFunction};
use crate::error::{Error, Result};
use crate::guid::Guid;
use crate::limits::Limits;
use crate::names::naming::split_name;
use crate::names::{NameId, NameTable, canonical_name};
use crate::parallel;
use crate::profile::{Flags, Profile};
use crate::sample::{Checksum, Format, SampleProfile};

/// What a build tells of its functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// Only the symbols of those that were not inlined everywhere.
    Symbols,
    /// The symbols of all.
    DebugInfo,
    /// Whole names and shapes: instrumentation records, or the checksums of pseudo probes.
    Hashes,
}

/// One or more binaries, such as a program and its shared libraries.
#[derive(Default)]
pub(crate) struct Build {
    names: NameTable,
    functions: Vec<(NameId, Shape)>,
    evidence: Option<Evidence>,
    pub(super) is_ir: Option<bool>,
    pub(super) may_be_for_coverage: bool,
    pub(crate) vtables: NameTable,
    /// Binary after binary, as llvm-cov loads them.
    pub(super) coverage: Vec<CoverageFunction>,
}

impl Build {
    /// Adds a binary, to be compared with an instrumentation profile.
    pub(crate) fn add_binary(&mut self, binary: &Binary<'_>, limits: &Limits) -> Result<()> {
        let instrumented = binary.instrumented(limits)?;
        if instrumented.functions.is_empty() {
            return self.add_symbols(binary, limits, canonical_name);
        }
        self.note(Evidence::Hashes)?;
        for function in &instrumented.functions {
            let name = instrumented.names.get(function.name);
            let shape = Shape { hash: Some(function.hash), counters: function.counters };
            self.functions.push((self.names.intern_hashed(name.bytes(), name.guid())?, shape));
        }
        self.coverage.extend(binary.coverage_functions()?);
        self.may_be_for_coverage |= !self.coverage.is_empty();
        self.is_ir = self.is_ir.max(instrumented.flags.map(|flags| flags.has(Flags::IR)));
        self.add_vtables(&binary.vtable_names(limits)?)
    }

    /// Adds the binary that wrote `profile`, to be compared with an instrumentation profile.
    pub(crate) fn add_profile(&mut self, profile: &Profile) -> Result<()> {
        check_any(profile.records().len())?;
        self.note(Evidence::Hashes)?;
        self.names.reserve(profile.records().len());
        for record in profile.records() {
            let name = self.names.intern_hashed(record.name().bytes(), record.name().guid())?;
            self.functions.push((name, Shape::of(record)));
        }
        let is_ir = profile.flags().has(Flags::IR);
        self.may_be_for_coverage |= !is_ir;
        self.is_ir = self.is_ir.max(Some(is_ir));
        self.add_vtables(profile.vtables())
    }

    /// Adds a binary under the names that a compiler would look up in `samples`.
    pub(crate) fn add_binary_for(
        &mut self,
        samples: &SampleProfile,
        binary: &Binary<'_>,
        limits: &Limits,
    ) -> Result<()> {
        let spell = spelling_in(samples);
        let probes = if samples.traits.is_probe_based { binary.probe_checksums()? } else { vec![] };
        if probes.is_empty() {
            return self.add_symbols(binary, limits, spell);
        }
        self.note(Evidence::Hashes)?;
        for (name, checksum) in probes {
            self.add_symbol(name, Shape::of_checksum(Checksum(checksum)), spell)?;
        }
        Ok(())
    }

    /// Like `add_binary_for`, with the binary that wrote `profile`.
    pub(crate) fn add_profile_for(
        &mut self,
        samples: &SampleProfile,
        profile: &Profile,
    ) -> Result<()> {
        let spell = spelling_in(samples);
        let symbols = profile.records().map(|record| split_name(record.name().bytes()).symbol);
        self.add_names(Evidence::Symbols, symbols.collect(), spell)
    }

    fn add_symbols(&mut self, binary: &Binary<'_>, limits: &Limits, spell: Spelling) -> Result<()> {
        let described = binary.linkage_names(limits)?;
        let symbols = binary.function_symbols()?.into_iter().map(|symbol| symbol.name);
        let symbols = symbols.chain(described.iter().map(|name| name.bytes()));
        let evidence = if described.is_empty() { Evidence::Symbols } else { Evidence::DebugInfo };
        self.add_names(evidence, symbols.collect(), spell)
    }

    fn add_names(
        &mut self,
        evidence: Evidence,
        symbols: Vec<&[u8]>,
        spell: Spelling,
    ) -> Result<()> {
        check_any(symbols.len())?;
        self.note(evidence)?;
        symbols.into_iter().try_for_each(|symbol| self.add_symbol(symbol, Shape::default(), spell))
    }

    fn add_symbol(&mut self, symbol: &[u8], shape: Shape, spell: Spelling) -> Result<()> {
        self.functions.push((self.names.intern(spell(symbol))?, shape));
        if unsuffixed(symbol) != symbol {
            for other in [symbol, canonical_name(symbol), unsuffixed(symbol)] {
                self.names.intern(other)?;
            }
        }
        Ok(())
    }

    fn add_vtables(&mut self, vtables: &NameTable) -> Result<()> {
        vtables.iter().try_for_each(|name| self.vtables.intern(name.bytes()).map(drop))
    }

    fn note(&mut self, evidence: Evidence) -> Result<()> {
        let earlier = self.evidence.unwrap_or(evidence);
        if (earlier == Evidence::Hashes) != (evidence == Evidence::Hashes) {
            return Err(Error::incompatible("only some of the binaries are instrumented")
                .help("leave out those that are not"));
        }
        self.evidence = Some(earlier.min(evidence));
        Ok(())
    }

    pub(crate) fn evidence(&self) -> Evidence {
        self.evidence.unwrap_or(Evidence::Symbols)
    }

    /// Finds symbols with and without their suffixes.
    pub(crate) fn name_of(&self, guid: Guid) -> Option<&[u8]> {
        self.names.first_with(guid).map(|name| self.names.bytes(name))
    }

    /// By name, each name and shape once.
    pub(super) fn functions(&self) -> Vec<Function<'_>> {
        let function = |&(name, shape)| Function {
            name: self.names.bytes(name),
            guid: self.names.guid(name),
            shape,
            heat: 0,
        };
        let mut functions = Vec::from_iter(self.functions.iter().map(function));
        parallel::sort_by_key(&mut functions, |function| (function.name, function.shape));
        functions.dedup_by_key(|function| (function.guid, function.name, function.shape));
        functions
    }
}

type Spelling = fn(&[u8]) -> &[u8];

/// A compiler drops its own unique suffixes if the profile says it has none, which only the
/// extended binary form can.
fn spelling_in(samples: &SampleProfile) -> Spelling {
    let keeps_suffixes =
        samples.traits.has_unique_suffixes || samples.form.format != Format::ExtendedBinary;
    if keeps_suffixes { canonical_name } else { unsuffixed }
}

fn check_any(functions: usize) -> Result<()> {
    if functions > 0 {
        return Ok(());
    }
    Err(Error::invalid_input("this file names no functions")
        .help("give a build that is instrumented or not stripped, or a raw profile that one wrote"))
}
