//! `pgokit overlap`: its flags.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use super::instr_overlap;
use super::report::Result;
use crate::limits::Limits;

/// Measure how alike two profiles are
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit overlap training.profdata production.profdata")]
pub(super) struct Args {
    /// The profile to compare with
    pub(super) base: PathBuf,
    /// The profile to compare
    pub(super) test: PathBuf,
    /// Where to write the report
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub(super) output: PathBuf,
    /// Give details for the functions whose names contain this
    #[arg(long, value_name = "TEXT")]
    pub(super) function: Option<OsString>,
    /// Give details for the functions whose largest count in TEST reaches this
    #[arg(long, value_name = "COUNT")]
    pub(super) value_cutoff: Option<u64>,
    /// Compare the context-sensitive counts
    #[arg(long)]
    pub(super) cs: bool,
    /// The inputs are instrumentation profiles (the default)
    #[arg(long)]
    instr: bool,
    #[command(flatten)]
    pub(super) sample: super::sample::OverlapArgs,
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        if self.sample.is_asked_for() {
            super::sample::overlap(&self, limits)?;
        } else {
            instr_overlap::run(&self, limits)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
