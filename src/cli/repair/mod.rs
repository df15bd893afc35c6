//! Commands that compare and repair profiles.

mod arithmetic;
mod check;
mod diff;
mod figures;
mod inputs;
mod rebase;
mod rename;

use std::process::ExitCode;

use super::report::Result;
use crate::analysis::Operation;
use crate::limits::Limits;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Check(check::Args),
    Rename(rename::Args),
    Rebase(rebase::Args),
    Diff(diff::Args),
    Subtract(arithmetic::SubtractArgs),
    Intersect(arithmetic::IntersectArgs),
}

impl Command {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        match self {
            Command::Check(args) => return args.run(limits),
            Command::Rename(args) => args.run(limits),
            Command::Rebase(args) => args.run(limits),
            Command::Diff(args) => args.run(limits),
            Command::Subtract(args) => args.operands.run(args.operation(), limits),
            Command::Intersect(args) => args.operands.run(Operation::Intersect, limits),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
