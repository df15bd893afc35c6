//! Changing the keys of a profile. Whatever then has the same key is added together.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::names::Names;
use super::{AddWarnings, Function, Location, SampleForm, SampleName, SampleProfile, SymbolList};
use crate::base::error::Result;
use crate::names::Guid;

impl SampleProfile {
    /// Gives each name for which `new_name` has one that name: in functions, inlinees, contexts,
    /// call targets, vtables and the symbol list. On failure the profile is unchanged.
    pub(crate) fn rename(
        &mut self,
        mut new_name: impl FnMut(SampleName<'_>) -> Option<Vec<u8>>,
    ) -> Result<AddWarnings> {
        let mut names = Names::default();
        let mut changes = HashMap::new();
        for old in self.names() {
            let new = new_name(old);
            if let Some(bytes) = new.as_deref().or(old.bytes) {
                let guid = names.enter(bytes)?;
                changes.extend((guid != old.guid).then_some((old.guid, guid)));
            } else {
                names.note_bare_guids();
            }
        }
        let symbols = Vec::from_iter(self.symbols.iter());
        let symbols = symbols.iter().zip(Guid::of_each(&symbols)).map(|(&symbol, guid)| {
            new_name(SampleName { bytes: Some(symbol), guid }).map_or(symbol.into(), Cow::Owned)
        });
        self.symbols = SymbolList::new(Vec::from_iter(symbols).iter().map(AsRef::as_ref))?;
        self.names = names;

        let rename = |name: &mut Guid| *name = changes.get(name).copied().unwrap_or(*name);
        let mut warnings = AddWarnings::default();
        self.rekey(&mut warnings, |Function { context, samples }| {
            rename(&mut context.name);
            context.callers.iter_mut().for_each(|caller| rename(&mut caller.name));
            samples.walk_mut(&mut |samples| {
                let targets = samples.calls.iter_mut().chain(&mut samples.vtables);
                targets.for_each(|target| rename(&mut target.name));
                samples.inlinees.iter_mut().for_each(|inlinee| rename(&mut inlinee.name));
            });
        });
        Ok(warnings)
    }

    /// Keeps the low `bits` bits, from 1 to 32, of the discriminators within functions.
    pub(crate) fn truncate_discriminators(&mut self, bits: u32, warnings: &mut AddWarnings) {
        let truncate = |at: &mut Location| at.discriminator &= u32::MAX >> (u32::BITS - bits);
        self.rekey(warnings, |function| {
            function.samples.walk_mut(&mut |samples| {
                samples.lines.iter_mut().for_each(|line| truncate(&mut line.at));
                let targets = samples.calls.iter_mut().chain(&mut samples.vtables);
                targets.for_each(|target| truncate(&mut target.at));
                samples.inlinees.iter_mut().for_each(|inlinee| truncate(&mut inlinee.at));
            });
        });
    }

    /// Whether a context has a line offset that only the text form holds.
    pub(super) fn has_wide_caller_lines(&self) -> bool {
        let mut callers = self.functions().iter().flat_map(|function| &function.context.callers);
        callers.any(|caller| caller.at.line > Location::MAX_LINE)
    }

    /// Cuts the line offsets of callers to 16 bits, as compilers do when they look a line up.
    pub(crate) fn wrap_caller_lines(&mut self, warnings: &mut AddWarnings) {
        if self.has_wide_caller_lines() {
            self.rekey(warnings, |function| {
                let callers = function.context.callers.iter_mut();
                callers.for_each(|caller| caller.at.line &= Location::MAX_LINE);
            });
        }
    }

    fn rekey(&mut self, warnings: &mut AddWarnings, change: impl FnMut(&mut Function)) {
        let mut functions = self.functions_mut().take();
        functions.iter_mut().for_each(change);
        self.functions.extend(functions, warnings);
    }
}

/// How to take the discriminators of a profile that was just read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Discriminators {
    /// Text and plain binary files cannot say that theirs are flow-sensitive.
    pub(crate) are_flow_sensitive: bool,
    /// How many low bits of flow-sensitive discriminators to keep.
    pub(crate) kept_bits: Option<u32>,
}

impl Discriminators {
    pub(crate) fn apply(self, profile: &mut SampleProfile, warnings: &mut AddWarnings) {
        let has_no_mark = matches!(profile.storage.form, SampleForm::Text | SampleForm::Binary);
        profile.traits.is_flow_sensitive |= self.are_flow_sensitive && has_no_mark;
        if let Some(bits) = self.kept_bits.filter(|_| profile.traits.is_flow_sensitive) {
            profile.truncate_discriminators(bits, warnings);
        }
    }
}
