//! The flags of `merge --watch`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::job::watch::Watch;

#[derive(clap::Args)]
#[group(id = "watching")]
#[command(next_help_heading = "Merging while programs run")]
pub(super) struct WatchArgs {
    /// Merge the raw profiles in DIR as their writers finish, until COMMAND ends or a signal comes
    #[arg(long, value_name = "DIR", conflicts_with = "inputs")]
    watch: Option<PathBuf>,
    /// Delete each raw profile once its counts are safe in the output, which is added to if it exists
    #[arg(long, requires = "watch")]
    delete: bool,
}

impl WatchArgs {
    /// `None` without `--watch`.
    pub(super) fn settings<'a>(&'a self, command: &'a [OsString]) -> Option<Watch<'a>> {
        Some(Watch { directory: self.watch.as_deref()?, deletes: self.delete, command })
    }
}
