//! The order of functions: those sure to run, in clusters of callers and callees, then the rest.

use std::collections::BTreeMap;

use super::graph::Node;
use super::reach::NEGLIGIBLE;
use crate::program::code::{FunctionId, LinkedCode};

/// What alignment may add to a function, in bytes.
const PADDING: f64 = 16.0;
/// A few pages: calls over a longer way gain nothing from a cluster.
const LARGEST_CLUSTER: f64 = 16384.0;
/// How many times less dense a cluster may become by joining another.
const MOST_DILUTION: f64 = 8.0;
/// The share of a function's calls that a caller must make to draw it in.
const LEAST_SHARE: f64 = 0.1;

pub(super) fn order(program: &LinkedCode, nodes: &[Node]) -> Vec<FunctionId> {
    let size = |id: FunctionId| program.functions[id].size() as f64 + PADDING;
    let reached = (0..nodes.len()).filter(|&id| nodes[id].chance >= NEGLIGIBLE);
    // What would be very busy if it ran is worth its bytes even if it may not.
    let (sure, mut unsure): (Vec<_>, Vec<_>) =
        reached.partition(|&id| nodes[id].is_sure() || nodes[id].calls >= size(id));
    // One function that runs costs its whole page, so small and likely ones go together.
    let promise = |id: FunctionId| nodes[id].chance / size(id);
    unsure.sort_by(|&a, &b| promise(b).total_cmp(&promise(a)));
    let mut order = cluster(&sure, nodes, size);
    order.extend(unsure);
    order
}

#[derive(Clone, Default)]
struct Cluster {
    members: Vec<FunctionId>,
    size: f64,
    weight: f64,
}

impl Cluster {
    fn density(&self) -> f64 {
        self.weight / self.size
    }
}

/// Puts each function, hottest first, behind the cluster of its heaviest caller.
fn cluster(
    functions: &[FunctionId],
    nodes: &[Node],
    size: impl Fn(FunctionId) -> f64,
) -> Vec<FunctionId> {
    let mut clusters = vec![Cluster::default(); nodes.len()];
    let mut heaviest_caller = vec![None::<(f64, FunctionId)>; nodes.len()];
    for &id in functions {
        let node = &nodes[id];
        // A loop keeps its page in use, but it is calls that come from other pages.
        let weight = (node.calls * node.heat).sqrt();
        clusters[id] = Cluster { members: vec![id], size: size(id), weight };
        let mut chances = BTreeMap::<FunctionId, f64>::new();
        for site in &node.callees {
            *chances.entry(site.target).or_default() += site.visits.min(1.0).sqrt();
        }
        for (callee, chance) in chances {
            let calls = (node.calls * chance).min(nodes[callee].calls);
            if heaviest_caller[callee].is_none_or(|(most, _)| calls > most) {
                heaviest_caller[callee] = Some((calls, id));
            }
        }
    }

    let mut by_density = functions.to_vec();
    by_density.sort_by(|&a, &b| clusters[b].density().total_cmp(&clusters[a].density()));
    let mut home: Vec<FunctionId> = (0..nodes.len()).collect();
    for id in by_density {
        let Some((calls, caller)) = heaviest_caller[id] else { continue };
        let (own, other) = (&clusters[id], &clusters[home[caller]]);
        let joint_density = (own.weight + other.weight) / (own.size + other.size);
        if home[caller] == id
            || calls < nodes[id].calls * LEAST_SHARE
            || own.size + other.size > LARGEST_CLUSTER
            || joint_density * MOST_DILUTION < own.density().max(other.density())
        {
            continue;
        }
        let (own, target) = (std::mem::take(&mut clusters[id]), home[caller]);
        own.members.iter().for_each(|&member| home[member] = target);
        let other = &mut clusters[target];
        other.members.extend(own.members);
        other.size += own.size;
        other.weight += own.weight;
    }
    clusters.retain(|cluster| !cluster.members.is_empty());
    clusters.sort_by(|a, b| b.density().total_cmp(&a.density()));
    clusters.into_iter().flat_map(|cluster| cluster.members).collect()
}
