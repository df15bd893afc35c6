//! The program: the only part of the crate that opens files, prints or exits.

mod argv;
mod correlation;
mod generate;
mod input;
mod instr_overlap;
mod link;
mod merge;
mod names;
mod output;
mod overlap;
mod profiles;
mod progress;
mod repair;
mod report;
mod sample;
mod show;
mod threads;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::report::Result;
use crate::limits::Limits;

/// Merge, inspect and repair LLVM's PGO and coverage profiles
#[derive(Parser)]
#[command(name = "pgokit", version, args_override_self = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Let compressed data in an input expand to this many bytes
    #[arg(long, global = true, value_name = "BYTES", help_heading = "Limits")]
    max_inflated_bytes: Option<u64>,
}

#[derive(Subcommand)]
enum Command {
    Merge(Box<merge::Args>),
    Show(Box<show::Args>),
    Overlap(overlap::Args),
    Verify(verify::Args),
    Names(names::Args),
    #[command(flatten)]
    Repair(repair::Command),
    #[command(flatten)]
    Link(link::Command),
    #[command(flatten)]
    Generate(generate::Command),
}

impl Cli {
    fn run(self) -> Result<ExitCode> {
        let limits = match self.max_inflated_bytes {
            Some(bytes) => Limits::default().max_inflated_bytes(bytes),
            None => Limits::default(),
        };
        threads::start_pool(match &self.command {
            Command::Merge(args) => args.threads(),
            _ => threads::count(None),
        })?;
        match self.command {
            Command::Merge(args) => args.run(&limits),
            Command::Show(args) => args.run(&limits),
            Command::Overlap(args) => args.run(&limits),
            Command::Verify(args) => args.run(&limits),
            Command::Generate(command) => command.run(Cli::command()),
            Command::Names(args) => args.run(&limits),
            Command::Repair(command) => command.run(&limits),
            Command::Link(command) => command.run(&limits),
        }
    }
}

/// The body of `main`. Not part of the public API.
pub fn cli_main() -> ExitCode {
    let outcome = argv::normalize(std::env::args_os(), Cli::command()).and_then(|arguments| {
        match Cli::try_parse_from(arguments) {
            Ok(cli) => progress::during(|| cli.run()),
            Err(usage) => {
                usage.print()?;
                // clap would exit with 2, but llvm-profdata has 1 for every failure.
                Ok(ExitCode::from(u8::from(usage.use_stderr())))
            }
        }
    });
    outcome.unwrap_or_else(|failure| failure.report())
}
