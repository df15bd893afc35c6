//! `pgokit refs`: what each function of a linked program refers to.

use std::path::PathBuf;

use crate::base::error::Error;
use crate::host::{Host, InFile, Result, Status};
use crate::link;
use crate::program::code::LinkedCode;
use crate::program::code::decode::Code;
use crate::report::refs::RefsOptions;

/// List the branches that leave each function of a linked program
///
/// Each line holds, between tabs: the function, the instruction's address, the class of the target,
/// the target, the kind of reference (call, jump, address or symbol), and sometimes a remark. The
/// classes are entry, secondary-entry, plt, veneer, padding, past-end, invalid, non-code and
/// unmapped.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit refs --strict app")]
pub(super) struct Args {
    /// An ELF program or shared library for x86-64 or AArch64, with its symbols
    binary: PathBuf,
    /// List the globals that each function uses instead: function, address, size, global, uses
    #[arg(long)]
    globals: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit with status 1 if any target is padding, invalid or unmapped
    #[arg(long)]
    strict: bool,
    /// Show Rust and C++ names as in the source
    #[arg(long)]
    demangle: bool,
}

impl Args {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let (output, file) = (host.stdout()?, host.program(&self.binary)?);
        let program = LinkedCode::parse(file.contents()).in_file(&self.binary)?;
        let code = Code::decode(&program);
        let references = link::references(&program, &code);
        let options = RefsOptions {
            lists_globals: self.globals,
            demangles: self.demangle,
            is_json: self.json,
        };
        output.write(|out| options.write(&program, &code, &references, out))?;
        if self.strict
            && let Some(cause) = options.describe_suspects(&program, &references)
        {
            return Err(Error::malformed(cause)).in_file(&self.binary);
        }

        Ok(Status::Success)
    }
}
