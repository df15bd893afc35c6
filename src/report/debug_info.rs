//! The listing of `show --debug-info`. Its text and YAML are llvm-profdata's.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;

use super::show::Options;
use super::write_json;
use crate::program::probes::{Probe, Probes};

pub(crate) fn text(
    options: &Options,
    probes: &Probes,
    counter_bytes: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    if options.lists_symbols {
        for name in probes.found.iter().map(|probe| &probe.name).collect::<BTreeSet<_>>() {
            out.write_all(&options.spell(name))?;
            writeln!(out)?;
        }
    }
    if options.detailed_summary {
        writeln!(out, "Counters section size: {counter_bytes:#x} bytes")?;
    }
    writeln!(out, "Found {} functions", probes.distinct().count())
}

pub(crate) fn yaml(options: &Options, probes: &[Probe], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "---\nProbes:")?;
    for probe in probes {
        writeln!(out, "  - Function Name:   {}", scalar(&options.spell(&probe.name)))?;
        if let Some(symbol) = &probe.symbol {
            writeln!(out, "    Linkage Name:    {}", scalar(symbol))?;
        }
        writeln!(out, "    CFG Hash:        {:#X}", u64::from(probe.hash))?;
        writeln!(out, "    Counter Offset:  {:#X}", probe.counters.offset)?;
        writeln!(out, "    Num Counters:    {}", probe.counters.count)?;
        if let Some(file) = &probe.file {
            writeln!(out, "    File:            {}", scalar(file))?;
        }
        if let Some(line @ 1..) = probe.line {
            writeln!(out, "    Line:            {line}")?;
        }
    }
    writeln!(out, "...")
}

/// A YAML string, quoted where LLVM quotes it.
fn scalar(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if !bytes.iter().all(|byte| matches!(byte, b' '..=b'~')) {
        // A JSON string is a YAML string too.
        return serde_json::Value::from(text).to_string();
    }
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-^., ".contains(c))
        && !["null", "true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', "''")) }
}

#[derive(Serialize)]
struct ProbesJson<'a> {
    counter_bytes: u64,
    functions: Vec<ProbeJson<'a>>,
}

#[derive(Serialize)]
struct ProbeJson<'a> {
    name: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
    hash: String,
    counter_offset: u64,
    counters: u32,
    symbol: Option<Cow<'a, str>>,
    file: Option<Cow<'a, str>>,
    line: Option<u64>,
}

impl ProbeJson<'_> {
    fn of<'a>(options: &Options, probe: &'a Probe) -> ProbeJson<'a> {
        ProbeJson {
            name: String::from_utf8_lossy(&probe.name),
            demangled: options.demangled(&probe.name),
            hash: probe.hash.to_string(),
            counter_offset: probe.counters.offset,
            counters: probe.counters.count,
            symbol: probe.symbol.as_deref().map(String::from_utf8_lossy),
            file: probe.file.as_deref().map(String::from_utf8_lossy),
            line: probe.line,
        }
    }
}

pub(crate) fn json(
    options: &Options,
    probes: &Probes,
    counter_bytes: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    write_json(
        out,
        &ProbesJson {
            counter_bytes,
            functions: probes.distinct().map(|probe| ProbeJson::of(options, probe)).collect(),
        },
    )
}
