//! Commands that work towards a better link.

mod layout;
mod order;
mod refs;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::report::{InFile, Result};
use crate::limits::Limits;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Order(order::Args),
    Layout(layout::Args),
    Refs(refs::Args),
}

impl Command {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        match self {
            Command::Order(args) => args.run(limits),
            Command::Layout(args) => args.run(limits),
            Command::Refs(args) => args.run(),
        }
    }
}

/// Refuses an output that would replace one of the inputs.
fn check_not_an_input<'p>(
    output: &Path,
    mut inputs: impl Iterator<Item = &'p PathBuf>,
) -> Result<()> {
    // Opening a FIFO to compare it would block.
    let is_same = |input: &PathBuf| {
        input.is_file() && same_file::is_same_file(input, output).unwrap_or(false)
    };
    if output.is_file() && inputs.any(is_same) {
        let error = crate::Error::invalid_input("the output would replace an input");
        return Err(error.help("-o names the ordering file to write")).in_file(output);
    }
    Ok(())
}
