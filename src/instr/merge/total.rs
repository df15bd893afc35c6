//! The sum of the inputs committed so far: records, modes and a fair sample of the traces.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use super::fold::{Fold, Folded};
use super::shape::Retired;
use super::{Decoded, Prepared, Shared};
use crate::base::error::{Error, Result, Warning};
use crate::instr::model::{Contents, Order, Origin, Profile, Trace};
use crate::instr::version::Flags;
use crate::names::{Guid, NameTable};

#[derive(Clone)]
pub(super) struct Total {
    fold: Fold,
    modes: Modes,
    traces: Reservoir,
    origins: BTreeSet<Origin>,
    vtables: BTreeSet<Vec<u8>>,
    has_given_vtables: bool,
    binary_ids: BTreeSet<Vec<u8>>,
    inputs: usize,
    empty_inputs: usize,
    /// Each is given once, since further runs of a program may or may not be decoded.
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
            has_given_vtables: false,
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
        self.has_given_vtables |= contents.has_given_vtables;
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
            has_given_vtables: self.has_given_vtables,
            traces,
            traces_seen,
            binary_ids,
        };
        (Profile { names, contents, order: Order::Any }, self.warnings)
    }
}

/// Modes that change what counters mean. LLVM merges inputs with and without them in silence.
const UNLIKE: [(Flags, &str); 4] = [
    (
        Flags::IR,
        "the first is an IR profile and the second a front-end one. The result is marked as IR, so clang will ignore its front-end part",
    ),
    (
        Flags::SINGLE_BYTE,
        "the first has single-byte coverage and the second has counts. The result is marked as coverage, and its sums are neither",
    ),
    (
        Flags::ENTRY_FIRST,
        "the first counts the entry block first and the second does not. The compiler will misread the second's counters",
    ),
    (
        Flags::LOOP_ENTRIES,
        "the first counts loop entries and the second does not. The compiler will misread the second's counters",
    ),
];

/// Which kinds of instrumentation may be merged, and which deserve a warning.
#[derive(Clone, Default)]
struct Modes {
    flags: Flags,
    has_undeclared_input: bool,
    /// For each of `UNLIKE`, the first input without the mode and the first with it.
    examples: [[Option<usize>; 2]; UNLIKE.len()],
}

impl Modes {
    /// Refuses what LLVM refuses. Flags that were accepted once always are.
    pub(super) fn add(&mut self, flags: Flags, example: Option<usize>) -> Result<()> {
        let is_declared = flags.has(Flags::DECLARED_FRONT_END);
        let is_like_earlier = flags == Flags::NONE && self.has_undeclared_input;
        if self.flags != Flags::NONE
            && is_declared != self.flags.has(Flags::DECLARED_FRONT_END)
            && !is_like_earlier
        {
            let cause = "a text profile that says `:fe` can be merged only with others that do";
            return Err(Error::incompatible(cause)
                .help("if all inputs are front-end profiles, remove the `:fe` lines"));
        }
        let clash = |a: Flags, b: Flags| {
            a.has(Flags::FUNCTION_ENTRY_ONLY) && b.has(Flags::ENTRY_FIRST | Flags::LOOP_ENTRIES)
        };
        if clash(flags, self.flags) || clash(self.flags, flags) {
            let cause =
                "function-entry coverage cannot be merged with entry-first or loop-entry counters";
            return Err(Error::incompatible(cause).help("merge each build's profiles apart"));
        }
        self.flags |= flags;
        self.has_undeclared_input |= !is_declared;
        for ((mode, _), examples) in UNLIKE.iter().zip(&mut self.examples) {
            let first = &mut examples[usize::from(flags.has(*mode))];
            *first = first.or(example);
        }
        Ok(())
    }

    pub(super) fn finish(self, warnings: &mut Vec<Warning>) -> Flags {
        for ((_, difference), examples) in UNLIKE.iter().zip(self.examples) {
            if let [Some(without), Some(with)] = examples {
                let message = format!("{difference}; merge each kind apart");
                warnings.push(Warning::new(message).about(with).about(without));
            }
        }
        self.flags.without(Flags::DECLARED_FRONT_END)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TraceLimits {
    pub(crate) max_traces: usize,
    pub(crate) max_length: usize,
}

impl TraceLimits {
    pub(super) const NONE: TraceLimits =
        TraceLimits { max_traces: usize::MAX, max_length: usize::MAX };
}

impl Default for TraceLimits {
    fn default() -> TraceLimits {
        TraceLimits { max_traces: 100, max_length: 10_000 }
    }
}

/// Each trace draws a random waiting time, shorter the more runs it stands for. The shortest stay.
#[derive(Clone)]
pub(super) struct Reservoir {
    limits: TraceLimits,
    /// Waiting time, order of arrival, trace.
    traces: Vec<(f64, u64, Trace)>,
    arrivals: u64,
    seen: u64,
}

impl Reservoir {
    pub(super) fn new(limits: TraceLimits) -> Reservoir {
        Reservoir { limits, traces: Vec::new(), arrivals: 0, seen: 0 }
    }

    /// Adds `traces`, which are a sample of `seen` runs.
    pub(super) fn add(&mut self, mut traces: Vec<Trace>, seen: u64) {
        traces.iter_mut().for_each(|trace| trace.functions.truncate(self.limits.max_length));
        traces.retain(|trace| !trace.functions.is_empty());
        if traces.is_empty() {
            return;
        }
        self.seen = self.seen.saturating_add(seen);
        let runs_each = (seen as f64 / traces.len() as f64).max(1.0);
        for trace in traces {
            let random = u64::from(Guid::of(&self.arrivals.to_le_bytes())) as f64 / u64::MAX as f64;
            self.traces.push((-random.ln() / runs_each, self.arrivals, trace));
            self.arrivals += 1;
        }
        if self.traces.len() / 2 > self.limits.max_traces {
            self.prune();
        }
    }

    fn prune(&mut self) {
        self.traces.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.traces.truncate(self.limits.max_traces);
    }

    /// The sample in order of arrival, and the number of runs that it was drawn from.
    pub(super) fn finish(mut self) -> (Vec<Trace>, u64) {
        self.prune();
        self.traces.sort_by_key(|&(_, arrival, _)| arrival);
        (self.traces.into_iter().map(|(.., trace)| trace).collect(), self.seen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shard_counts_for_the_runs_behind_it() {
        let shard = |weight| vec![Trace { weight, functions: vec![Guid::from(1)] }; 100];
        let mut reservoir = Reservoir::new(TraceLimits { max_traces: 50, max_length: 10 });
        reservoir.add(shard(1), 100);
        reservoir.add(shard(2), 900);
        let (sample, seen) = reservoir.finish();
        assert_eq!((sample.len(), seen), (50, 1000));
        let from_the_small_shard = sample.iter().filter(|trace| trace.weight == 1).count();
        assert!((1..=12).contains(&from_the_small_shard), "{from_the_small_shard}");
    }
}
