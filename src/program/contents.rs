//! The bytes of a program, from memory or from a file of which only the parts in use are read.

use std::cell::{Cell, RefCell};
use std::io::{Read, Seek};
use std::ops::Range;

use hashbrown::HashSet;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache, ReadRef, U32, elf, pod};

pub(crate) trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}

/// Keeps each range that was asked for until it is dropped.
pub(crate) struct ProgramFile {
    cache: ReadCache<Box<dyn ReadSeek>>,
    size: u64,
    ranges: RefCell<HashSet<(u64, u64)>>,
    /// How many more bytes may be kept. Sections that overlap could otherwise make a small file
    /// take quadratic memory.
    budget: Cell<u64>,
    /// An offset, and the section headers to give instead of those that lie there.
    headers: Option<(u64, Vec<u8>)>,
}

impl ProgramFile {
    pub(crate) fn new(file: impl ReadSeek + 'static, size: u64) -> ProgramFile {
        let budget = Cell::new(size.saturating_mul(16));
        ProgramFile {
            cache: ReadCache::new(Box::new(file)),
            size,
            ranges: RefCell::default(),
            budget,
            headers: None,
        }
    }

    /// Hides a linked ELF file's symbol table. The object crate would read it and all its names at
    /// once, which is more than the profile sections hold.
    pub(crate) fn without_symbols(mut self) -> ProgramFile {
        self.headers = self.headers_without_symbols();
        self
    }

    fn headers_without_symbols(&self) -> Option<(u64, Vec<u8>)> {
        let header = elf::FileHeader64::<Endianness>::parse(self.contents()).ok()?;
        let order = header.endian().ok().filter(|&it| header.e_type(it) != elf::ET_REL)?;
        let mut sections = header.section_headers(order, self.contents()).ok()?.to_vec();
        for section in sections.iter_mut().filter(|it| it.sh_type(order) == elf::SHT_SYMTAB) {
            section.sh_type = U32::new(order, elf::SHT_NULL);
        }
        Some((header.e_shoff(order), pod::bytes_of_slice(&sections).to_vec()))
    }

    pub(crate) fn contents(&self) -> Contents<'_> {
        Contents { whole: Whole::File(self), start: 0, size: self.size }
    }

    fn read(&self, offset: u64, size: u64) -> Option<&[u8]> {
        if let Some((_, headers)) =
            self.headers.as_ref().filter(|it| (it.0, it.1.len() as u64) == (offset, size))
        {
            return Some(headers);
        }
        if self.ranges.borrow_mut().insert((offset, size)) {
            self.budget.set(self.budget.get().saturating_sub(size));
        }
        (self.budget.get() > 0).then(|| self.cache.read_bytes_at(offset, size).ok())?
    }

    /// The bytes from `range.start` up to `delimiter`. `ReadCache` would refuse a string of over
    /// 4,096 bytes, which a symbol can be, and would make a system call for each.
    fn read_until(&self, range: Range<u64>, delimiter: u8) -> Option<&[u8]> {
        // Windows start at multiples of a stride, so that neighbouring strings share one. They
        // overlap, so that a string much shorter than the stride lies within one.
        let mut stride = 8 << 10;
        loop {
            let start = range.start / stride * stride;
            let end = (start + stride + stride / 8).min(self.size);
            let window = self.read(start, end - start)?;
            let rest = window
                .get((range.start - start) as usize..(range.end.min(end) - start) as usize)?;
            match memchr::memchr(delimiter, rest) {
                Some(length) => return Some(&rest[..length]),
                None if end >= range.end => return None,
                None => stride *= 8,
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Whole<'a> {
    Memory(&'a [u8]),
    File(&'a ProgramFile),
}

/// A whole program, or one image in it.
#[derive(Clone, Copy)]
pub(crate) struct Contents<'a> {
    whole: Whole<'a>,
    /// Where these contents start in the program.
    pub(super) start: u64,
    pub(super) size: u64,
}

impl<'a> From<&'a [u8]> for Contents<'a> {
    fn from(bytes: &'a [u8]) -> Contents<'a> {
        Contents { whole: Whole::Memory(bytes), start: 0, size: bytes.len() as u64 }
    }
}

impl<'a> Contents<'a> {
    /// `None` if the part runs past the end.
    pub(super) fn part(self, (offset, size): (u64, u64)) -> Option<Contents<'a>> {
        (offset.checked_add(size)? <= self.size).then(|| Contents {
            start: self.start + offset,
            size,
            ..self
        })
    }

    pub(super) fn starts_with(self, prefix: &[u8]) -> bool {
        self.read_bytes_at(0, prefix.len() as u64) == Ok(prefix)
    }
}

impl<'a> ReadRef<'a> for Contents<'a> {
    fn len(self) -> Result<u64, ()> {
        Ok(self.size)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if size == 0 {
            return Ok(&[]);
        }
        let Contents { start, .. } = self.part((offset, size)).ok_or(())?;
        match self.whole {
            Whole::Memory(bytes) => bytes.read_bytes_at(start, size),
            Whole::File(file) => file.read(start, size).ok_or(()),
        }
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        let size = range.end.checked_sub(range.start).ok_or(())?;
        let Contents { start, .. } = self.part((range.start, size)).ok_or(())?;
        match self.whole {
            Whole::Memory(bytes) => bytes.read_bytes_at_until(start..start + size, delimiter),
            Whole::File(file) => file.read_until(start..start + size, delimiter).ok_or(()),
        }
    }
}

#[test]
fn a_file_gives_what_its_bytes_do() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for longest in [20, 5_000, 300_000] {
        let bytes = Vec::from_iter((0..400_000).map(|_| u8::from(rng.usize(..longest) > 0)));
        for _ in 0..200 {
            let file = ProgramFile::new(std::io::Cursor::new(bytes.clone()), bytes.len() as u64);
            let part = (rng.u64(..1000), 399_000);
            let [read, plain] =
                [file.contents(), bytes[..].into()].map(|all| all.part(part).unwrap());
            let (start, end) = (rng.u64(..400_000), rng.u64(..410_000));
            assert!(read.read_bytes_at(start, end / 8) == plain.read_bytes_at(start, end / 8));
            assert!(
                read.read_bytes_at_until(start..end, 0) == plain.read_bytes_at_until(start..end, 0)
            );
        }
    }
}
