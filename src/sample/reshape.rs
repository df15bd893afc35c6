//! What a merge does to its sum before writing it: nesting, trimming and filtering.

use std::num::NonZeroUsize;

use super::{AddWarnings, COLD_CUTOFF, ColdContexts, SampleProfile};
use crate::base::error::{Result, Warning};
use crate::names::Guid;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Nesting {
    /// Turn contexts into inlinees
    Nest,
    /// Leave one function for each name
    Flat,
}

pub(crate) struct Reshaping {
    pub(crate) nesting: Option<Nesting>,
    /// When nesting, an inlinee's samples also go to its own function.
    pub(crate) copies_into_base: bool,
    pub(crate) merges_cold: bool,
    pub(crate) trims_cold: bool,
    /// How many frames a merged cold context keeps.
    pub(crate) cold_frames: Option<NonZeroUsize>,
    /// Replaces the threshold that the summary gives at `cold_cutoff`.
    pub(crate) cold_count: Option<u64>,
    pub(crate) cold_cutoff: Option<u32>,
}

impl SampleProfile {
    /// Returns a warning for each setting that this profile gives nothing to do.
    pub(crate) fn reshape(
        &mut self,
        how: &Reshaping,
        added: &mut AddWarnings,
    ) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        let nests = how.nesting == Some(Nesting::Nest);
        let has_contexts = self.traits.is_context_sensitive;
        if (how.merges_cold || nests) && !has_contexts {
            warnings.push(Warning::new("the profile has no contexts to merge or nest"));
        }
        if how.copies_into_base && !nests {
            warnings.push(Warning::new(
                "--generate-merged-base-profiles has an effect only when nesting",
            ));
        }
        let merges = how.merges_cold && has_contexts;
        if merges || how.trims_cold {
            let cutoff = how.cold_cutoff.unwrap_or(COLD_CUTOFF);
            let by_summary = || self.computed_summary().min_count_at(cutoff);
            let callers = how.cold_frames.map_or(0, |frames| frames.get() - 1);
            let cold = ColdContexts {
                threshold: how.cold_count.unwrap_or_else(by_summary),
                merge_by_callers: merges.then_some(callers),
                trim: how.trims_cold,
            };
            self.reduce_cold_contexts(&cold, added);
        }
        if nests && has_contexts {
            self.nest(how.copies_into_base, added)?;
        } else if how.nesting == Some(Nesting::Flat) {
            self.flatten(added);
        }
        Ok(warnings)
    }

    /// Keeps the functions whose labels `keeps` accepts. A function that is known only by its GUID
    /// also stays if that is `wanted`, and goes if that is `unwanted`.
    pub(crate) fn retain_matching(
        &mut self,
        keeps: impl Fn(&[u8]) -> bool,
        wanted: Option<Guid>,
        unwanted: Option<Guid>,
    ) {
        let verdicts = self.functions().iter().map(|function| {
            let name = self.name(function.context.name);
            let is_named_by = |guid| name.bytes.is_none() && guid == Some(name.guid);
            !is_named_by(unwanted) && (is_named_by(wanted) || keeps(&self.label(&function.context)))
        });
        let mut verdicts = Vec::from_iter(verdicts).into_iter();
        self.retain(|_| verdicts.next() == Some(true));
    }
}
