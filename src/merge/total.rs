//! The sum of the inputs committed so far.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use super::fold::Fold;
use super::folded::Folded;
use super::modes::Modes;
use super::reservoir::{Reservoir, TraceLimits};
use super::shapes::Retired;
use super::{Decoded, Prepared, Shared};
use crate::error::Result;
use crate::names::NameTable;
use crate::profile::{Contents, Order, Origin, Profile};
use crate::warning::Warning;

#[derive(Clone)]
pub(super) struct Total {
    fold: Fold,
    modes: Modes,
    traces: Reservoir,
    origins: BTreeSet<Origin>,
    vtables: BTreeSet<Vec<u8>>,
    binary_ids: BTreeSet<Vec<u8>>,
    inputs: usize,
    empty_inputs: usize,
    /// Each is given once, since further runs of a binary may or may not be decoded.
    reader_warnings: BTreeSet<String>,
    warnings: Vec<Warning>,
}

impl Total {
    pub(super) fn new(trace_limits: TraceLimits) -> Total {
        Total {
            fold: Fold::default(),
            modes: Modes::default(),
            traces: Reservoir::new(trace_limits),
            origins: BTreeSet::new(),
            vtables: BTreeSet::new(),
            binary_ids: BTreeSet::new(),
            inputs: 0,
            empty_inputs: 0,
            reader_warnings: BTreeSet::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn commit(
        &mut self,
        input: usize,
        prepared: Prepared,
        shared: &Shared,
    ) -> Result<()> {
        match prepared {
            Prepared::Empty => self.empty_inputs += 1,
            Prepared::Summed => {}
            Prepared::Decoded(decoded) => {
                let Decoded { mut contents, weight, shapes, warnings } = *decoded;
                // A raw file is one run, so its trace has the input's weight.
                if matches!(contents.origins.first(), Some(Origin::Raw(_))) {
                    contents.traces.iter_mut().for_each(|trace| trace.weight = weight.get());
                }
                self.add(Some(input), contents, weight)?;
                let is_new = |warning: &Warning| self.reader_warnings.insert(warning.to_string());
                self.warnings.extend(
                    warnings.into_iter().filter(is_new).map(|warning| warning.about(input)),
                );
                self.settle(shared.shapes.publish(shapes));
            }
        }
        self.inputs += 1;
        Ok(())
    }

    pub(super) fn add(
        &mut self,
        input: Option<usize>,
        mut contents: Contents,
        weight: NonZeroU64,
    ) -> Result<()> {
        self.fold.check_room_for(&contents.records)?;
        let records = std::mem::take(&mut contents.records);
        self.add_all_but_records(input.filter(|_| !records.is_empty()), contents)?;
        self.fold.add(records, weight, input);
        Ok(())
    }

    /// `example` is the input, if it has records and so a say in the profile's kind.
    pub(super) fn add_all_but_records(
        &mut self,
        example: Option<usize>,
        contents: Contents,
    ) -> Result<()> {
        self.modes.add(contents.flags, example)?;
        self.traces.add(contents.traces, contents.traces_seen);
        self.origins.extend(contents.origins);
        self.vtables.extend(contents.vtables.iter().map(|name| name.bytes().to_vec()));
        self.binary_ids.extend(contents.binary_ids);
        Ok(())
    }

    /// Folds in the sums of shapes that take no more runs.
    pub(super) fn settle(&mut self, retired: Vec<Retired>) {
        for records in retired.into_iter().flat_map(Retired::into_records) {
            self.fold.add(records, NonZeroU64::MIN, None);
        }
    }

    /// Leaves the records in any order.
    pub(super) fn finish(mut self, names: NameTable) -> (Profile, Vec<Warning>) {
        let folded = std::mem::take(&mut self.fold).finish();
        self.finish_with(folded, names)
    }

    /// For a total whose records were added up elsewhere.
    pub(super) fn finish_with(
        mut self,
        folded: Folded,
        names: NameTable,
    ) -> (Profile, Vec<Warning>) {
        if self.empty_inputs > 0 {
            let verb = if self.empty_inputs == 1 { "is" } else { "are" };
            self.warnings.push(Warning::new(format!(
                "{} of {} inputs {verb} empty: a process that is killed, crashes or calls _exit leaves its \
                 profile unwritten",
                self.empty_inputs, self.inputs
            )));
        }
        let flags = self.modes.finish(&mut self.warnings);
        let records = folded.into_records(&names, &mut self.warnings);
        let (traces, traces_seen) = self.traces.finish();
        let mut vtables = NameTable::default();
        for name in &self.vtables {
            vtables.push(name).expect("the name comes from a table");
        }
        let binary_ids = self.binary_ids.into_iter().collect();
        let contents = Contents {
            flags,
            origins: self.origins,
            records,
            vtables,
            traces,
            traces_seen,
            binary_ids,
        };
        (Profile { names, contents, order: Order::Any }, self.warnings)
    }
}
