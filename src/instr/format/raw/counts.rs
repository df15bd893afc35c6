//! A raw record's counters and bitmap, checked against the sections that they lie in.

use std::ops::Range;

use super::fields::{Extent, RawRecord};
use super::segment::Segment;
use crate::base::bytes::ByteOrder;
use crate::base::error::{Error, Result};
use crate::base::limits::RAISE_LIMIT;
use crate::instr::format::Reader;
use crate::instr::model::Records;
use crate::instr::version::Flags;
use crate::names::{Guid, NameId};

/// No program counts past this; such a counter was overwritten.
pub(crate) const ABSURD_COUNT: u64 = 1 << 56;
/// How many times over the records may claim what a segment stores. A linker makes a few records
/// share counters; a crafted file could make all do so, and take quadratic time.
const MAX_SHARING: u64 = 64;

pub(super) struct Counts<'s, 'a> {
    segment: &'s Segment<'a>,
    /// Where the segment's counters start among all that are stored.
    base: usize,
    /// No record has any counters past this byte of the section yet.
    frontier: usize,
    claimable: u64,
    must_look_for_absurd_counts: bool,
    /// The timestamps of a temporal profile.
    pub(super) first_calls: Vec<(u64, Guid)>,
}

impl<'s, 'a> Counts<'s, 'a> {
    /// Converts the whole counter section in one go.
    pub(super) fn store(
        segment: &'s Segment<'a>,
        reader: &Reader<'_>,
        records: &mut Records,
    ) -> Result<Self> {
        let (bytes, order) = (segment.counters.rest(), segment.fields.machine.order);
        let (words, mut union) = (bytes.as_chunks::<8>().0.iter(), 0);
        let mut note = |count: u64| {
            union |= count;
            count
        };
        let base = match (segment.counter_size(), order) {
            (1, _) => records.store_counters(bytes.iter().map(|&byte| u64::from(byte == 0))),
            (_, ByteOrder::Little) => {
                records.store_counters(words.map(|&word| note(u64::from_le_bytes(word))))
            }
            (_, ByteOrder::Big) => {
                records.store_counters(words.map(|&word| note(u64::from_be_bytes(word))))
            }
        }?;
        let stored = bytes.len() / segment.counter_size()
            + segment.bitmaps.rest().len()
            + segment.records().len();
        Ok(Counts {
            segment,
            base,
            frontier: 0,
            claimable: (MAX_SHARING * stored as u64).max(reader.limits.granted_bytes() / 8),
            must_look_for_absurd_counts: union > ABSURD_COUNT && !reader.allows_absurd_counts,
            first_calls: Vec::new(),
        })
    }

    /// Starts a record and adds all but its value sites. It is inlined, and what is rare is not.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        name: NameId,
        record: &RawRecord,
        records: &mut Records,
        reader: &mut Reader<'_>,
    ) -> Result<()> {
        let segment = self.segment;
        let (section, size) = (segment.counters.rest(), segment.counter_size());
        let mut bytes =
            record.counters.within(section.len(), size).ok_or_else(|| outside("counters"))?;
        let [calls, sizes, vtables] = record.sites;
        let sites = u64::from(calls) + u64::from(sizes) + u64::from(vtables);
        let claimed =
            u64::from(record.counters.count) + u64::from(record.bitmap.count) + sites / MAX_SHARING;
        self.claimable = self.claimable.checked_sub(claimed).ok_or_else(oversharing)?;
        let mut timestamp = 0;
        if segment.flags.has(Flags::TEMPORAL) && bytes.len() >= 8 {
            timestamp = segment.fields.machine.order.uint(&section[bytes.start..][..8]);
            bytes.start += 8;
        }
        if bytes.is_empty() {
            return Err(Error::malformed("it has no counters"));
        }
        let shift = size.trailing_zeros();
        let counters = self.base + (bytes.start >> shift)..self.base + (bytes.end >> shift);
        if self.must_look_for_absurd_counts {
            self.refuse_absurd_counts(records.stored_counters(counters.clone()), &bytes)?;
        }
        records.push_stored(name, record.hash, counters, bytes.start < self.frontier)?;
        self.frontier = self.frontier.max(bytes.end);

        if !segment.uniform_counters.is_empty() {
            let bits = self.uniformity(
                Extent { offset: record.uniform_offset, ..record.counters },
                records.get(records.len() - 1).counters,
            );
            records.attach_uniformity(&bits.ok_or_else(|| outside("uniform counters"))?)?;
        }
        if record.bitmap.count > 0 {
            self.add_bitmap(record.bitmap, records, reader)?;
        }
        if timestamp != 0 && timestamp != u64::MAX {
            self.first_calls.push((timestamp, record.guid));
        }
        Ok(())
    }

    fn refuse_absurd_counts(&self, counters: &[u64], bytes: &Range<usize>) -> Result<()> {
        let Some(index) = counters.iter().position(|&count| count > ABSURD_COUNT) else {
            return Ok(());
        };
        let cause = format!(
            "counter {index} is {}, more than the 2^56 that a run can reach",
            counters[index]
        );
        Err(Error::malformed(cause)
            .at(self.segment.counters.offset() + bytes.start + 8 * index)
            .help_each(
                "something overwrote the counter; run the program again",
                "something overwrote the counter; `merge --salvage` drops only this function",
            ))
    }

    fn add_bitmap(
        &self,
        bitmap: Extent,
        records: &mut Records,
        reader: &mut Reader<'_>,
    ) -> Result<()> {
        let section = self.segment.bitmaps.rest();
        if let Some(range) = bitmap.within(section.len(), 1) {
            return records.attach_bitmap(section[range].iter().copied());
        }
        reader.forgive(outside("bitmaps"), |salvage| salvage.without_bitmap += 1)?;
        records.attach_bitmap(std::iter::repeat_n(0, bitmap.count as usize))
    }

    /// A bit per counter, set if whole waves of GPU lanes made at least 90% of its count.
    fn uniformity(&self, extent: Extent, counters: &[u64]) -> Option<Vec<u8>> {
        let section = self.segment.uniform_counters.rest();
        let uniform = section[extent.within(section.len(), 8)?].as_chunks::<8>().0;
        let mut bits = vec![0xff; counters.len().div_ceil(8)];
        for (index, (&count, word)) in counters.iter().zip(uniform).enumerate() {
            if u128::from(self.segment.fields.machine.order.uint(word)) * 10 < u128::from(count) * 9
            {
                bits[index / 8] &= !(1 << (index % 8));
            }
        }
        Some(bits)
    }
}

#[cold]
fn outside(what: &str) -> Error {
    Error::malformed(format!("its {what} lie outside their section"))
}

#[cold]
fn oversharing() -> Error {
    Error::too_large(format!(
        "the records claim over {MAX_SHARING} times the counters that the file holds"
    ))
    .help_each(RAISE_LIMIT[0], RAISE_LIMIT[1])
}
