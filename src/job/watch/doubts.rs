//! What can make the sum of a watch wrong, once its command has ended.

use std::path::Path;

use super::session::Ending;
use super::survey::Left;
use crate::base::error::Error;
use crate::host::{Failure, Result, os};

/// Each fails the watch, unless it is lossy.
pub(super) struct Doubts(Vec<Failure>);

impl Doubts {
    const MOST_SHOWN: usize = 10;
    const WAIT: &str = "end it within the command, or wait longer with --linger SECONDS; \
        or pass --lossy to take the counts so far";

    pub(super) fn of(ending: &Ending) -> Doubts {
        let doubt = |process: &os::Process| {
            let os::Process { id, name } = process;
            let cause = format!("{name} (process {id}) is instrumented, and is still running");
            Error::invalid_input(cause).help(Doubts::WAIT).into()
        };
        Doubts(ending.unfinished.iter().map(doubt).collect())
    }

    pub(super) fn still_written(&mut self, path: &Path) {
        let error = Error::invalid_input("a running process is still writing it");
        self.0.push(Failure::new(path, error.help(Doubts::WAIT)));
    }

    pub(super) fn counted_before(&mut self, path: &Path) {
        let error = Error::invalid_input("it holds a run from before the earlier output");
        let help =
            "remove the old profiles before the command runs, or pass --lossy to count them too";
        self.0.push(Failure::new(path, error.help(help)));
    }

    pub(super) fn foreign_claims(&mut self, left: &Left) {
        self.0.extend(left.claims.iter().filter_map(|claim| claim.trace().check().err()));
    }

    /// The files in doubt, which only a lossy watch counts.
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(Failure::path)
    }

    pub(super) fn verdict(self, is_lossy: bool) -> Result<()> {
        let shown = self.0.iter().take(Doubts::MOST_SHOWN);
        if is_lossy || self.0.is_empty() {
            shown.for_each(Failure::warn);
            return Ok(());
        }
        shown.for_each(|doubt| _ = doubt.report());
        let cause = format!("runs that cannot be counted with certainty: {}", self.0.len());
        Err(Error::invalid_input(cause).into())
    }
}
