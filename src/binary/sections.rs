//! Where each object format keeps the profile sections.

use hashbrown::HashMap;
use object::{BinaryFormat, File, Object, ObjectSection, ObjectSymbol};

use super::damaged;
use crate::bytes::Cursor;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Names,
    VtableNames,
    Records,
    Counters,
    Bitmaps,
    CorrelatedNames,
    CorrelatedRecords,
    CoverageFunctions,
    ProbeDescriptors,
}

/// Each part with its usual name and its name in COFF.
const NAMES: [(Part, &str, &str); 9] = [
    (Part::Names, "__llvm_prf_names", ".lprfn"),
    (Part::VtableNames, "__llvm_prf_vns", ".lprfvn"),
    (Part::Records, "__llvm_prf_data", ".lprfd"),
    (Part::Counters, "__llvm_prf_cnts", ".lprfc"),
    (Part::Bitmaps, "__llvm_prf_bits", ".lprfb"),
    (Part::CorrelatedNames, "__llvm_covnames", ".lcovn"),
    (Part::CorrelatedRecords, "__llvm_covdata", ".lcovd"),
    (Part::CoverageFunctions, "__llvm_covfun", ".lcovfun"),
    (Part::ProbeDescriptors, ".pseudo_probe_desc", ".pseudo_probe_desc"),
];

impl Part {
    fn named(name: &[u8]) -> Option<Part> {
        // COFF linkers order a section's pieces by what follows `$`, and drop it.
        let stem = name.split(|&byte| byte == b'$').next()?;
        NAMES
            .iter()
            .find(|row| row.1.as_bytes() == name || row.2.as_bytes() == stem)
            .map(|row| row.0)
    }
}

pub(super) struct Found<'a> {
    pub(super) part: Part,
    pub(super) address: u64,
    pub(super) size: u64,
    pub(super) bytes: &'a [u8],
}

pub(super) fn find<'a>(file: &File<'a>) -> Result<Vec<Found<'a>>> {
    if file.format() == BinaryFormat::Xcoff {
        return csects(file);
    }
    let labels = wasm_segment_names(file)?;
    let mut unnamed_segments = 0..;
    let mut found = Vec::new();
    for section in file.sections() {
        let name = match section.name_bytes().map_err(damaged)? {
            b"<data_segment>" => unnamed_segments
                .next()
                .and_then(|index| labels.get(&index))
                .copied()
                .unwrap_or_default(),
            name => name,
        };
        if let Some(part) = Part::named(name) {
            let bytes = section.data().map_err(damaged)?;
            found.push(Found { part, address: section.address(), size: section.size(), bytes });
        }
    }
    Ok(found)
}

/// XCOFF has only a few real sections; ours are symbols that span a part of one.
fn csects<'a>(file: &File<'a>) -> Result<Vec<Found<'a>>> {
    let mut found = Vec::new();
    for symbol in file.symbols() {
        let part = Part::named(symbol.name_bytes().map_err(damaged)?);
        let (Some(part), Some(section)) = (part, symbol.section_index()) else { continue };
        let (address, size) = (symbol.address(), symbol.size());
        let section = file.section_by_index(section).map_err(damaged)?;
        let bytes = section.data_range(address, size).map_err(damaged)?.unwrap_or_default();
        found.push(Found { part, address, size, bytes });
    }
    Ok(found)
}

/// A linked Wasm module names its data segments in a part of the `name` section that the object
/// crate passes over.
fn wasm_segment_names<'a>(file: &File<'a>) -> Result<HashMap<u64, &'a [u8]>> {
    const DATA_SEGMENTS: u64 = 9;
    const WHAT: &str = "the Wasm name section";
    let mut names = HashMap::new();
    let Some(section) =
        file.section_by_name("name").filter(|_| file.format() == BinaryFormat::Wasm)
    else {
        return Ok(names);
    };
    let mut section = Cursor::new(section.data().map_err(damaged)?);
    while !section.is_empty() {
        let (kind, size) = (section.uleb128(WHAT)?, section.uleb128(WHAT)?);
        let mut entries = section.section(size, WHAT)?;
        if kind == DATA_SEGMENTS {
            for _ in 0..entries.uleb128(WHAT)? {
                let (segment, length) = (entries.uleb128(WHAT)?, entries.uleb128(WHAT)?);
                names.insert(segment, entries.take(length, WHAT)?);
            }
        }
    }
    Ok(names)
}
