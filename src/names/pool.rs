//! The names of all inputs of a merge, each stored once and shared between threads.

use std::sync::{Arc, RwLock};

use hashbrown::HashMap;

use super::codec::Chunk;
use super::{NameId, NameTable};
use crate::error::Result;
use crate::guid::Guid;
use crate::parallel::{self, Unpoisoned};

/// Once the cache holds this many bytes it starts afresh.
const CHUNK_CACHE_BYTES: usize = 256 << 20;
/// Less than this is inflated sooner than other threads wake up.
const PARALLEL_BYTES: u64 = 8 << 20;
/// Names looked up under one lock, so that a thread with new names does not wait long.
const BATCH: usize = 512;

type ChunkNames = Arc<[(Guid, NameId)]>;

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
        let block = chunk.decode()?;
        let guids: Vec<Guid> = block.iter().map(|name| name.guid()).collect();
        let ids = self.table.write().unpoisoned().intern_block(block)?;
        let names: ChunkNames = guids.into_iter().zip(ids).collect();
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

    /// Interns names that come with a claimed GUID. Gives `None` for each whose claim is false.
    /// Only new names need hashing.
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
        let mut ids = self.with_table(|table| table.find_each(names));
        let new: Vec<usize> = (0..names.len()).filter(|&at| ids[at].is_none()).collect();
        if new.is_empty() {
            return Ok(ids);
        }
        let guids = Guid::of_each(&new.iter().map(|&at| names[at].1).collect::<Vec<_>>());
        let mut table = self.table.write().unpoisoned();
        for (at, guid) in new.into_iter().zip(guids) {
            let (claimed, name) = names[at];
            if claimed == guid {
                ids[at] = Some(table.intern_hashed(name, guid)?);
            }
        }
        Ok(ids)
    }
}
