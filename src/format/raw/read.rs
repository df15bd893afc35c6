//! Reading a raw file record by record.

use std::cell::LazyCell;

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
use crate::names::{NameId, NameTable, codec};
use crate::profile::{Contents, Flags, Origin, Records, Trace, ValueKind};
use crate::warning::Warning;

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
        let mut names = self.read_names(&segment, &correlated.names, is_cut)?;

        let first_row = self.contents.records.len();
        let own_records = segment.records().len();
        self.contents.records.reserve(own_records + correlated.records.len(), 0)?;
        let mut counts = Counts::store(&segment, self.reader, &mut self.contents.records)?;
        let addresses = LazyCell::new(|| Addresses::of(&segment));
        let mut are_values_lost = is_cut;

        for (index, record) in
            segment.records().chain(correlated.records.iter().copied()).enumerate()
        {
            let offset = segment.records.offset() + index.min(own_records) * segment.layout.size;
            let mut values = None;
            if record.has_sites() && index < own_records && !are_values_lost {
                match Segment::next_values(&mut self.file, record.sites) {
                    Ok(block) => values = Some(block),
                    Err(error) => {
                        self.reader.forgive(error, |_| {})?;
                        self.file.take_rest();
                        are_values_lost = true;
                    }
                }
            }
            let row = self.contents.records.len();
            let added = self.name(&mut names, &record).and_then(|name| {
                counts
                    .add(name, &record, &mut self.contents.records, self.reader)
                    .map_err(|error| error.within(&self.describe(name)))
            });
            if let Err(error) = added {
                self.contents.records.truncate(row);
                self.forgive_unless(is_cut, error.at(offset))?;
                self.reader.lose(|losses| losses.dropped_records += 1);
            } else if record.has_sites() {
                self.add_sites(&record, values.as_ref().map(|block| (block, &*addresses)))?;
            }
        }
        self.first_calls.append(&mut counts.first_calls);
        let (correlated, records) = (&correlated.records[..], &self.contents.records);
        on_segment(NamedSegment { segment: &segment, correlated, records, first_row });
        Ok(())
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

    fn read_names(
        &mut self,
        segment: &Segment<'_>,
        correlated: &NameTable,
        is_cut: bool,
    ) -> Result<SegmentNames> {
        let pool = self.reader.pool;
        let mut chunks = Vec::new();
        if let Err(error) = codec::find_chunks(segment.names, self.reader.limits, &mut chunks) {
            self.forgive_unless(is_cut, error)?;
        }
        pool.expect(segment.records().len());
        let mut names = Vec::with_capacity(segment.records().len() * 9 / 8);
        for chunk in pool.intern_chunks(chunks) {
            match chunk {
                Ok(chunk) => names.extend_from_slice(&chunk),
                Err(error) => self.reader.forgive(error, |_| {})?,
            }
        }
        let claimed: Vec<_> = correlated.iter().map(|name| (name.guid(), name.bytes())).collect();
        let ids = pool.intern_claimed(&claimed)?;
        names.extend(claimed.iter().zip(ids).filter_map(|(name, id)| Some((name.0, id?))));
        Ok(pool.with_table(|table| SegmentNames::new(names, table, &mut self.reader.warnings)))
    }

    #[inline]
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
        record: &RawRecord,
        values: Option<(&ValueBlock<'_>, &Addresses)>,
    ) -> Result<()> {
        let records = &mut self.contents.records;
        for kind in ValueKind::ALL {
            match values {
                Some((block, addresses)) => block.sites(kind).try_for_each(|site| {
                    records.attach_site(kind, site.map(|entry| addresses.translate(kind, entry)))
                })?,
                // The compiler ignores a function's values unless the number of sites is right.
                None => (0..record.sites[kind as usize])
                    .try_for_each(|_| records.attach_site(kind, std::iter::empty()))?,
            }
        }
        self.reader.lose(|losses| losses.without_values += usize::from(values.is_none()));
        Ok(())
    }
}
