//! `pgokit names`: name tables and GUIDs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::host::{Host, InFile, Result, Status, message};
use crate::names::inventory::{self, Grouping, Inventory};
use crate::names::list::{self, Ending};
use crate::names::{Compression, Guid, Linkage, Naming};
use crate::report::names::{Options, list, stats_json, stats_text};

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
        /// Take each name exactly as it is, up to a 0 byte
        #[arg(long)]
        null: bool,
    },
    /// Print the names in a name table, in order
    #[command(after_help = "Example:\n  pgokit names unpack table.bin")]
    Unpack {
        /// The contents of a name section, or - for standard input
        table: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// End each name with a 0 byte, not a line break
        #[arg(long, conflicts_with = "json")]
        null: bool,
    },
    List(ListArgs),
    Resolve(ResolveArgs),
    Stats(StatsArgs),
    /// Print the GUIDs of names
    #[command(after_help = "Example:\n  pgokit names guid --file src/util.c helper")]
    Guid {
        /// Take the names as local to this source file, spelled as on the compiler's command line
        #[arg(long, value_name = "PATH")]
        file: Option<OsString>,
        /// Mangled names
        #[arg(required = true, value_name = "NAME")]
        names: Vec<OsString>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

/// Print the function names in profiles, object files, programs, archives or name tables, each once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit names list --guid --demangle app.profdata")]
struct ListArgs {
    /// Files of any of those kinds, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Put each name's GUID and a tab before it
    #[arg(long)]
    guid: bool,
    /// List the vtables instead of the functions
    #[arg(long)]
    vtables: bool,
    /// Demangle Rust and C++ names
    #[arg(long)]
    demangle: bool,
    /// Print a JSON array with each name and its GUID
    #[arg(long)]
    json: bool,
}

/// Print the functions or vtables that have these GUIDs
#[derive(clap::Args)]
#[command(after_help = "The status is 1 if a GUID has no name.\n\n\
    Example:\n  pgokit names resolve --in app.profdata 0xdb956436e78dd5fa")]
struct ResolveArgs {
    /// A profile, object file, program, archive or name table
    #[arg(long = "in", value_name = "FILE")]
    file: PathBuf,
    /// In hex after 0x, or in decimal; negative as LLVM IR prints them is fine
    #[arg(required = true, value_name = "GUID", value_parser = guid, allow_negative_numbers = true)]
    guids: Vec<Guid>,
    /// Print JSON
    #[arg(long)]
    json: bool,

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

/// Show what takes the room in a table of function names
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit names stats --by directory app")]
struct StatsArgs {
    /// A profile, object file, program, archive or name table, or - for standard input
    file: PathBuf,
    /// How to group the names [default: by crate or namespace, or else by directory]
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    /// Show this many of the largest groups, or with 0 all
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        match self.command {
            Command::Pack { names, output, no_compress, null } => {
                let (output, input) = (host.output(&output)?, host.rewritable_input(&names)?);
                let table = match null {
                    true => list::parse(&input.bytes()?, Ending::Nul),
                    false => list::parse(&input.text()?, Ending::LineBreak),
                };
                let table = table.in_file(&names)?;
                let compression = if no_compress { Compression::None } else { Compression::Zlib };
                output.write_data(false, |out| out.write_all(&table.encode(compression)))?;
            }
            Command::Unpack { table, json: true, .. } => {
                let (output, table) = (host.stdout()?, host.load_table(&table)?);
                let names = table.iter().map(|name| (name.guid(), name.bytes()));
                let options = Options { is_json: true, ..Options::default() };
                output.write(|out| list(&BTreeSet::new(), names, options, out))?;
            }
            Command::Unpack { table: path, null, .. } => {
                let (output, table) = (host.stdout()?, host.load_table(&path)?);
                let ending = if null { Ending::Nul } else { Ending::LineBreak };
                let names = list::write(&table, ending).in_file(&path)?;
                output.write(|out| out.write_all(&names))?;
            }
            Command::List(args) => args.run(host)?,
            Command::Stats(StatsArgs { file, by, top, json }) => {
                let output = host.stdout()?;
                let inventory = host.load_names(&file)?;
                let write = if json { stats_json } else { stats_text };
                output.write(|out| write(&inventory.stats(by, top), out))?;
            }
            Command::Resolve(args) => return args.run(host),
            Command::Guid { file, names, json } => {
                let linkage = if file.is_some() { Linkage::Local } else { Linkage::External };
                let file = file.unwrap_or_default().into_encoded_bytes();
                let pgo_name = |symbol: &OsString| {
                    Naming::ir().pgo_name(symbol.as_encoded_bytes(), linkage, &file)
                };
                let names = Vec::from_iter(names.iter().map(pgo_name));
                let names = names.iter().map(|name| (Guid::of(name), &name[..]));
                let options = Options { shows_guids: true, demangles: false, is_json: json };
                host.stdout()?.write(|out| list(&BTreeSet::new(), names, options, out))?;
            }
        }
        Ok(Status::Success)
    }
}

impl ListArgs {
    fn run(self, host: &Host) -> Result<()> {
        let output = host.stdout()?;
        let inventories = self.files.iter().map(|path| host.load_names(path));
        let inventories = inventories.collect::<Result<Vec<Inventory>>>()?;
        let lists =
            inventories.iter().map(|all| if self.vtables { &all.vtables } else { &all.functions });
        let lists = Vec::from_iter(lists);
        let (unnamed, names) = inventory::distinct(&lists);
        let options =
            Options { shows_guids: self.guid, demangles: self.demangle, is_json: self.json };
        output.write(|out| {
            list(&unnamed, names.map(|name| (name.guid(), name.bytes())), options, out)
        })
    }
}

impl ResolveArgs {
    fn run(self, host: &Host) -> Result<Status> {
        let output = host.stdout()?;
        let found = host.resolve(&self.file, &self.guids).in_file(&self.file)?;
        let found = Vec::from_iter(self.guids.iter().copied().zip(found));
        let names =
            found.iter().flat_map(|(guid, names)| names.iter().map(|name| (*guid, &name[..])));
        let unnamed = found.iter().filter(|(_, names)| names.is_empty()).map(|&(guid, _)| guid);
        let listed = BTreeSet::from_iter(unnamed.clone().filter(|_| self.json));
        let options = Options { shows_guids: true, demangles: self.demangle, is_json: self.json };
        output.write(|out| list(&listed, names, options, out))?;
        for guid in unnamed.clone() {
            message::warn(format_args!("{}: no name has the GUID {guid}", self.file.display()));
        }
        Ok(Status::success_if(unnamed.count() == 0))
    }
}
