//! The functions that a program's coverage mapping describes.

use hashbrown::HashMap;

use crate::base::bytes::{Cursor, padding};
use crate::base::error::Result;
use crate::instr::model::{FunctionHash, Profile, Record};
use crate::names::Guid;
use crate::program::{Image, Part, Program, next_record};

const WHAT: &str = "a coverage function record";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CoverageFunction {
    pub(crate) guid: Guid,
    pub(crate) hash: FunctionHash,
    /// Whether it only marks the lines of a function for which no code was made.
    pub(crate) is_placeholder: bool,
}

impl Program<'_> {
    /// One record for each name, chosen as llvm-cov does: the first that is no placeholder.
    /// Mappings from before LLVM 11 have another layout, and give none.
    pub(crate) fn coverage_functions(&self) -> Result<Vec<CoverageFunction>> {
        let mut chosen: Vec<CoverageFunction> = Vec::new();
        let mut positions = HashMap::new();
        for function in self.gather(Image::coverage_functions)? {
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

impl Image<'_> {
    fn coverage_functions(&self) -> Result<Vec<CoverageFunction>> {
        let mut functions = Vec::new();
        for mut section in self.sections(Part::CoverageFunctions).map(|section| section.contents) {
            let start = section.offset();
            while next_record(&mut section) {
                let guid = section.u64(WHAT)?.into();
                let size = section.u32(WHAT)?;
                let hash = section.u64(WHAT)?;
                let _file_list = section.u64(WHAT)?;
                let mapping = section.section(size.into(), WHAT)?;
                let is_placeholder = hash == 0 && is_one_dead_region(mapping);
                functions.push(CoverageFunction { guid, hash: hash.into(), is_placeholder });
                let padding = padding((section.offset() - start) as u64);
                section.take(padding.min(section.rest().len() as u64), WHAT)?;
            }
        }
        Ok(functions)
    }
}

fn is_one_dead_region(mut mapping: Cursor<'_>) -> bool {
    let [files, _file, expressions, regions, counter] =
        [(); 5].map(|()| mapping.uleb128(WHAT).ok());
    let counter_kind = counter.map(|counter| counter & 3);
    [files, expressions, regions, counter_kind] == [Some(1), Some(0), Some(1), Some(0)]
}

/// The functions behind llvm-cov's "N functions have mismatched data". For each, gives a record
/// that the profile has under its name.
pub(crate) fn mismatched_records<'a>(
    profile: &'a Profile,
    mapped: &[CoverageFunction],
) -> impl Iterator<Item = Record<'a>> {
    mapped.iter().filter_map(|mapped| {
        let records = || profile.lookup(mapped.guid);
        if records().any(|record| record.function_hash() == mapped.hash) {
            return None;
        }
        // LLVM reads bit 60 as the context-sensitive mark in any hash. If that differs too, the
        // function passes for one that never ran.
        let mark = mapped.hash.is_context_sensitive();
        records().find(|record| record.function_hash().is_context_sensitive() == mark)
    })
}
