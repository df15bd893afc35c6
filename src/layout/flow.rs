//! A guess at how often each instruction runs in one call of its function.
//!
//! Branches go either way with equal chance, except that they avoid any path that must end in a
//! panic or call a function that the profile saw unused.

use std::ops::Range;

use super::decode::{Effect, Step};

/// How much less a branch is taken that leads to no good end.
const AVOIDED: f64 = 1e-3;
/// Each pass follows loops once more.
const PASSES: usize = 4;

/// The expected number of visits to each step. `is_dead_end` marks calls that are not made or do
/// not come back.
pub(super) fn visits(steps: &[Step], function: &Range<u64>, is_dead_end: &[bool]) -> Vec<f64> {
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
pub(super) fn can_finish(steps: &[Step], function: &Range<u64>, is_dead_end: &[bool]) -> bool {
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
