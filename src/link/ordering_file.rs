//! The files from which linkers take an order.

use std::io::{self, Write};

use hashbrown::{HashMap, HashSet};

use crate::program::code::{FunctionId, GlobalId, LinkedCode, Symbol, fragment_parent};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Symbols, for -Wl,--symbol-ordering-file=FILE
    Lld,
    /// Sections, for -Wl,--section-ordering-file=FILE
    Gold,
}

pub(crate) fn write_ordering_file(
    out: &mut dyn Write,
    program: &LinkedCode,
    functions: impl Iterator<Item = FunctionId>,
    globals: &[GlobalId],
    format: Format,
) -> io::Result<()> {
    let all_names = || {
        let symbols = program.functions.iter().chain(&program.globals);
        symbols.flat_map(|symbol| &symbol.aliases).map(|alias| alias.name)
    };
    let mut namesakes = HashMap::<&[u8], usize>::new();
    all_names().for_each(|name| *namesakes.entry(name).or_default() += 1);
    let has_cold_part: HashSet<_> = all_names().filter_map(fragment_parent).collect();

    // A name moves every symbol that has it, and a linker warns if it comes twice.
    let mut written = HashSet::new();
    let mut line = |prefix: &'static str, name| {
        if !written.insert((prefix, name)) {
            return Ok(());
        }
        out.write_all(&[prefix.as_bytes(), name, b"\n"].concat())
    };
    let functions = functions.map(|id| &program.functions[id]);
    for symbol in functions.chain(globals.iter().map(|&id| &program.globals[id])) {
        let names =
            symbol.aliases.iter().map(|alias| alias.name).filter(|name| can_be_listed(name));
        match format {
            Format::Lld => {
                names.min_by_key(|name| namesakes[name]).map_or(Ok(()), |name| line("", name))?
            }
            Format::Gold => {
                for name in names {
                    for prefix in section_prefixes(program, symbol) {
                        // That is where gcc keeps the cold part.
                        if *prefix != ".text.unlikely." || !has_cold_part.contains(name) {
                            line(prefix, name)?;
                        }
                    }
                }
            }
        }
    }
    Ok(())
}

/// Writes symbols for the `-order_file` of Apple's linker and of ld64.lld.
pub(crate) fn write_mach_o_order<'a>(
    out: &mut dyn Write,
    symbols: impl Iterator<Item = &'a [u8]>,
) -> io::Result<()> {
    let mut written = HashSet::new();
    let mut symbols = symbols.filter(|&symbol| can_be_listed(symbol) && written.insert(symbol));
    symbols.try_for_each(|symbol| out.write_all(&[symbol, b"\n"].concat()))
}

/// No format has a way to quote.
fn can_be_listed(name: &[u8]) -> bool {
    !name.starts_with(b"#") && !name.contains(&b'\n') && name.trim_ascii() == name
}

/// What compilers may have put before the symbol's name to name its section.
fn section_prefixes(program: &LinkedCode, symbol: &Symbol) -> &'static [&'static str] {
    match program.section_of(symbol).name {
        b".data" => &[".data.", ".data.rel.", ".data.rel.local."],
        b".data.rel.ro" => &[".data.rel.ro.", ".data.rel.ro.local."],
        b".bss" => &[".bss."],
        b".rodata" => &[".rodata."],
        _ => &[".text.", ".text.hot.", ".text.startup.", ".text.unlikely."],
    }
}
