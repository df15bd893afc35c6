//! Reading a raw file record by record.

use std::cell::OnceCell;

use super::addresses::Addresses;
use super::counts::Counts;
use super::layout::RawRecord;
use super::segment::{Segment, explain};
use super::segment_names::SegmentNames;
use crate::bytes::Cursor;
use crate::error::{Error, Result, quoted};
use crate::format::Reader;
use crate::format::value_block::ValueBlock;
use crate::guid::Guid;
use crate::names::{ChunkNames, NameId, NameTable, codec};
use crate::parallel;
use crate::profile::{Contents, Flags, Origin, Records, Trace, ValueKind};
use crate::warning::Warning;

/// With this many records, the counters are worth a thread of their own.
const PARALLEL_RECORDS: usize = if cfg!(test) { 8 } else { 100_000 };

/// A segment that was read whole.
pub(crate) struct NamedSegment<'s, 'a> {
    pub(crate) segment: &'s Segment<'a>,
    /// The records that its binary supplied. They follow the segment's own.
    pub(crate) correlated: &'s [RawRecord],
    /// Its records are `records[first_row..]`.
    pub(crate) records: &'s Records,
    pub(crate) first_row: usize,
}

/// Fills `contents`, which after an error holds the records before it.
pub(crate) fn read(
    bytes: &[u8],
    reader: &mut Reader<'_>,
    contents: &mut Contents,
    on_segment: &mut dyn FnMut(NamedSegment<'_, '_>),
) -> Result<()> {
    let mut file =
        FileReader { reader, contents, file: Cursor::new(bytes), first_calls: Vec::new() };
    let mut outcome = Ok(());
    while outcome.is_ok() && !file.file.is_empty() {
        outcome = file.read_segment(on_segment);
        file.file.skip_zeros();
    }
    if !file.first_calls.is_empty() {
        file.first_calls.sort_unstable();
        let functions = file.first_calls.iter().map(|&(_, guid)| guid).collect();
        contents.traces.push(Trace { weight: 1, functions });
        contents.traces_seen = 1;
    }
    outcome.map_err(explain)
}

pub(super) fn missing_binary(segment: &Segment<'_>) -> Error {
    let (place, flag) = match segment.flags.has(Flags::NEEDS_DEBUG_INFO) {
        true => ("debug information", "--debug-info"),
        false => ("binary", "--binary-file"),
    };
    let cause =
        format!("this profile is correlated: its names and records are in the program's {place}");
    Error::invalid_input(cause).at(segment.offset).help(format!("run `merge {flag} PROGRAM` on it"))
}

struct FileReader<'r, 'p, 'a> {
    reader: &'r mut Reader<'p>,
    contents: &'r mut Contents,
    file: Cursor<'a>,
    /// Timestamps, in a temporal profile.
    first_calls: Vec<(u64, Guid)>,
}

/// What the records of one segment refer to.
struct Parts<'s, 'a> {
    segment: &'s Segment<'a>,
    names: SegmentNames,
    counts: Counts<'s, 'a>,
    addresses: OnceCell<Addresses>,
    is_cut: bool,
    /// Whether the file is at the value block of the next record that has sites.
    has_values: bool,
}

impl<'a> FileReader<'_, '_, 'a> {
    fn read_segment(&mut self, on_segment: &mut dyn FnMut(NamedSegment<'_, '_>)) -> Result<()> {
        let (mut segment, cut) = Segment::parse_even_if_cut(&mut self.file)?;
        let is_cut = cut.is_some();
        if let Some(cut) = cut {
            self.reader.forgive(cut, |_| {})?;
        }
        self.add_flags(&segment);
        match segment.build_ids() {
            Ok(ids) => self.contents.binary_ids.extend(ids),
            Err(error) => self.forgive_unless(is_cut, error)?,
        }
        let vtables = &mut self.contents.vtables;
        if let Err(error) = vtables.extend_from_packed(segment.vtable_names, self.reader.limits) {
            self.forgive_unless(is_cut, error)?;
        }
        let correlated = match (segment.is_correlated(), self.reader.correlator) {
            (is_correlated, Some(binaries))
                if is_correlated || binaries.has_more_records(&segment) =>
            {
                binaries.correlate(&segment)?
            }
            (true, None) => return Err(missing_binary(&segment)),
            _ => Default::default(),
        };
        if correlated.follows_marker && segment.records.is_empty() {
            segment.skip_marker_padding();
        }
        let mut chunks = Vec::new();
        if let Err(error) = codec::find_chunks(segment.names, self.reader.limits, &mut chunks) {
            self.forgive_unless(is_cut, error)?;
        }

        let (first_row, own_records) = (self.contents.records.len(), segment.records().len());
        let (reader, records) = (&*self.reader, &mut self.contents.records);
        let intern_names = || {
            reader.pool.expect(own_records);
            reader.pool.intern_chunks(chunks)
        };
        let mut store_counts = || {
            records.reserve(own_records + correlated.records.len(), 0)?;
            Counts::store(&segment, reader, records)
        };
        let (chunks, counts) = match own_records >= PARALLEL_RECORDS {
            true => parallel::join(intern_names, store_counts),
            false => (intern_names(), store_counts()),
        };
        let (names, counts) = (self.segment_names(chunks, &correlated.names)?, counts?);
        let addresses = OnceCell::new();
        let mut parts =
            Parts { segment: &segment, names, counts, addresses, is_cut, has_values: !is_cut };
        let mut offset = segment.records.offset();
        for index in 0..own_records {
            self.add_record(&segment.record(index), offset, &mut parts)?;
            offset += segment.layout.size;
        }
        parts.has_values = false;
        for record in &correlated.records {
            self.add_record(record, offset, &mut parts)?;
        }
        self.first_calls.append(&mut parts.counts.first_calls);
        let (correlated, records) = (&correlated.records[..], &self.contents.records);
        on_segment(NamedSegment { segment: &segment, correlated, records, first_row });
        Ok(())
    }

    #[inline(always)]
    fn add_record(&mut self, record: &RawRecord, offset: usize, parts: &mut Parts) -> Result<()> {
        let row = self.contents.records.len();
        let added = match self.name(&mut parts.names, record) {
            Ok(name) => (parts.counts.add(name, record, &mut self.contents.records, self.reader))
                .map_err(|error| error.within(&self.describe(name))),
            Err(error) => Err(error),
        };
        let is_kept = added.is_ok();
        if let Err(error) = added {
            self.contents.records.truncate(row);
            self.forgive_unless(parts.is_cut, error.at(offset))?;
            self.reader.lose(|losses| losses.dropped_records += 1);
        }
        if record.has_sites() {
            let values = self.next_values(record.sites, parts)?;
            if is_kept {
                let addresses = parts.addresses.get_or_init(|| Addresses::of(parts.segment));
                self.add_sites(record.sites, values.as_ref(), addresses)?;
            }
        }
        Ok(())
    }

    fn next_values(
        &mut self,
        sites: [u16; 3],
        parts: &mut Parts,
    ) -> Result<Option<ValueBlock<'a>>> {
        if !parts.has_values {
            return Ok(None);
        }
        Segment::next_values(&mut self.file, sites).map(Some).or_else(|error| {
            self.file.take_rest();
            parts.has_values = false;
            self.reader.forgive(error, |_| {}).map(|()| None)
        })
    }

    /// After a cut, further faults are only its consequences.
    fn forgive_unless(&mut self, is_cut: bool, error: Error) -> Result<()> {
        if is_cut { Ok(()) } else { self.reader.forgive(error, |_| {}) }
    }

    fn add_flags(&mut self, segment: &Segment<'_>) {
        let flags = segment.flags.without(Flags::NEEDS_DEBUG_INFO);
        let contents = &mut *self.contents;
        if !contents.records.is_empty() && !segment.counters.is_empty() {
            let differs = |flag| flags.has(flag) != contents.flags.has(flag);
            if differs(Flags::IR) || differs(Flags::SINGLE_BYTE) {
                self.reader.warnings.push(Warning::new(
                    "the program and its shared libraries were instrumented in different ways",
                ));
            }
        }
        contents.flags |= flags;
        contents.origins.insert(Origin::Raw(segment.spec.version));
    }

    fn segment_names(
        &mut self,
        chunks: Vec<Result<ChunkNames>>,
        correlated: &NameTable,
    ) -> Result<SegmentNames> {
        let pool = self.reader.pool;
        let mut names = Vec::new();
        for chunk in chunks {
            match chunk {
                Ok(chunk) => names.push(chunk),
                Err(error) => self.reader.forgive(error, |_| {})?,
            }
        }
        let correlated: Vec<_> =
            correlated.iter().map(|name| (name.guid(), name.bytes())).collect();
        names.push(pool.intern_all(&correlated)?.into());
        Ok(pool.with_table(|table| SegmentNames::new(names, table, &mut self.reader.warnings)))
    }

    #[inline(always)]
    fn name(&mut self, names: &mut SegmentNames, record: &RawRecord) -> Result<NameId> {
        names.find(record.guid).map_or_else(|| self.borrow_name(record.guid), Ok)
    }

    /// When salvaging, a name from elsewhere will do if it is the only one with that GUID.
    #[cold]
    fn borrow_name(&mut self, guid: Guid) -> Result<NameId> {
        let ids: Vec<_> = self.reader.pool.with_table(|all| all.ids_with(guid).take(2).collect());
        let (Some(losses), &[only]) = (&mut self.reader.losses, &ids[..]) else {
            return Err(Error::malformed(format!(
                "no name in the file has the GUID {guid} of this record"
            )));
        };
        losses.borrowed_names += 1;
        Ok(only)
    }

    fn describe(&self, name: NameId) -> String {
        self.reader.pool.with_table(|table| format!("function {}", quoted(table.bytes(name))))
    }

    fn add_sites(
        &mut self,
        sites: [u16; 3],
        values: Option<&ValueBlock<'_>>,
        addresses: &Addresses,
    ) -> Result<()> {
        let records = &mut self.contents.records;
        for kind in ValueKind::ALL {
            match values {
                Some(block) => block.sites(kind).try_for_each(|site| {
                    records.attach_site(kind, site.map(|entry| addresses.translate(kind, entry)))
                })?,
                // The compiler ignores a function's values unless the number of sites is right.
                None => (0..sites[kind as usize])
                    .try_for_each(|_| records.attach_site(kind, std::iter::empty()))?,
            }
        }
        self.reader.lose(|losses| losses.without_values += usize::from(values.is_none()));
        Ok(())
    }
}
