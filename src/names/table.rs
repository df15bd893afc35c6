//! Names in memory: large blocks of bytes, and an entry for each name.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::block::NameBlock;
use super::codec::SEPARATOR;
use super::index::GuidIndex;
use crate::error::{Error, Result, quoted};
use crate::guid::Guid;
use crate::limits::index32;
use crate::prefetch;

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

    /// For an index that some table has.
    pub(crate) fn at(index: usize) -> NameId {
        NameId(index as u32)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where a name lies, and its GUID. A million of these are read at random, so they are kept small.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Entry {
    pub(super) guid: Guid,
    block: u32,
    start: u32,
    end: u32,
}

impl Entry {
    #[inline]
    fn bytes(self, blocks: &[Vec<u8>]) -> &[u8] {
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
    entries: Vec<Entry>,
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
        let entry = self.store(name, guid)?;
        self.append(entry)?;
        Ok(guid)
    }

    /// The number of names, duplicates included.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether the table has no names.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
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
        self.entries[id.index()].bytes(&self.blocks)
    }

    #[inline]
    pub(crate) fn guid(&self, id: NameId) -> Guid {
        self.entries[id.index()].guid
    }

    #[inline(always)]
    pub(crate) fn prefetch_entry(&self, id: NameId) {
        prefetch::slice(&self.entries[id.index()..][..1]);
    }

    /// The distinct names with this GUID, earliest first.
    pub(crate) fn ids_with(&self, guid: Guid) -> impl Iterator<Item = NameId> {
        let others = self.index().others(guid).into_iter().flat_map(|names| names.values());
        self.first_with(guid).into_iter().chain(others.copied())
    }

    #[inline]
    pub(crate) fn first_with(&self, guid: Guid) -> Option<NameId> {
        self.index().first(guid, &self.entries)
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
        let mut ids: Vec<_> = names.iter().map(|name| index.likely_first(name.0)).collect();
        ids.iter().flatten().for_each(|&id| self.prefetch_entry(id));
        ids.iter().flatten().for_each(|&id| prefetch::slice(self.bytes(id)));
        for (id, &(guid, bytes)) in ids.iter_mut().zip(names) {
            if id.is_some_and(|id| self.get(id) != Name { bytes, guid }) {
                *id = self.find(bytes, guid);
            }
        }
        ids
    }

    pub(super) fn may_have_any(&self, guids: &[Guid]) -> bool {
        let index = self.index();
        guids.iter().any(|&guid| index.likely_first(guid).is_some())
    }

    /// The id of `name`, which is added if it is new.
    pub(crate) fn intern(&mut self, name: &[u8]) -> Result<NameId> {
        self.intern_hashed(name, Guid::of(name))
    }

    pub(crate) fn intern_hashed(&mut self, name: &[u8], guid: Guid) -> Result<NameId> {
        if let Some(id) = self.find(name, guid) {
            return Ok(id);
        }
        let entry = self.store(name, guid)?;
        self.append(entry)
    }

    /// Interns every name of a block, and keeps all of its bytes.
    pub(super) fn intern_block(&mut self, block: NameBlock) -> Result<Vec<NameId>> {
        self.reserve(block.len());
        let entries = self.adopt(block)?;
        let intern = |entry| {
            let first = self.append(entry)?;
            if first.index() + 1 < self.len() {
                self.entries.pop();
            }
            Ok(first)
        };
        entries.map(intern).collect()
    }

    /// Appends every name of a block, duplicates too.
    pub(crate) fn push_block(&mut self, block: NameBlock) -> Result<()> {
        self.adopt(block)?.try_for_each(|entry| self.append(entry).map(drop))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn reserve_entries(&mut self, names: usize) -> Result<()> {
        crate::limits::reserve(&mut self.entries, names, "names")
    }

    /// Frees the index. The next look-up builds it again.
    #[cfg(feature = "cli")]
    pub(crate) fn drop_index(&mut self) {
        self.index.take();
    }

    /// Also builds the index.
    pub(crate) fn reserve(&mut self, names: usize) {
        self.entries.reserve(names);
        self.index();
        if let Some(index) = self.index.get_mut() {
            index.reserve(names, &self.entries);
        }
    }

    fn adopt(&mut self, names: NameBlock) -> Result<impl Iterator<Item = Entry> + use<>> {
        let block = index32(self.blocks.len(), "name chunks")?;
        self.blocks.push(names.bytes);
        let entry = move |(Range { start, end }, guid)| Entry { guid, block, start, end };
        Ok(names.ranges.into_iter().zip(names.guids).map(entry))
    }

    fn store(&mut self, name: &[u8], guid: Guid) -> Result<Entry> {
        const BLOCK_SIZE: usize = 64 << 10;
        if self.blocks.last().is_none_or(|last| last.capacity() - last.len() < name.len()) {
            self.blocks.push(Vec::with_capacity(name.len().max(BLOCK_SIZE)));
        }
        let block = index32(self.blocks.len() - 1, "name chunks")?;
        let bytes = &mut self.blocks[block as usize];
        let end = index32(bytes.len() + name.len(), "bytes in one name")?;
        bytes.extend_from_slice(name);
        Ok(Entry { guid, block, start: end - name.len() as u32, end })
    }

    /// Returns the new entry's id or, once there is an index, that of the name's first occurrence.
    #[inline]
    fn append(&mut self, entry: Entry) -> Result<NameId> {
        let id = NameId(index32(self.len(), "names")?);
        self.entries.push(entry);
        let enter = |index| Self::enter(index, id, &self.blocks, &self.entries);
        Ok(self.index.get_mut().map_or(id, enter))
    }

    /// Returns the first occurrence of the name.
    #[inline]
    fn enter(index: &mut GuidIndex, id: NameId, blocks: &[Vec<u8>], entries: &[Entry]) -> NameId {
        let bytes = |id: NameId| entries[id.index()].bytes(blocks);
        let first = index.first_or_insert(id, entries);
        if first == id || bytes(first) == bytes(id) {
            return first;
        }
        index.other_or_insert(entries[id.index()].guid, bytes(id), id)
    }

    #[inline]
    fn index(&self) -> &GuidIndex {
        self.index.get_or_init(|| {
            let mut index = GuidIndex::default();
            index.reserve(self.len(), &self.entries);
            for id in self.ids() {
                Self::enter(&mut index, id, &self.blocks, &self.entries);
            }
            index
        })
    }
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
