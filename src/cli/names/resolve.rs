//! `pgokit names resolve`.

use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;

use super::print_line;
use super::source::Names;
use crate::cli::output;
use crate::cli::report::{self, InFile, Result};
use crate::demangle::demangle_name;
use crate::format::indexed::Lookup;
use crate::{Guid, Limits, NameTable};

/// Print the functions or vtables that have these GUIDs
#[derive(clap::Args)]
#[command(after_help = "The status is 1 if a GUID has no name.\n\n\
    Example:\n  pgokit names resolve --in app.profdata 0xdb956436e78dd5fa")]
pub(super) struct Args {
    /// A profile, object file, program or archive
    #[arg(long = "in", value_name = "FILE")]
    file: PathBuf,
    /// In hex after 0x, or in decimal; negative as LLVM IR prints them is fine
    #[arg(required = true, value_name = "GUID", value_parser = guid, allow_negative_numbers = true)]
    guids: Vec<Guid>,
    /// Demangle Rust and C++ names
    #[arg(long)]
    demangle: bool,
}

fn guid(text: &str) -> Result<Guid, &'static str> {
    let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text
            .parse()
            .or_else(|_| text.parse().map(i64::cast_unsigned))
            .or_else(|_| u64::from_str_radix(text, 16)),
    };
    number.map(Guid::from).map_err(|_| "not a 64-bit number in hex or decimal")
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        let found = self.find(limits).in_file(&self.file)?;
        output::print(|out| {
            for (&guid, names) in self.guids.iter().zip(&found) {
                for name in names {
                    let text = if self.demangle { &demangle_name(name).into_bytes() } else { name };
                    print_line(out, Some(guid), text)?;
                }
            }
            Ok(())
        })?;
        let mut status = ExitCode::SUCCESS;
        for (guid, _) in self.guids.iter().zip(&found).filter(|(_, names)| names.is_empty()) {
            report::warn(format_args!("{}: no name has the GUID {guid}", self.file.display()));
            status = ExitCode::FAILURE;
        }
        Ok(status)
    }

    /// The names with each GUID.
    fn find(&self, limits: &Limits) -> Result<Vec<Vec<Vec<u8>>>> {
        let names_in = |table: &NameTable, guid| {
            table.lookup(guid).map(|name| name.bytes().to_vec()).collect::<Vec<_>>()
        };
        if self.file.is_file()
            && let Some(mut index) = Lookup::open(File::open(&self.file)?)?
        {
            let vtables = index.vtables(limits)?;
            return self
                .guids
                .iter()
                .map(|&guid| Ok([index.names(guid)?, names_in(&vtables, guid)].concat()))
                .collect();
        }
        let Names { functions, vtables, .. } = Names::load(&self.file, limits)?;
        Ok(self
            .guids
            .iter()
            .map(|&guid| [names_in(&functions, guid), names_in(&vtables, guid)].concat())
            .collect())
    }
}
