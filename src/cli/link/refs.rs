//! `pgokit refs`: what each function of a linked program refers to.

use std::borrow::Cow;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use crate::cli::report::{InFile, Result};
use crate::cli::{input, output};
use crate::demangle::demangle_symbol;
use crate::error::Error;
use crate::layout::{self, Code, Machine, Place, Program, Reference};

/// List the branches that leave each function of a linked program
///
/// Each line holds, between tabs: the function, the instruction's address, the class of the target,
/// the target, the kind of reference (call, jump, address or symbol), and sometimes a remark. The
/// classes are entry, secondary-entry, plt, veneer, padding, past-end, invalid, non-code and
/// unmapped.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit refs --strict app")]
pub(in crate::cli) struct Args {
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

#[derive(Serialize)]
struct Listing<'a> {
    architecture: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    references: Option<Vec<ReferenceRow<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    globals: Option<Vec<GlobalRow<'a>>>,
}

#[derive(Serialize)]
struct ReferenceRow<'a> {
    function: Cow<'a, str>,
    address: Address,
    kind: &'static str,
    class: &'static str,
    target: Option<String>,
    target_address: Address,
    #[serde(skip_serializing_if = "Option::is_none")]
    veneer_address: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    padding: Option<PaddingRow<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unrelated_fragment: bool,
}

#[derive(Serialize)]
struct PaddingRow<'a> {
    owner: Cow<'a, str>,
    size: u64,
    reduced_size: u64,
}

#[derive(Serialize)]
struct GlobalRow<'a> {
    function: Cow<'a, str>,
    global: Cow<'a, str>,
    address: Address,
    size: u64,
    section: Cow<'a, str>,
    uses: usize,
}

struct Address(u64);

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl Serialize for Address {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Args {
    pub(super) fn run(self) -> Result<ExitCode> {
        let bytes = input::read(&self.binary)?;
        let program = Program::parse(&bytes).in_file(&self.binary)?;
        let code = Code::decode(&program);
        let references = layout::references(&program, &code);
        let row = |reference| self.reference_row(&program, reference);
        let listing = Listing {
            architecture: match program.machine {
                Machine::X86_64 => "x86_64",
                Machine::Aarch64 => "aarch64",
            },
            references: (!self.globals).then(|| references.iter().map(row).collect()),
            globals: self.globals.then(|| self.global_rows(&program, &code)),
        };
        let printed =
            output::print(
                |out| if self.json { output::json(out, &listing) } else { listing.print(out) },
            );

        // A reader that stops early, such as `head`, must not hide the verdict.
        let mut suspects = references.iter().filter(|r| self.strict && r.class.is_suspect());
        if let Some(first) = suspects.next().map(row) {
            let cause = format!(
                "references to padding, invalid or unmapped targets: {}; the first is at {} in {} ({})",
                1 + suspects.count(),
                first.address,
                first.function,
                first.class
            );
            return Err(Error::malformed(cause)).in_file(&self.binary);
        }
        printed.map(|()| ExitCode::SUCCESS)
    }

    fn name<'a>(&self, symbol: &'a [u8]) -> Cow<'a, str> {
        let demangled = if self.demangle { demangle_symbol(symbol) } else { None };
        demangled.map_or_else(|| String::from_utf8_lossy(symbol), Cow::Owned)
    }

    fn reference_row<'a>(&self, program: &Program<'a>, reference: &Reference) -> ReferenceRow<'a> {
        let function = |id: usize| self.name(program.functions[id].name());
        ReferenceRow {
            function: function(reference.source),
            address: Address(reference.address),
            kind: reference.kind.name(),
            class: reference.class.name(),
            target: reference.place.map(|Place { name, offset, is_stub }| match offset {
                0 if is_stub => format!("{}@PLT", self.name(name)),
                0 => self.name(name).into_owned(),
                _ => format!("{}+{offset:#x}", self.name(name)),
            }),
            target_address: Address(reference.target),
            veneer_address: reference.veneer.map(Address),
            padding: reference.padding.map(|padding| PaddingRow {
                owner: function(padding.owner),
                size: padding.size,
                reduced_size: padding.reduced_size,
            }),
            unrelated_fragment: reference.is_unrelated_fragment,
        }
    }

    fn global_rows<'a>(&self, program: &Program<'a>, code: &Code) -> Vec<GlobalRow<'a>> {
        let mut rows = Vec::new();
        for (id, function) in program.functions.iter().enumerate() {
            rows.extend(layout::globals_of(program, code, id).into_iter().map(|(global, uses)| {
                let global = &program.globals[global];
                GlobalRow {
                    function: self.name(function.name()),
                    global: self.name(global.name()),
                    address: Address(global.range.start),
                    size: global.size(),
                    section: String::from_utf8_lossy(program.section_of(global).name),
                    uses,
                }
            }));
        }
        rows
    }
}

/// A name as one field of a line.
pub(super) fn field(name: &str) -> Cow<'_, str> {
    match memchr::memchr2(b'\t', b'\n', name.as_bytes()) {
        Some(_) => name.replace('\t', "\\t").replace('\n', "\\n").into(),
        None => name.into(),
    }
}

impl Listing<'_> {
    fn print(&self, out: &mut dyn Write) -> Result<()> {
        for row in self.references.iter().flatten() {
            write!(out, "{}\t{}\t{}\t", field(&row.function), row.address, row.class)?;
            match &row.target {
                Some(target) => write!(out, "{}\t{}", field(target), row.kind)?,
                None => write!(out, "{}\t{}", row.target_address, row.kind)?,
            }
            if let Some(veneer) = &row.veneer_address {
                write!(out, "\tthrough {veneer}")?;
            } else if let Some(PaddingRow { owner, size, reduced_size }) = &row.padding {
                write!(
                    out,
                    "\tpadding of {} reduced from {size} to {reduced_size} bytes",
                    field(owner)
                )?;
            } else if row.unrelated_fragment {
                write!(out, "\tunrelated fragment")?;
            }
            writeln!(out)?;
        }
        for GlobalRow { function, global, address, size, uses, .. } in self.globals.iter().flatten()
        {
            writeln!(out, "{}\t{address}\t{size}\t{}\t{uses}", field(function), field(global))?;
        }
        Ok(())
    }
}
