//! What each function calls and which data it names, with a guess at how often.
//!
//! A guess at how often each instruction runs in one call of its function.
//!
//! Branches go either way with equal chance, except that they avoid any path that must end in a
//! panic or call a function that the profile saw unused.

use std::ops::Range;

use super::activity::Activity;
use super::refs::past_veneers;
use crate::base::parallel;
use crate::program::code::decode::{Code, Effect, Step, plt_slot};
use crate::program::code::{FunctionId, LinkedCode, Role};

/// Many calls try many paths: the chance that a site runs at all is its visits to this power.
const EVER_RUNS: f64 = 0.25;

/// Library functions that do not return, and that a good run does not call.
const FATAL: [&[u8]; 7] = [
    b"abort",
    b"_Unwind_Resume",
    b"__assert_fail",
    b"__stack_chk_fail",
    b"__cxa_throw",
    b"__cxa_rethrow",
    b"_ZSt9terminatev",
];

/// An instruction that leads to a function or to data.
#[derive(Clone, Copy)]
pub(super) struct Site<T> {
    pub(super) target: T,
    /// In one call of the function that holds it.
    pub(super) visits: f64,
    /// That it runs at all, if its function does.
    pub(super) chance: f64,
}

#[derive(Default)]
pub(super) struct Node {
    /// Also the functions whose address it takes.
    pub(super) callees: Vec<Site<FunctionId>>,
    pub(super) data: Vec<Site<u64>>,
    /// Whether its counts are zero, or it cannot finish without calling what did not run.
    pub(super) is_doubtful: bool,
    /// That the function's own code runs, as opposed to an inlined copy.
    pub(super) chance: f64,
    pub(super) calls: f64,
    pub(super) heat: f64,
}

impl Node {
    pub(super) fn is_sure(&self) -> bool {
        self.chance >= 0.9
    }
}

/// A node for each function, as yet without chance, calls and heat.
pub(super) fn nodes(program: &LinkedCode, code: &Code, activities: &[Activity]) -> Vec<Node> {
    let ids = || (0..activities.len()).collect::<Vec<_>>();
    let destinations = parallel::map(ids(), |id| match activities[id] {
        Activity::Cold => Vec::new(),
        _ => code.steps(id).iter().map(|&step| destination(program, step)).collect(),
    });
    let body = |id: FunctionId| Body {
        id,
        range: &program.functions[id].range,
        steps: code.steps(id),
        destinations: &destinations[id],
    };
    let is_unused: Vec<bool> = activities
        .iter()
        .map(|activity| matches!(activity, Activity::Cold | Activity::Doubtful))
        .collect();
    let is_avoided = parallel::map(ids(), |id| match activities[id] {
        Activity::Unknown => !body(id).can_finish(&is_unused),
        _ => is_unused[id],
    });
    parallel::map(ids(), |id| match activities[id] {
        Activity::Cold => Node::default(),
        _ => Node { is_doubtful: is_avoided[id], ..body(id).sites(&is_avoided) },
    })
}

enum Destination<'a> {
    Function(FunctionId),
    Import(&'a [u8]),
    Data(u64),
    Nothing,
}

fn destination<'a>(program: &LinkedCode<'a>, step: Step) -> Destination<'a> {
    let slot = match step.effect {
        Effect::Call(target) | Effect::Jump(target) | Effect::Branch(target) => {
            let target = past_veneers(program, target);
            if let Some(id) = program.function_at(target) {
                return Destination::Function(id);
            }
            plt_slot(program, target)
        }
        Effect::CallThrough(at) | Effect::JumpThrough(at) => Some(program.slot(at)),
        _ => None,
    };
    let address = step.target(program).filter(|&at| plt_slot(program, at).is_none());
    let address = address.or(slot.and_then(|slot| slot.address));
    if let Some(id) = address.and_then(|address| program.function_starting_at(address)) {
        return Destination::Function(id);
    }
    let is_data = |&at: &u64| {
        program
            .section_at(at)
            .is_some_and(|section| matches!(section.role, Role::Data | Role::Constants))
    };
    match (address.filter(is_data), slot.and_then(|slot| slot.symbol)) {
        (Some(address), _) => Destination::Data(address),
        (None, Some(name)) => Destination::Import(name),
        (None, None) => Destination::Nothing,
    }
}

/// A function's steps, and where each leads.
struct Body<'b> {
    id: FunctionId,
    range: &'b Range<u64>,
    steps: &'b [Step],
    destinations: &'b [Destination<'b>],
}

impl Body<'_> {
    fn dead_ends(&self, is_avoided: &[bool]) -> Vec<bool> {
        (self.steps.iter().zip(self.destinations))
            .map(|(step, destination)| match *destination {
                _ if matches!(step.effect, Effect::Address(_) | Effect::Access(_)) => false,
                Destination::Function(callee) => callee != self.id && is_avoided[callee],
                Destination::Import(name) => FATAL.contains(&name),
                _ => false,
            })
            .collect()
    }

    fn can_finish(&self, is_avoided: &[bool]) -> bool {
        can_finish(self.steps, self.range, &self.dead_ends(is_avoided))
    }

    fn sites(&self, is_avoided: &[bool]) -> Node {
        let visits = visits(self.steps, self.range, &self.dead_ends(is_avoided));
        let mut node = Node::default();
        for (destination, visits) in self.destinations.iter().zip(visits) {
            let chance = visits.min(1.0).powf(EVER_RUNS);
            match *destination {
                Destination::Function(target) if target != self.id => {
                    node.callees.push(Site { target, visits, chance });
                }
                Destination::Data(target) => node.data.push(Site { target, visits, chance }),
                _ => {}
            }
        }
        node
    }
}

/// How much less a branch is taken that leads to no good end.
const AVOIDED: f64 = 1e-3;
/// Each pass follows loops once more.
const PASSES: usize = 4;

/// The expected number of visits to each step. `is_dead_end` marks calls that are not made or do
/// not come back.
fn visits(steps: &[Step], function: &Range<u64>, is_dead_end: &[bool]) -> Vec<f64> {
    if steps.is_empty() {
        return Vec::new();
    }
    let flow = Flow::new(steps, function, is_dead_end);
    let can_return = flow.can_return();
    let order = flow.reverse_postorder();
    let weight = |node: usize| if can_return[node] { 1.0 } else { AVOIDED };
    let mut visits = vec![0.0; flow.successors.len()];
    let mut pending = visits.clone();
    pending[0] = 1.0;
    for _ in 0..PASSES {
        for &node in &order {
            let arrived = std::mem::take(&mut pending[node]);
            visits[node] += arrived;
            let total: f64 = flow.successors[node].iter().map(|&next| weight(next)).sum();
            for &next in &flow.successors[node] {
                pending[next] += arrived * weight(next) / total;
            }
        }
    }
    visits.truncate(steps.len());
    visits
}

/// Whether some path leaves the function without meeting a dead end.
fn can_finish(steps: &[Step], function: &Range<u64>, is_dead_end: &[bool]) -> bool {
    !steps.is_empty() && Flow::new(steps, function, is_dead_end).can_return()[0]
}

/// A node for each step, one for the cases of all switches, and one for leaving the function.
struct Flow {
    successors: Vec<Vec<usize>>,
}

impl Flow {
    fn new(steps: &[Step], function: &Range<u64>, is_dead_end: &[bool]) -> Flow {
        let (switch, exit) = (steps.len(), steps.len() + 1);
        let mut successors = vec![Vec::new(); exit + 1];
        for (node, step) in steps.iter().enumerate() {
            let next = Some(node + 1).filter(|&next| next < switch);
            let jump = |target| match steps.partition_point(|step| step.address < target) {
                node if function.contains(&target) => Some(node).filter(|&node| node < switch),
                _ => Some(exit).filter(|_| !is_dead_end[node]),
            };
            let both = match step.effect {
                Effect::Branch(target) => [next, jump(target)],
                Effect::Jump(target) => [jump(target), None],
                _ if is_dead_end[node] => [None, None],
                Effect::Trap => [None, None],
                Effect::Return | Effect::JumpThrough(_) => [Some(exit), None],
                Effect::Dispatch => [Some(switch), None],
                _ => [next, None],
            };
            successors[node].extend(both.into_iter().flatten());
        }
        // Jump tables are not read: any code that nothing else leads to may be a case.
        let mut has_predecessor = vec![false; exit + 1];
        successors.iter().flatten().for_each(|&node| has_predecessor[node] = true);
        successors[switch] =
            (1..switch).filter(|&node| !has_predecessor[node]).chain([exit]).collect();
        Flow { successors }
    }

    fn can_return(&self) -> Vec<bool> {
        let mut predecessors = vec![Vec::new(); self.successors.len()];
        for (node, successors) in self.successors.iter().enumerate() {
            successors.iter().for_each(|&next| predecessors[next].push(node));
        }
        let mut can_return = vec![false; predecessors.len()];
        let mut stack = vec![predecessors.len() - 1];
        while let Some(node) = stack.pop() {
            if !std::mem::replace(&mut can_return[node], true) {
                stack.extend(&predecessors[node]);
            }
        }
        can_return
    }

    fn reverse_postorder(&self) -> Vec<usize> {
        let mut is_seen = vec![false; self.successors.len()];
        is_seen[0] = true;
        let mut stack = vec![(0, self.successors[0].iter())];
        let mut order = Vec::new();
        while let Some((node, successors)) = stack.last_mut() {
            match successors.find(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
                Some(&next) => stack.push((next, self.successors[next].iter())),
                None => {
                    order.push(*node);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }
}
