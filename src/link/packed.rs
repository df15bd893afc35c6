//! Telling that a program's code is in a profile's order already, as in a PGO build linked by lld.
//!
//! Such a build has inlined most hot functions, so the copies that are left mislead the estimates,
//! and an order made from them would be worse than the linker's own.

use std::ops::Range;

use super::graph::Node;
use crate::program::code::{FunctionId, LinkedCode};

/// With fewer functions, any order may pass for sorted.
const FEWEST_FUNCTIONS: usize = 50;
/// The share of the code that runs which must lie in one stretch.
const LEAST_SHARE: f64 = 0.8;
/// How closely the calls for each byte must fall along that stretch.
const WEAKEST_CORRELATION: f64 = -0.33;

/// The stretch of functions that holds most of what runs, busiest first, if there is one.
pub(super) fn sorted_stretch(program: &LinkedCode, nodes: &[Node]) -> Option<Range<FunctionId>> {
    let size = |id: FunctionId| program.functions[id].size() as f64;
    let sure = |ids: Range<FunctionId>| ids.filter(|&id| nodes[id].is_sure());
    let stretch = best_stretch(
        (0..nodes.len()).map(|id| size(id) * if nodes[id].is_sure() { 1.0 } else { -2.0 }),
    );
    let share =
        sure(stretch.clone()).map(size).sum::<f64>() / sure(0..nodes.len()).map(size).sum::<f64>();
    let density = |id: FunctionId| ((nodes[id].calls + 1.0) / (size(id) + 1.0)).ln();
    let densities: Vec<f64> = sure(stretch.clone()).map(density).collect();

    let is_sorted = densities.len() >= FEWEST_FUNCTIONS && trend(&densities) <= WEAKEST_CORRELATION;
    (share >= LEAST_SHARE && is_sorted).then_some(stretch)
}

/// The consecutive scores with the largest sum.
fn best_stretch(scores: impl Iterator<Item = f64>) -> Range<usize> {
    let (mut best, mut best_sum) = (0..0, 0.0);
    let (mut start, mut sum) = (0, 0.0);
    for (at, score) in scores.enumerate() {
        sum += score;
        if sum <= 0.0 {
            (start, sum) = (at + 1, 0.0);
        } else if sum > best_sum {
            (best, best_sum) = (start..at + 1, sum);
        }
    }
    best
}

/// Pearson's correlation of the values with their positions.
fn trend(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let (middle, mean) = ((count - 1.0) / 2.0, values.iter().sum::<f64>() / count);
    let (mut products, mut across, mut along) = (0.0, 0.0, 0.0);
    for (at, value) in values.iter().enumerate() {
        let (x, y) = (at as f64 - middle, value - mean);
        (products, along, across) = (products + x * y, along + x * x, across + y * y);
    }
    products / (along * across).sqrt()
}
