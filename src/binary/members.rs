//! The images inside archives and universal files.

use object::FileKind;
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};

use super::{Image, damaged, in_member};
use crate::error::{Error, Result};

/// A universal file may hold archives, and nothing nests deeper.
const MAX_DEPTH: usize = 2;

/// Whether `bytes` start like an object file, program or archive, and so are no profile.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    kind(bytes).is_some() || is_bitcode(bytes)
}

fn kind(bytes: &[u8]) -> Option<FileKind> {
    // The object crate reads AIX's archives and empty ones, but does not detect them.
    let is_archive = bytes.starts_with(b"<bigaf>\n") || bytes == b"!<arch>\n";
    if is_archive { Some(FileKind::Archive) } else { FileKind::parse(bytes).ok() }
}

fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

pub(super) fn images(file: &[u8]) -> Result<Vec<Image<'_>>> {
    let mut unpacker = Unpacker { file, images: Vec::new(), unclaimed: file.len() };
    unpacker.add(file, None, 0)?;
    Ok(unpacker.images)
}

struct Unpacker<'a> {
    file: &'a [u8],
    images: Vec<Image<'a>>,
    /// Images that overlap could make a small file take quadratic time.
    unclaimed: usize,
}

impl<'a> Unpacker<'a> {
    fn add(&mut self, bytes: &'a [u8], member: Option<&'a [u8]>, depth: usize) -> Result<()> {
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
                self.unclaimed = self.unclaimed.checked_sub(bytes.len()).ok_or_else(overlap)?;
                self.images.push(Image::parse(self.file, bytes, member)?);
                Ok(())
            }
        }
    }

    fn add_archive(&mut self, bytes: &'a [u8], depth: usize) -> Result<()> {
        let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
        if archive.is_thin() {
            return Err(Error::unsupported("this is a thin archive, which only lists other files")
                .help("name those files, which `ar t` prints"));
        }
        for member in archive.members() {
            let member = member.map_err(damaged)?;
            let name = Some(member.name());
            let contents = member.data(bytes).map_err(damaged);
            contents
                .and_then(|contents| self.add(contents, name, depth + 1))
                .map_err(|error| in_member(error, name))?;
        }
        Ok(())
    }

    fn add_slices<Slice: FatArch>(&mut self, bytes: &'a [u8]) -> Result<()> {
        let slices = MachOFatFile::<Slice>::parse(bytes).map_err(damaged)?.arches();
        slices.iter().try_for_each(|slice| self.add(slice.data(bytes).map_err(damaged)?, None, 1))
    }
}
