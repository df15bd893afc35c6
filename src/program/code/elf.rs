//! Reading a `LinkedCode` from an ELF file.

use hashbrown::HashMap;
use object::read::elf::{ElfFile64, FileHeader, Rela, SectionHeader, Sym};
use object::{
    Architecture, LittleEndian as LE, Object, ObjectKind, ObjectSection, SymbolIndex, elf,
};

use super::{Alias, LinkedCode, Linker, Machine, Role, Section, Slot, Symbol, containing};
use crate::base::error::{Error, Result, quoted};
use crate::program::Contents;

type File<'a> = ElfFile64<'a, LE, Contents<'a>>;

/// Addresses stay below this, so that sums of a few of them cannot overflow.
const ADDRESS_LIMIT: u64 = 1 << 56;

fn damaged(error: object::Error) -> Error {
    Error::malformed(format!("damaged ELF file: {error}")).help("link the program again")
}

impl<'a> LinkedCode<'a> {
    pub(crate) fn parse(bytes: Contents<'a>) -> Result<LinkedCode<'a>> {
        let (file, machine) = open(bytes)?;
        let mut program = LinkedCode {
            machine,
            linker: linker(&file),
            is_fixed: file.kind() == ObjectKind::Executable,
            entry: file.entry(),
            exports: Vec::new(),
            sections: sections(&file)?,
            functions: Vec::new(),
            globals: Vec::new(),
            labels: Vec::new(),
            marks: Vec::new(),
            slots: HashMap::new(),
        };
        let mut names =
            NameBudget(usize::try_from(bytes.size.saturating_mul(16)).unwrap_or(usize::MAX));
        program.read_dynamic_tables(&file, &mut names)?;
        program.read_symbols(&file, &mut names)?;
        if program.functions.is_empty() {
            return Err(Error::unsupported("no function symbols: the program is stripped").help(
                "use the program as it was before `strip`; link without -s, and in Cargo.toml \
                 set strip = false",
            ));
        }
        Ok(program)
    }

    fn read_dynamic_tables(&mut self, file: &File<'a>, names: &mut NameBudget) -> Result<()> {
        let symbols = file.elf_dynamic_symbol_table();
        let exported = symbols.iter().filter(|symbol| !symbol.is_undefined(LE));
        self.exports.extend(exported.map(|symbol| symbol.st_value(LE)));
        for header in file.elf_section_table().iter().filter(|header| is_loaded(header)) {
            let Some((relocations, _)) = header.rela(LE, file.data()).map_err(damaged)? else {
                continue;
            };
            for relocation in relocations {
                let addend = relocation.r_addend(LE) as u64;
                let slot = match relocation.r_sym(LE, false) {
                    0 => Slot { address: Some(addend), symbol: None },
                    index => {
                        let symbol = symbols.symbol(SymbolIndex(index as _)).map_err(damaged)?;
                        let address = symbol.st_value(LE).wrapping_add(addend);
                        Slot {
                            address: Some(address).filter(|_| !symbol.is_undefined(LE)),
                            symbol: Some(names.spend(symbols.symbol_name(LE, symbol))?),
                        }
                    }
                };
                self.slots.insert(relocation.r_offset(LE), slot);
            }
        }
        Ok(())
    }

    fn read_symbols(&mut self, file: &File<'a>, names: &mut NameBudget) -> Result<()> {
        let table = file.elf_symbol_table();
        let (mut code, mut data) = (Vec::new(), Vec::new());
        let mut source: &[u8] = b"";
        for symbol in table.iter() {
            let name = names.spend(table.symbol_name(LE, symbol))?;
            let (kind, address) = (symbol.st_type(), symbol.st_value(LE));
            if kind == elf::STT_FILE {
                source = name;
            }
            let is_placed = !symbol.is_undefined(LE) && !symbol.is_absolute(LE);
            let section = containing(&self.sections, address, |section| &section.range);
            let Some(section) = section.filter(|_| is_placed && !name.is_empty()) else { continue };
            // A linker makes hidden symbols local, but the compiler named them as external.
            let is_local = symbol.is_local() && symbol.st_visibility() == elf::STV_DEFAULT;
            let entry = ElfSymbol {
                alias: Alias { name, file: is_local.then_some(source) },
                address,
                size: symbol.st_size(LE),
                section,
                is_typed: kind != elf::STT_NOTYPE,
            };
            let role = self.sections[section].role;
            match (kind, name) {
                (
                    elf::STT_NOTYPE,
                    [b'$', mark @ (b'x' | b'd')] | [b'$', mark @ (b'x' | b'd'), b'.', ..],
                ) if role == Role::Code => self.marks.push((address, *mark == b'x')),
                (elf::STT_NOTYPE, [b'.', b'L', ..]) => {}
                (elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE, _) if role == Role::Code => {
                    code.push(entry);
                }
                (elf::STT_OBJECT, _) if entry.size > 0 => data.push(entry),
                _ => {}
            }
        }
        self.marks.sort_unstable();
        (self.functions, self.labels) = resolve_overlaps(code, &self.sections);
        self.globals = resolve_overlaps(data, &self.sections).0;
        Ok(())
    }
}

fn open(bytes: Contents<'_>) -> Result<(File<'_>, Machine)> {
    const SUPPORTED: &str = "only 64-bit little-endian ELF for x86-64 and AArch64 is supported";
    if !bytes.starts_with(&elf::ELFMAG) {
        let cause = match object::FileKind::parse(bytes) {
            Ok(kind) => format!("not an ELF file, but {kind:?}"),
            Err(_) => "not an ELF file".to_owned(),
        };
        return Err(Error::unsupported(cause).help(SUPPORTED));
    }
    let any = object::File::parse(bytes).map_err(damaged)?;
    let machine = match (any.architecture(), any.is_little_endian()) {
        (Architecture::X86_64, true) => Machine::X86_64,
        (Architecture::Aarch64, true) => Machine::Aarch64,
        (other, is_little) => {
            let order = if is_little { "" } else { "big-endian " };
            let cause = format!("the architecture is {order}{other:?}");
            return Err(Error::unsupported(cause).help(SUPPORTED));
        }
    };
    if !matches!(any.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
        return Err(Error::unsupported("not a linked program or shared library")
            .help("give the linker's output, not an object file"));
    }
    Ok((File::parse(bytes).map_err(damaged)?, machine))
}

fn linker(file: &File) -> Linker {
    let comment = file.section_by_name(".comment").and_then(|section| section.data().ok());
    if memchr::memmem::find(comment.unwrap_or_default(), b"LLD ").is_some() {
        Linker::Lld
    } else if file.section_by_name(".note.gnu.gold-version").is_some() {
        Linker::Gold
    } else {
        Linker::Other
    }
}

type Header = <elf::FileHeader64<LE> as FileHeader>::SectionHeader;

fn is_loaded(header: &Header) -> bool {
    let flags = header.sh_flags(LE);
    flags.contains(elf::SHF_ALLOC) && !flags.contains(elf::SHF_TLS) && header.sh_size(LE) > 0
}

fn sections<'a>(file: &File<'a>) -> Result<Vec<Section<'a>>> {
    let table = file.elf_section_table();
    let mut sections = Vec::new();
    let mut unclaimed = usize::try_from(file.data().size).unwrap_or(usize::MAX);
    for header in table.iter().filter(|header| is_loaded(header)) {
        let name = table.section_name(LE, header).map_err(damaged)?;
        let bytes = header.data(LE, file.data()).map_err(damaged)?;
        let (start, size) = (header.sh_addr(LE), header.sh_size(LE));
        let impossible = |what| Error::malformed(format!("section {} {what}", quoted(name)));
        if start.saturating_add(size) > ADDRESS_LIMIT {
            return Err(Error::unsupported(format!(
                "section {} lies outside the addresses of a user program",
                quoted(name)
            )));
        }
        unclaimed =
            unclaimed.checked_sub(bytes.len()).ok_or_else(|| impossible("overlaps others"))?;
        let role = role(name, header);
        if role == Role::Code && bytes.is_empty() {
            return Err(impossible("has no code").help("give the program, not its debug file"));
        }
        let align = header.sh_addralign(LE).clamp(1, 1 << 30);
        sections.push(Section { name, range: start..start + size, align, role, bytes });
    }
    sections.sort_by_key(|section| section.range.start);
    match sections.windows(2).find(|pair| pair[0].range.end > pair[1].range.start) {
        Some(pair) => Err(Error::unsupported(format!(
            "sections {} and {} have addresses in common",
            quoted(pair[0].name),
            quoted(pair[1].name)
        ))),
        None => Ok(sections),
    }
}

fn role(name: &[u8], header: &Header) -> Role {
    let flags = header.sh_flags(LE);
    let holds_variables = matches!(
        header.sh_type(LE),
        elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY
    );
    match name {
        b".plt" | b".plt.got" | b".plt.sec" | b".iplt" => Role::Plt,
        b".got" | b".got.plt" => Role::Got,
        _ if flags.contains(elf::SHF_EXECINSTR) => Role::Code,
        b".eh_frame" | b".eh_frame_hdr" | b".gcc_except_table" | b".interp" => Role::Metadata,
        _ if !holds_variables => Role::Metadata,
        _ if flags.contains(elf::SHF_WRITE) => Role::Data,
        _ => Role::Constants,
    }
}

/// Names may share bytes, so a small file could otherwise hold gigabytes of them.
struct NameBudget(usize);

impl NameBudget {
    fn spend<'a>(&mut self, name: object::Result<&'a [u8]>) -> Result<&'a [u8]> {
        let name = name.map_err(damaged)?;
        self.0 = self.0.checked_sub(name.len()).ok_or_else(|| {
            Error::too_large("the symbols' names add up to more than 16 times the file's size")
        })?;
        Ok(name)
    }
}

struct ElfSymbol<'a> {
    alias: Alias<'a>,
    address: u64,
    size: u64,
    section: usize,
    is_typed: bool,
}

/// Joins the symbols at one address, and sets aside those inside another as labels. A symbol
/// without a size reaches to the next one.
fn resolve_overlaps<'a>(
    mut entries: Vec<ElfSymbol<'a>>,
    sections: &[Section],
) -> (Vec<Symbol<'a>>, Vec<(u64, &'a [u8])>) {
    entries.sort_by_key(|entry| (entry.address, !entry.is_typed, entry.alias.file.is_some()));
    let (mut symbols, mut labels) = (Vec::<Symbol>::new(), Vec::new());
    let mut last_has_size = true;
    for same in entries.chunk_by(|a, b| a.address == b.address) {
        let ElfSymbol { address, section, is_typed, alias, .. } = same[0];
        if let Some(last) = symbols.last_mut().filter(|last| last.range.contains(&address)) {
            if last_has_size || !is_typed && alias.file.is_some() {
                labels.push((address, alias.name));
                continue;
            }
            last.range.end = address;
        }
        let size = same.iter().map(|entry| entry.size).max().filter(|&size| size > 0);
        last_has_size = size.is_some();
        let end = address.saturating_add(size.unwrap_or(u64::MAX)).min(sections[section].range.end);
        let aliases = same.iter().map(|entry| entry.alias).collect();
        symbols.push(Symbol { range: address..end, aliases, section });
    }
    (symbols, labels)
}
