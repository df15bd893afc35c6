//! Errors and warnings on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::styling::{AnsiColor, Style};

use super::output::escape_controls;
use crate::error::Error;

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

/// An `Error` and the file that it is about.
#[derive(Debug)]
pub(super) struct Failure {
    path: Option<PathBuf>,
    error: Error,
}

impl Failure {
    pub(super) fn report(&self) -> ExitCode {
        let source = std::error::Error::source(&self.error);
        let io_kind = source.and_then(|source| source.downcast_ref()).map(io::Error::kind);
        if io_kind == Some(io::ErrorKind::BrokenPipe) {
            // The reader, such as `head`, has all that it wants.
            return ExitCode::SUCCESS;
        }
        self.print(AnsiColor::Red, "error");
        ExitCode::FAILURE
    }

    /// Reports a failure that does not end the command.
    pub(super) fn warn(&self) {
        self.print(AnsiColor::Yellow, "warning");
    }

    fn print(&self, color: AnsiColor, label: &str) {
        print(color, label, self);
        if let Some(remedy) = self.error.remedy() {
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

pub(super) trait InFile<T> {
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

pub(super) fn warn(message: impl Display) {
    print(AnsiColor::Yellow, "warning", message);
}

pub(super) fn note(message: impl Display) {
    print(AnsiColor::Cyan, "note", message);
}

/// Advice that belongs to the message before it.
pub(super) fn help(message: impl Display) {
    print(AnsiColor::Cyan, "  help", message);
}

fn print(color: AnsiColor, label: &str, message: impl Display) {
    let style = Style::new().bold().fg_color(Some(color.into()));
    let line = format!("{style}{label}:{style:#} {}\n", escape_controls(&message.to_string()));
    // With standard error closed there is nowhere left to complain.
    let _ = super::progress::suspend(|| anstream::stderr().write_all(line.as_bytes()));
}
