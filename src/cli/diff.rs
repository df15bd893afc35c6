//! `pgokit diff`.

use std::path::PathBuf;

use crate::compare::AnyProfile;
use crate::host::{Host, Result, Status};
use crate::report;

/// List the functions that came, went, changed, or grew hotter or colder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit diff last-week.profdata today.profdata")]
pub(super) struct Args {
    /// The earlier profile, of instrumentation or samples
    a: PathBuf,
    /// The later one, of the same kind
    b: PathBuf,
    /// Match functions as `rebase` does, not by their exact names
    #[arg(long)]
    follow_renames: bool,
    /// List this many functions of each kind [default: 10; all with --json]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let (output, a, b) = (host.stdout()?, host.input(&self.a)?, host.input(&self.b)?);
        let (a, b): (AnyProfile, AnyProfile) = (a.load(host)?, b.load(host)?);
        let diff = a.diff(&b, self.follow_renames)?;
        output.write(|out| match self.json {
            true => report::diff::json(&diff, self.top.unwrap_or(usize::MAX), out),
            false => report::diff::text(&diff, self.top.unwrap_or(10), out),
        })?;
        Ok(Status::Success)
    }
}
