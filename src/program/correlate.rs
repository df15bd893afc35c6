//! Giving profiles that hold only counters the names and records that stayed in their programs.

use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;

use super::{Image, Part, Placement, RecordTable};
use crate::base::bytes::hex;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::parallel::Unpoisoned;
use crate::instr::format::raw::{
    Correlated, Correlator, MARKER_PADDING, Machine, RawRecord, Segment, counters_only,
};
use crate::instr::version::{Flags, RawSpec};
use crate::names::NameTable;

/// Loads the program with a build id, if there is one. A failure comes as its message.
pub(crate) type Finder = Box<dyn Fn(&[u8]) -> Found + Send + Sync>;
pub(crate) type Found = Result<Option<Arc<ProgramRecords>>, String>;

/// The programs that the user named, and a way to find others.
pub(crate) struct Programs {
    named: Vec<Arc<ProgramRecords>>,
    finder: Option<Finder>,
    found: Mutex<HashMap<Vec<u8>, Arc<OnceLock<Found>>>>,
}

impl Programs {
    pub(crate) fn new(named: Vec<Arc<ProgramRecords>>, finder: Option<Finder>) -> Programs {
        Programs { named, finder, found: Mutex::default() }
    }

    fn with_id(&self, ids: &[Vec<u8>]) -> Found {
        let has_id =
            |program: &&Arc<ProgramRecords>| program.id.as_ref().is_some_and(|id| ids.contains(id));
        if let Some(program) = self.named.iter().find(has_id) {
            return Ok(Some(program.clone()));
        }
        let Some(finder) = &self.finder else { return Ok(None) };
        let find = |id: &Vec<u8>| {
            // Other threads wait only if they want this program.
            let slot = self.found.lock().unpoisoned().entry_ref(&id[..]).or_default().clone();
            slot.get_or_init(|| finder(id)).clone().transpose()
        };
        ids.iter().find_map(find).transpose()
    }

    /// Where a build id is missing on either side, only the size of the counters can tell.
    fn by_size(&self, segment: &Segment<'_>, ids: &[Vec<u8>]) -> Result<Arc<ProgramRecords>> {
        let mut candidates = self.named.iter().filter(|program| {
            (ids.is_empty() || program.id.is_none()) && program.could_have_written(segment)
        });
        match (candidates.next(), candidates.next()) {
            (Some(only), None) => Ok(only.clone()),
            (Some(first), Some(second)) => Err(Error::invalid_input(format!(
                "without build ids, this correlated profile fits both {} and {}",
                first.label, second.label
            ))
            .help("link with -Wl,--build-id, or merge each program's profiles apart")),
            (None, _) => Err(self.unmatched(segment, ids)),
        }
    }

    fn unmatched(&self, segment: &Segment<'_>, ids: &[Vec<u8>]) -> Error {
        let wanted = match ids.first() {
            Some(id) => format!("build id {}", hex(id)),
            None => format!("no build id and {} bytes of counters", segment.counters.rest().len()),
        };
        let offered = match &self.named[..] {
            [only] => format!("but {}", only.describe()),
            _ => "and no program that was given fits it".into(),
        };
        let flag = match segment.flags.has(Flags::NEEDS_DEBUG_INFO) {
            true => "--debug-info",
            false => "--binary-file",
        };
        Error::invalid_input(format!("this correlated profile has {wanted}, {offered}")).help(
            format!(
                "name the very build that wrote it with {flag}, once for each program and library"
            ),
        )
    }
}

impl Correlator for Programs {
    fn correlate(&self, segment: &Segment<'_>) -> Result<Arc<Correlated>> {
        let ids = segment.build_ids()?;
        let program = match self.with_id(&ids).map_err(Error::invalid_input) {
            Ok(Some(program)) => Ok(program),
            Ok(None) => self.by_size(segment, &ids),
            Err(error) => Err(error),
        };
        program.and_then(|program| program.records_for(segment)).map_err(|e| e.at(segment.offset))
    }

    fn has_more_records(&self, segment: &Segment<'_>) -> bool {
        let ids = segment.build_ids().unwrap_or_default();
        let program =
            self.with_id(&ids).ok().flatten().or_else(|| self.by_size(segment, &ids).ok());
        program.is_some_and(|program| program.is_correlated())
    }
}

/// Where to look for the records that a build keeps out of its profiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordLocation {
    DebugInfo,
    Sections,
    /// In the sections, and in the debug information if the program seems to need it.
    Either,
}

pub(crate) struct ProgramRecords {
    /// For messages.
    label: String,
    id: Option<Vec<u8>>,
    machine: Machine,
    counter_bytes: u64,
    bitmap_bytes: u64,
    /// The version and flags of its profiles, if they can be told.
    header: Option<(&'static RawSpec, Flags)>,
    /// The records that its profiles lack.
    withheld: Arc<Correlated>,
    /// Those and the ones in its memory.
    all: Arc<Correlated>,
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
        let mut withheld = match location {
            RecordLocation::DebugInfo => RecordTable::default(),
            RecordLocation::Sections | RecordLocation::Either => {
                image.record_table(Placement::Unloaded, limits)?
            }
        };
        if location == RecordLocation::DebugInfo
            || (location == RecordLocation::Either && image.may_have_probes()?)
        {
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
        Ok(ProgramRecords {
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

    fn could_have_written(&self, segment: &Segment<'_>) -> bool {
        let size = segment.counter_size() as u64;
        // Windows programs round the padding before their first counter up, and readers drop it.
        let bytes = segment.counters.rest().len() as u64;
        segment.fields.machine == self.machine && bytes.abs_diff(self.counter_bytes) < size
    }

    fn records_for(&self, segment: &Segment<'_>) -> Result<Arc<Correlated>> {
        let records = if segment.records.is_empty() { &self.all } else { &self.withheld };
        if records.records.is_empty() {
            let cause = format!("{} lacks the records of this correlated profile", self.label);
            return Err(Error::invalid_input(cause)
                .help("name the unstripped program, with the flag that its build calls for"));
        }
        Ok(records.clone())
    }

    fn describe(&self) -> String {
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

impl ProgramRecords {
    /// A correlated raw profile of this program. `dump` has its counters, and perhaps its bitmaps
    /// after them. Adds to `gaps` what such a profile lacks.
    pub(crate) fn profile_from(&self, dump: &[u8], gaps: &mut Vec<&str>) -> Result<Vec<u8>> {
        if self.all.records.is_empty() {
            return Err(Error::invalid_input(format!("{} has no function records", self.label))
                .help("keep its __llvm_prf_data and __llvm_prf_names sections when linking"));
        }
        let Some((spec, flags)) = self.header else {
            return Err(Error::invalid_input(format!(
                "{} has no symbol __llvm_profile_raw_version to tell how it was instrumented",
                self.label
            ))
            .help("do not strip it, and link with -Wl,-u,__llvm_profile_raw_version"));
        };
        let (counter_bytes, bitmap_bytes) = (self.counter_bytes, self.bitmap_bytes);
        let bitmaps_in_dump = (dump.len() as u64).checked_sub(counter_bytes);
        if bitmaps_in_dump.is_none_or(|size| size != 0 && size != bitmap_bytes) {
            let bitmaps = match bitmap_bytes {
                0 => String::new(),
                size => format!(" and {size} of bitmaps"),
            };
            return Err(Error::invalid_input(format!(
                "the dump has {} bytes, but {} has {counter_bytes} bytes of counters{bitmaps}",
                dump.len(),
                self.label
            ))
            .help("dump all of the __llvm_prf_cnts section, from this very build"));
        }
        let (counters, dumped_bitmaps) = dump.split_at(counter_bytes as usize);
        let mut bitmaps = dumped_bitmaps.to_vec();
        if bitmaps.is_empty() && bitmap_bytes > 0 {
            gaps.push("MC/DC bitmaps, so no condition counts as covered; append the __llvm_prf_bits section");
            let size = usize::try_from(bitmap_bytes).unwrap_or(usize::MAX);
            crate::base::limits::reserve(&mut bitmaps, size, "bitmaps")?;
            bitmaps.resize(size, 0);
        }
        if self.all.records.iter().any(RawRecord::has_sites) {
            gaps.push("value profiles, so indirect calls and memory sizes stay unprofiled");
        }
        Ok(counters_only(spec, flags, self.machine, self.id(), counters, &bitmaps))
    }
}
