//! The names of all inputs of a merge, each stored once and shared between threads.

use std::sync::{Arc, RwLock};

use hashbrown::HashMap;

use super::codec::Chunk;
use super::table::NameBlock;
use super::{Guid, NameId, NameTable};
use crate::base::error::Result;
use crate::base::parallel::{self, Unpoisoned};
use crate::base::prefetch;

/// Once the cache holds this many bytes it starts afresh.
const CHUNK_CACHE_BYTES: usize = 256 << 20;
/// Less than this is inflated sooner than other threads wake up.
const PARALLEL_BYTES: u64 = 8 << 20;
/// Names looked up under one lock, so that a thread with new names does not wait long.
const BATCH: usize = 512;

/// A name in the pool. Packed, since a large input has one for each of a million names.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct KnownName {
    pub(crate) guid: Guid,
    pub(crate) id: NameId,
}

pub(crate) type ChunkNames = Arc<[KnownName]>;

#[derive(Default)]
struct ChunkCache {
    by_bytes: HashMap<Box<[u8]>, ChunkNames>,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct NamePool {
    table: RwLock<NameTable>,
    /// Binaries share object files, and so chunks. A lone input has nothing to share.
    cache: Option<RwLock<ChunkCache>>,
}

impl NamePool {
    pub(crate) fn caching_chunks() -> NamePool {
        NamePool { table: RwLock::default(), cache: Some(RwLock::default()) }
    }

    pub(crate) fn with_table<T>(&self, read: impl FnOnce(&NameTable) -> T) -> T {
        read(&self.table.read().unpoisoned())
    }

    pub(crate) fn into_table(self) -> NameTable {
        self.table.into_inner().unpoisoned()
    }

    pub(crate) fn intern(&self, name: &[u8]) -> Result<NameId> {
        self.table.write().unpoisoned().intern(name)
    }

    /// Makes room for `names` in all.
    pub(crate) fn expect(&self, names: usize) {
        if self.with_table(NameTable::len) < names {
            let mut table = self.table.write().unpoisoned();
            let missing = names.saturating_sub(table.len());
            table.reserve(missing);
        }
    }

    /// Interns the names of each chunk.
    pub(crate) fn intern_chunks(&self, chunks: Vec<Chunk<'_>>) -> Vec<Result<ChunkNames>> {
        if chunks.iter().map(|chunk| chunk.plain_size).sum::<u64>() < PARALLEL_BYTES {
            return chunks.into_iter().map(|chunk| self.intern_chunk(chunk)).collect();
        }
        let intern_all = |chunks: &[Chunk]| -> Vec<_> {
            chunks.iter().map(|&chunk| self.intern_chunk(chunk)).collect()
        };
        parallel::map(chunks.chunks(8).collect(), intern_all).into_iter().flatten().collect()
    }

    fn intern_chunk(&self, chunk: Chunk<'_>) -> Result<ChunkNames> {
        let cached = |cache: &RwLock<ChunkCache>| {
            cache.read().unpoisoned().by_bytes.get(chunk.packed).cloned()
        };
        if let Some(names) = self.cache.as_ref().and_then(cached) {
            return Ok(names);
        }
        let names: ChunkNames = self.intern_block(chunk.decode()?)?.into();
        if let Some(cache) = &self.cache {
            let mut cache = cache.write().unpoisoned();
            if cache.bytes > CHUNK_CACHE_BYTES {
                *cache = ChunkCache::default();
            }
            cache.bytes += chunk.packed.len() + size_of_val(&*names);
            cache.by_bytes.insert(chunk.packed.into(), names.clone());
        }
        Ok(names)
    }

    /// A block whose names are all new moves into the table as it is.
    fn intern_block(&self, block: NameBlock) -> Result<Vec<KnownName>> {
        if self.with_table(|table| table.has_any(&block.guids)) {
            return self.intern_all(&block.iter().collect::<Vec<_>>());
        }
        let guids = block.guids.clone();
        let ids = self.table.write().unpoisoned().intern_block(block)?;
        Ok(guids.into_iter().zip(ids).map(|(guid, id)| KnownName { guid, id }).collect())
    }

    /// Interns names whose GUIDs are right. Only the new ones are copied, and outside the lock.
    pub(crate) fn intern_all(&self, names: &[(Guid, &[u8])]) -> Result<Vec<KnownName>> {
        let known = self.with_table(|table| table.find_each(names));
        let new = names.iter().zip(&known).filter(|(_, id)| id.is_none());
        let new = NameBlock::copy_of(new.map(|(&name, _)| name))?;
        let mut new_ids = match new.len() {
            0 => Vec::new().into_iter(),
            _ => self.table.write().unpoisoned().intern_block(new)?.into_iter(),
        };
        let name = |(&(guid, _), known): (&(Guid, _), Option<NameId>)| KnownName {
            guid,
            id: known.or_else(|| new_ids.next()).expect("each new name got an id"),
        };
        Ok(names.iter().zip(known).map(name).collect())
    }

    /// Interns names that come with a claimed GUID. Gives `None` for each whose claim is false.
    pub(crate) fn intern_claimed(&self, names: &[(Guid, &[u8])]) -> Result<Vec<Option<NameId>>> {
        self.expect(names.len());
        let batches = names.chunks(BATCH);
        let batches: Vec<_> = if names.len() > 400 * BATCH {
            parallel::map(batches.collect(), |batch| self.intern_batch(batch))
        } else {
            batches.map(|batch| self.intern_batch(batch)).collect()
        };
        Ok(batches.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    fn intern_batch(&self, names: &[(Guid, &[u8])]) -> Result<Vec<Option<NameId>>> {
        let bytes: Vec<_> = names.iter().map(|&(_, name)| name).collect();
        bytes.iter().for_each(|name| prefetch::slice(name));
        let hashed: Vec<_> = Guid::of_each(&bytes).into_iter().zip(bytes).collect();
        let is_true = |at: usize| hashed[at].0 == names[at].0;
        let sound: Vec<_> =
            (0..names.len()).filter(|&at| is_true(at)).map(|at| names[at]).collect();
        let mut ids = self.intern_all(&sound)?.into_iter().map(|name| name.id);
        Ok((0..names.len()).map(|at| is_true(at).then(|| ids.next()).flatten()).collect())
    }
}
