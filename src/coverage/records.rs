//! The file tables and function records in an image's coverage sections, still encoded.

use hashbrown::HashMap;

use crate::base::bytes::{Cursor, padding};
use crate::base::error::{Error, Result};
use crate::base::limits::Allowance;
use crate::base::zlib;
use crate::instr::model::FunctionHash;
use crate::names::Guid;
use crate::program::{Image, Part, next_record};

const HEADER: &str = "a coverage header";
const RECORD: &str = "a coverage function record";
const NAMES: &str = "a coverage file table";

/// The version of a mapping, which files store as one less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MappingVersion(u32);

impl MappingVersion {
    const WITH_GUIDS: MappingVersion = MappingVersion(2);
    const WITH_RECORD_SECTION: MappingVersion = MappingVersion(4);
    pub(super) const WITH_DIRECTORY: MappingVersion = MappingVersion(6);
    const NEWEST: MappingVersion = MappingVersion(7);

    fn read(header: &mut Cursor<'_>) -> Result<MappingVersion> {
        let (offset, version) = (header.offset(), header.u32(HEADER)?.saturating_add(1));
        let (oldest, newest) = (MappingVersion::WITH_GUIDS.0, MappingVersion::NEWEST.0);
        if (oldest..=newest).contains(&version) {
            return Ok(MappingVersion(version));
        }
        let cause = format!(
            "coverage mapping version {version} is unknown; pgokit reads {oldest} to {newest}"
        );
        Err(Error::unsupported(cause)
            .at(offset)
            .help("if the file comes from a newer LLVM, update pgokit"))
    }

    pub(super) fn stored(self) -> u32 {
        self.0 - 1
    }
}

/// The source files of one translation unit.
pub(super) struct FileTable<'a> {
    version: MappingVersion,
    blob: Cursor<'a>,
}

/// A source file as its compiler named it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SourceName {
    /// The compilation directory, if the mapping has one and the name may be relative to it.
    pub(super) directory: Option<Vec<u8>>,
    pub(super) name: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct FunctionRecord<'a> {
    pub(super) guid: Guid,
    pub(super) hash: FunctionHash,
    /// A position in `Contents::tables`.
    pub(super) table: usize,
    pub(super) mapping: Cursor<'a>,
}

#[derive(Default)]
pub(super) struct Contents<'a> {
    pub(super) tables: Vec<FileTable<'a>>,
    /// The records that lie among the tables.
    inline: Vec<FunctionRecord<'a>>,
    /// The sections that have the others.
    sections: Vec<Cursor<'a>>,
    /// The position of each table, by the digest that records refer to it by.
    positions: HashMap<u64, usize>,
}

impl<'a> Contents<'a> {
    pub(super) fn of(image: &Image<'a>) -> Result<Contents<'a>> {
        let sections = |part| image.sections(part).map(|section| section.contents);
        Contents::parse(sections(Part::CoverageMap), sections(Part::CoverageFunctions))
    }

    pub(super) fn parse(
        maps: impl Iterator<Item = Cursor<'a>>,
        functions: impl Iterator<Item = Cursor<'a>>,
    ) -> Result<Contents<'a>> {
        let mut contents = Contents::default();
        for mut section in maps {
            let start = section.offset();
            while next_record(&mut section) {
                contents.add_table(&mut section)?;
                align(&mut section, start)?;
            }
        }
        let digests = contents.tables.iter().map(|table| u64::from(Guid::of(table.blob.rest())));
        contents.positions = digests.zip(0..).collect();
        contents.sections = functions.collect();
        Ok(contents)
    }

    /// Nothing that follows an error is of use.
    pub(super) fn records(&self) -> impl Iterator<Item = Result<FunctionRecord<'a>>> {
        let in_section = move |&(mut section): &Cursor<'a>| {
            let start = section.offset();
            std::iter::from_fn(move || {
                next_record(&mut section).then(|| self.read_record(&mut section, start))
            })
        };
        self.inline.iter().copied().map(Ok).chain(self.sections.iter().flat_map(in_section))
    }

    #[inline]
    fn read_record(&self, section: &mut Cursor<'a>, start: usize) -> Result<FunctionRecord<'a>> {
        let offset = section.offset();
        let (guid, size) = (section.u64(RECORD)?.into(), section.u32(RECORD)?);
        let (hash, digest) = (section.u64(RECORD)?.into(), section.u64(RECORD)?);
        let &table = self.positions.get(&digest).ok_or_else(|| {
            Error::malformed("a coverage function record refers to a file table that is not there")
                .at(offset)
        })?;
        let mapping = section.section(size.into(), RECORD)?;
        align(section, start).map(|()| FunctionRecord { guid, hash, table, mapping })
    }

    /// Before LLVM 11, the records lie before the table, and their mappings after it.
    fn add_table(&mut self, section: &mut Cursor<'a>) -> Result<()> {
        const INLINE_RECORD: usize = 20;
        let (count, table_size) = (section.u32(HEADER)?, section.u32(HEADER)?);
        let (mapping_size, version) = (section.u32(HEADER)?, MappingVersion::read(section)?);
        let mut records = section.array(count.into(), INLINE_RECORD, RECORD)?;
        let blob = section.section(table_size.into(), NAMES)?;
        let mut mappings = section.section(mapping_size.into(), RECORD)?;
        while !records.is_empty() {
            let (guid, size) = (records.u64(RECORD)?.into(), records.u32(RECORD)?);
            let (hash, table) = (records.u64(RECORD)?.into(), self.tables.len());
            let mapping = mappings.section(size.into(), RECORD)?;
            self.inline.push(FunctionRecord { guid, hash, table, mapping });
        }
        self.tables.push(FileTable { version, blob });
        Ok(())
    }
}

impl FileTable<'_> {
    pub(super) fn sources(&self, allowance: &mut Allowance) -> Result<Vec<SourceName>> {
        let (mut blob, offset) = (self.blob, self.blob.offset());
        let count = blob.uleb128(NAMES)?;
        let inflated;
        if self.version >= MappingVersion::WITH_RECORD_SECTION {
            let (plain_size, compressed_size) = (blob.uleb128(NAMES)?, blob.uleb128(NAMES)?);
            if compressed_size > 0 {
                let stream = blob.take(compressed_size, NAMES)?;
                let plain = allowance
                    .spend(compressed_size, plain_size)
                    .and_then(|()| zlib::inflate(stream, plain_size));
                inflated = plain.map_err(|error| error.at(offset))?;
                blob = Cursor::starting_at(&inflated, offset);
            }
        }
        let mut sources: Vec<SourceName> = Vec::new();
        for _ in 0..count {
            let length = blob.uleb128(NAMES)?;
            let name = blob.take(length, NAMES)?.to_vec();
            let has_directory =
                self.version >= MappingVersion::WITH_DIRECTORY && !name.starts_with(b"/");
            let directory = sources.first().filter(|_| has_directory).map(|first| &first.name);
            // Each name gets its own copy of the directory, and a small table can list many.
            let size = directory.map_or(0, Vec::len) + size_of::<SourceName>();
            allowance.spend(1 + length, size as u64).map_err(|error| error.at(offset))?;
            sources.push(SourceName { directory: directory.cloned(), name });
        }
        Ok(sources)
    }
}

fn align(section: &mut Cursor<'_>, start: usize) -> Result<()> {
    let padding = padding((section.offset() - start) as u64);
    section.take(padding.min(section.rest().len() as u64), RECORD).map(drop)
}

/// Whether a mapping is what clang writes for a function that it made no code for.
pub(super) fn is_one_dead_region(mut mapping: Cursor<'_>) -> bool {
    let [files, _file, expressions, regions, counter] =
        [(); 5].map(|()| mapping.uleb128(RECORD).ok());
    let counter_kind = counter.map(|counter| counter & 3);
    [files, expressions, regions, counter_kind] == [Some(1), Some(0), Some(1), Some(0)]
}

#[test]
fn records_within_the_map_are_read() {
    let regions = [1, 0, 0, 1, 0, 1, 1, 0, 2];
    let mut map = Vec::new();
    for (guid, hash) in [(7u64, 24u64), (8, 0)] {
        map.extend([1u32, 3, 9, 2].map(u32::to_le_bytes).concat());
        map.extend([&guid.to_le_bytes()[..], &9u32.to_le_bytes(), &hash.to_le_bytes()].concat());
        map.extend([&[1, 1, b'a'][..], &regions].concat());
    }
    let parse = |size| Contents::parse([Cursor::new(&map[..size])].into_iter(), [].into_iter());
    let contents = parse(map.len()).unwrap();
    let found =
        contents.records().map(Result::unwrap).map(|it| (it.guid.into(), it.hash.into(), it.table));
    assert_eq!(Vec::<(u64, u64, usize)>::from_iter(found), [(7, 24, 0), (8, 0, 1)]);
    let sources = contents.tables[1].sources(&mut crate::Limits::default().allowance()).unwrap();
    assert_eq!(sources, [SourceName { directory: None, name: b"a".into() }]);
    assert!(parse(40).is_err());
}
