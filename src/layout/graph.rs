//! What each function calls and which data it names, with a guess at how often.

use std::ops::Range;

use super::activity::Activity;
use super::decode::{Code, Effect, Step, plt_slot};
use super::flow;
use super::program::{FunctionId, Program, Role};
use super::refs::past_veneers;
use crate::parallel;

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
pub(super) fn nodes(program: &Program, code: &Code, activities: &[Activity]) -> Vec<Node> {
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

fn destination<'a>(program: &Program<'a>, step: Step) -> Destination<'a> {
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
        flow::can_finish(self.steps, self.range, &self.dead_ends(is_avoided))
    }

    fn sites(&self, is_avoided: &[bool]) -> Node {
        let visits = flow::visits(self.steps, self.range, &self.dead_ends(is_avoided));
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
