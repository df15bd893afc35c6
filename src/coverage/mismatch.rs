//! Which of a build's coverage functions llvm-cov would call mismatched, for `check`.

use hashbrown::{HashMap, HashSet};

use super::records::{Contents, is_one_dead_region};
use crate::base::error::Result;
use crate::instr::model::{FunctionHash, Profile, Record};
use crate::names::Guid;
use crate::program::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CoverageFunction {
    pub(crate) guid: Guid,
    pub(crate) hash: FunctionHash,
    /// Whether it only marks the lines of a function for which no code was made.
    pub(crate) is_placeholder: bool,
}

impl Program<'_> {
    /// One record for each name, chosen as llvm-cov does: the first that is no placeholder.
    pub(crate) fn coverage_functions(&self) -> Result<Vec<CoverageFunction>> {
        let mut chosen: Vec<CoverageFunction> = Vec::new();
        let mut positions = HashMap::new();
        for record in
            self.gather(|image| Contents::of(image)?.records().collect::<Result<Vec<_>>>())?
        {
            let is_placeholder = u64::from(record.hash) == 0 && is_one_dead_region(record.mapping);
            let function =
                CoverageFunction { guid: record.guid, hash: record.hash, is_placeholder };
            let position = *positions.entry(function.guid).or_insert(chosen.len());
            match chosen.get_mut(position) {
                None => chosen.push(function),
                Some(old) if old.is_placeholder && !function.is_placeholder => *old = function,
                Some(_) => {}
            }
        }
        Ok(chosen)
    }
}

/// A function behind llvm-cov's "N functions have mismatched data".
pub(crate) struct Mismatch<'a> {
    /// One that the profile has under its name.
    pub(crate) record: Record<'a>,
    /// If not, it is a placeholder for a function that another program brings to the report.
    pub(crate) is_left_out: bool,
}

pub(crate) fn mismatches<'a>(
    profile: &'a Profile,
    mapped: &[CoverageFunction],
) -> Vec<Mismatch<'a>> {
    let is_found = |mapped: &&CoverageFunction| {
        profile.lookup(mapped.guid).any(|record| record.function_hash() == mapped.hash)
    };
    let (found, others): (Vec<&CoverageFunction>, Vec<_>) = mapped.iter().partition(is_found);
    let reported: HashSet<Guid> = found.into_iter().map(|mapped| mapped.guid).collect();
    let mismatch = |mapped: &CoverageFunction| {
        // LLVM reads bit 60 as the context-sensitive mark in any hash. If that differs too, the
        // function passes for one that never ran.
        let mark = mapped.hash.is_context_sensitive();
        let mut records = profile.lookup(mapped.guid);
        let record =
            records.find(|record| record.function_hash().is_context_sensitive() == mark)?;
        let is_left_out = !(mapped.is_placeholder && reported.contains(&mapped.guid));
        Some(Mismatch { record, is_left_out })
    };
    others.into_iter().filter_map(mismatch).collect()
}
