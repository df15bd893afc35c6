//! `pgokit merge`: its flags, and which kind of merge they ask for.

mod filter;
mod inputs;
mod instr;
mod job;
#[cfg(unix)]
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

pub(super) use filter::{Filter, read_remapping};
pub(super) use inputs::{Input, files_under};

use super::output;
use super::profiles::FormArgs;
use super::report::Result;
use crate::error::Error;
use crate::limits::Limits;

/// Add profiles up into one that compilers and llvm-cov read
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pgokit merge profiles/ -o app.profdata\n  \
    pgokit merge --watch t -o all.profdata --delete -- cargo nextest run")]
pub(super) struct Args {
    #[command(flatten)]
    inputs: inputs::Args,
    /// Where to write the result; it appears whole or not at all
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub(super) output: PathBuf,
    /// When bad inputs fail the merge; otherwise they are left out with a warning
    #[arg(long, value_name = "MODE", default_value = "any")]
    pub(super) failure_mode: FailureMode,
    /// Rename functions as they are read; each line is an old name, a space and a new name
    #[arg(short, long, value_name = "FILE")]
    pub(super) remapping_file: Option<PathBuf>,
    #[command(flatten)]
    pub(super) filter: filter::Args,
    /// How many threads to use [default: one per processor]
    #[arg(short = 'j', long, value_name = "N")]
    num_threads: Option<usize>,
    /// The inputs are instrumentation profiles (the default)
    #[arg(long)]
    instr: bool,
    #[command(flatten)]
    pub(super) form: FormArgs,
    /// Write an indexed profile (the default); with --sample, the plain binary form
    #[arg(long, conflicts_with_all = ["text", "extbinary", "gcc"])]
    pub(super) binary: bool,
    /// Write an indexed profile (the default); with --sample, the extended binary form
    #[arg(long, conflicts_with_all = ["text", "gcc"])]
    pub(super) extbinary: bool,
    /// GCC's form, which neither LLVM nor pgokit writes
    #[arg(long, hide = true, conflicts_with = "text")]
    pub(super) gcc: bool,
    #[command(flatten)]
    pub(super) instrumentation: instr::Args,
    #[command(flatten)]
    pub(super) correlation: super::correlation::MergeArgs,
    #[command(flatten)]
    pub(super) sample: super::sample::MergeArgs,
    #[command(flatten)]
    pub(super) sample_reading: super::sample::ReadArgs,
    #[command(flatten)]
    supplement: super::sample::SupplementArgs,
    #[command(flatten)]
    watch: WatchArgs,
    #[command(flatten)]
    memprof: MemProfArgs,
    /// With --watch, a command to run meanwhile; otherwise more inputs
    #[arg(last = true, value_name = "COMMAND")]
    rest: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum FailureMode {
    /// If any input is bad
    Any,
    /// If all are
    All,
    /// Never
    Warn,
}

impl FailureMode {
    /// Whether `bad` of `inputs` inputs fail the merge.
    pub(super) fn is_met(self, bad: usize, inputs: usize) -> bool {
        match self {
            FailureMode::Any => bad > 0,
            FailureMode::All => bad > 0 && bad == inputs,
            FailureMode::Warn => false,
        }
    }
}

#[derive(clap::Args)]
#[group(id = "watching")]
#[command(next_help_heading = "Merging while programs run")]
struct WatchArgs {
    /// Merge the raw profiles in DIR as their writers finish, until COMMAND ends or a signal comes
    #[arg(long, value_name = "DIR", conflicts_with = "inputs")]
    watch: Option<PathBuf>,
    /// Delete each raw profile once its counts are safe in the output, which is added to if it exists
    #[arg(long, requires = "watch")]
    delete: bool,
}

/// Known only so that they can be refused by name.
#[derive(clap::Args)]
struct MemProfArgs {
    #[arg(long, hide = true, aliases = ["memprof-version", "memprof-random-hotness-seed"])]
    profiled_binary: Option<OsString>,
    #[arg(long, hide = true, alias = "memprof-random-hotness")]
    memprof_full_schema: bool,
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        if self.memprof.profiled_binary.is_some() || self.memprof.memprof_full_schema {
            let cause = "--profiled-binary and the --memprof flags are for MemProf, which pgokit does not handle";
            return Err(Error::unsupported(cause)
                .help("use llvm-profdata for memory profiles")
                .into());
        }
        if let Some(directory) = &self.watch.watch {
            #[cfg(unix)]
            return watch::run(&self, directory, limits);
            #[cfg(not(unix))]
            return Err(Error::unsupported(format!(
                "{} cannot be watched: --watch needs Unix",
                directory.display()
            ))
            .into());
        }
        let inputs = self.inputs.list(&self.rest, &self.output)?;
        if self.inputs.dump_input_file_list {
            output::print(|out| Ok(inputs::dump(&inputs, out)?))?;
        } else if self.sample.is_asked_for() {
            super::sample::merge(&self, &inputs, limits)?;
        } else {
            instr::run(&self, inputs, limits)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    pub(super) fn threads(&self) -> usize {
        super::threads::count(self.num_threads)
    }
}
