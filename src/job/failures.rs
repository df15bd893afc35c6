//! Counting the inputs that a merge cannot take, and deciding whether they fail it.

use std::path::Path;

use crate::base::error::{Error, ErrorKind};
use crate::host::{Failure, Result};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum FailureMode {
    /// If any input is bad
    Any,
    /// If all are
    All,
    /// Never
    Warn,
}

pub(crate) struct Attendance {
    mode: FailureMode,
    /// The files that were, or should have been, profiles.
    profiles: usize,
    bad: usize,
    /// Whether two sound inputs cannot be combined. Leaving out the later one would make the
    /// result depend on their order, so no mode allows that.
    pub(super) has_clash: bool,
}

impl Attendance {
    pub(crate) fn new(mode: FailureMode) -> Attendance {
        Attendance { mode, profiles: 0, bad: 0, has_clash: false }
    }

    pub(crate) fn accept(&mut self, profiles: usize) {
        self.profiles += profiles;
    }

    /// Counts a bad input whose failure has been reported.
    pub(crate) fn count_bad(&mut self) {
        self.profiles += 1;
        self.bad += 1;
    }

    /// Counts and reports a bad input.
    pub(crate) fn reject(&mut self, path: &Path, error: Error) {
        self.count_bad();
        let is_clash = error.kind() == ErrorKind::Incompatible;
        self.has_clash |= is_clash;
        let failure = Failure::new(path, error);
        if is_clash || self.mode == FailureMode::Any {
            failure.report();
        } else {
            failure.warn();
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.profiles == 0
    }

    /// Fails if there was no profile at all.
    pub(crate) fn require_some(&self) -> Result<()> {
        let help = "name profiles, a directory that holds some, or a list with -f";
        if self.is_empty() {
            Err(Error::invalid_input("no input files").help(help).into())
        } else {
            Ok(())
        }
    }

    /// Fails if there are more bad inputs than the mode allows.
    pub(crate) fn verdict(&self) -> Result<()> {
        let Attendance { mode, profiles, bad, has_clash } = *self;
        let has_failed = has_clash
            || match mode {
                FailureMode::Any => bad > 0,
                FailureMode::All => bad > 0 && bad == profiles,
                FailureMode::Warn => false,
            };
        let cause = format!("{bad} of {profiles} inputs cannot be merged");
        if has_failed { Err(Error::invalid_input(cause).into()) } else { Ok(()) }
    }
}
