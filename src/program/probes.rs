//! The records that `-profile-correlate=debug-info` leaves in DWARF, as annotated variables.

use gimli::{AttributeValue, DwAt, Operation, UnitOffset};
use hashbrown::{HashMap, HashSet};

use super::dwarf::{DwarfEntry, Reader, SYMBOL, Unit, text, visit_entries};
use super::records::RecordTables;
use super::written::Written;
use super::{Image, Part, RecordTable};
use crate::base::error::{Result, quoted};
use crate::base::limits::Limits;
use crate::instr::format::raw::{Extent, RawRecord};
use crate::instr::model::FunctionHash;
use crate::instr::version::Flags;

const ANNOTATION: gimli::DwTag = gimli::DwTag(0x6000);
const COUNTERS: &[u8] = b"__profc_";
/// LLVM 23 and later describe MC/DC bitmaps too.
const BITMAP: &[u8] = b"__profbm_";

/// One function's counters, and where its source is.
#[derive(Debug)]
pub(crate) struct Probe {
    pub(crate) name: Vec<u8>,
    pub(crate) hash: FunctionHash,
    pub(crate) counters: Extent,
    bitmap: Extent,
    pub(crate) symbol: Option<Vec<u8>>,
    pub(crate) file: Option<Vec<u8>>,
    pub(crate) line: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Probes {
    /// In the order of the DWARF. An inline function has one for each unit that uses it.
    pub(crate) found: Vec<Probe>,
    /// Why others were left out.
    pub(crate) faults: Vec<String>,
    /// Whether offsets are final, and so tell probes apart.
    is_linked: bool,
}

impl Probes {
    /// One probe for each run of counters.
    pub(crate) fn distinct(&self) -> impl Iterator<Item = &Probe> {
        let mut seen = HashSet::new();
        self.found.iter().filter(move |probe| !self.is_linked || seen.insert(probe.counters.offset))
    }

    fn table(&self) -> Result<RecordTable> {
        let mut table = RecordTable::default();
        for probe in self.distinct() {
            table.records.push(RawRecord {
                guid: table.names.push(&probe.name)?,
                hash: probe.hash,
                counters: probe.counters,
                bitmap: probe.bitmap,
                uniform_offset: 0,
                address: 0,
                sites: Default::default(),
            });
        }
        Ok(table)
    }
}

/// A variable of counters or bitmap bytes, as far as its entries go.
#[derive(Default)]
struct Variable<'s> {
    label: &'s [u8],
    function: Option<UnitOffset>,
    depth: isize,
    address: Option<u64>,
    name: Option<&'s [u8]>,
    hash: Option<u64>,
    counters: Option<u32>,
    bitmap_bits: Option<u32>,
}

impl Image<'_> {
    /// Adds the records in DWARF, which is searched only if some counters have none elsewhere.
    /// No flag tells of them in a front-end build, or in a file of debug information alone.
    pub(super) fn with_probes(
        &self,
        tables: RecordTables,
        limits: &Limits,
    ) -> Result<RecordTables> {
        let flags = self.version_word()?.map_or(Flags::NONE, |(_, flags)| flags);
        let counter_size = if flags.has(Flags::SINGLE_BYTE) { 1 } else { 8 };
        let mut seen = HashSet::new();
        let claims = tables.loaded.records.iter().chain(&tables.unloaded.records);
        let claims = claims.map(|record| record.counters);
        let distinct = claims.filter(|claim| !self.is_linked() || seen.insert(claim.offset));
        let claimed = distinct.map(|claim| u128::from(claim.count) * counter_size).sum::<u128>();
        let sizes = self.sections(Part::Counters).map(|section| u128::from(section.size));
        if claimed >= sizes.sum() && !flags.has(Flags::NEEDS_DEBUG_INFO) {
            return Ok(tables);
        }
        let probes = self.probes(limits)?;
        Ok(RecordTables { described: probes.table()?, faults: probes.faults, ..tables })
    }

    /// The probes with their offsets among a profile's counters, and the size of those counters.
    pub(crate) fn listed_probes(&self, limits: &Limits) -> Result<(Probes, u64)> {
        let mut probes = self.probes(limits)?;
        let claims = probes.found.iter().map(|probe| probe.counters);
        let written = Written::of(self, Part::Counters, claims);
        probes.found.iter_mut().for_each(|probe| written.rebase(&mut probe.counters));
        Ok((probes, written.size()))
    }

    /// The offsets of the extents are addresses.
    fn probes(&self, limits: &Limits) -> Result<Probes> {
        let (section, is_linked) = (self.span(Part::Counters), self.is_linked());
        let machine = self.machine;
        let units = self.map_units(limits, |unit| {
            let mut probes = Probes::default();
            // Linkers drop the address of what they discard, or set it to 0 or -1.
            let is_discarded = |at| is_linked && (at == 0 || at >= machine.wrap(!1));
            let kept = |variable: &Variable| variable.address.filter(|&at| !is_discarded(at));
            let (bitmaps, counters): (Vec<_>, Vec<_>) =
                variables(unit)?.into_iter().partition(|it| it.label.starts_with(BITMAP));
            let bitmaps = HashMap::<_, _>::from_iter(bitmaps.iter().filter_map(|variable| {
                let count = variable.bitmap_bits?.div_ceil(8);
                Some((variable.name?, Extent { offset: kept(variable)?, count }))
            }));
            for variable in counters {
                let Some(address) = kept(&variable) else { continue };
                let label = || quoted(variable.label);
                let Variable { name: Some(name), hash: Some(hash), counters: Some(count), .. } =
                    variable
                else {
                    probes.faults.push(format!("{} lacks a name, hash or size", label()));
                    continue;
                };
                if is_linked && !section.contains(&address) {
                    probes.faults.push(format!("{} lies outside the counter section", label()));
                    continue;
                }
                let inherited = |name| inherited(unit, variable.function?, name);
                probes.found.push(Probe {
                    name: name.to_vec(),
                    hash: hash.into(),
                    counters: Extent { offset: address, count },
                    bitmap: bitmaps.get(name).copied().unwrap_or_default(),
                    symbol: SYMBOL.iter().find_map(|&at| text(unit, inherited(at)?)).map(Vec::from),
                    file: inherited(gimli::DW_AT_decl_file).and_then(|file| path(unit, file)),
                    line: inherited(gimli::DW_AT_decl_line).and_then(|line| line.udata_value()),
                });
            }
            Ok(probes)
        })?;
        let mut all = Probes { is_linked, ..Probes::default() };
        for mut unit in units {
            all.found.append(&mut unit.found);
            all.faults.append(&mut unit.faults);
        }
        Ok(all)
    }
}

fn variables<'s>(unit: Unit<'_, 's>) -> gimli::Result<Vec<Variable<'s>>> {
    let mut variables: Vec<Variable> = Vec::new();
    let mut functions: Vec<(isize, UnitOffset)> = Vec::new();
    let mut is_open = false;
    let tags = [gimli::DW_TAG_subprogram, gimli::DW_TAG_variable, ANNOTATION];
    visit_entries(unit, &tags, |entry| {
        let depth = entry.depth();
        while functions.pop_if(|function| function.0 >= depth).is_some() {}
        let name = || text(unit, entry.attr_value(gimli::DW_AT_name)?);
        let open = variables.last_mut().filter(|variable| is_open && depth > variable.depth);
        is_open = open.is_some();
        match (entry.tag(), open) {
            (gimli::DW_TAG_subprogram, _) => functions.push((depth, entry.offset())),
            (gimli::DW_TAG_variable, _) if entry.has_children() => {
                let is_ours = |name: &&[u8]| name.starts_with(COUNTERS) || name.starts_with(BITMAP);
                if let Some(label) = name().filter(is_ours) {
                    let function = functions.last().map(|function| function.1);
                    let address = address(unit, entry)?;
                    variables.push(Variable {
                        label,
                        function,
                        depth,
                        address,
                        ..Default::default()
                    });
                    is_open = true;
                }
            }
            (ANNOTATION, Some(variable)) => {
                let Some(value) = entry.attr_value(gimli::DW_AT_const_value) else { return Ok(()) };
                let size = value.udata_value().and_then(|size| size.try_into().ok());
                match name() {
                    Some(b"Function Name") => variable.name = text(unit, value),
                    Some(b"CFG Hash") => variable.hash = value.udata_value(),
                    Some(b"Num Counters") => variable.counters = size,
                    Some(b"Num BitmapBits") => variable.bitmap_bits = size,
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(variables)
}

fn address<'s>(unit: Unit<'_, 's>, variable: &DwarfEntry<'s>) -> gimli::Result<Option<u64>> {
    let location = variable.attr_value(gimli::DW_AT_location);
    let Some(location) = location.and_then(|location| location.exprloc_value()) else {
        return Ok(None);
    };
    let mut operations = location.operations(unit.encoding());
    let base = match operations.next()? {
        Some(Operation::Address { address }) => address,
        Some(Operation::AddressIndex { index }) => unit.address(index)?,
        _ => return Ok(None),
    };
    Ok(Some(match operations.next()? {
        Some(Operation::PlusConstant { value }) => base.wrapping_add(value),
        _ => base,
    }))
}

/// An attribute of a function's entry, or else of its abstract instance or its declaration.
fn inherited<'s>(
    unit: Unit<'_, 's>,
    mut offset: UnitOffset,
    name: DwAt,
) -> Option<AttributeValue<Reader<'s>>> {
    for _ in 0..3 {
        let entry = unit.entry(offset).ok()?;
        if let Some(value) = entry.attr_value(name) {
            return Some(value);
        }
        let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
        match origin.or_else(|| entry.attr_value(gimli::DW_AT_specification))? {
            AttributeValue::UnitRef(next) => offset = next,
            _ => break,
        }
    }
    None
}

/// A source file's path from the directory of the compilation.
fn path<'s>(unit: Unit<'_, 's>, file: AttributeValue<Reader<'s>>) -> Option<Vec<u8>> {
    let AttributeValue::FileIndex(index) = file else { return None };
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let name = text(unit, file.path_name())?;
    if file.directory_index() == 0 || name.starts_with(b"/") {
        return Some(name.to_vec());
    }
    Some([text(unit, file.directory(header)?)?, name].join(&b'/'))
}
