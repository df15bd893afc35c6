//! The records that `-profile-correlate=debug-info` leaves in DWARF, as annotated variables.

use gimli::{AttributeValue, DwAt, Operation, UnitOffset};
use hashbrown::HashSet;

use super::dwarf::{DwarfEntry, Reader, SYMBOL, Unit, text, visit_entries};
use super::{Image, Part, RecordTable};
use crate::base::error::{Result, quoted};
use crate::base::limits::Limits;
use crate::instr::format::raw::{Extent, RawRecord};
use crate::instr::model::FunctionHash;

const ANNOTATION: gimli::DwTag = gimli::DwTag(0x6000);

/// One function's counters, and where its source is.
#[derive(Debug)]
pub(crate) struct Probe {
    pub(crate) name: Vec<u8>,
    pub(crate) hash: FunctionHash,
    pub(crate) counters: Extent,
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

    pub(crate) fn into_table(self) -> Result<RecordTable> {
        let mut table = RecordTable::default();
        for probe in self.distinct() {
            table.records.push(RawRecord {
                guid: table.names.push(&probe.name)?,
                hash: probe.hash,
                counters: probe.counters,
                bitmap: Extent::default(),
                uniform_offset: 0,
                address: 0,
                sites: Default::default(),
            });
        }
        Ok(table)
    }
}

/// A `__profc_` variable, as far as its entries go.
#[derive(Default)]
struct Variable<'s> {
    label: &'s [u8],
    function: Option<UnitOffset>,
    depth: isize,
    address: Option<u64>,
    name: Option<&'s [u8]>,
    hash: Option<u64>,
    counters: Option<u32>,
}

impl Image<'_> {
    pub(crate) fn probes(&self, limits: &Limits) -> Result<Probes> {
        let (section, is_linked) = (self.span(Part::Counters), self.is_linked());
        let machine = self.machine;
        let units = self.map_units(limits, |unit| {
            let mut probes = Probes::default();
            for variable in variables(unit)? {
                // Linkers drop the address of what they discard, or set it to 0 or -1.
                let is_discarded = |at| is_linked && (at == 0 || at >= machine.wrap(!1));
                let Some(address) = variable.address.filter(|&at| !is_discarded(at)) else {
                    continue;
                };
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
                    counters: Extent { offset: address.wrapping_sub(section.start), count },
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
                if let Some(label) = name().filter(|name| name.starts_with(b"__profc_")) {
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
                match name() {
                    Some(b"Function Name") => variable.name = text(unit, value),
                    Some(b"CFG Hash") => variable.hash = value.udata_value(),
                    Some(b"Num Counters") => {
                        variable.counters = value.udata_value().and_then(|n| n.try_into().ok());
                    }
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
