//! A function order that costs few page faults, from traces of first calls.

mod bisect;

use hashbrown::{HashMap, HashSet};

use self::bisect::Appearance;
use crate::guid::Guid;
use crate::profile::Trace;

/// A profile has no sizes, so the rating assumes this, as llvm-profdata's does.
const FUNCTIONS_PER_PAGE: usize = 32;

/// Each function of the traces once. As in LLVM, all traces count alike whatever their weights.
pub(crate) fn order(traces: &[Trace]) -> Vec<Guid> {
    let mut numbers = HashMap::new();
    let mut guids = Vec::new();
    let mut appearances: Vec<Vec<Appearance>> = Vec::new();
    for (trace, Trace { functions, .. }) in traces.iter().enumerate() {
        for (position, &guid) in functions.iter().enumerate() {
            let number = *numbers.entry(guid).or_insert_with(|| {
                guids.push(guid);
                appearances.push(Vec::new());
                guids.len() - 1
            });
            if appearances[number].last().is_none_or(|last| last.trace != trace) {
                appearances[number]
                    .push(Appearance { trace, remaining: functions.len() - position });
            }
        }
    }
    bisect::partition(&appearances).into_iter().map(|number| guids[number]).collect()
}

/// The pages touched so far, summed over every step of every trace.
pub(crate) fn page_fault_area(order: &[Guid], traces: &[Trace]) -> u64 {
    let pages: HashMap<Guid, usize> =
        order.iter().enumerate().map(|(index, &guid)| (guid, index / FUNCTIONS_PER_PAGE)).collect();
    let mut area = 0;
    for trace in traces {
        let mut touched = HashSet::new();
        for &page in trace.functions.iter().filter_map(|guid| pages.get(guid)) {
            touched.insert(page);
            area += touched.len() as u64;
        }
    }
    area
}
