//! `pgokit verify`.

use std::path::PathBuf;

use crate::host::{Host, Result, Status};
use crate::job::verify::verify;
use crate::report;

/// Check profiles' structure, GUIDs, hash tables and stored summaries
#[derive(clap::Args)]
#[command(
    after_help = "The status is 1 if any file is bad.\n\nExample:\n  pgokit verify profiles/ app.profdata"
)]
pub(super) struct Args {
    /// Instrumentation or sample profiles, or directories of them
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Print a JSON array with an object for each file
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let (output, verdicts) = (host.stdout()?, verify(host, &self.paths)?);
        let write = if self.json { report::verify::json } else { report::verify::text };
        output.write(|out| write(&verdicts, out))?;
        Ok(Status::success_if(verdicts.iter().all(|verdict| verdict.outcome.is_ok())))
    }
}
