//! `pgokit merge` for instrumentation profiles.

use super::inputs::Input;
use super::job::Job;
use crate::cli::report::Result;
use crate::error::Error;
use crate::limits::Limits;

#[derive(clap::Args)]
#[group(id = "instrumentation")]
#[command(next_help_heading = "Instrumentation profiles")]
pub(in crate::cli) struct Args {
    /// Leave out the functions that never ran; for coverage, not for PGO
    #[arg(long)]
    pub(in crate::cli) sparse: bool,
    /// Keep the names of vtables in the output
    #[arg(long)]
    pub(super) keep_vtable_symbols: bool,
    /// Keep all that can be trusted of damaged inputs, and report the rest
    #[arg(long)]
    pub(super) salvage: bool,
    /// Cut temporal traces to this many functions [default: 10000]
    #[arg(long, value_name = "N")]
    pub(super) temporal_profile_max_trace_length: Option<usize>,
    /// Keep a sample of at most this many temporal traces [default: 100]
    #[arg(long, value_name = "N")]
    pub(super) temporal_profile_trace_reservoir_size: Option<usize>,
    /// LLVM's spelling of --indexed-version 11 --lossy
    #[arg(long, hide = true, conflicts_with_all = ["text", "llvm", "indexed_version"])]
    pub(super) write_prev_version: bool,
}

pub(super) fn run(args: &super::Args, mut inputs: Vec<Input>, limits: &Limits) -> Result<()> {
    let mut binaries = args.correlation.open(args.instrumentation.salvage, limits)?;
    inputs.append(&mut binaries.inputs);
    #[cfg(target_os = "linux")]
    spare_huge_pages(&inputs);
    let mut job = Job::new(args, &binaries, limits, inputs.len() == 1)?;
    job.add_only(&inputs);
    if job.inputs() == 0 {
        let help = "name profiles, a directory that holds some, or a list with -f";
        return Err(Error::invalid_input("no input files").help(help).into());
    }
    job.verdict()?;
    if args.supplement.is_asked_for() {
        let (mut profile, options) = job.into_profile();
        args.supplement.apply(&mut profile, limits)?;
        return args.form.save_with(&profile, &args.output, &options);
    }
    job.finish()
}

/// Where no input fills one huge page, they would double the memory and gain nothing.
#[cfg(target_os = "linux")]
fn spare_huge_pages(inputs: &[Input]) {
    const HUGE_PAGE: u64 = 2 << 20;
    if inputs.iter().all(|input| input.path.metadata().is_ok_and(|file| file.len() < HUGE_PAGE)) {
        // A kernel that refuses costs only that memory.
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
}
