//! The names that one file has, and what takes the room among them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;

use super::naming::split_name;
use super::symbol::outermost_scope;
use super::{Compression, Guid, Name, NameTable, codec};
use crate::base::bytes::Cursor;
use crate::base::error::Result;
use crate::base::limits::{Allowance, Limits};
use crate::base::parallel;

#[derive(Default)]
pub(crate) struct Inventory {
    pub(crate) functions: NameList,
    pub(crate) vtables: NameList,
    /// The chunks that the functions' names came from, if they were packed.
    chunks: Vec<Packing>,
}

#[derive(Default)]
pub(crate) struct NameList {
    pub(crate) named: NameTable,
    /// What a sample profile knows only by GUID.
    pub(crate) unnamed: Vec<Guid>,
}

struct Packing {
    names: usize,
    bytes: usize,
    is_compressed: bool,
}

impl Inventory {
    pub(crate) fn add_functions(
        &mut self,
        packed: Cursor<'_>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        for (chunk, block) in
            parallel::map(codec::chunks(packed, allowance)?, |chunk| (chunk, chunk.decode()))
        {
            let (block, is_compressed) = (block?, chunk.compression == Compression::Zlib);
            self.chunks.push(Packing {
                names: block.len(),
                bytes: chunk.packed.len(),
                is_compressed,
            });
            self.functions.named.push_block(block)?;
        }
        Ok(())
    }

    /// A bare table may be either section, so the vtables in it are told by their mangling.
    pub(crate) fn add_bare_table(&mut self, table: &[u8], limits: &Limits) -> Result<()> {
        self.add_functions(Cursor::new(table), &mut limits.allowance())?;
        for name in self.functions.named.iter() {
            if matches!(split_name(name.bytes()).symbol, [b'_', b'Z', b'T', b'V' | b'C', ..]) {
                self.vtables.named.intern_hashed(name.bytes(), name.guid())?;
            }
        }
        Ok(())
    }

    /// The functions and then the vtables that have this GUID.
    pub(crate) fn names_with(&self, guid: Guid) -> Vec<Vec<u8>> {
        let names = self.functions.named.lookup(guid).chain(self.vtables.named.lookup(guid));
        let mut seen = HashSet::new();
        names.filter(|&name| seen.insert(name)).map(|name| name.bytes().to_vec()).collect()
    }

    /// Keeps the `top` largest groups, or with 0 all.
    pub(crate) fn stats(&self, by: Option<Grouping>, top: usize) -> Stats<'_> {
        let (functions, chunks) = (&self.functions.named, &self.chunks);
        let homes = parallel::map(functions.iter().collect(), |name| match by {
            Some(Grouping::Crate) => outermost_scope(name.bytes()),
            Some(Grouping::Directory) => directory(name.bytes()),
            None => outermost_scope(name.bytes()).or_else(|| directory(name.bytes())),
        });
        let (mut total, mut groups) = (Sizes::default(), BTreeMap::<_, Sizes>::new());
        let mut seen = HashSet::new();
        for ((name, home), packed) in
            functions.iter().zip(homes).zip(packed_sizes(functions, chunks))
        {
            let is_duplicate = !seen.insert(name);
            for sizes in [&mut total, groups.entry(home).or_default()] {
                sizes.names += 1;
                sizes.duplicates += usize::from(is_duplicate);
                sizes.plain_bytes += name.bytes().len() as u64;
                sizes.packed_bytes += packed;
            }
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, sizes)| Reverse(sizes.plain_bytes));
        if top > 0 {
            groups.truncate(top);
        }
        let collisions =
            functions.collisions().map(|guid| (guid, functions.lookup(guid).collect()));
        Stats {
            chunks: chunks.len(),
            compressed_chunks: chunks.iter().filter(|chunk| chunk.is_compressed).count(),
            total,
            collisions: collisions.collect(),
            groups,
        }
    }
}

/// The GUIDs that none of `lists` has a name for, and each name once.
pub(crate) fn distinct<'a>(
    lists: &[&'a NameList],
) -> (BTreeSet<Guid>, impl Iterator<Item = Name<'a>>) {
    let mut unnamed = BTreeSet::from_iter(lists.iter().flat_map(|list| &list.unnamed).copied());
    unnamed.retain(|&guid| lists.iter().all(|list| list.named.first_with(guid).is_none()));
    let mut seen = HashSet::new();
    (
        unnamed,
        lists.iter().flat_map(|list| list.named.iter()).filter(move |&name| seen.insert(name)),
    )
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Grouping {
    /// A Rust name's crate, or a C++ name's outermost namespace or class
    #[value(alias = "namespace")]
    Crate,
    /// The directory in a local name
    Directory,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Sizes {
    pub(crate) names: usize,
    pub(crate) duplicates: usize,
    pub(crate) plain_bytes: u64,
    pub(crate) packed_bytes: u64,
}

pub(crate) struct Stats<'a> {
    pub(crate) chunks: usize,
    pub(crate) compressed_chunks: usize,
    pub(crate) total: Sizes,
    pub(crate) collisions: Vec<(Guid, Vec<Name<'a>>)>,
    /// Largest first. The names that belong to no crate, namespace or directory have `None`.
    pub(crate) groups: Vec<(Option<String>, Sizes)>,
}

fn directory(name: &[u8]) -> Option<String> {
    let (file, _) = split_name(name).file?;
    let directory = memchr::memrchr2(b'/', b'\\', file).map_or(&b"./"[..], |end| &file[..=end]);
    Some(String::from_utf8_lossy(directory).into_owned())
}

/// Each name's share of its chunk, by length. The shares add up to the chunk exactly.
fn packed_sizes(names: &NameTable, chunks: &[Packing]) -> Vec<u64> {
    let mut sizes: Vec<u64> = names.iter().map(|name| name.bytes().len() as u64).collect();
    let mut rest = &mut sizes[..];
    for chunk in chunks {
        let lengths = rest.split_off_mut(..chunk.names).expect("the names come from the chunks");
        let (mut plain, mut packed) = (lengths.iter().sum::<u64>(), chunk.bytes as u64);
        for size in lengths {
            let share = (u128::from(packed) * u128::from(*size) / u128::from(plain)) as u64;
            (plain, packed, *size) = (plain - *size, packed - share, share);
        }
    }
    sizes
}
