//! The fast path of a merge: what all runs of one binary have in common, and their running sum.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::site_totals::SiteTotals;
use crate::bytes::{ByteOrder, Cursor};
use crate::format::RawVersion;
use crate::format::raw::{
    ABSURD_COUNT, Addresses, Machine, NamedSegment, RawRecord, RecordLayout, Segment,
};
use crate::names::NameId;
use crate::profile::{Flags, MAX_COUNT, Records, ValueCount, ValueKind};

/// Enough to tell most binaries apart. It only picks candidates; bytes decide.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    version: RawVersion,
    flags: Flags,
    layout: RecordLayout,
    binary_ids: Vec<u8>,
    /// Of the records, counters, bitmaps and names.
    sizes: [usize; 4],
}

impl Signature {
    /// `None` for segments whose counters are not simply summed.
    pub(super) fn of(segment: &Segment<'_>) -> Option<Signature> {
        let is_summed = !segment.flags.has(Flags::TEMPORAL) && segment.uniform_counters.is_empty();
        let sections = [segment.records, segment.counters, segment.bitmaps, segment.names];
        is_summed.then(|| Signature {
            version: segment.spec.version,
            flags: segment.flags,
            layout: segment.layout,
            binary_ids: segment.binary_ids.rest().to_vec(),
            sizes: sections.map(|section| section.rest().len()),
        })
    }
}

pub(super) struct Shape {
    pub(super) signature: Signature,
    names: Vec<u8>,
    vtable_names: Vec<u8>,
    /// The record section of the run that the shape was made from, and its header's deltas.
    template: Vec<u8>,
    deltas: [u64; 3],
    addresses: Addresses,
    /// The offset in `template` of some function pointer that is not 0.
    witness: Option<usize>,
    records: Vec<(NameId, RawRecord)>,
    /// The site counts of the records that have a value block.
    blocks: Vec<[u16; 3]>,
}

/// A segment that has passed all checks, so adding it cannot fail.
pub(super) struct Run<'a> {
    segment: Segment<'a>,
    /// No counter is larger.
    pub(super) bound: u64,
    entries: Vec<ValueCount>,
    /// Each site that has entries, and where they lie.
    sites: Vec<(usize, Range<usize>)>,
}

impl Shape {
    /// For a segment that has a `Signature`.
    pub(super) fn new(named: &NamedSegment<'_, '_>) -> Shape {
        let segment = named.segment;
        let names = (named.first_row..named.records.len()).map(|row| named.records.key(row).0);
        let witness = segment.records().position(|record| record.address != 0);
        Shape {
            signature: Signature::of(segment).expect("only summed segments get a shape"),
            names: segment.names.rest().to_vec(),
            vtable_names: segment.vtable_names.rest().to_vec(),
            template: segment.records.rest().to_vec(),
            deltas: segment.deltas(),
            addresses: Addresses::of(segment),
            witness: witness.map(|index| index * segment.layout.size + segment.layout.function),
            records: names.zip(segment.records().chain(named.correlated.iter().copied())).collect(),
            blocks: segment
                .records()
                .filter(RawRecord::has_sites)
                .map(|record| record.sites)
                .collect(),
        }
    }

    pub(super) fn names_mut(&mut self) -> impl Iterator<Item = &mut NameId> {
        self.records.iter_mut().map(|(name, _)| name)
    }

    /// The bytes that the shape takes, and that each of its sums does.
    pub(super) fn footprint(&self) -> (usize, usize) {
        (
            self.names.len() + self.template.len() + size_of_val(&self.records[..]),
            8 * self.counter_count(),
        )
    }

    fn counter_size(&self) -> usize {
        if self.signature.flags.has(Flags::SINGLE_BYTE) { 1 } else { 8 }
    }

    fn counter_count(&self) -> usize {
        self.signature.sizes[1] / self.counter_size()
    }

    pub(super) fn is_same_as(&self, other: &Shape) -> bool {
        let key = |&(name, record): &(NameId, RawRecord)| {
            (name, record.hash, record.counters, record.sites)
        };
        self.signature == other.signature
            && self.records.iter().map(key).eq(other.records.iter().map(key))
    }

    /// If `segment` is a run of this binary, how far its functions lie from the template's:
    /// `Some(None)` if not all by the same distance.
    pub(super) fn compare(&self, segment: &Segment<'_>) -> Option<Option<u64>> {
        let (layout, records) = (&self.signature.layout, segment.records.rest());
        let machine = layout.machine;
        let ([counters_delta, other_deltas @ ..], known) = (segment.deltas(), self.deltas);
        let counters_slide = machine.wrap(counters_delta.wrapping_sub(known[0]));
        let uses_bitmaps = !segment.bitmaps.is_empty();
        if (layout.is_relative && counters_slide != 0)
            || (uses_bitmaps && other_deltas[0] != known[1])
        {
            return None;
        }
        let pointers = |at| (machine.pointer(records, at), machine.pointer(&self.template, at));
        let slide =
            self.witness.map(pointers).map_or(0, |(new, old)| machine.wrap(new.wrapping_sub(old)));
        let mut mask = vec![0xff; layout.size];
        let moving = [
            Some(layout.function),
            Some(layout.values),
            (!layout.is_relative).then_some(layout.counters),
        ];
        for at in moving.into_iter().flatten() {
            mask[at..at + machine.pointer_size].fill(0);
        }
        let mask = mask.repeat(BLOCK);
        let mut have_functions_moved_alike = true;
        for (new, old) in records.chunks(mask.len()).zip(self.template.chunks(mask.len())) {
            let moved_by = |at, slide| have_moved_by(slide, at, layout, new, old);
            let differs = dispatch!(Level::new(), _ => differs_under(&mask, new, old));
            if differs || (!layout.is_relative && !moved_by(layout.counters, counters_slide)) {
                return None;
            }
            have_functions_moved_alike &=
                self.blocks.is_empty() || moved_by(layout.function, slide);
        }
        (segment.names.rest() == self.names && segment.vtable_names.rest() == self.vtable_names)
            .then_some(have_functions_moved_alike.then_some(slide))
    }

    /// Checks the rest of a segment that `compare` accepted; `file` is at its value data.
    pub(super) fn check<'a>(
        &self,
        segment: Segment<'a>,
        slide: Option<u64>,
        file: &mut Cursor<'a>,
    ) -> Option<Run<'a>> {
        let machine = segment.layout.machine;
        let words = segment.counters.rest().as_chunks().0;
        let bound = match self.counter_size() {
            1 => 1,
            _ => machine.order.uint(&dispatch!(Level::new(), _ => union_of(words)).to_ne_bytes()),
        };
        if bound > ABSURD_COUNT {
            return None;
        }
        let own = match slide {
            Some(_) => Addresses::of_vtables(&segment),
            None => Addresses::of(&segment),
        };
        let translate = |kind, entry: ValueCount| match (kind, slide) {
            (ValueKind::CallTarget, Some(slide))
                if entry.value != 0 && machine.wrap(entry.value) == entry.value =>
            {
                let value = machine.wrap(entry.value.wrapping_sub(slide));
                self.addresses.translate(kind, ValueCount { value, ..entry })
            }
            _ => own.translate(kind, entry),
        };
        let mut run = Run { segment, bound, entries: Vec::new(), sites: Vec::new() };
        let mut first_site = 0;
        for &sites in &self.blocks {
            let block = Segment::next_values(file, sites).ok()?;
            for kind in ValueKind::ALL {
                if block.has_entries(kind) {
                    for (site, entries) in (first_site..)
                        .zip(block.sites(kind))
                        .filter(|(_, entries)| entries.len() > 0)
                    {
                        let start = run.entries.len();
                        run.entries.extend(entries.map(|entry| translate(kind, entry)));
                        run.sites.push((site, start..run.entries.len()));
                    }
                }
                first_site += block.site_count(kind);
            }
        }
        Some(run)
    }

    pub(super) fn new_sum(&self) -> Sum {
        Sum {
            counters: vec![0; self.counter_count()],
            bitmaps: vec![0; self.signature.sizes[2]],
            sites: SiteTotals::default(),
            headroom: MAX_COUNT,
        }
    }

    /// A sum as the records that the general path would have added up.
    pub(super) fn records_of(&self, sum: Sum) -> crate::error::Result<Records> {
        const CHECKED: &str = "the general path read these extents";
        let size = self.counter_size();
        let mut sites = sum.sites.into_sorted();
        let mut site_numbers = 0..;
        let mut records = Records::default();
        for (name, record) in &self.records {
            let bytes = record.counters.within(self.signature.sizes[1], size).expect(CHECKED);
            records.push(
                *name,
                record.hash,
                sum.counters[bytes.start / size..bytes.end / size].iter().copied(),
            )?;
            let bitmap = record.bitmap.within(sum.bitmaps.len(), 1).expect(CHECKED);
            records.attach_bitmap(sum.bitmaps[bitmap].iter().copied())?;
            for kind in ValueKind::ALL {
                for site in site_numbers.by_ref().take(record.sites[kind as usize].into()) {
                    records.attach_site(kind, sites.take(site))?;
                }
            }
        }
        Ok(records)
    }
}

/// Records compared in one go, so that the passes over them share the first-level cache.
const BLOCK: usize = 64;

/// One thread's sum of a binary's runs, in the order of the file's own sections.
pub(super) struct Sum {
    counters: Vec<u64>,
    bitmaps: Vec<u8>,
    sites: SiteTotals,
    /// How much any counter can still grow without reaching the limit.
    pub(super) headroom: u64,
}

impl Sum {
    /// The caller has checked that `run.bound * weight` is within the headroom.
    pub(super) fn add(&mut self, mut run: Run<'_>, weight: u64) {
        self.headroom -= run.bound * weight;
        let (segment, totals) = (&run.segment, &mut self.counters[..]);
        let bytes = segment.counters.rest();
        let words = bytes.as_chunks::<8>().0;
        match (segment.counter_size(), segment.layout.machine.order, weight) {
            (1, ..) => add_each(totals, bytes, |&byte| if byte == 0 { weight } else { 0 }),
            (_, ByteOrder::Little, 1) => {
                dispatch!(Level::new(), _ => add_each(totals, words, |&word| u64::from_le_bytes(word)));
            }
            (_, order, _) => add_each(totals, words, |word| order.uint(word) * weight),
        }
        self.bitmaps
            .iter_mut()
            .zip(segment.bitmaps.rest())
            .for_each(|(total, byte)| *total |= byte);
        for (site, entries) in run.sites {
            self.sites.add(site, &mut run.entries[entries], weight);
        }
    }
}

/// Whether the pointer at `at` in each of the `new` records is `slide` past that in `old`, or 0
/// in both.
fn have_moved_by(slide: u64, at: usize, layout: &RecordLayout, new: &[u8], old: &[u8]) -> bool {
    #[inline(always)]
    fn on(machine: Machine, slide: u64, stride: usize, new: &[u8], old: &[u8]) -> bool {
        let (mut at, mut differences) = (0, 0);
        while at < new.len() {
            let old = machine.pointer(old, at);
            let expected = machine.wrap(old.wrapping_add(slide)) * u64::from(old != 0);
            differences |= machine.pointer(new, at) ^ expected;
            at += stride;
        }
        differences == 0
    }
    const USUAL: Machine = Machine { order: ByteOrder::Little, pointer_size: 8 };
    match layout.machine {
        USUAL => on(USUAL, slide, layout.size, &new[at..], &old[at..]),
        other => on(other, slide, layout.size, &new[at..], &old[at..]),
    }
}

// These are inlined so that `dispatch!` compiles them for each instruction set.

#[inline(always)]
fn differs_under(mask: &[u8], a: &[u8], b: &[u8]) -> bool {
    mask.iter().zip(a).zip(b).fold(0, |bits, ((mask, a), b)| bits | (mask & (a ^ b))) != 0
}

#[inline(always)]
fn union_of(words: &[[u8; 8]]) -> u64 {
    words.iter().fold(0, |bits, &word| bits | u64::from_ne_bytes(word))
}

#[inline(always)]
fn add_each<T>(totals: &mut [u64], items: &[T], count: impl Fn(&T) -> u64) {
    totals.iter_mut().zip(items).for_each(|(total, item)| *total += count(item));
}
