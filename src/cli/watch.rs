//! The flags of `merge --watch`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::job::watch::Watch;

#[derive(clap::Args)]
#[group(id = "watching")]
#[command(next_help_heading = "Merging while programs run")]
pub(super) struct WatchArgs {
    /// Merge the raw profiles that come to DIR, until COMMAND ends or a signal comes
    #[arg(long, value_name = "DIR", conflicts_with = "inputs")]
    watch: Option<PathBuf>,
    /// Take each raw profile as its writer finishes, and delete it once the output holds its counts
    #[arg(long, requires = "watch")]
    delete: bool,
    /// Add to the counts of a finished output, instead of replacing it
    #[arg(long, requires = "delete")]
    append: bool,
    /// Wait this long for processes that outlive COMMAND [default: 5]
    #[arg(long, value_name = "SECONDS", requires = "watch", value_parser = seconds)]
    linger: Option<Duration>,
}

pub(super) const LINGER: Duration = Duration::from_secs(5);

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| format!("`{text}` is not a number of seconds such as 30"))
}

impl WatchArgs {
    /// `None` without `--watch`.
    pub(super) fn settings<'a>(&'a self, command: &'a [OsString]) -> Option<Watch<'a>> {
        Some(Watch {
            directory: self.watch.as_deref()?,
            deletes: self.delete,
            appends: self.append,
            linger: self.linger.unwrap_or(LINGER),
            command,
        })
    }
}
