//! What is known of the program that a profile is meant for.

use super::function::{Fingerprint, Function};
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::parallel;
use crate::coverage::CoverageFunction;
use crate::instr::model::Profile;
use crate::instr::version::Flags;
use crate::names::naming::split_name;
use crate::names::symbol::unsuffixed;
use crate::names::{Guid, NameId, NameTable, canonical_name};
use crate::program::Program;
use crate::sample::{Checksum, SampleForm, SampleProfile};

/// What a build tells of its functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// Only the symbols of those that were not inlined everywhere.
    Symbols,
    /// The symbols of all.
    DebugInfo,
    /// Whole names and fingerprints: instrumentation records, or the checksums of pseudo probes.
    Hashes,
}

/// One or more programs, such as an executable and its shared libraries.
#[derive(Default)]
pub(crate) struct Build {
    names: NameTable,
    functions: Vec<(NameId, Fingerprint)>,
    evidence: Option<Evidence>,
    pub(super) is_ir: Option<bool>,
    pub(super) may_be_for_coverage: bool,
    pub(crate) vtables: NameTable,
    /// Binary after program, as llvm-cov loads them.
    pub(crate) coverage: Vec<CoverageFunction>,
}

impl Build {
    /// Adds a program, to be compared with an instrumentation profile.
    pub(crate) fn add_program(&mut self, program: &Program<'_>, limits: &Limits) -> Result<()> {
        let instrumented = program.instrumented(limits)?;
        if instrumented.functions.is_empty() {
            return self.add_symbols(program, limits, canonical_name);
        }
        self.note(Evidence::Hashes)?;
        for function in &instrumented.functions {
            let name = instrumented.names.get(function.name);
            let fingerprint =
                Fingerprint { hash: Some(function.hash), counters: function.counters };
            self.functions
                .push((self.names.intern_hashed(name.bytes(), name.guid())?, fingerprint));
        }
        self.coverage.extend(program.coverage_functions()?);
        self.may_be_for_coverage |= !self.coverage.is_empty();
        self.is_ir = self.is_ir.max(instrumented.flags.map(|flags| flags.has(Flags::IR)));
        self.add_vtables(&program.vtable_names(limits)?)
    }

    /// Adds the program that wrote `profile`, to be compared with an instrumentation profile.
    pub(crate) fn add_profile(&mut self, profile: &Profile) -> Result<()> {
        check_any(profile.records().len())?;
        self.note(Evidence::Hashes)?;
        self.names.reserve(profile.records().len());
        for record in profile.records() {
            let name = self.names.intern_hashed(record.name().bytes(), record.name().guid())?;
            self.functions.push((name, Fingerprint::of(record)));
        }
        let is_ir = profile.flags().has(Flags::IR);
        self.may_be_for_coverage |= !is_ir;
        self.is_ir = self.is_ir.max(Some(is_ir));
        self.add_vtables(profile.vtables())
    }

    /// Adds a program under the names that a compiler would look up in `samples`.
    pub(crate) fn add_program_for(
        &mut self,
        samples: &SampleProfile,
        program: &Program<'_>,
        limits: &Limits,
    ) -> Result<()> {
        let spell = spelling_in(samples);
        let probes =
            if samples.traits.is_probe_based { program.probe_checksums()? } else { vec![] };
        if probes.is_empty() {
            return self.add_symbols(program, limits, spell);
        }
        self.note(Evidence::Hashes)?;
        for (name, checksum) in probes {
            self.add_symbol(name, Fingerprint::of_checksum(Checksum(checksum)), spell)?;
        }
        Ok(())
    }

    /// Like `add_program_for`, with the program that wrote `profile`.
    pub(crate) fn add_profile_for(
        &mut self,
        samples: &SampleProfile,
        profile: &Profile,
    ) -> Result<()> {
        let spell = spelling_in(samples);
        let symbols = profile.records().map(|record| split_name(record.name().bytes()).symbol);
        self.add_names(Evidence::Symbols, symbols.collect(), spell)
    }

    fn add_symbols(
        &mut self,
        program: &Program<'_>,
        limits: &Limits,
        spell: Spelling,
    ) -> Result<()> {
        let described = program.linkage_names(limits)?;
        let symbols = program.function_symbols()?.into_iter().map(|symbol| symbol.name);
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
        symbols
            .into_iter()
            .try_for_each(|symbol| self.add_symbol(symbol, Fingerprint::default(), spell))
    }

    fn add_symbol(
        &mut self,
        symbol: &[u8],
        fingerprint: Fingerprint,
        spell: Spelling,
    ) -> Result<()> {
        self.functions.push((self.names.intern(spell(symbol))?, fingerprint));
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

    /// By name, each name and fingerprint once.
    pub(super) fn functions(&self) -> Vec<Function<'_>> {
        let function = |&(name, fingerprint)| Function {
            name: self.names.bytes(name),
            guid: self.names.guid(name),
            fingerprint,
            heat: 0,
        };
        let mut functions = Vec::from_iter(self.functions.iter().map(function));
        parallel::sort_by_key(&mut functions, |function| (function.name, function.fingerprint));
        functions.dedup_by_key(|function| (function.guid, function.name, function.fingerprint));
        functions
    }
}

type Spelling = fn(&[u8]) -> &[u8];

/// A compiler drops its own unique suffixes if the profile says it has none, which only the
/// extended binary form can.
fn spelling_in(samples: &SampleProfile) -> Spelling {
    let keeps_suffixes =
        samples.traits.has_unique_suffixes || samples.storage.form != SampleForm::ExtendedBinary;
    if keeps_suffixes { canonical_name } else { unsuffixed }
}

fn check_any(functions: usize) -> Result<()> {
    if functions > 0 {
        return Ok(());
    }
    Err(Error::invalid_input("this file names no functions")
        .help("give a build that is instrumented or not stripped, or a raw profile that one wrote"))
}
