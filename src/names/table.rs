//! Names in memory: large blocks of bytes beside a span column and a GUID column.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::codec::SEPARATOR;
use super::index::GuidIndex;
use crate::error::{Error, Result, quoted};
use crate::guid::Guid;
use crate::limits::index32;

/// A name in a table or profile, with its GUID.
///
/// ```
/// let table = pgokit::NameTable::decode(b"\x04\x00main")?;
/// let name = table.iter().next().unwrap();
/// assert_eq!(name.bytes(), b"main");
/// assert_eq!(name.guid(), pgokit::Guid::of(b"main"));
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name<'a> {
    bytes: &'a [u8],
    guid: Guid,
}

impl<'a> Name<'a> {
    /// The name. Compilers write UTF-8, but nothing enforces that.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The name's GUID.
    pub fn guid(&self) -> Guid {
        self.guid
    }
}

impl fmt::Debug for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&String::from_utf8_lossy(self.bytes), f)
    }
}

/// A position in one `NameTable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NameId(u32);

impl NameId {
    /// Holds a record's place until its name is known.
    pub(crate) const PENDING: NameId = NameId(u32::MAX);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The names of one chunk, inflated and hashed, ready to move into a table without a copy.
#[derive(Debug)]
pub(crate) struct NameBlock {
    bytes: Vec<u8>,
    ranges: Vec<Range<u32>>,
    guids: Vec<Guid>,
}

impl NameBlock {
    pub(super) fn split(bytes: Vec<u8>) -> Result<NameBlock> {
        index32(bytes.len(), "bytes in one name chunk")?;
        let (mut names, mut ranges) = (Vec::new(), Vec::new());
        let mut start = 0;
        for end in memchr::memchr_iter(SEPARATOR, &bytes).chain([bytes.len()]) {
            if start == end {
                return Err(Error::malformed("a name chunk holds an empty name"));
            }
            names.push(&bytes[start..end]);
            ranges.push(start as u32..end as u32);
            start = end + 1;
        }
        let guids = Guid::of_each(&names);
        Ok(NameBlock { bytes, ranges, guids })
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = Name<'_>> {
        self.ranges.iter().zip(&self.guids).map(|(range, &guid)| Name {
            bytes: &self.bytes[range.start as usize..range.end as usize],
            guid,
        })
    }
}

#[derive(Clone, Copy, Debug)]
struct Span {
    block: u32,
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    fn of(self, blocks: &[Vec<u8>]) -> &[u8] {
        &blocks[self.block as usize][self.start as usize..self.end as usize]
    }
}

/// The names of functions or vtables, in order and with duplicates, as in an object file.
///
/// ```
/// use pgokit::{Compression, Linkage, NameTable, Naming};
/// let mut table = NameTable::default();
/// table.push(b"main")?;
/// let guid = table.push(&Naming::ir().pgo_name(b"helper", Linkage::Local, b"src/a.c"))?;
///
/// let read_back = NameTable::decode(&table.encode(Compression::Zlib))?;
/// assert_eq!(read_back.lookup(guid).next().unwrap().bytes(), b"src/a.c;helper");
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct NameTable {
    blocks: Vec<Vec<u8>>,
    spans: Vec<Span>,
    guids: Vec<Guid>,
    index: OnceLock<GuidIndex>,
}

impl NameTable {
    /// Appends a name and returns its GUID.
    ///
    /// # Errors
    /// If the name is empty or holds byte 0x01, which separates names in the packed form.
    pub fn push(&mut self, name: &[u8]) -> Result<Guid, Error> {
        if name.is_empty() {
            return Err(Error::invalid_input("a name cannot be empty"));
        }
        if name.contains(&SEPARATOR) {
            let cause = format!("{} holds byte 0x01, which separates names", quoted(name));
            return Err(Error::invalid_input(cause)
                .help("leave out the leading 0x01 of an asm label, as the compiler does"));
        }
        let guid = Guid::of(name);
        let span = self.store(name)?;
        self.append(span, guid)?;
        Ok(guid)
    }

    /// The number of names, duplicates included.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether the table has no names.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The names in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Name<'_>> {
        self.ids().map(|id| self.get(id))
    }

    /// The distinct names with this GUID, in byte order. More than one is a hash collision.
    pub fn lookup(&self, guid: Guid) -> impl Iterator<Item = Name<'_>> {
        let mut names: Vec<_> = self.ids_with(guid).map(|id| self.get(id)).collect();
        names.sort_unstable();
        names.into_iter()
    }

    #[cfg(feature = "capi")]
    pub(crate) fn at(&self, index: usize) -> Option<Name<'_>> {
        (index < self.len()).then(|| self.get(NameId(index as u32)))
    }

    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = NameId> + use<> {
        (0..self.len() as u32).map(NameId)
    }

    #[inline]
    pub(crate) fn get(&self, id: NameId) -> Name<'_> {
        Name { bytes: self.bytes(id), guid: self.guid(id) }
    }

    #[inline]
    pub(crate) fn bytes(&self, id: NameId) -> &[u8] {
        self.spans[id.index()].of(&self.blocks)
    }

    #[inline]
    pub(crate) fn guid(&self, id: NameId) -> Guid {
        self.guids[id.index()]
    }

    /// The distinct names with this GUID, earliest first.
    pub(crate) fn ids_with(&self, guid: Guid) -> impl Iterator<Item = NameId> {
        let others = self.index().others(guid).into_iter().flat_map(|names| names.values());
        self.first_with(guid).into_iter().chain(others.copied())
    }

    #[inline]
    pub(crate) fn first_with(&self, guid: Guid) -> Option<NameId> {
        self.index().first(guid, &self.guids)
    }

    /// The GUIDs that more than one distinct name has.
    pub(crate) fn collisions(&self) -> impl Iterator<Item = Guid> {
        self.index().collisions()
    }

    /// The first occurrence of `name`, whose GUID is `guid`.
    #[inline]
    pub(crate) fn find(&self, name: &[u8], guid: Guid) -> Option<NameId> {
        let first = self.first_with(guid)?;
        if self.bytes(first) == name {
            return Some(first);
        }
        self.index().others(guid)?.get(name).copied()
    }

    /// Like `find` for each name. Separate passes let the processor overlap the cache misses.
    pub(crate) fn find_each(&self, names: &[(Guid, &[u8])]) -> Vec<Option<NameId>> {
        let index = self.index();
        let mut ids: Vec<_> = names.iter().map(|name| index.first(name.0, &self.guids)).collect();
        let known: Vec<&[u8]> =
            ids.iter().map(|id| id.map_or(&[][..], |id| self.bytes(id))).collect();
        prefetch_names(known.iter().copied());
        for (at, &(guid, name)) in names.iter().enumerate() {
            if ids[at].is_some() && known[at] != name {
                ids[at] = self.find(name, guid);
            }
        }
        ids
    }

    /// The id of `name`, which is added if it is new.
    pub(crate) fn intern(&mut self, name: &[u8]) -> Result<NameId> {
        self.intern_hashed(name, Guid::of(name))
    }

    pub(crate) fn intern_hashed(&mut self, name: &[u8], guid: Guid) -> Result<NameId> {
        if let Some(id) = self.find(name, guid) {
            return Ok(id);
        }
        let span = self.store(name)?;
        self.append(span, guid)
    }

    /// Interns every name of a block.
    pub(crate) fn intern_block(&mut self, block: NameBlock) -> Result<Vec<NameId>> {
        let known =
            self.find_each(&block.iter().map(|name| (name.guid, name.bytes)).collect::<Vec<_>>());
        if known.iter().flatten().count() * 2 > known.len() {
            // Keeping the whole block would mostly keep duplicates.
            let intern = |(name, known): (Name, Option<NameId>)| {
                known.map_or_else(|| self.intern_hashed(name.bytes, name.guid), Ok)
            };
            return block.iter().zip(known).map(intern).collect();
        }
        let names = self.adopt(block)?;
        let intern = |((span, guid), known): ((Span, Guid), Option<NameId>)| {
            let repeated = || self.find(span.of(&self.blocks), guid);
            known.or_else(repeated).map_or_else(|| self.append(span, guid), Ok)
        };
        names.zip(known).map(intern).collect()
    }

    /// Appends every name of a block, duplicates too.
    pub(super) fn push_block(&mut self, block: NameBlock) -> Result<()> {
        self.adopt(block)?.try_for_each(|(span, guid)| self.append(span, guid).map(drop))
    }

    pub(crate) fn reserve(&mut self, names: usize) {
        self.spans.reserve(names);
        self.guids.reserve(names);
        self.index();
        if let Some(index) = self.index.get_mut() {
            index.reserve(names, &self.guids);
        }
    }

    fn adopt(&mut self, names: NameBlock) -> Result<impl Iterator<Item = (Span, Guid)> + use<>> {
        let block = index32(self.blocks.len(), "name chunks")?;
        self.blocks.push(names.bytes);
        let span = move |range: Range<u32>| Span { block, start: range.start, end: range.end };
        Ok(names.ranges.into_iter().map(span).zip(names.guids))
    }

    fn store(&mut self, name: &[u8]) -> Result<Span> {
        const BLOCK_SIZE: usize = 64 << 10;
        if self.blocks.last().is_none_or(|last| last.capacity() - last.len() < name.len()) {
            self.blocks.push(Vec::with_capacity(name.len().max(BLOCK_SIZE)));
        }
        let block = index32(self.blocks.len() - 1, "name chunks")?;
        let bytes = &mut self.blocks[block as usize];
        let end = index32(bytes.len() + name.len(), "bytes in one name")?;
        bytes.extend_from_slice(name);
        Ok(Span { block, start: end - name.len() as u32, end })
    }

    #[inline]
    fn append(&mut self, span: Span, guid: Guid) -> Result<NameId> {
        let id = NameId(index32(self.len(), "names")?);
        self.spans.push(span);
        self.guids.push(guid);
        if let Some(index) = self.index.get_mut() {
            Self::enter(index, id, &self.blocks, &self.spans, &self.guids);
        }
        Ok(id)
    }

    #[inline]
    fn enter(
        index: &mut GuidIndex,
        id: NameId,
        blocks: &[Vec<u8>],
        spans: &[Span],
        guids: &[Guid],
    ) {
        let bytes = |id: NameId| spans[id.index()].of(blocks);
        let guid = guids[id.index()];
        match index.first(guid, guids) {
            None => index.insert_first(id, guids),
            Some(first) if bytes(first) != bytes(id) => index.insert_other(guid, bytes(id), id),
            Some(_) => {}
        }
    }

    #[inline]
    fn index(&self) -> &GuidIndex {
        self.index.get_or_init(|| {
            let mut index = GuidIndex::default();
            index.reserve(self.len(), &self.guids);
            for id in self.ids() {
                Self::enter(&mut index, id, &self.blocks, &self.spans, &self.guids);
            }
            index
        })
    }
}

/// Brings names of the usual lengths into the processor's cache, many at once.
#[inline]
pub(crate) fn prefetch_names<'n>(names: impl Iterator<Item = &'n [u8]>) {
    let touch = |bits, name: &[u8]| match name.len() {
        0 => bits,
        length => bits ^ name[0] ^ name[length / 2] ^ name[length - 1],
    };
    std::hint::black_box(names.fold(0, touch));
}

impl fmt::Debug for NameTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_share_a_guid_stay_apart() {
        let guid = Guid::from(7);
        let mut table = NameTable::default();
        let ids = [b"c", b"a", b"b", b"a"].map(|name| table.intern_hashed(name, guid).unwrap());
        assert_eq!(ids.map(NameId::index), [0, 1, 2, 1]);
        let found: Vec<_> = table.lookup(guid).map(|name| name.bytes()).collect();
        assert_eq!(found, [b"a", b"b", b"c"]);
        assert_eq!(table.collisions().collect::<Vec<_>>(), [guid]);
    }

    #[test]
    fn duplicates_are_kept_but_found_once() {
        let mut table = NameTable::default();
        let guid = table.push(b"f").unwrap();
        assert_eq!(table.lookup(Guid::of(b"g")).count(), 0);
        table.push(b"f").unwrap();
        table.push(b"g").unwrap();
        assert_eq!((table.len(), table.lookup(guid).count()), (3, 1));
        assert_eq!(table.lookup(Guid::of(b"g")).count(), 1);
    }
}
