//! `pgokit cov`, whose commands apart from `run` are llvm-cov's.

mod export;
mod flags;
mod report;
mod run;
mod show;

use self::export::ExportArgs;
use self::flags::CommonArgs;
use self::report::ReportArgs;
use self::run::RunArgs;
use self::show::ShowArgs;
use crate::host::{Host, Result, Status, os, threads};
use crate::job::coverage::Build;

/// Run tests for their coverage, or report it with the command lines of llvm-cov
#[derive(clap::Args)]
#[command(version, propagate_version = true)]
#[command(
    after_help = "Examples:\n  pgokit cov run -- cargo test\n  pgokit cov report ./app -instr-profile runs/"
)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Run(RunArgs),
    #[command(flatten)]
    OfLlvm(LlvmCommand),
}

#[derive(clap::Subcommand)]
enum LlvmCommand {
    Report(ReportArgs),
    Export(ExportArgs),
    Show(ShowArgs),
}

impl Args {
    pub(super) fn threads(&self) -> usize {
        threads::count(match &self.command {
            Command::Run(args) => args.shared.num_threads,
            Command::OfLlvm(command) => command.common().shared.num_threads,
        })
    }

    pub(super) fn run(self, host: &Host) -> Result<Status> {
        match self.command {
            Command::Run(args) => args.run(host),
            Command::OfLlvm(command) => command.run(host),
        }
    }
}

impl LlvmCommand {
    fn common(&self) -> &CommonArgs {
        match self {
            LlvmCommand::Report(ReportArgs { common, .. })
            | LlvmCommand::Export(ExportArgs { common, .. })
            | LlvmCommand::Show(ShowArgs { common, .. }) => common,
        }
    }

    fn run(&self, host: &Host) -> Result<Status> {
        let output = host.stdout()?;
        let settings = self.common().settings(host)?;
        match self {
            LlvmCommand::Report(args) => args.check()?,
            LlvmCommand::Export(args) => args.check()?,
            LlvmCommand::Show(args) => args.check()?,
        }
        os::avoid_huge_pages();
        let build = Build::load(host, &settings)?;
        let mut selection = build.evaluate()?;
        let status = match self {
            LlvmCommand::Report(args) => args.write(&selection, &output),
            LlvmCommand::Export(args) => args.write(&selection, &output),
            LlvmCommand::Show(args) => args.write(host, &mut selection, output),
        };
        // The process ends next, and faster than all this can be freed.
        std::mem::forget(selection);
        std::mem::forget(build);
        status
    }
}
