//! `pgokit show --debug-info`. Its text and YAML are llvm-profdata's.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{HEADING, files_of, no_records, warn_of};
use crate::binary::probes::{Probe, Probes};
use crate::binary::{Binary, Part};
use crate::cli::report::{InFile, Result};
use crate::cli::show::{self, Format};
use crate::cli::{input, output};
use crate::correlate::Source;
use crate::error::Error;
use crate::limits::Limits;

/// Flattened into `show`.
#[derive(clap::Args)]
#[group(id = "correlation")]
#[command(next_help_heading = HEADING)]
pub(in crate::cli) struct Args {
    /// Describe the profile records in this program's debug information, instead of a profile
    #[arg(long, value_name = "PROGRAM")]
    #[arg(conflicts_with_all = ["instrumentation", "all_functions", "function", "topn", "hot_func_list"])]
    pub(in crate::cli) debug_info: Option<PathBuf>,
    /// Warn of at most this many unusable records in it; 0 for all [default: 5]
    #[arg(long, value_name = "N", requires = "debug_info")]
    max_debug_info_correlation_warnings: Option<usize>,
}

impl Args {
    pub(in crate::cli) fn run(
        &self,
        args: &show::Args,
        path: &Path,
        limits: &Limits,
    ) -> Result<()> {
        let (probes, counter_bytes) = load(path, limits).in_file(path)?;
        warn_of(&probes.faults, path, self.max_debug_info_correlation_warnings);
        if probes.found.is_empty() {
            return Err(no_records(Source::DebugInfo)).in_file(path);
        }
        output::write(&args.output, |out| match args.format() {
            Format::Text => Ok(text(args, &probes, counter_bytes, out)?),
            Format::Yaml => Ok(yaml(&probes.found, out)?),
            Format::Json => {
                let functions = probes.distinct().map(Function::of).collect();
                output::json(out, &Listing { counter_bytes, functions })
            }
        })
    }
}

fn load(path: &Path, limits: &Limits) -> Result<(Probes, u64)> {
    let several = || Error::invalid_input("it holds several programs, or none").help("name one");
    let [file] = &files_of(path)?[..] else { return Err(several().into()) };
    let bytes = input::read(file)?;
    let binary = Binary::parse(&bytes)?;
    let [image] = binary.images() else { return Err(several().into()) };
    let counters = image.span(Part::Counters);
    Ok((image.probes(limits)?, counters.end - counters.start))
}

fn text(
    args: &show::Args,
    probes: &Probes,
    counter_bytes: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    if args.show_prof_sym_list {
        for name in probes.found.iter().map(|probe| &probe.name).collect::<BTreeSet<_>>() {
            out.write_all(name)?;
            writeln!(out)?;
        }
    }
    if args.detailed_summary {
        writeln!(out, "Counters section size: {counter_bytes:#x} bytes")?;
    }
    writeln!(out, "Found {} functions", probes.distinct().count())
}

fn yaml(probes: &[Probe], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "---\nProbes:")?;
    for probe in probes {
        writeln!(out, "  - Function Name:   {}", scalar(&probe.name))?;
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
struct Listing<'a> {
    counter_bytes: u64,
    functions: Vec<Function<'a>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    hash: String,
    counter_offset: u64,
    counters: u32,
    symbol: Option<Cow<'a, str>>,
    file: Option<Cow<'a, str>>,
    line: Option<u64>,
}

impl Function<'_> {
    fn of(probe: &Probe) -> Function<'_> {
        Function {
            name: String::from_utf8_lossy(&probe.name),
            hash: probe.hash.to_string(),
            counter_offset: probe.counters.offset,
            counters: probe.counters.count,
            symbol: probe.symbol.as_deref().map(String::from_utf8_lossy),
            file: probe.file.as_deref().map(String::from_utf8_lossy),
            line: probe.line,
        }
    }
}
