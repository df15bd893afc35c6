//! Sample profiles, as AutoFDO and CSSPGO use them.

mod binary;
mod contexts;
mod form;
mod functions;
mod gcc;
mod losses;
mod names;
mod rename;
mod reshape;
mod samples;
mod sum;
mod summary;
mod supplement;
mod symbols;
#[cfg(test)]
mod tests;
mod text;

use std::io::Write;
use std::num::NonZeroU64;

pub(crate) use self::binary::{Section, sections};
pub(crate) use self::contexts::ColdContexts;
pub(crate) use self::form::{NameEncoding, SampleForm, Storage, Traits};
use self::functions::Functions;
pub(crate) use self::functions::{Context, Frame, Function};
use self::names::Names;
pub(crate) use self::names::{NameOrder, SampleName};
pub(crate) use self::rename::Discriminators;
pub(crate) use self::reshape::{Nesting, Reshaping};
pub(crate) use self::samples::Keyed;
use self::samples::Versions;
pub(crate) use self::samples::{AddWarnings, Checksum, Location, Samples, Target};
pub(crate) use self::sum::SampleSum;
pub(crate) use self::summary::{COLD_CUTOFF, Heat};
pub(crate) use self::supplement::Supplement;
pub(crate) use self::symbols::SymbolList;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::instr::model::summary::{HOT_CUTOFF, Summary};
use crate::names::{Guid, NameTable};

impl SampleForm {
    pub(crate) fn of(bytes: &[u8]) -> Option<SampleForm> {
        binary::form_of(bytes)
            .or_else(|| gcc::is_gcc_profile(bytes).then_some(SampleForm::Gcc))
            .or_else(|| text::is_text_profile(bytes).then_some(SampleForm::Text))
    }
}

/// Parses a profile, and lists where the parts that only compilers read contradict the rest.
pub(crate) fn verify(bytes: &[u8], limits: &Limits) -> Result<(SampleProfile, Vec<Error>)> {
    let mut faults = Vec::new();
    let profile = SampleProfile::decode(bytes, limits, Some(&mut faults))?;
    if profile.storage.form == SampleForm::ExtendedBinary && profile.stored_summary.is_none() {
        faults.push(Error::malformed("the profile has no summary section, on which clang crashes"));
    }
    if let Some(stored) = &profile.stored_summary {
        let actual = profile.computed_summary();
        if *stored != actual && *stored != summary::without_inlinees(profile.functions()) {
            let figures = |summary: &Summary| {
                let Summary { records, counters, total_count, max_count, max_first_count, .. } =
                    summary;
                format!(
                    "{records} functions, {counters} lines, {total_count} samples, maximum {max_count}, \
                     maximum entry {max_first_count}, hot from {}, cold from {}",
                    summary.min_count_at(HOT_CUTOFF),
                    summary.min_count_at(COLD_CUTOFF)
                )
            };
            let (stored, actual) = (figures(stored), figures(&actual));
            let cause = format!("the stored summary ({stored}) is not the functions' ({actual})");
            faults.push(Error::malformed(cause));
        }
    }
    let remedy = "`pgokit merge --sample` writes the summary and offsets afresh";
    Ok((profile, faults.into_iter().map(|fault| fault.help(remedy)).collect()))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SampleProfile {
    /// How the profile was stored, and how `write` stores it.
    pub(crate) storage: Storage,
    pub(crate) traits: Traits,
    pub(crate) symbols: SymbolList,
    names: Names,
    functions: Functions,
    /// The summary in the file, until the functions change.
    stored_summary: Option<Summary>,
    /// The kind of a section that was skipped as unknown.
    unknown_section: Option<u64>,
    /// Whether a file had GUIDs as such, which compilers match, and not only as decimal names.
    had_guid_table: bool,
}

impl SampleProfile {
    pub(crate) fn parse(bytes: &[u8], limits: &Limits) -> Result<SampleProfile> {
        SampleProfile::decode(bytes, limits, None)
    }

    fn decode(
        bytes: &[u8],
        limits: &Limits,
        faults: Option<&mut Vec<Error>>,
    ) -> Result<SampleProfile> {
        // The text reader says best what is wrong with a file in no known format.
        let form = SampleForm::of(bytes).unwrap_or(SampleForm::Text);
        let mut profile = SampleProfile::default();
        profile.storage.form = form;
        let mut warnings = AddWarnings::default();
        match form {
            SampleForm::Text => text::read(bytes, &mut profile, &mut warnings),
            SampleForm::Gcc => gcc::read(bytes, &mut profile, &mut warnings),
            _ => binary::read(bytes, limits, &mut profile, &mut warnings, faults),
        }?;
        profile.functions.settle(Versions::Joined, &mut warnings);
        if warnings.saturated {
            return Err(Error::malformed("repeated entries add up to more than 64 bits"));
        }
        Ok(profile)
    }

    /// Writes the profile as `self.storage` says.
    pub(crate) fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.write_only(&Vec::from_iter(self.functions()), out)
    }

    fn write_only(&self, functions: &[&Function], out: &mut dyn Write) -> Result<()> {
        match self.storage.form {
            SampleForm::Text => text::write(self, functions, out),
            SampleForm::Binary => binary::write_plain(self, functions, out),
            SampleForm::CompactBinary | SampleForm::ExtendedBinary => {
                binary::write_extended(self, functions, out)
            }
            SampleForm::Gcc => Err(Error::unsupported("GCC's format can be read but not written")
                .help("convert the profile with `pgokit merge --sample --extbinary`")),
        }
    }

    /// The file, without as many of the coldest functions as it takes to fit in `limit` bytes.
    pub(crate) fn encode_within(&self, limit: usize) -> Result<Vec<u8>> {
        /// LLVM's steps can be as small as one function, each with a new encoding.
        const CAREFUL_ROUNDS: usize = 64;
        let mut functions = self.name_order().functions(self.functions());
        let mut bytes = Vec::new();
        let mut round = 0;
        while !functions.is_empty() {
            bytes.clear();
            self.write_only(&functions, &mut bytes)?;
            if bytes.len() <= limit {
                return Ok(bytes);
            }
            round += 1;
            let share = limit as f64 / bytes.len() as f64;
            let share = if round > CAREFUL_ROUNDS { share.min(0.95) } else { share };
            let kept = (functions.len() as f64 * share * share).round() as usize;
            functions.truncate(kept.min(functions.len() - 1));
        }
        Err(Error::too_large(format!("no function is left in a profile of {limit} bytes")))
    }

    /// The top-level functions, or contexts, in order of arrival.
    pub(crate) fn functions(&self) -> &[Function] {
        self.functions.list()
    }

    pub(crate) fn find(&self, context: &Context) -> Option<&Function> {
        self.functions.position(context).map(|position| &self.functions()[position])
    }

    pub(crate) fn name(&self, guid: Guid) -> SampleName<'_> {
        self.names.get(guid)
    }

    /// Every function, inlinee, caller, call target and vtable, once each and sorted.
    pub(crate) fn names(&self) -> Vec<SampleName<'_>> {
        self.name_order().names().to_vec()
    }

    /// The names whose bytes are known. Of several with one GUID, the first stands for all.
    pub(crate) fn name_table(&self) -> &NameTable {
        self.names.table()
    }

    pub(crate) fn name_order(&self) -> NameOrder<'_> {
        NameOrder::new(&self.names, self.functions(), true)
    }

    /// A context as LLVM prints it: `main:3.1 @ parse`, or just the name if it has no callers.
    pub(crate) fn label(&self, context: &Context) -> Vec<u8> {
        self.label_with(context, <[u8]>::to_vec)
    }

    /// Like `label`, with each name passed through `spell`.
    pub(crate) fn label_with(
        &self,
        context: &Context,
        spell: impl Fn(&[u8]) -> Vec<u8>,
    ) -> Vec<u8> {
        let mut label = Vec::new();
        for caller in &context.callers {
            label.extend(spell(&self.name(caller.name).spelling()));
            label.extend_from_slice(format!(":{} @ ", caller.at).as_bytes());
        }
        label.extend(spell(&self.name(context.name).spelling()));
        label
    }

    /// The summary that a compiler would use: the file's, if it has one.
    pub(crate) fn summary(&self) -> Summary {
        self.stored_summary.clone().unwrap_or_else(|| self.computed_summary())
    }

    pub(crate) fn computed_summary(&self) -> Summary {
        summary::summarize(&Vec::from_iter(self.functions()))
    }

    /// How often a top-level function was entered.
    pub(crate) fn entries(&self, function: &Function) -> u64 {
        match function.samples.head {
            head @ 1.. if self.traits.is_context_sensitive => head,
            _ => function.samples.entry_estimate(),
        }
    }

    fn functions_mut(&mut self) -> &mut Functions {
        self.stored_summary = None;
        &mut self.functions
    }

    pub(crate) fn retain(&mut self, keep: impl FnMut(&Function) -> bool) {
        self.functions_mut().retain(keep);
    }

    pub(crate) fn scale(&mut self, weight: NonZeroU64, warnings: &mut AddWarnings) {
        if weight.get() > 1 {
            self.functions_mut()
                .samples_mut()
                .for_each(|samples| samples.scale(weight.get(), warnings));
        }
    }

    /// Fails unless locations and contexts mean the same in both profiles.
    pub(crate) fn check_comparable(&self, other: &SampleProfile) -> Result<()> {
        if self.traits.is_probe_based != other.traits.is_probe_based {
            let cause = "a pseudo-probe profile cannot be combined with a line-based one";
            return Err(Error::incompatible(cause)
                .help("build every profiled program with -fpseudo-probe-for-profiling, or none"));
        }
        if self.traits.is_context_sensitive != other.traits.is_context_sensitive {
            let cause = "a context-sensitive profile cannot be combined with one that is not";
            return Err(Error::incompatible(cause)
                .help("convert it with `merge --sample --convert-sample-profile-layout=nest`"));
        }
        Ok(())
    }
}
