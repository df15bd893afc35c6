//! The function records of an instrumented image.

use object::{BinaryFormat, Object, ObjectSegment};

use super::{Image, Part, in_member};
use crate::base::bytes::Cursor;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::instr::format::raw::{Extent, RawRecord, RecordFields};
use crate::instr::version::{Flags, RawSpec};
use crate::names::NameTable;

/// Where a build keeps its records and names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// In memory, from where each run copies them to its profile.
    Loaded,
    /// In sections that are never loaded: `-profile-correlate=binary`.
    Unloaded,
}

#[derive(Debug, Default)]
pub(crate) struct RecordTable {
    /// Has a name for each record.
    pub(crate) names: NameTable,
    /// In a linked image, extents count from the start of its counters and bitmaps.
    pub(crate) records: Vec<RawRecord>,
    /// The raw version whose layout the records have, if they came from a section.
    pub(crate) spec: Option<&'static RawSpec>,
}

impl Placement {
    fn parts(self) -> (Part, Part) {
        match self {
            Placement::Loaded => (Part::Names, Part::Records),
            Placement::Unloaded => (Part::CorrelatedNames, Part::CorrelatedRecords),
        }
    }
}

/// Skips the zero words that linkers and the Windows runtime put around records.
pub(crate) fn next_record(section: &mut Cursor<'_>) -> bool {
    while section.skip_if(&[0; 8]) {}
    section.rest().iter().any(|&byte| byte != 0)
}

impl Image<'_> {
    /// Whether the debug information is worth searching for records.
    pub(crate) fn may_have_probes(&self) -> Result<bool> {
        Ok(match self.version_word()? {
            Some((_, flags)) => flags.has(Flags::NEEDS_DEBUG_INFO),
            // A file of debug information alone no longer has the flags.
            None => self.sections(Part::Counters).next().is_some() && !self.has(Part::Records),
        })
    }

    pub(super) fn record_tables(&self, limits: &Limits) -> Result<Vec<RecordTable>> {
        if self.has(Part::Names)
            && !self.has(Part::Records)
            && self.file.format() == BinaryFormat::Pe
        {
            return Err(Error::unsupported("the linker merged the function records into .data")
                .help("name the object files or static library, or a raw profile of the program"));
        }
        #[cfg_attr(not(feature = "cli"), allow(unused_mut))]
        let mut tables = vec![
            self.record_table(Placement::Loaded, limits),
            self.record_table(Placement::Unloaded, limits),
        ];
        if self.may_have_probes()? {
            #[cfg(feature = "cli")]
            tables.push(self.probes(limits).and_then(|probes| probes.into_table()));
        }
        tables.into_iter().collect::<Result<_>>().map_err(|error| in_member(error, self.member))
    }

    pub(crate) fn record_table(
        &self,
        placement: Placement,
        limits: &Limits,
    ) -> Result<RecordTable> {
        let (names, records) = placement.parts();
        let packed = self.sections(names).map(|section| section.contents);
        let names = NameTable::from_packed(packed, limits)?;
        if !self.has(records) {
            return Ok(RecordTable { names, ..RecordTable::default() });
        }
        // Without the version word, the newest layout that makes sense of the records is taken.
        let specs = match self.version_word()? {
            Some((spec, _)) => std::slice::from_ref(spec),
            None => RawSpec::all(),
        };
        let mut fallback = None;
        for spec in specs.iter().rev() {
            match self.decode(placement, spec, &names) {
                Some(records) if self.accounts_for_sections(&records) => {
                    return Ok(RecordTable { names, records, spec: Some(spec) });
                }
                Some(records) => drop(fallback.get_or_insert((records, spec))),
                None => {}
            }
        }
        let (records, spec) = fallback.ok_or_else(|| {
            Error::malformed("the function records fit neither the names nor any known layout")
                .help(
                    "link only objects from one LLVM release; if that is a new one, update pgokit",
                )
        })?;
        Ok(RecordTable { names, records, spec: Some(spec) })
    }

    /// Nothing if the sections do not hold records of this layout with these names.
    fn decode(
        &self,
        placement: Placement,
        spec: &RawSpec,
        names: &NameTable,
    ) -> Option<Vec<RawRecord>> {
        let fields = RecordFields::new(spec, self.machine);
        let (counters, bitmaps) = (self.span(Part::Counters).start, self.span(Part::Bitmaps).start);
        let fix_up = self.fix_up();
        let mut records = Vec::new();
        let mut padded = Vec::new();
        for section in self.sections(placement.parts().1) {
            let mut rest = section.contents;
            while next_record(&mut rest) {
                let position = (rest.offset() - section.contents.offset()) as u64;
                // A section's last record may lack its padding.
                let size = fields.size.min(rest.rest().len()).max(fields.size - 4);
                rest.take(size as u64, "").ok()?.clone_into(&mut padded);
                padded.resize(fields.size, 0);
                let mut record = fields.decode(&padded);
                names.first_with(record.guid).filter(|_| record.counters.count > 0)?;
                let resolve = |extent: &mut Extent, start: u64| {
                    let address = match placement {
                        Placement::Loaded if fields.is_relative => {
                            section.address.wrapping_add(position).wrapping_add(extent.offset)
                        }
                        _ => fix_up(extent.offset),
                    };
                    extent.offset = self.machine.wrap(address.wrapping_sub(start));
                };
                resolve(&mut record.counters, counters);
                resolve(&mut record.bitmap, bitmaps);
                records.push(record);
            }
        }
        Some(records)
    }

    /// From a stored pointer to its address. Mach-O's chained fix-ups keep that, or its offset in
    /// the image, in the low 36 bits.
    fn fix_up(&self) -> impl Fn(u64) -> u64 {
        let is_text = |segment: &object::Segment<'_, '_, _>| segment.name() == Ok(Some("__TEXT"));
        let base = self.file.segments().find(is_text).map(|text| text.address());
        move |pointer| match (base, pointer & ((1 << 36) - 1)) {
            (None, _) => pointer,
            (Some(base), target) if target < base => base.wrapping_add(target),
            (Some(_), target) => target,
        }
    }

    /// Tells apart the versions whose records have one size.
    fn accounts_for_sections(&self, records: &[RawRecord]) -> bool {
        let is_in = |part| {
            let span = self.span(part);
            let size = usize::try_from(span.end - span.start).unwrap_or(usize::MAX);
            move |extent: Extent| !self.is_linked() || extent.within(size, 1).is_some()
        };
        let (is_counters, is_bitmap) = (is_in(Part::Counters), is_in(Part::Bitmaps));
        records.iter().all(|record| is_counters(record.counters) && is_bitmap(record.bitmap))
            && self.span(Part::Bitmaps).is_empty()
                == records.iter().all(|record| record.bitmap.count == 0)
    }
}
