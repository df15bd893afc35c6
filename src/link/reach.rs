//! Which functions run their own code, and how often.
//!
//! A profile alone does not tell: a function with counts may be inlined at every call that is
//! made, and one without a record may run all the same.

use std::collections::BinaryHeap;

use super::activity::{Activity, Counts};
use super::graph::Node;
use crate::program::code::{FunctionId, LinkedCode};

/// Below this chance, a function or an access is taken not to happen.
pub(super) const NEGLIGIBLE: f64 = 1e-4;
/// The chance that a pointer is followed, if the table that holds it is used.
const FOLLOWED: f64 = 0.3;
/// The chance that a function runs although no way to it is seen.
const BY_UNSEEN_WAY: f64 = 0.005;
/// How much less likely a function is to run if it is doubtful.
pub(super) const DOUBT: f64 = 0.05;

/// Sets the chance, calls and heat of each node.
pub(super) fn estimate(program: &LinkedCode, activities: &[Activity], nodes: &mut [Node]) {
    let search = Search { program, activities, nodes, tables: Tables::new(program, nodes) };
    let is_executed = |id: &FunctionId| activities[*id].is_executed();
    // The first search finds what is sure to run, so that the second can start from all of it.
    let sure = search.from(search.roots()).into_iter().map(|(id, _)| id).filter(is_executed);
    let reached = search.from(search.roots().chain(sure.map(|id| (id, 1.0))));

    reached.iter().for_each(|&(id, chance)| nodes[id].chance = chance);
    let (executed, unknown): (Vec<_>, Vec<_>) =
        reached.iter().map(|&(id, _)| id).partition(is_executed);
    let mut incoming = vec![0.0; nodes.len()];
    for id in executed.into_iter().chain(unknown) {
        let node = &mut nodes[id];
        (node.calls, node.heat) = match activities[id] {
            Activity::Executed(Counts { calls, heat }) => (calls, heat),
            _ => (incoming[id], incoming[id]),
        };
        for site in &node.callees {
            incoming[site.target] += node.calls * node.chance * site.visits.min(1.0);
        }
    }
    for (node, activity) in nodes.iter_mut().zip(activities) {
        if let (Activity::Executed(Counts { calls, heat }), 0.0) = (*activity, node.chance) {
            (node.chance, node.calls, node.heat) = (BY_UNSEEN_WAY, calls, heat);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reached {
    Function(FunctionId),
    Table(usize),
}

struct Search<'s> {
    program: &'s LinkedCode<'s>,
    activities: &'s [Activity],
    nodes: &'s [Node],
    tables: Tables,
}

impl Search<'_> {
    /// The functions that may run with no call in sight, each with its chance.
    fn roots(&self) -> impl Iterator<Item = (FunctionId, f64)> {
        let Search { program, activities, tables, .. } = self;
        let function = |address| program.function_starting_at(address);
        let started = (program.sections.iter())
            .filter(|section| matches!(section.name, b".init_array" | b".fini_array"))
            .flat_map(|section| tables.targets(tables.at(section.range.start)))
            .chain([program.entry])
            .filter_map(function);
        let main = program.functions.iter().position(|function| function.name() == b"main");
        let exported = program.exports.iter().copied().filter_map(function).chain(main);
        let pointed_to = tables.pointers.iter().filter_map(move |&(_, target)| function(target));
        (started.chain(exported.filter(|&id| activities[id].is_executed())).map(|id| (id, 1.0)))
            .chain(pointed_to.map(|id| (id, BY_UNSEEN_WAY)))
    }

    /// The functions that the roots lead to, each with the chance of the likeliest way there.
    fn from(&self, roots: impl Iterator<Item = (FunctionId, f64)>) -> Vec<(FunctionId, f64)> {
        // Chances are positive, so their bits order as they do.
        let mut queue: BinaryHeap<_> =
            roots.map(|(id, chance)| (chance.to_bits(), Reached::Function(id))).collect();
        let mut is_function_seen = vec![false; self.nodes.len()];
        let mut is_table_seen = vec![false; self.tables.starts.len()];
        let mut found = Vec::new();
        while let Some((bits, reached)) = queue.pop() {
            let chance = f64::from_bits(bits);
            let mut push = |mut chance: f64, next| {
                if matches!(next, Reached::Function(id) if self.nodes[id].is_doubtful) {
                    chance *= DOUBT;
                }
                if chance >= NEGLIGIBLE {
                    queue.push((chance.to_bits(), next));
                }
            };
            match reached {
                Reached::Function(id) if std::mem::replace(&mut is_function_seen[id], true) => {}
                Reached::Function(id) => {
                    let chance = match self.activities[id] {
                        Activity::Cold => continue,
                        Activity::Unknown | Activity::Doubtful => chance,
                        Activity::Executed(_) => 1.0,
                    };
                    found.push((id, chance));
                    for site in &self.nodes[id].callees {
                        push(chance * site.chance, Reached::Function(site.target));
                    }
                    for site in &self.nodes[id].data {
                        push(chance * site.chance, Reached::Table(self.tables.at(site.target)));
                    }
                }
                Reached::Table(table) if std::mem::replace(&mut is_table_seen[table], true) => {}
                Reached::Table(table) => {
                    for target in self.tables.targets(table) {
                        let function =
                            self.program.function_starting_at(target).map(Reached::Function);
                        push(
                            chance * FOLLOWED,
                            function.unwrap_or(Reached::Table(self.tables.at(target))),
                        );
                    }
                }
            }
        }
        found
    }
}

/// Data that holds pointers, such as a vtable, cut where a symbol or a reference begins.
struct Tables {
    starts: Vec<u64>,
    pointers: Vec<(u64, u64)>,
}

impl Tables {
    fn new(program: &LinkedCode, nodes: &[Node]) -> Tables {
        let pointers = program.pointers();
        let mut starts: Vec<u64> = (nodes
            .iter()
            .flat_map(|node| &node.data)
            .map(|site| site.target))
        .chain(pointers.iter().map(|&(_, target)| target))
        .filter(|&address| program.global_at(address).is_none())
        .chain(program.globals.iter().flat_map(|global| [global.range.start, global.range.end]))
        .chain(program.sections.iter().map(|section| section.range.start))
        .collect();
        starts.sort_unstable();
        starts.dedup();
        Tables { starts, pointers }
    }

    fn at(&self, address: u64) -> usize {
        self.starts.partition_point(|&start| start <= address).saturating_sub(1)
    }

    fn targets(&self, table: usize) -> impl Iterator<Item = u64> {
        let end = self.starts.get(table + 1).copied().unwrap_or(u64::MAX);
        let first = self.pointers.partition_point(|&(word, _)| word < self.starts[table]);
        self.pointers[first..]
            .iter()
            .take_while(move |&&(word, _)| word < end)
            .map(|&(_, target)| target)
    }
}
