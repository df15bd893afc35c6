//! `pgokit names`: name tables and GUIDs.

mod list;
mod resolve;
mod source;
mod stats;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::report::{InFile, Result};
use crate::cli::{input, output};
use crate::lines::lines;
use crate::{Compression, Guid, Limits, Linkage, NameTable, Naming};

/// Pack, list and look up the names of functions and vtables
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit names list --guid --demangle app.profdata")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Pack a list of names into a name table
    #[command(after_help = "Example:\n  pgokit names pack names.txt -o table.bin")]
    Pack {
        /// A file with one name a line, or - for standard input
        names: PathBuf,
        /// Where to write the table
        #[arg(short, long, value_name = "TABLE")]
        output: PathBuf,
        /// Store the names without zlib
        #[arg(long)]
        no_compress: bool,
    },
    /// Print the names in a name table, in order
    #[command(after_help = "Example:\n  pgokit names unpack table.bin")]
    Unpack {
        /// The contents of a name section, or - for standard input
        table: PathBuf,
    },
    List(list::Args),
    Resolve(resolve::Args),
    Stats(stats::Args),
    /// Print the GUIDs of names
    #[command(after_help = "Example:\n  pgokit names guid --file src/util.c helper")]
    Guid {
        /// Take the names as local to this source file, spelled as on the compiler's command line
        #[arg(long, value_name = "PATH")]
        file: Option<OsString>,
        /// Mangled names
        #[arg(required = true, value_name = "NAME")]
        names: Vec<OsString>,
    },
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        match self.command {
            Command::Pack { names, output, no_compress } => {
                let mut table = NameTable::default();
                for line in lines(&input::read_text(&names)?) {
                    table.push(line.text).map_err(|error| line.locate(error)).in_file(&names)?;
                }
                let compression = if no_compress { Compression::None } else { Compression::Zlib };
                output::write_binary(
                    &output,
                    |out| Ok(out.write_all(&table.encode(compression))?),
                )?;
            }
            Command::Unpack { table: path } => {
                let table = NameTable::decode_with(&input::read(&path)?, limits).in_file(&path)?;
                output::print(|out| {
                    Ok(table.iter().try_for_each(|name| print_line(out, None, name.bytes()))?)
                })?;
            }
            Command::List(args) => args.run(limits)?,
            Command::Stats(args) => args.run(limits)?,
            Command::Resolve(args) => return args.run(limits),
            Command::Guid { file, names } => output::print(|out| {
                let linkage = if file.is_some() { Linkage::Local } else { Linkage::External };
                let file = file.unwrap_or_default();
                for symbol in names {
                    let symbol = symbol.as_encoded_bytes();
                    let name = Naming::ir().pgo_name(symbol, linkage, file.as_encoded_bytes());
                    print_line(out, Some(Guid::of(&name)), &name)?;
                }
                Ok(())
            })?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints a name on one line, even if it holds a line break.
fn print_line(out: &mut dyn Write, guid: Option<Guid>, name: &[u8]) -> io::Result<()> {
    if let Some(guid) = guid {
        write!(out, "{guid}\t")?;
    }
    for (index, part) in name.split(|&byte| byte == b'\n').enumerate() {
        out.write_all(if index == 0 { b"" } else { b"\\n" })?;
        out.write_all(part)?;
    }
    writeln!(out)
}
