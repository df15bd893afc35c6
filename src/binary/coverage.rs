//! The functions that a binary's coverage mapping describes.

use hashbrown::HashMap;

use super::records::next_record;
use super::{Binary, Image, Part};
use crate::bytes::{Cursor, padding};
use crate::error::Result;
use crate::guid::Guid;
use crate::profile::FunctionHash;

const WHAT: &str = "a coverage function record";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CoverageFunction {
    pub(crate) guid: Guid,
    pub(crate) hash: FunctionHash,
    /// Whether it only marks the lines of a function for which no code was made.
    pub(crate) is_placeholder: bool,
}

impl Binary<'_> {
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
