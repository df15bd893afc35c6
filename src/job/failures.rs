//! Counting the inputs that a merge cannot take, and deciding whether they fail it.

use std::path::Path;

use crate::base::error::{Error, ErrorKind};
use crate::host::{Failure, Input, Kind, Result, message};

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
}

impl Attendance {
    pub(crate) fn new(mode: FailureMode) -> Attendance {
        Attendance { mode, profiles: 0, bad: 0 }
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
        let failure = Failure::new(path, error);
        match self.mode {
            FailureMode::Any => drop(failure.report()),
            FailureMode::All | FailureMode::Warn => failure.warn(),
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
        let Attendance { mode, profiles, bad } = *self;
        let has_failed = match mode {
            FailureMode::Any => bad > 0,
            FailureMode::All => bad > 0 && bad == profiles,
            FailureMode::Warn => false,
        };
        let cause = format!("{bad} of {profiles} inputs cannot be merged");
        if has_failed { Err(Error::invalid_input(cause).into()) } else { Ok(()) }
    }
}

/// Whether a file that failed with `error` was never meant to be a profile, like a log that lies in
/// an input directory.
pub(crate) fn is_stray(input: &Input, bytes: &[u8], error: &Error) -> bool {
    let is_unreadable = matches!(
        error.kind(),
        ErrorKind::Truncated | ErrorKind::Malformed | ErrorKind::Unsupported
    );
    is_unreadable && input.may_be_stray() && !matches!(Kind::of(bytes), Kind::Sample(_))
}

pub(crate) fn skip_stray(path: &Path, error: &Error) {
    message::warn(format_args!("{}: skipped, as it is not a profile ({error})", path.display()));
}
