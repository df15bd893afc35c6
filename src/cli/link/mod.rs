//! Commands that work towards a better link.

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
