//! The images in a program, and where each object format keeps the profile sections.

use hashbrown::HashMap;
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};
use object::{
    Architecture, BinaryFormat, FileKind, Object, ObjectKind, ObjectSection, ObjectSymbol, ReadRef,
    SubArchitecture,
};

use super::contents::Contents;
use super::{damaged, in_member};
use crate::base::bytes::{ByteOrder, Cursor};
use crate::base::error::{Error, Result};
use crate::instr::format::raw::Machine;
use crate::instr::version::{Flags, RawSpec};

type File<'a> = object::File<'a, Contents<'a>>;

pub(crate) struct Image<'a> {
    pub(super) file: File<'a>,
    contents: Contents<'a>,
    /// Its name in its archive.
    pub(super) member: Option<&'a [u8]>,
    pub(crate) machine: Machine,
    sections: Vec<(Part, Section<'a>)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Section<'a> {
    pub(crate) address: u64,
    pub(crate) size: u64,
    /// Empty in a file that keeps only debug information.
    pub(crate) contents: Cursor<'a>,
}

impl<'a> Image<'a> {
    fn parse(contents: Contents<'a>, member: Option<&'a [u8]>) -> Result<Image<'a>> {
        let file = File::parse(contents).map_err(damaged)?;
        let order = if file.is_little_endian() { ByteOrder::Little } else { ByteOrder::Big };
        // A COFF object's header is the same for every word size.
        let by_class = if file.is_64() { 8 } else { 4 };
        let pointer_size = match file.architecture().address_size() {
            Some(size) if file.format() == BinaryFormat::Coff => size.bytes().max(4).into(),
            _ => by_class,
        };
        let found = find_sections(&file)?;
        if found.iter().map(|section| section.bytes.len() as u64).sum::<u64>() > contents.size {
            return Err(Error::malformed("the profile sections overlap"));
        }
        let locate = |Found { part, address, size, offset, bytes }: Found<'a>| {
            let offset = contents.start + offset.min(contents.size);
            let contents = Cursor::starting_at(bytes, offset as usize).with_order(order);
            (part, Section { address, size, contents })
        };
        let sections = found.into_iter().map(locate).collect();
        Ok(Image { file, contents, member, machine: Machine { order, pointer_size }, sections })
    }

    pub(crate) fn sections(&self, part: Part) -> impl Iterator<Item = Section<'a>> {
        self.sections.iter().filter(move |(found, _)| *found == part).map(|&(_, section)| section)
    }

    pub(crate) fn has(&self, part: Part) -> bool {
        self.sections(part).any(|section| !section.contents.is_empty())
    }

    /// Whether it has code for the architecture that LLVM calls `name`.
    pub(crate) fn is_for(&self, name: &str) -> bool {
        let is_arm64e = self.file.sub_architecture() == Some(SubArchitecture::Arm64E);
        match self.file.architecture() {
            Architecture::X86_64 => matches!(name, "x86_64" | "x86_64h" | "amd64"),
            Architecture::I386 => matches!(name, "i386" | "i486" | "i586" | "i686" | "x86"),
            Architecture::Aarch64 if is_arm64e => name == "arm64e",
            Architecture::Aarch64 => matches!(name, "arm64" | "aarch64"),
            Architecture::Aarch64_Ilp32 => name == "arm64_32",
            Architecture::Arm => {
                name == "arm" || name.starts_with("armv") || name.starts_with("thumb")
            }
            Architecture::PowerPc => name == "ppc",
            Architecture::PowerPc64 => name.starts_with("ppc64"),
            other => format!("{other:?}").eq_ignore_ascii_case(name),
        }
    }

    /// Names the archive member in which `error` lies.
    pub(crate) fn blame(&self, error: Error) -> Error {
        in_member(error, self.member)
    }

    /// Whether addresses are final.
    pub(crate) fn is_linked(&self) -> bool {
        self.file.kind() != ObjectKind::Relocatable
    }

    /// The addresses of all sections of `part`.
    pub(crate) fn span(&self, part: Part) -> std::ops::Range<u64> {
        let start = self.sections(part).map(|section| section.address).min().unwrap_or(0);
        let ends = self.sections(part).map(|section| section.address.saturating_add(section.size));
        start..ends.max().unwrap_or(0)
    }

    pub(crate) fn format(&self) -> BinaryFormat {
        self.file.format()
    }

    /// A section among whose contents a linker may have put a part of the profile.
    pub(super) fn general_section(&self, name: &str) -> Result<Option<Section<'a>>> {
        let Some(section) = self.file.section_by_name(name) else { return Ok(None) };
        let contents = Cursor::new(section.data().map_err(damaged)?);
        Ok(Some(Section { address: section.address(), size: section.size(), contents }))
    }

    /// The id by which a profile names this program.
    pub(crate) fn build_id(&self) -> Result<Option<Vec<u8>>> {
        let file = &self.file;
        match file.format() {
            BinaryFormat::MachO => file.mach_uuid().map(|id| id.map(Vec::from)),
            BinaryFormat::Pe => file.pdb_info().map(|pdb| pdb.map(|pdb| pdb.guid().to_vec())),
            _ => file.build_id().map(|id| id.map(Vec::from)),
        }
        .map_err(damaged)
    }

    /// The version and flags that the profile's header will have, if a symbol leads to them.
    pub(crate) fn version_word(&self) -> Result<Option<(&'static RawSpec, Flags)>> {
        let is_wanted = |name| self.undecorated(name) == b"__llvm_profile_raw_version";
        let word = self.file.symbols().chain(self.file.dynamic_symbols()).find_map(|symbol| {
            symbol.name_bytes().ok().filter(|&name| is_wanted(name))?;
            let section = self.file.section_by_index(symbol.section_index()?).ok()?;
            self.contents.read_bytes_at(file_offset(&section, symbol.address(), 8)?, 8).ok()
        });
        word.map(|word| RawSpec::of_word(self.machine.order.uint(word))).transpose()
    }
}

/// A universal file may hold archives, and nothing nests deeper.
const MAX_DEPTH: usize = 2;

/// Whether `bytes` start like an object file, program or archive, and so are no profile.
pub(crate) fn is_program(bytes: Contents<'_>) -> bool {
    kind(bytes).is_some() || is_bitcode(bytes)
}

fn kind(bytes: Contents<'_>) -> Option<FileKind> {
    // The object crate reads AIX's archives and empty ones, but does not detect them.
    let is_archive =
        bytes.starts_with(b"<bigaf>\n") || bytes.size == 8 && bytes.starts_with(b"!<arch>\n");
    if is_archive { Some(FileKind::Archive) } else { FileKind::parse(bytes).ok() }
}

fn is_bitcode(bytes: Contents<'_>) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

pub(super) fn images(file: Contents<'_>) -> Result<Vec<Image<'_>>> {
    let mut unpacker = Unpacker { images: Vec::new(), unclaimed: file.size };
    unpacker.add(file, None, 0)?;
    Ok(unpacker.images)
}

fn part_of(whole: Contents<'_>, range: (u64, u64)) -> Result<Contents<'_>> {
    whole
        .part(range)
        .ok_or_else(|| Error::malformed("damaged object file (a member runs past its end)"))
}

struct Unpacker<'a> {
    images: Vec<Image<'a>>,
    /// Images that overlap could make a small file take quadratic time.
    unclaimed: u64,
}

impl<'a> Unpacker<'a> {
    fn add(&mut self, bytes: Contents<'a>, member: Option<&'a [u8]>, depth: usize) -> Result<()> {
        if is_bitcode(bytes) {
            return Err(Error::unsupported("this is LLVM bitcode, which has no sections yet")
                .help("name the linked program, or compile without -flto"));
        }
        match kind(bytes) {
            Some(FileKind::Archive) if depth < MAX_DEPTH => self.add_archive(bytes, depth),
            Some(FileKind::MachOFat32) if depth == 0 => {
                self.add_slices::<object::macho::FatArch32>(bytes)
            }
            Some(FileKind::MachOFat64) if depth == 0 => {
                self.add_slices::<object::macho::FatArch64>(bytes)
            }
            // Archives also hold import stubs and compilers' metadata.
            Some(FileKind::CoffImport) | None if member.is_some() => Ok(()),
            None => Err(Error::invalid_input(
                "not an ELF, Mach-O, COFF, PE, Wasm or XCOFF file, nor an archive of them",
            )),
            Some(_) => {
                let overlap = || Error::malformed("the file's members overlap");
                self.unclaimed = self.unclaimed.checked_sub(bytes.size).ok_or_else(overlap)?;
                self.images.push(Image::parse(bytes, member)?);
                Ok(())
            }
        }
    }

    fn add_archive(&mut self, bytes: Contents<'a>, depth: usize) -> Result<()> {
        let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
        if archive.is_thin() {
            return Err(Error::unsupported("this is a thin archive, which only lists other files")
                .help("name those files, which `ar t` prints"));
        }
        for member in archive.members() {
            let member = member.map_err(damaged)?;
            let name = Some(member.name());
            let contents = part_of(bytes, member.file_range());
            contents
                .and_then(|contents| self.add(contents, name, depth + 1))
                .map_err(|error| in_member(error, name))?;
        }
        Ok(())
    }

    fn add_slices<Slice: FatArch>(&mut self, bytes: Contents<'a>) -> Result<()> {
        let slices = MachOFatFile::<Slice>::parse(bytes).map_err(damaged)?.arches();
        slices.iter().try_for_each(|slice| self.add(part_of(bytes, slice.file_range())?, None, 1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Names,
    VtableNames,
    Records,
    Counters,
    Bitmaps,
    CorrelatedNames,
    CorrelatedRecords,
    CoverageMap,
    CoverageFunctions,
    ProbeDescriptors,
}

/// Each part with its usual name, and its name in COFF or, for the probes, in Mach-O.
const NAMES: [(Part, &str, &str); 10] = [
    (Part::Names, "__llvm_prf_names", ".lprfn"),
    (Part::VtableNames, "__llvm_prf_vns", ".lprfvn"),
    (Part::Records, "__llvm_prf_data", ".lprfd"),
    (Part::Counters, "__llvm_prf_cnts", ".lprfc"),
    (Part::Bitmaps, "__llvm_prf_bits", ".lprfb"),
    (Part::CorrelatedNames, "__llvm_covnames", ".lcovn"),
    (Part::CorrelatedRecords, "__llvm_covdata", ".lcovd"),
    (Part::CoverageMap, "__llvm_covmap", ".lcovmap"),
    (Part::CoverageFunctions, "__llvm_covfun", ".lcovfun"),
    (Part::ProbeDescriptors, ".pseudo_probe_desc", "__probe_descs"),
];

impl Part {
    fn named(name: &[u8]) -> Option<Part> {
        // COFF linkers order a section's pieces by what follows `$`, and drop it.
        let stem = name.split(|&byte| byte == b'$').next()?;
        NAMES
            .iter()
            .find(|row| row.1.as_bytes() == name || row.2.as_bytes() == stem)
            .map(|row| row.0)
    }
}

struct Found<'a> {
    part: Part,
    address: u64,
    size: u64,
    /// Where `bytes` lie in the image.
    offset: u64,
    bytes: &'a [u8],
}

/// A dSYM lists the program's sections without their contents, at offset 0.
fn is_stored<'a>(section: &impl ObjectSection<'a>) -> bool {
    section.file_range().is_none_or(|(offset, _)| offset != 0)
}

fn find_sections<'a>(file: &File<'a>) -> Result<Vec<Found<'a>>> {
    if file.format() == BinaryFormat::Xcoff {
        return csects(file);
    }
    let labels = wasm_segment_names(file)?;
    let mut unnamed_segments = 0..;
    let mut found = Vec::new();
    for section in file.sections() {
        let name = match section.name_bytes().map_err(damaged)? {
            b"<data_segment>" => unnamed_segments
                .next()
                .and_then(|index| labels.get(&index))
                .copied()
                .unwrap_or_default(),
            name => name,
        };
        if let Some(part) = Part::named(name) {
            let bytes = if is_stored(&section) { section.data().map_err(damaged)? } else { &[] };
            let (offset, _) = section.file_range().unwrap_or_default();
            found.push(Found {
                part,
                address: section.address(),
                size: section.size(),
                offset,
                bytes,
            });
        }
    }
    Ok(found)
}

/// Where in its image `section` has the `size` bytes at `address`, if it has them.
fn file_offset<'a>(section: &impl ObjectSection<'a>, address: u64, size: u64) -> Option<u64> {
    let (start, stored) = section.file_range().filter(|_| is_stored(section))?;
    let distance = address.checked_sub(section.address())?;
    start.checked_add(distance).filter(|_| distance.saturating_add(size) <= stored)
}

/// XCOFF has only a few real sections; ours are symbols that span a part of one.
fn csects<'a>(file: &File<'a>) -> Result<Vec<Found<'a>>> {
    let mut found = Vec::new();
    for symbol in file.symbols() {
        let part = Part::named(symbol.name_bytes().map_err(damaged)?);
        let (Some(part), Some(section)) = (part, symbol.section_index()) else { continue };
        let (address, size) = (symbol.address(), symbol.size());
        let section = file.section_by_index(section).map_err(damaged)?;
        let bytes = section.data_range(address, size).map_err(damaged)?.unwrap_or_default();
        let offset = file_offset(&section, address, size).unwrap_or_default();
        found.push(Found { part, address, size, offset, bytes });
    }
    Ok(found)
}

/// A linked Wasm module names its data segments in a part of the `name` section that the object
/// crate passes over.
fn wasm_segment_names<'a>(file: &File<'a>) -> Result<HashMap<u64, &'a [u8]>> {
    const DATA_SEGMENTS: u64 = 9;
    const WHAT: &str = "the Wasm name section";
    let mut names = HashMap::new();
    let Some(section) =
        file.section_by_name("name").filter(|_| file.format() == BinaryFormat::Wasm)
    else {
        return Ok(names);
    };
    let mut section = Cursor::new(section.data().map_err(damaged)?);
    while !section.is_empty() {
        let (kind, size) = (section.uleb128(WHAT)?, section.uleb128(WHAT)?);
        let mut entries = section.section(size, WHAT)?;
        if kind == DATA_SEGMENTS {
            for _ in 0..entries.uleb128(WHAT)? {
                let (segment, length) = (entries.uleb128(WHAT)?, entries.uleb128(WHAT)?);
                names.insert(segment, entries.take(length, WHAT)?);
            }
        }
    }
    Ok(names)
}
