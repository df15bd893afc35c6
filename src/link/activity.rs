//! What a profile says of each function of a program.

use super::name_match::NameMatch;
use crate::instr::model::{Profile, Pseudo};
use crate::instr::version::Flags;
use crate::program::code::{FunctionId, LinkedCode, fragment_parent};

/// A function with more counters is too large to be inlined ahead of IR instrumentation.
const MOST_COUNTERS_OF_SIMPLE: usize = 6;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub(super) calls: f64,
    /// The sum of the counters.
    pub(super) heat: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Activity {
    /// No record: code that was not instrumented, or that the instrumented build had inlined.
    Unknown,
    /// Not counted, but so simple that calls may have been inlined before counters were added.
    Doubtful,
    Cold,
    /// It ran, though perhaps only where it was inlined.
    Executed(Counts),
}

pub(super) struct Activities {
    pub(super) of_function: Vec<Activity>,
    pub(super) executed_records: usize,
    pub(super) executed_records_found: usize,
}

impl Activities {
    pub(super) fn new(program: &LinkedCode, profile: &Profile) -> Activities {
        let flags = profile.flags();
        let is_entry_first = !flags.has(Flags::IR) || flags.has(Flags::ENTRY_FIRST);
        let name_match = NameMatch::new(
            &program.function_aliases(),
            profile.records().map(|record| record.name().bytes()),
        );
        let mut of_match = vec![Activity::Cold; name_match.matches().len()];
        let (mut executed_records, mut executed_records_found) = (0, 0);
        for (row, record) in profile.records().enumerate() {
            let counts = Counts::of(record.counters(), is_entry_first);
            executed_records += usize::from(counts.is_some());
            let Some(found) = name_match.match_of(row) else { continue };
            executed_records_found += usize::from(counts.is_some());
            let is_simple =
                flags.has(Flags::IR) && record.counters().len() <= MOST_COUNTERS_OF_SIMPLE;
            of_match[found].add(match counts {
                Some(counts) => Activity::Executed(counts),
                None if is_simple => Activity::Doubtful,
                None => Activity::Cold,
            });
        }
        let is_fragment = |id: FunctionId| fragment_parent(program.functions[id].name()).is_some();
        let mut of_function: Vec<_> = (0..program.functions.len())
            .map(|id| if is_fragment(id) { Activity::Cold } else { Activity::Unknown })
            .collect();
        for (functions, activity) in name_match.matches().iter().zip(of_match) {
            for &id in functions {
                // A local that was inlined at every call would have been deleted, with no record.
                let is_local = program.functions[id].aliases[0].file.is_some();
                let is_sure = is_local && matches!(activity, Activity::Doubtful);
                of_function[id].add(if is_sure { Activity::Cold } else { activity });
            }
        }
        Activities { of_function, executed_records, executed_records_found }
    }
}

impl Activity {
    pub(super) fn is_executed(self) -> bool {
        matches!(self, Activity::Executed(_))
    }

    fn add(&mut self, other: Activity) {
        match (&mut *self, other) {
            (Activity::Executed(sum), Activity::Executed(counts)) => {
                sum.calls += counts.calls;
                sum.heat += counts.heat;
            }
            (Activity::Executed(_), _) | (Activity::Doubtful, Activity::Cold) => {}
            _ => *self = other,
        }
    }
}

impl Counts {
    fn of(counters: &[u64], is_entry_first: bool) -> Option<Counts> {
        if Pseudo::of(counters).is_some() {
            return Some(Counts { calls: 1.0, heat: 1.0 });
        }
        let mut hit: Vec<u64> = counters.iter().copied().filter(|&count| count > 0).collect();
        hit.sort_unstable();
        // IR counters sit on edges, in no order that the profile tells.
        let median = *hit.get(hit.len() / 2)?;
        let calls = if is_entry_first && counters[0] > 0 { counters[0] } else { median };
        Some(Counts { calls: calls as f64, heat: hit.iter().map(|&count| count as f64).sum() })
    }
}
