//! A function order that costs few page faults, from traces of first calls.
//!
//! Balanced partitioning: halve the functions again and again, so that each prefix of each trace
//! lies as much as it can on one side.

use hashbrown::{HashMap, HashSet};

use crate::base::error::{Error, Result};
use crate::base::parallel;
use crate::instr::model::{Profile, Trace};
use crate::names::Guid;

/// A profile has no sizes, so the rating assumes this, as llvm-profdata's does.
const FUNCTIONS_PER_PAGE: usize = 32;

/// Each function of the traces once. As in LLVM, all traces count alike whatever their weights.
fn order(traces: &[Trace]) -> Vec<Guid> {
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
    partition(&appearances).into_iter().map(|number| guids[number]).collect()
}

/// The pages touched so far, summed over every step of every trace.
fn page_fault_area(order: &[Guid], traces: &[Trace]) -> u64 {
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

const ROUNDS: usize = 40;

/// A function's first call in a trace.
#[derive(Clone, Copy)]
struct Appearance {
    trace: usize,
    /// The steps from there to the trace's end, for all of which its page stays in memory.
    remaining: usize,
}

/// Orders the functions, which are given by their appearances.
fn partition(functions: &[Vec<Appearance>]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..functions.len()).collect();
    let demand =
        |&function: &usize| functions[function].iter().map(|at| at.remaining).sum::<usize>();
    order.sort_by_cached_key(|function| std::cmp::Reverse(demand(function)));
    split(&mut order, functions);
    order
}

/// `members` come with the most wanted first, and each half keeps that order.
fn split(members: &mut [usize], functions: &[Vec<Appearance>]) {
    let pages = members.len().div_ceil(FUNCTIONS_PER_PAGE);
    if pages < 2 {
        return;
    }
    // A cut inside a page would put both halves on it.
    let left_size = pages / 2 * FUNCTIONS_PER_PAGE;
    let is_right = Bisection::new(members, functions, left_size).solve();
    let mut sided: Vec<_> = is_right.into_iter().zip(members.iter().copied()).collect();
    sided.sort_by_key(|&(is_right, _)| is_right);
    members.iter_mut().zip(sided).for_each(|(member, (_, function))| *member = function);
    let (left, right) = members.split_at_mut(left_size);
    parallel::join(|| split(left, functions), || split(right, functions));
}

/// A member's first call, and the steps until the next member's.
struct Call {
    member: usize,
    duration: f64,
}

struct Bisection {
    size: usize,
    left_size: usize,
    traces: Vec<Vec<Call>>,
    /// For each side, the pages that so many of its functions are expected to end up on.
    pages: [Vec<f64>; 2],
}

impl Bisection {
    fn new(members: &[usize], functions: &[Vec<Appearance>], left_size: usize) -> Bisection {
        let mut calls = Vec::new();
        for (member, &function) in members.iter().enumerate() {
            calls.extend(functions[function].iter().map(|at| (at.trace, !at.remaining, member)));
        }
        calls.sort_unstable();
        let traces = calls.chunk_by(|a, b| a.0 == b.0).map(|trace| {
            let ends = trace.iter().skip(1).map(|next| next.1).chain([usize::MAX]);
            let call = |(&(_, time, member), end)| Call { member, duration: (end - time) as f64 };
            trace.iter().zip(ends).map(call).collect()
        });
        let size = members.len();
        let pages = [left_size, size - left_size].map(|side| {
            let pages = side.div_ceil(FUNCTIONS_PER_PAGE) as f64;
            let cost = |count: usize| {
                let share = count as f64 / side as f64;
                pages * share * (1.0 - share.max(1e-9).ln())
            };
            (0..=side + 1).map(cost).collect()
        });
        Bisection { size, left_size, traces: traces.collect(), pages }
    }

    /// For each member, whether it goes to the right.
    fn solve(&self) -> Vec<bool> {
        let by_demand = (0..self.size).map(|member| member >= self.left_size).collect();
        // Members that first appear in one trace are likelier to belong together.
        let mut by_trace = vec![true; self.size];
        let first_calls =
            self.traces.iter().flatten().filter(|call| std::mem::take(&mut by_trace[call.member]));
        first_calls.take(self.left_size).for_each(drop);
        let (first, second) = (self.improve(by_demand), self.improve(by_trace));
        if second.0 < first.0 { second.1 } else { first.1 }
    }

    /// Swaps the members that gain most. Gains assume that the others stay, so after a round that
    /// made things worse, fewer are swapped.
    fn improve(&self, mut is_right: Vec<bool>) -> (f64, Vec<bool>) {
        let (mut cost, mut gains) = self.evaluate(&is_right);
        let mut most_swaps = self.size;
        for _ in 0..ROUNDS {
            let mut by_gain: Vec<usize> = (0..self.size).collect();
            by_gain.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
            let (right, left): (Vec<usize>, Vec<usize>) =
                by_gain.iter().partition(|&&member| is_right[member]);
            let swaps = left.into_iter().zip(right).take_while(|&(a, b)| gains[a] + gains[b] > 0.0);
            let mut swapped = is_right.clone();
            let count = swaps.take(most_swaps).map(|(a, b)| swapped.swap(a, b)).count();
            if count == 0 {
                break;
            }
            let (new_cost, new_gains) = self.evaluate(&swapped);
            if new_cost < cost {
                (cost, gains, is_right) = (new_cost, new_gains, swapped);
            } else {
                most_swaps = count / 2;
            }
        }
        (cost, is_right)
    }

    /// The cost of the sides, and what each member would save by changing its side.
    fn evaluate(&self, is_right: &[bool]) -> (f64, Vec<f64>) {
        let mut cost = 0.0;
        let mut gains = vec![0.0; self.size];
        let pages = |[left, right]: [usize; 2]| self.pages[0][left] + self.pages[1][right];
        for trace in &self.traces {
            let right = trace.iter().filter(|call| is_right[call.member]).count();
            let mut counts = [trace.len() - right, right];
            // A move changes every prefix that holds the member: those that end at it or later.
            let mut gain_of_leaving = [0.0; 2];
            for &Call { member, duration } in trace.iter().rev() {
                let ([left, right], now) = (counts, pages(counts));
                cost += duration * now;
                if left > 0 {
                    gain_of_leaving[0] += duration * (now - pages([left - 1, right + 1]));
                }
                if right > 0 {
                    gain_of_leaving[1] += duration * (now - pages([left + 1, right - 1]));
                }
                let side = usize::from(is_right[member]);
                gains[member] += gain_of_leaving[side];
                counts[side] -= 1;
            }
        }
        (cost, gains)
    }
}

/// The functions of a profile's traces, in the order for a linker.
pub(crate) struct StartupOrder<'a> {
    /// Empty for a function whose name the profile lacks.
    pub(crate) names: Vec<&'a [u8]>,
    /// The rating by the traces that were kept out, if any were.
    pub(crate) page_fault_area: Option<u64>,
}

impl StartupOrder<'_> {
    /// Orders by all but the last `test_traces` traces, and rates the order by those.
    pub(crate) fn of(profile: &Profile, test_traces: usize) -> Result<StartupOrder<'_>> {
        let traces = &profile.contents.traces;
        if test_traces >= traces.len().max(1) {
            return Err(Error::invalid_input(format!(
                "--num-test-traces must be smaller than the total number of traces: it is \
                 {test_traces}, and the profile has {}",
                traces.len()
            )));
        }
        let (training, tests) = traces.split_at(traces.len() - test_traces);
        let order = order(training);
        let name = |&guid: &Guid| profile.name_of(guid).map_or(&[][..], |name| name.bytes());
        Ok(StartupOrder {
            names: order.iter().map(name).collect(),
            page_fault_area: (!tests.is_empty()).then(|| page_fault_area(&order, tests)),
        })
    }
}
