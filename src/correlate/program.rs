//! What a profile can borrow from one program.

use std::sync::Arc;

use crate::binary::{Image, Part, Placement, RecordTable};
use crate::bytes::hex;
use crate::error::{Error, Result};
use crate::format::raw::{Correlated, MARKER_PADDING, Machine, RawRecord, Segment};
use crate::format::version::RawSpec;
use crate::limits::Limits;
use crate::names::NameTable;
use crate::profile::Flags;

/// Where to look for the records that a build keeps out of its profiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    DebugInfo,
    Sections,
    /// In the sections, and in the debug information if the program seems to need it.
    Either,
}

pub(crate) struct Program {
    /// For messages.
    pub(super) label: String,
    pub(super) id: Option<Vec<u8>>,
    pub(super) machine: Machine,
    pub(super) counter_bytes: u64,
    pub(super) bitmap_bytes: u64,
    /// The version and flags of its profiles, if they can be told.
    pub(super) header: Option<(&'static RawSpec, Flags)>,
    /// The records that its profiles lack.
    withheld: Arc<Correlated>,
    /// Those and the ones in its memory.
    pub(super) all: Arc<Correlated>,
}

impl Program {
    /// Adds to `faults` why any records were left out.
    pub(crate) fn read(
        image: &Image<'_>,
        label: String,
        source: Source,
        limits: &Limits,
        faults: &mut Vec<String>,
    ) -> Result<Program> {
        if !image.is_linked() {
            return Err(Error::invalid_input(
                "the counters have no addresses yet in an object file",
            )
            .help("name the linked program or shared library"));
        }
        let mut withheld = match source {
            Source::DebugInfo => RecordTable::default(),
            Source::Sections | Source::Either => image.record_table(Placement::Unloaded, limits)?,
        };
        if source == Source::DebugInfo || (source == Source::Either && image.may_have_probes()?) {
            let mut probes = image.probes(limits)?;
            faults.append(&mut probes.faults);
            append(&mut withheld, &probes.into_table()?)?;
        }
        // Linkers leave a record for each copy of an inline function, with the same counters.
        let mut seen = hashbrown::HashSet::new();
        withheld.records.retain(|record| seen.insert(record.counters.offset));
        let mut loaded = image.record_table(Placement::Loaded, limits)?;

        let length = |part| image.span(part).end - image.span(part).start;
        let counter_bytes = length(Part::Counters);
        let are_words = loaded.records.iter().chain(&withheld.records).all(|record| {
            record.counters.offset.saturating_add(8 * u64::from(record.counters.count))
                <= counter_bytes
        });
        let header = image.version_word()?.or_else(|| {
            // Coverage needs no flag but the counters' width, which their extents show.
            let spec =
                loaded.spec.or(withheld.spec).filter(|_| image.has(Part::CoverageFunctions))?;
            Some((spec, if are_words { Flags::NONE } else { Flags::SINGLE_BYTE }))
        });
        let share = |RecordTable { names, mut records, .. }| {
            let is_after_marker = |record: &RawRecord| record.counters.offset % 8 == MARKER_PADDING;
            let follows_marker = are_words && records.iter().all(is_after_marker);
            if follows_marker {
                records.iter_mut().for_each(|record| record.counters.offset -= MARKER_PADDING);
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
        Ok(Program {
            label,
            id: image.build_id()?,
            machine: image.machine,
            counter_bytes,
            bitmap_bytes: length(Part::Bitmaps),
            header,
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

    pub(super) fn could_have_written(&self, segment: &Segment<'_>) -> bool {
        let size = segment.counter_size() as u64;
        // Windows programs round the padding before their first counter up, and readers drop it.
        let bytes = segment.counters.rest().len() as u64;
        segment.layout.machine == self.machine && bytes.abs_diff(self.counter_bytes) < size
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

    pub(super) fn describe(&self) -> String {
        let id = self.id().map_or("no build id".into(), |id| format!("build id {}", hex(id)));
        format!("{} has {id} and {} bytes of counters", self.label, self.counter_bytes)
    }
}

fn append(table: &mut RecordTable, more: &RecordTable) -> Result<()> {
    for name in more.names.iter() {
        table.names.intern_hashed(name.bytes(), name.guid())?;
    }
    table.records.extend(&more.records);
    Ok(())
}
