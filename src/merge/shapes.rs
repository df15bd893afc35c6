//! The shapes that a merge knows, shared between its threads and bounded in memory.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::num::NonZeroU64;
use std::sync::{Mutex, RwLock};

use hashbrown::{HashMap, HashSet};

use super::shape::{Shape, Signature, Sum};
use crate::bytes::Cursor;
use crate::format::raw::Segment;
use crate::parallel::Unpoisoned;
use crate::profile::{MAX_COUNT, Records};

/// Past either of these, the oldest shapes are folded into the total early.
const MAX_BYTES: usize = 512 << 20;
const MAX_SHAPES: usize = 256;

struct Entry {
    shape: Shape,
    /// By worker. A worker takes its sum out to add to it.
    sums: Mutex<HashMap<usize, Sum>>,
}

impl Entry {
    fn bytes(&self) -> usize {
        let (shape, each_sum) = self.shape.footprint();
        shape + each_sum * self.sums.lock().unpoisoned().len().max(1)
    }
}

/// A shape that takes no more runs.
pub(super) struct Retired(Entry);

impl Retired {
    pub(super) fn into_records(self) -> impl Iterator<Item = Records> {
        let Entry { shape, sums } = self.0;
        let records = move |sum| shape.records_of(sum).expect("the shape's first run had as many");
        sums.into_inner().unpoisoned().into_values().map(records)
    }
}

pub(super) struct Shapes {
    /// Oldest first.
    entries: RwLock<VecDeque<Entry>>,
    /// Digests of the signatures met so far.
    met: Mutex<HashSet<u64>>,
    pub(super) max_shapes: usize,
}

impl Default for Shapes {
    fn default() -> Shapes {
        Shapes { entries: RwLock::default(), met: Mutex::default(), max_shapes: MAX_SHAPES }
    }
}

impl Shapes {
    /// A shape is a copy of most of a file, so it is made only for a binary that comes up again.
    pub(super) fn is_worth_keeping(&self, segment: &Segment<'_>) -> bool {
        Signature::of(segment).is_some_and(|signature| {
            let mut met = self.met.lock().unpoisoned();
            let digest = met.hasher().hash_one(signature);
            !met.insert(digest)
        })
    }

    /// Offers shapes whose run has been committed, and returns those that must make way.
    pub(super) fn publish(&self, shapes: Vec<Shape>) -> Vec<Retired> {
        let mut retired = Vec::new();
        for shape in shapes {
            let mut entries = self.entries.write().unpoisoned();
            if entries.iter().any(|entry| entry.shape.is_same_as(&shape)) {
                continue;
            }
            entries.push_back(Entry { shape, sums: Mutex::default() });
            let is_too_large = |entries: &VecDeque<Entry>| {
                entries.len() > 1 && entries.iter().map(Entry::bytes).sum::<usize>() > MAX_BYTES
            };
            while entries.len() > self.max_shapes || is_too_large(&entries) {
                retired.extend(entries.pop_front().map(Retired));
            }
        }
        retired
    }

    pub(super) fn take_all(&self) -> Vec<Retired> {
        self.entries.write().unpoisoned().drain(..).map(Retired).collect()
    }

    /// Adds a raw file to `worker`'s sums if all its segments are sound runs of known shapes.
    /// Otherwise adds nothing, and leaves it to the general path to read the file or say why not.
    pub(super) fn try_add(&self, bytes: &[u8], weight: NonZeroU64, worker: usize) -> bool {
        let entries = self.entries.read().unpoisoned();
        let mut file = Cursor::new(bytes);
        let mut flags = None;
        let mut next_run = || {
            let segment = Segment::parse(&mut file).ok()?;
            // Segments that were instrumented in different ways deserve the general path's warning.
            if !segment.counters.is_empty() && *flags.get_or_insert(segment.flags) != segment.flags
            {
                return None;
            }
            let signature = Signature::of(&segment)?;
            let mut candidates = entries.iter().filter(|entry| entry.shape.signature == signature);
            let (entry, slide) =
                candidates.find_map(|entry| Some((entry, entry.shape.compare(&segment)?)))?;
            let run = entry.shape.check(segment, slide, &mut file)?;
            file.skip_zeros();
            Some((entry, run, file.is_empty()))
        };
        let mut runs = Vec::new();
        // One binary can have several segments in a file, so their growth counts together.
        let mut growth = 0u64;
        let mut headroom = MAX_COUNT;
        loop {
            let Some((entry, run, is_last)) = next_run() else { return false };
            growth = growth.saturating_add(run.bound.saturating_mul(weight.get()));
            headroom = entry
                .sums
                .lock()
                .unpoisoned()
                .get(&worker)
                .map_or(headroom, |sum| sum.headroom.min(headroom));
            runs.push((entry, run));
            if is_last {
                break;
            }
        }
        if growth > headroom {
            return false;
        }
        for (entry, run) in runs {
            let sum = entry.sums.lock().unpoisoned().remove(&worker);
            let mut sum = sum.unwrap_or_else(|| entry.shape.new_sum());
            sum.add(run, weight.get());
            entry.sums.lock().unpoisoned().insert(worker, sum);
        }
        true
    }
}
