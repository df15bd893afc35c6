//! Writing the text form. Tools parse the comments and blank lines, so they are exactly LLVM's.

use std::io::{self, Write};

use hashbrown::HashMap;

use super::{HASH_COMMENT, UNKNOWN_TARGET};
use crate::error::{Error, Result, quoted};
use crate::format::Form;
use crate::format::selection::Selection;
use crate::guid::Guid;
use crate::profile::{Flags, Order, Profile, Record, ValueKind};

pub(in crate::format) fn write(
    selection: &Selection<'_>,
    flags: Flags,
    out: &mut dyn Write,
) -> Result<()> {
    let Profile { names: table, contents, order } = selection.profile;
    assert!(*order == Order::ByName, "text lists the records by name");
    let mut names = HashMap::new();
    for name in
        selection.records().map(|record| table.get(record.name)).chain(selection.vtables.iter())
    {
        check_name(name.bytes())?;
        names.entry(name.guid()).or_insert(name.bytes());
    }
    let name_of = |guid: Guid| names.get(&guid).copied();
    let mut traced =
        contents.traces.iter().flat_map(|trace| &trace.functions).filter_map(|&guid| name_of(guid));
    if let Some(name) = traced.find(|name| name.contains(&b',')) {
        return Err(unwritable(name, "a comma ends a name in a trace"));
    }

    let mut out = io::BufWriter::with_capacity(64 << 10, out);

    if flags.has(Flags::CONTEXT_SENSITIVE) {
        writeln!(out, "# CSIR level Instrumentation Flag\n:csir")?;
    } else if flags.has(Flags::IR) {
        writeln!(out, "# IR level Instrumentation Flag\n:ir")?;
    }
    for (flag, lines) in [
        (Flags::ENTRY_FIRST, "# Always instrument the function entry block\n:entry_first"),
        (
            Flags::LOOP_ENTRIES,
            "# Always instrument the loop entry blocks\n:instrument_loop_entries",
        ),
        (Flags::SINGLE_BYTE, "# Instrument block coverage\n:single_byte_coverage"),
    ] {
        if flags.has(flag) {
            writeln!(out, "{lines}")?;
        }
    }
    if flags.has(Flags::TEMPORAL) {
        writeln!(
            out,
            ":temporal_prof_traces\n# Num Temporal Profile Traces:\n{}",
            contents.traces.len()
        )?;
        writeln!(out, "# Temporal Profile Trace Stream Size:\n{}", contents.traces_seen)?;
        for trace in &contents.traces {
            writeln!(out, "# Weight:\n{}", trace.weight)?;
            for &guid in &trace.functions {
                out.write_all(name_of(guid).unwrap_or_default())?;
                out.write_all(b",")?;
            }
            writeln!(out)?;
        }
        writeln!(out)?;
    }
    for data in selection.records() {
        write_record(Record::new(table, data), name_of, &mut out)?;
    }
    Ok(out.flush()?)
}

fn check_name(name: &[u8]) -> Result<()> {
    let reason = if name.iter().any(|&byte| byte < b' ' && byte != b'\t') {
        "it holds a line break or another control character"
    } else if name.trim_ascii() != name || name.starts_with("\u{feff}".as_bytes()) {
        "it starts or ends with white space"
    } else if name.starts_with(b"#") {
        "it would be a comment"
    } else if !name.is_ascii() && Form::of(&[name, b"\n"].concat()).ok() != Some(Form::Text) {
        "a file that starts with it would not be taken for text"
    } else if name == UNKNOWN_TARGET {
        "it stands for an unknown target"
    } else {
        return Ok(());
    };
    Err(unwritable(name, reason))
}

fn unwritable(name: &[u8], reason: &str) -> Error {
    Error::incompatible(format!("the text form cannot hold the name {}: {reason}", quoted(name)))
        .help("write an indexed profile, or leave the function out with --no-function")
}

pub(crate) fn write_record<'n>(
    record: Record<'_>,
    name_of: impl Fn(Guid) -> Option<&'n [u8]>,
    out: &mut (impl Write + ?Sized),
) -> io::Result<()> {
    out.write_all(record.name().bytes())?;
    writeln!(out, "\n{HASH_COMMENT}\n{}", u64::from(record.function_hash()))?;
    writeln!(out, "# Num Counters:\n{}\n# Counter Values:", record.counters().len())?;
    record.counters().iter().try_for_each(|count| writeln!(out, "{count}"))?;
    if !record.bitmap().is_empty() {
        writeln!(out, "# Num Bitmap Bytes:\n${}\n# Bitmap Byte Values:", record.bitmap().len())?;
        record.bitmap().iter().try_for_each(|byte| writeln!(out, "{byte:#x}"))?;
        writeln!(out)?;
    }
    let kinds = record.data.kinds().count();
    if kinds > 0 {
        writeln!(out, "# Num Value Kinds:\n{kinds}")?;
    }
    for kind in record.data.kinds() {
        let label = match kind {
            ValueKind::CallTarget => "IPVK_IndirectCallTarget",
            ValueKind::MemorySize => "IPVK_MemOPSize",
            ValueKind::Vtable => "IPVK_VTableTarget",
        };
        let sites = record.value_sites(kind);
        writeln!(out, "# ValueKind = {label}:\n{}\n# NumValueSites:\n{}", kind as u8, sites.len())?;
        for site in sites {
            writeln!(out, "{}", site.len())?;
            for entry in site {
                if kind.holds_guids() {
                    out.write_all(name_of(entry.value.into()).unwrap_or(UNKNOWN_TARGET))?;
                } else {
                    write!(out, "{}", entry.value)?;
                }
                writeln!(out, ":{}", entry.count)?;
            }
        }
    }
    writeln!(out)
}
