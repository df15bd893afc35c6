//! One object file, program or shared library.

use object::{BinaryFormat, File, Object, ObjectKind, ObjectSection, ObjectSymbol};

use super::sections::{self, Found};
use super::{Part, damaged};
use crate::bytes::{ByteOrder, Cursor};
use crate::error::{Error, Result};
use crate::format::raw::Machine;
use crate::format::version::RawSpec;
use crate::profile::Flags;

pub(crate) struct Image<'a> {
    pub(super) file: File<'a>,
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
    /// `bytes` are a part of `whole`, from which offsets count.
    pub(super) fn parse(
        whole: &'a [u8],
        bytes: &'a [u8],
        member: Option<&'a [u8]>,
    ) -> Result<Image<'a>> {
        let file = File::parse(bytes).map_err(damaged)?;
        let order = if file.is_little_endian() { ByteOrder::Little } else { ByteOrder::Big };
        // A COFF object's header is the same for every word size.
        let by_class = if file.is_64() { 8 } else { 4 };
        let pointer_size = match file.architecture().address_size() {
            Some(size) if file.format() == BinaryFormat::Coff => size.bytes().max(4).into(),
            _ => by_class,
        };
        let found = sections::find(&file)?;
        if found.iter().map(|section| section.bytes.len() as u64).sum::<u64>() > bytes.len() as u64
        {
            return Err(Error::malformed("the profile sections overlap"));
        }
        let locate = |Found { part, address, size, bytes }: Found<'a>| {
            let offset = bytes.as_ptr().addr().saturating_sub(whole.as_ptr().addr());
            let contents = Cursor::starting_at(bytes, offset.min(whole.len())).with_order(order);
            (part, Section { address, size, contents })
        };
        let sections = found.into_iter().map(locate).collect();
        Ok(Image { file, member, machine: Machine { order, pointer_size }, sections })
    }

    pub(crate) fn sections(&self, part: Part) -> impl Iterator<Item = Section<'a>> {
        self.sections.iter().filter(move |(found, _)| *found == part).map(|&(_, section)| section)
    }

    pub(crate) fn has(&self, part: Part) -> bool {
        self.sections(part).any(|section| !section.contents.is_empty())
    }

    /// Whether addresses are final.
    pub(crate) fn is_linked(&self) -> bool {
        self.file.kind() != ObjectKind::Relocatable
    }

    /// The addresses of the counters or bitmaps that a linked program writes to its profile.
    pub(crate) fn span(&self, part: Part) -> std::ops::Range<u64> {
        // The Windows runtime puts a byte of its own at each end.
        let marker = u64::from(self.file.format() == BinaryFormat::Pe);
        let start = self.sections(part).map(|section| section.address).min().unwrap_or(0);
        let ends = self.sections(part).map(|section| section.address.saturating_add(section.size));
        let start = start.saturating_add(marker);
        start..ends.max().unwrap_or(0).saturating_sub(marker).max(start)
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
            section.data_range(symbol.address(), 8).ok()?
        });
        word.map(|word| RawSpec::of_word(self.machine.order.uint(word))).transpose()
    }
}
