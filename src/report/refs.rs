//! What `refs` prints.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use super::{field, write_json};
use crate::link::{Place, Reference, globals_of};
use crate::names::demangle::demangle_symbol;
use crate::program::code::decode::Code;
use crate::program::code::{LinkedCode, Machine};

#[derive(Serialize)]
struct RefsJson<'a> {
    architecture: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    references: Option<Vec<ReferenceJson<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    globals: Option<Vec<GlobalJson<'a>>>,
}

#[derive(Serialize)]
struct ReferenceJson<'a> {
    function: Cow<'a, str>,
    address: Address,
    kind: &'static str,
    class: &'static str,
    target: Option<String>,
    target_address: Address,
    #[serde(skip_serializing_if = "Option::is_none")]
    veneer_address: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    padding: Option<PaddingJson<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unrelated_fragment: bool,
}

#[derive(Serialize)]
struct PaddingJson<'a> {
    owner: Cow<'a, str>,
    size: u64,
    reduced_size: u64,
}

#[derive(Serialize)]
struct GlobalJson<'a> {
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

pub(crate) struct RefsOptions {
    /// The globals that each function uses are listed in place of its branches.
    pub(crate) lists_globals: bool,
    pub(crate) demangles: bool,
    pub(crate) is_json: bool,
}

impl RefsOptions {
    pub(crate) fn write(
        &self,
        program: &LinkedCode,
        code: &Code,
        references: &[Reference],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let row = |reference| self.reference_row(program, reference);
        let listing = RefsJson {
            architecture: match program.machine {
                Machine::X86_64 => "x86_64",
                Machine::Aarch64 => "aarch64",
            },
            references: (!self.lists_globals).then(|| references.iter().map(row).collect()),
            globals: self.lists_globals.then(|| self.global_rows(program, code)),
        };
        if self.is_json { write_json(out, &listing) } else { listing.print(out) }
    }

    /// Says how many references have suspect targets, if any has.
    pub(crate) fn describe_suspects(
        &self,
        program: &LinkedCode,
        references: &[Reference],
    ) -> Option<String> {
        let mut suspects = references.iter().filter(|reference| reference.class.is_suspect());
        let ReferenceJson { address, function, class, .. } =
            self.reference_row(program, suspects.next()?);
        Some(format!(
            "references to padding, invalid or unmapped targets: {}; the first is at {address} in {function} ({class})",
            1 + suspects.count(),
        ))
    }

    fn name<'a>(&self, symbol: &'a [u8]) -> Cow<'a, str> {
        let demangled = if self.demangles { demangle_symbol(symbol) } else { None };
        demangled.map_or_else(|| String::from_utf8_lossy(symbol), Cow::Owned)
    }

    fn reference_row<'a>(
        &self,
        program: &LinkedCode<'a>,
        reference: &Reference,
    ) -> ReferenceJson<'a> {
        let function = |id: usize| self.name(program.functions[id].name());
        ReferenceJson {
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
            padding: reference.padding.map(|padding| PaddingJson {
                owner: function(padding.owner),
                size: padding.size,
                reduced_size: padding.reduced_size,
            }),
            unrelated_fragment: reference.is_unrelated_fragment,
        }
    }

    fn global_rows<'a>(&self, program: &LinkedCode<'a>, code: &Code) -> Vec<GlobalJson<'a>> {
        let mut rows = Vec::new();
        for (id, function) in program.functions.iter().enumerate() {
            rows.extend(globals_of(program, code, id).into_iter().map(|(global, uses)| {
                let global = &program.globals[global];
                GlobalJson {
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

impl RefsJson<'_> {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        for row in self.references.iter().flatten() {
            write!(out, "{}\t{}\t{}\t", field(&row.function), row.address, row.class)?;
            match &row.target {
                Some(target) => write!(out, "{}\t{}", field(target), row.kind)?,
                None => write!(out, "{}\t{}", row.target_address, row.kind)?,
            }
            if let Some(veneer) = &row.veneer_address {
                write!(out, "\tthrough {veneer}")?;
            } else if let Some(PaddingJson { owner, size, reduced_size }) = &row.padding {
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
        for GlobalJson { function, global, address, size, uses, .. } in
            self.globals.iter().flatten()
        {
            writeln!(out, "{}\t{address}\t{size}\t{}\t{uses}", field(function), field(global))?;
        }
        Ok(())
    }
}
