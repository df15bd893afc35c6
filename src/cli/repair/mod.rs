//! Commands that compare and repair profiles.

use std::process::ExitCode;

use super::report::Result;
use crate::limits::Limits;

#[derive(clap::Subcommand)]
pub(super) enum Command {}

impl Command {
    pub(super) fn run(self, _limits: &Limits) -> Result<ExitCode> {
        match self {}
    }
}
