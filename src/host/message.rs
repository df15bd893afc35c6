//! Failures, warnings and notes, all on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};

use super::{Status, progress};
use crate::base::error::{Error, Warning};
use crate::report::escape_controls;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// An `Error` and the file that it is about.
#[derive(Debug)]
pub(crate) struct Failure {
    path: Option<PathBuf>,
    error: Error,
}

impl Failure {
    pub(crate) fn new(path: &Path, error: Error) -> Failure {
        Failure { path: Some(path.to_owned()), error }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Sets the remedy, unless code closer to the fault already has.
    pub(crate) fn help(self, remedy: &'static str) -> Failure {
        Failure { error: self.error.help(remedy), ..self }
    }

    /// Reports a failure that makes the command fail.
    pub(crate) fn report(&self) -> Status {
        self.print(AnsiColor::Red, "error");
        Status::Failure
    }

    /// Reports a failure that does not end the command.
    pub(crate) fn warn(&self) {
        self.print(AnsiColor::Yellow, "warning");
    }

    fn print(&self, color: AnsiColor, label: &str) {
        print(color, label, self);
        if let Some(remedy) = self.error.program_remedy() {
            help(remedy);
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.path {
            Some(path) => write!(f, "{}: {}", path.display(), self.error),
            None => self.error.fmt(f),
        }
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure { path: None, error: error.into() }
    }
}

/// Takes a write to a pipe without a reader for a success.
pub(crate) fn unless_pipe_closed(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|failure| {
        let source =
            std::error::Error::source(&failure.error).and_then(|source| source.downcast_ref());
        if source.map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            Ok(())
        } else {
            Err(failure)
        }
    })
}

pub(crate) trait InFile<T> {
    /// Names the file that a failure is about, unless it already has one.
    fn in_file(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Failure>> InFile<T> for Result<T, E> {
    fn in_file(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            let mut failure = error.into();
            failure.path.get_or_insert_with(|| path.as_ref().to_owned());
            failure
        })
    }
}

pub(crate) fn warn(message: impl Display) {
    print(AnsiColor::Yellow, "warning", message);
}

/// Prints warnings, each with the files that `paths_of` says it is about.
pub(crate) fn warn_about<'p>(warnings: &[Warning], paths_of: impl Fn(&Warning) -> Vec<&'p Path>) {
    for warning in warnings {
        let paths = Vec::from_iter(paths_of(warning).iter().map(|path| path.display().to_string()));
        let separator = if paths.is_empty() { "" } else { ": " };
        warn(format_args!("{}{separator}{warning}", paths.join(" and ")));
        warning.remedy().into_iter().for_each(help);
    }
}

pub(crate) fn warn_all(warnings: &[Warning]) {
    warn_about(warnings, |_| Vec::new());
}

pub(crate) fn warn_in(path: &Path, warnings: &[Warning]) {
    warn_about(warnings, |_| vec![path]);
}

pub(crate) fn note(message: impl Display) {
    print(AnsiColor::Cyan, "note", message);
}

/// Prints a command's findings where its output has taken standard output.
pub(crate) fn aside(text: &str) -> Result<()> {
    progress::end();
    unless_pipe_closed(
        io::stderr().write_all(escape_controls(text).as_bytes()).map_err(Failure::from),
    )
}

/// Advice that belongs to the message before it.
pub(crate) fn help(message: impl Display) {
    print(AnsiColor::Cyan, "  help", message);
}

fn print(color: AnsiColor, label: &str, message: impl Display) {
    let style = Style::new().bold().fg_color(Some(color.into()));
    let line = format!("{style}{label}:{style:#} {}\n", escape_controls(&message.to_string()));
    // With standard error closed there is nowhere left to complain.
    let _ = progress::suspend(|| anstream::stderr().write_all(line.as_bytes()));
}
