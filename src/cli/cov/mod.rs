//! `pgokit cov`, which takes the command lines of llvm-cov.

mod export;
mod flags;
mod report;
mod show;

use self::export::ExportArgs;
use self::flags::CommonArgs;
use self::report::ReportArgs;
use self::show::ShowArgs;
use crate::host::{Host, Result, Status, os, threads};
use crate::job::coverage::Build;

/// Report source-based coverage, with the command lines of llvm-cov
#[derive(clap::Args)]
#[command(version, propagate_version = true)]
#[command(after_help = "Example:\n  pgokit cov report ./app -instr-profile runs/")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Report(ReportArgs),
    Export(ExportArgs),
    Show(ShowArgs),
}

impl Args {
    fn common(&self) -> &CommonArgs {
        match &self.command {
            Command::Report(ReportArgs { common, .. })
            | Command::Export(ExportArgs { common, .. })
            | Command::Show(ShowArgs { common, .. }) => common,
        }
    }

    pub(super) fn threads(&self) -> usize {
        threads::count(self.common().num_threads)
    }

    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let (common, output) = (self.common(), host.stdout()?);
        let settings = common.settings(host)?;
        match &self.command {
            Command::Report(args) => args.check()?,
            Command::Export(args) => args.check()?,
            Command::Show(args) => args.check()?,
        }
        os::avoid_huge_pages();
        let build = Build::load(host, &settings)?;
        let mut selection = build.evaluate()?;
        let status = match &self.command {
            Command::Report(args) => args.write(&selection, &output),
            Command::Export(args) => args.write(&selection, &output),
            Command::Show(args) => args.write(host, &mut selection, output),
        };
        // The process ends next, and faster than all this can be freed.
        std::mem::forget(selection);
        std::mem::forget(build);
        status
    }
}
