//! The functions that a program's coverage mapping describes.

use hashbrown::{HashMap, HashSet};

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

impl CoverageFunction {
    fn new(guid: Guid, hash: u64, mapping: Cursor<'_>) -> CoverageFunction {
        let is_placeholder = hash == 0 && is_one_dead_region(mapping);
        CoverageFunction { guid, hash: hash.into(), is_placeholder }
    }
}

impl Program<'_> {
    /// One record for each name, chosen as llvm-cov does: the first that is no placeholder.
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
        for section in self.sections(Part::CoverageMap) {
            add_inline_records(section.contents, &mut functions)?;
        }
        for mut section in self.sections(Part::CoverageFunctions).map(|section| section.contents) {
            let start = section.offset();
            while next_record(&mut section) {
                let guid = section.u64(WHAT)?.into();
                let size = section.u32(WHAT)?;
                let hash = section.u64(WHAT)?;
                let _file_list = section.u64(WHAT)?;
                let mapping = section.section(size.into(), WHAT)?;
                functions.push(CoverageFunction::new(guid, hash, mapping));
                align(&mut section, start)?;
            }
        }
        Ok(functions)
    }
}

/// Before LLVM 11, each object's header is followed by its records, file names and regions.
fn add_inline_records(
    mut section: Cursor<'_>,
    functions: &mut Vec<CoverageFunction>,
) -> Result<()> {
    const RECORD: usize = 20;
    let start = section.offset();
    while next_record(&mut section) {
        let (count, file_names) = (section.u32(WHAT)?, section.u32(WHAT)?);
        let (region_bytes, version) = (section.u32(WHAT)?, section.u32(WHAT)?);
        // The first format has no GUIDs, and no compiler that pgokit reads writes it.
        if !matches!(version, 1 | 2) {
            break;
        }
        let mut records = section.array(count.into(), RECORD, WHAT)?;
        section.take(file_names.into(), WHAT)?;
        let mut regions = section.section(region_bytes.into(), WHAT)?;
        while !records.is_empty() {
            let (guid, size, hash) = (records.u64(WHAT)?, records.u32(WHAT)?, records.u64(WHAT)?);
            functions.push(CoverageFunction::new(
                guid.into(),
                hash,
                regions.section(size.into(), WHAT)?,
            ));
        }
        align(&mut section, start)?;
    }
    Ok(())
}

fn align(section: &mut Cursor<'_>, start: usize) -> Result<()> {
    let padding = padding((section.offset() - start) as u64);
    section.take(padding.min(section.rest().len() as u64), WHAT).map(drop)
}

fn is_one_dead_region(mut mapping: Cursor<'_>) -> bool {
    let [files, _file, expressions, regions, counter] =
        [(); 5].map(|()| mapping.uleb128(WHAT).ok());
    let counter_kind = counter.map(|counter| counter & 3);
    [files, expressions, regions, counter_kind] == [Some(1), Some(0), Some(1), Some(0)]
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

#[test]
fn records_within_the_map_are_read() {
    let regions = [1, 0, 0, 1, 0, 1, 1, 0, 2];
    let mut map = Vec::new();
    for (guid, hash) in [(7u64, 24u64), (8, 0)] {
        map.extend([1u32, 2, 9, 2].map(u32::to_le_bytes).concat());
        map.extend([&guid.to_le_bytes()[..], &9u32.to_le_bytes(), &hash.to_le_bytes()].concat());
        map.extend([&[1, 0][..], &regions, &[0]].concat());
    }
    let mut functions = Vec::new();
    add_inline_records(Cursor::new(&map), &mut functions).unwrap();
    let found = functions.iter().map(|it| (it.guid.into(), it.hash.into(), it.is_placeholder));
    assert_eq!(Vec::<(u64, u64, bool)>::from_iter(found), [(7, 24, false), (8, 0, true)]);
    assert!(add_inline_records(Cursor::new(&map[..40]), &mut functions).is_err());
}
