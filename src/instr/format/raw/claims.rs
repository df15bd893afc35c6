//! Which record owns which of a segment's counters, where that is not simply one after another.

use std::ops::Range;

use hashbrown::HashMap;

use super::fields::RawRecord;
use super::segment::Segment;
use crate::base::error::Result;
use crate::instr::model::{Part, Records};
use crate::instr::version::Flags;
use crate::names::{Guid, NameId};

/// Holds for every run of a program.
#[derive(Clone, Debug, Default)]
pub(crate) struct Claims {
    /// The ascending positions of the records of weak functions that another definition overrode.
    /// The linker keeps such a record, and points it at the counters of the definition that runs.
    overridden: Vec<usize>,
    /// The bytes of the counter section that belong to no record.
    unclaimed: Vec<Range<usize>>,
}

impl Claims {
    #[inline]
    pub(crate) fn is_overridden(&self, position: usize) -> bool {
        self.overridden.binary_search(&position).is_ok()
    }

    /// The offset in the file of some counters that have run, but belong to no record.
    pub(crate) fn first_unclaimed_run(&self, segment: &Segment<'_>) -> Option<usize> {
        let has_run = |bytes: &[u8]| match segment.counter_size() {
            // A block that ran has a 0, but so has padding. Timestamps are aligned, and the one
            // linker that pads, MSVC's, writes no build id.
            1 => {
                let is_padded = segment.flags.has(Flags::TEMPORAL)
                    || (segment.binary_ids.is_empty() && !bytes.contains(&0xff));
                bytes.contains(&0) && !is_padded
            }
            _ => bytes.iter().fold(0, |union, byte| union | byte) != 0,
        };
        let ran = self.unclaimed.iter().find(|&gap| has_run(&segment.counters.rest()[gap.clone()]));
        ran.map(|gap| segment.counters.offset() + gap.start)
    }
}

/// Finds a segment's `Claims` while its records are read. Records that follow each other without a
/// gap, as nearly all do, cost nothing.
pub(super) struct Survey<'s, 'a> {
    segment: &'s Segment<'a>,
    correlated: &'s [RawRecord],
    claims: Claims,
    has_gaps: bool,
    /// By name and counter offset, the position of the first record.
    firsts: Option<HashMap<(Guid, u64), usize>>,
}

impl<'s, 'a> Survey<'s, 'a> {
    pub(super) fn new(segment: &'s Segment<'a>, correlated: &'s [RawRecord]) -> Self {
        Survey { segment, correlated, claims: Claims::default(), has_gaps: false, firsts: None }
    }

    fn records(&self) -> impl Iterator<Item = RawRecord> {
        self.segment.records().chain(self.correlated.iter().copied())
    }

    /// Takes note of a record whose counters do not start at `frontier`, where the earlier ones
    /// end. Returns whether the record is overridden.
    #[cold]
    pub(super) fn note(&mut self, position: usize, record: &RawRecord, frontier: usize) -> bool {
        if record.counters.offset >= frontier as u64 {
            self.has_gaps = true;
            return false;
        }
        let key = |record: &RawRecord| (record.guid, record.counters.offset);
        let firsts = self.firsts.take().unwrap_or_else(|| {
            let mut firsts = HashMap::new();
            for (position, record) in self.records().enumerate() {
                firsts.entry(key(&record)).or_insert(position);
            }
            firsts
        });
        let is_overridden = self.firsts.insert(firsts)[&key(record)] != position;
        self.claims.overridden.extend(is_overridden.then_some(position));
        is_overridden
    }

    pub(super) fn finish(mut self, frontier: usize) -> Claims {
        let (length, size) = (self.segment.counters.rest().len(), self.segment.counter_size());
        if self.has_gaps || frontier < length {
            let owners =
                self.records().enumerate().filter(|(at, _)| !self.claims.is_overridden(*at));
            let mut owned =
                Vec::from_iter(owners.filter_map(|(_, it)| it.counters.within(length, size)));
            owned.sort_unstable_by_key(|bytes| bytes.start);
            let mut end = 0;
            for bytes in owned.into_iter().chain(std::iter::once(length..length)) {
                self.claims.unclaimed.extend((end < bytes.start).then_some(end..bytes.start));
                end = end.max(bytes.end);
            }
        }
        self.claims
    }
}

impl RawRecord {
    /// Starts the record of a function that never ran. `timestamp_slots` of its counters are no counts.
    pub(crate) fn push_idle(
        &self,
        name: NameId,
        timestamp_slots: usize,
        records: &mut Records,
    ) -> Result<()> {
        let counters = (self.counters.count as usize).saturating_sub(timestamp_slots).max(1);
        records.push(name, self.hash, std::iter::repeat_n(0, counters))?;
        records.attach_blank(Part::Bitmap, self.bitmap.count as usize)
    }
}
