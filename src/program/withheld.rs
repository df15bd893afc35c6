//! What a linked program knows that its correlated profiles and counter dumps lack.

use std::sync::Arc;

use hashbrown::HashSet;
use object::BinaryFormat;

use super::records::RecordTables;
use super::written::Written;
use super::{Image, Part, RecordTable};
use crate::base::bytes::hex;
use crate::base::error::{Error, Result, Warning};
use crate::base::limits::Limits;
use crate::instr::format::raw::{Correlated, MARKER_PADDING, Machine, RawRecord, Segment};
use crate::instr::version::{Flags, RawSpec};
use crate::names::NameTable;

/// Where a program is expected to have the records that its profiles lack. If it has any there, those
/// of its other objects are taken from the other place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordLocation {
    DebugInfo,
    Sections,
    Either,
}

pub(crate) struct ProgramRecords {
    /// For messages.
    pub(super) label: String,
    id: Option<Vec<u8>>,
    format: BinaryFormat,
    pub(super) machine: Machine,
    pub(super) counters: Written,
    pub(super) bitmaps: Written,
    /// The version and flags of its profiles, if it has the word that states them.
    stated_header: Option<(&'static RawSpec, Flags)>,
    /// Those, or else what the records show of them.
    pub(super) header: Option<(&'static RawSpec, Flags)>,
    /// Whether it has records in DWARF, and none of them has a bitmap, as before LLVM 23.
    may_lack_bitmaps: bool,
    /// The records that its profiles lack.
    withheld: Arc<Correlated>,
    /// The records in its memory, and then those.
    pub(super) all: Arc<Correlated>,
}

impl ProgramRecords {
    /// Adds to `faults` why any records were left out.
    pub(crate) fn read(
        image: &Image<'_>,
        label: String,
        location: RecordLocation,
        limits: &Limits,
        faults: &mut Vec<String>,
    ) -> Result<ProgramRecords> {
        if !image.is_linked() {
            return Err(Error::invalid_input(
                "the counters have no addresses yet in an object file",
            )
            .help("name the linked program or shared library"));
        }
        let tables = image.record_tables(limits)?;
        let (stated_header, spec) = (image.header(&tables)?, tables.spec());
        let RecordTables { mut loaded, unloaded: mut withheld, described, faults: left_out } =
            tables;
        faults.extend(left_out);
        let is_as_expected = match location {
            RecordLocation::DebugInfo => !described.records.is_empty(),
            RecordLocation::Sections => !withheld.records.is_empty(),
            RecordLocation::Either => true,
        };
        append(&mut withheld, &described)?;
        // Linkers leave a record for each copy of an inline function, with the same counters.
        let mut seen = HashSet::new();
        withheld.records.retain(|record| is_as_expected && seen.insert(record.counters.offset));

        let records = loaded.records.iter().chain(&withheld.records);
        let counters = Written::of(image, Part::Counters, records.clone().map(|it| it.counters));
        let bitmaps = Written::of(image, Part::Bitmaps, records.clone().map(|it| it.bitmap));
        let are_words = records.map(|record| record.counters).all(|claim| {
            claim.offset.saturating_add(8 * u64::from(claim.count)) <= counters.addresses.end
        });
        let header = stated_header.or_else(|| {
            // Coverage needs no flag but the counters' width, which their extents show.
            let spec = spec.filter(|_| image.has(Part::CoverageFunctions))?;
            Some((spec, if are_words { Flags::NONE } else { Flags::SINGLE_BYTE }))
        });
        let follows_marker = counters.has_markers && are_words;
        let share = |RecordTable { names, mut records, .. }| {
            for RawRecord { counters: own, bitmap, .. } in &mut records {
                counters.rebase(own);
                bitmaps.rebase(bitmap);
                own.offset = own.offset.wrapping_sub(MARKER_PADDING * u64::from(follows_marker));
            }
            Arc::new(Correlated { names, records, follows_marker })
        };
        let (withheld, all) = if loaded.records.is_empty() && loaded.names.is_empty() {
            let withheld = share(withheld);
            (withheld.clone(), withheld)
        } else {
            append(&mut loaded, &withheld)?;
            (share(withheld), share(loaded))
        };
        let described = &described.records;
        Ok(ProgramRecords {
            label,
            id: image.build_id()?,
            format: image.format(),
            machine: image.machine,
            counters,
            bitmaps,
            stated_header,
            header,
            may_lack_bitmaps: described.iter().map(|record| record.bitmap.count).max() == Some(0),
            withheld,
            all,
        })
    }

    /// Whether its profiles lack any records.
    pub(crate) fn is_correlated(&self) -> bool {
        !self.withheld.records.is_empty()
    }

    pub(crate) fn names(&self) -> &NameTable {
        &self.all.names
    }

    pub(crate) fn id(&self) -> Option<&[u8]> {
        self.id.as_deref()
    }

    /// Whether all that a segment shows of its program, build ids aside, is true of this one.
    pub(super) fn could_have_written(&self, segment: &Segment<'_>) -> bool {
        let size = |section: &[u8]| section.len() as u64;
        // Windows programs round the padding before their first counter up, and readers drop it.
        let slack = size(segment.counters.rest()).abs_diff(self.counters.size());
        let is_stated = |(spec, flags): (&RawSpec, _)| {
            (spec.version, flags) == (segment.spec.version, segment.flags)
        };
        segment.fields.machine == self.machine
            && slack < segment.counter_size() as u64
            && (size(segment.bitmaps.rest()) == self.bitmaps.size()
                || self.format == BinaryFormat::Pe)
            && self.stated_header.is_none_or(is_stated)
            && self.has_loaded_records_of(segment)
    }

    /// A dump has no records, and a file of debug information no longer has the loaded ones.
    fn has_loaded_records_of(&self, segment: &Segment<'_>) -> bool {
        let loaded = &self.all.records[..self.all.records.len() - self.withheld.records.len()];
        let key = |record: &RawRecord| (record.guid, record.hash);
        segment.records.is_empty()
            || loaded.is_empty() && self.stated_header.is_none()
            || segment.records().map(|record| key(&record)).eq(loaded.iter().map(key))
    }

    /// Whether a run of this program could have a build id, or lack one, as `has_id` says. The
    /// runtime always copies an ELF program's, and elsewhere it may not.
    pub(super) fn explains_build_id(&self, has_id: bool) -> bool {
        use BinaryFormat::{Elf, MachO, Pe};
        match has_id {
            true => self.id.is_some() || !matches!(self.format, Elf | MachO | Pe),
            false => self.id.is_none() || self.format != Elf,
        }
    }

    pub(super) fn records_for(&self, segment: &Segment<'_>) -> Result<Arc<Correlated>> {
        let records = if segment.records.is_empty() { &self.all } else { &self.withheld };
        if records.records.is_empty() {
            let cause = format!("{} lacks the records of this correlated profile", self.label);
            return Err(Error::invalid_input(cause)
                .help("name the unstripped program, with the flag that its build calls for"));
        }
        Ok(records.clone())
    }

    /// The loss of the bitmaps in `segment` that neither it nor `supplied` has records for.
    pub(super) fn lost_bitmaps(
        &self,
        segment: &Segment<'_>,
        supplied: &[RawRecord],
    ) -> Option<Warning> {
        let records = segment.records().chain(supplied.iter().copied());
        let claims = records.map(|record| u64::from(record.bitmap.count));
        (self.may_lack_bitmaps && claims.sum::<u64>() < segment.bitmaps.rest().len() as u64).then(
            || {
                Warning::new(format!(
                "the debug information of {} does not describe its MC/DC bitmaps, so no condition \
                 would count as covered",
                self.label
            ))
            .help("build with -profile-correlate=binary, or with LLVM 23 or later")
            },
        )
    }

    pub(super) fn describe(&self) -> String {
        let id = self.id().map_or("no build id".into(), |id| format!("build id {}", hex(id)));
        format!("{} has {id} and {} bytes of counters", self.label, self.counters.size())
    }
}

fn append(table: &mut RecordTable, more: &RecordTable) -> Result<()> {
    for name in more.names.iter() {
        table.names.intern_hashed(name.bytes(), name.guid())?;
    }
    table.records.extend(&more.records);
    Ok(())
}
