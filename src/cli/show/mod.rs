//! `pgokit show`: its flags, and which kind of listing they ask for.

mod instr;
mod json;
mod selection;
mod sites;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

pub(super) use instr::{print_cutoffs, print_totals};

use super::report::{self, InFile, Result};
use super::{correlation, input, output, profiles};
use crate::error::Error;
use crate::format;
use crate::limits::Limits;

/// Print a profile's summary, functions and counts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit show --topn=10 --function=main --counts app.profdata")]
#[command(group = clap::ArgGroup::new("with_symbols").args(["sample", "debug_info"]))]
pub(super) struct Args {
    /// A profile of any form and version, or - for standard input
    profile: Option<PathBuf>,
    /// Where to write the listing
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub(super) output: PathBuf,
    /// The form of the listing; YAML is for --debug-info
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    show_format: Format,
    /// The same as --show-format=json
    #[arg(long, conflicts_with = "show_format")]
    json: bool,
    /// Give details for every function
    #[arg(long)]
    pub(super) all_functions: bool,
    /// Give details for the functions whose names contain this
    #[arg(long, value_name = "TEXT")]
    pub(super) function: Option<OsString>,
    /// List this many functions with the largest counts
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub(super) topn: usize,
    /// List the functions that compilers take for hot
    #[arg(long)]
    pub(super) hot_func_list: bool,
    /// Show how many counters make up each share of the total count
    #[arg(long)]
    pub(super) detailed_summary: bool,
    /// With --sample or --debug-info, list the profiled program's symbols
    #[arg(long, requires = "with_symbols")]
    pub(super) show_prof_sym_list: bool,
    /// The input is an instrumentation profile (the default)
    #[arg(long)]
    instr: bool,
    /// Known only so that it can be refused by name.
    #[arg(long, hide = true)]
    memory: bool,
    #[arg(long, hide = true)]
    profiled_binary: Option<OsString>,
    #[command(flatten)]
    instrumentation: instr::Args,
    #[command(flatten)]
    correlation: correlation::ShowArgs,
    #[command(flatten)]
    pub(super) sample: super::sample::ShowArgs,
    #[command(flatten)]
    pub(super) sample_reading: super::sample::ReadArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Yaml,
}

impl Args {
    pub(super) fn format(&self) -> Format {
        if self.json { Format::Json } else { self.show_format }
    }

    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        if self.memory || self.profiled_binary.is_some() {
            let cause =
                "--memory and --profiled-binary are for MemProf, which pgokit does not handle";
            return Err(Error::unsupported(cause)
                .help("use llvm-profdata for memory profiles")
                .into());
        }
        match (&self.profile, &self.correlation.debug_info) {
            (None, Some(program)) => self.correlation.run(&self, program, limits)?,
            (Some(path), None) if *path == self.output && !input::is_standard_stream(path) => {
                return Err(Error::invalid_input("the listing would overwrite the profile"))
                    .in_file(path);
            }
            (Some(path), None) => {
                if self.all_functions && self.function.is_some() {
                    report::warn("--all-functions shows every function, whatever --function says");
                }
                self.show(path, limits)?;
            }
            _ => return Err(Error::invalid_input("name either a profile or --debug-info").into()),
        }
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, path: &std::path::Path, limits: &Limits) -> Result<()> {
        if self.sample.is_asked_for() {
            return super::sample::show(self, path, limits);
        }
        if let Some((profile, totals)) = selection::skim(self, path, limits) {
            let selection = selection::Selection::new(self, &profile, Some(totals))?;
            return output::write(&self.output, |out| Ok(instr::print(self, &selection, 0, out)?));
        }
        let bytes = input::read(path)?;
        // Build tools ask a correlated profile for its build ids in order to find its binary.
        let profile = match self.instrumentation.binary_ids || self.instrumentation.profile_version
        {
            _ if bytes.is_empty() => Err(Error::malformed("the file is empty").help(
                "a process that is killed, crashes or calls _exit leaves its profile unwritten",
            )),
            true => format::read_uncorrelated(&bytes, limits, true),
            false => format::read(&bytes, limits),
        };
        let profile = profile.map_err(|error| profiles::explain(error, &bytes)).in_file(path)?;
        let version_word =
            bytes.get(8..16).map_or(0, |word| format::raw::byte_order(&bytes).uint(word));
        let selection = selection::Selection::new(self, &profile, None)?;
        output::write(&self.output, |out| match self.format() {
            Format::Text => Ok(instr::print(self, &selection, version_word, out)?),
            Format::Json => json::print(self, &selection, out),
            Format::Yaml => Err(Error::invalid_input("only --debug-info has a YAML form")
                .help("use --show-format=json")
                .into()),
        })
    }
}
