//! How alike two sample profiles are, by the measures of `llvm-profdata overlap --sample`.

use std::cmp::{Ordering, Reverse};

use memchr::memmem;

use super::overlap::Details;
use crate::instr::model::summary::HOT_CUTOFF;
use crate::sample::{Function, Heat, Keyed, SampleProfile, Samples};

/// Similarities this close to 0 or 1 differ from it only by rounding.
const EPSILON: f64 = 0.000_005;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pair<T> {
    pub(crate) base: T,
    pub(crate) test: T,
}

/// How many things both profiles have, and how many only one has.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) both: u64,
    pub(crate) only: Pair<u64>,
}

impl Tally {
    fn count(&mut self, in_base: bool, in_test: bool, things: u64) {
        match (in_base, in_test) {
            (true, true) => self.both += things,
            (true, false) => self.only.base += things,
            (false, true) => self.only.test += things,
            (false, false) => {}
        }
    }

    pub(crate) fn union(&self) -> u64 {
        self.both + self.only.base + self.only.test
    }
}

#[derive(Debug, Default)]
pub(crate) struct SampleCounts {
    pub(crate) all: Pair<u64>,
    /// At lines that the other profile lacks.
    pub(crate) unique: Pair<u64>,
    /// The sums of the smaller and of the larger count of each line.
    pub(crate) common: u64,
    pub(crate) union: u64,
}

impl SampleCounts {
    fn add(&mut self, other: &SampleCounts) {
        self.unique.base = self.unique.base.saturating_add(other.unique.base);
        self.unique.test = self.unique.test.saturating_add(other.unique.test);
        self.common = self.common.saturating_add(other.common);
        self.union = self.union.saturating_add(other.union);
    }

    /// The shares of all samples that `part` is.
    pub(crate) fn shares(&self, part: Pair<u64>) -> Pair<f64> {
        Pair { base: share(part.base, self.all.base), test: share(part.test, self.all.test) }
    }
}

pub(crate) fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// A function of the test profile.
pub(crate) struct FunctionOverlap<'a> {
    pub(crate) function: &'a Function,
    pub(crate) is_in_base: bool,
    pub(crate) max_count: u64,
    pub(crate) similarity: f64,
    pub(crate) samples: SampleCounts,
}

#[derive(Default)]
pub(crate) struct SampleOverlap<'a> {
    pub(crate) similarity: f64,
    pub(crate) samples: SampleCounts,
    pub(crate) functions: Tally,
    pub(crate) hot_functions: Tally,
    pub(crate) hot_lines: Tally,
    pub(crate) details: Vec<FunctionOverlap<'a>>,
    hot_from: Pair<u64>,
}

impl<'a> SampleOverlap<'a> {
    pub(crate) fn of(base: &SampleProfile, test: &'a SampleProfile) -> SampleOverlap<'a> {
        let hot_from = |profile: &SampleProfile| profile.summary().min_count_at(HOT_CUTOFF);
        let all = |profile: &SampleProfile| {
            let sums =
                profile.functions().iter().map(|function| Heat::of(&function.samples, 0).sum);
            sums.fold(0, u64::saturating_add)
        };
        let mut overlap = SampleOverlap {
            hot_from: Pair { base: hot_from(base), test: hot_from(test) },
            ..SampleOverlap::default()
        };
        overlap.samples.all = Pair { base: all(base), test: all(test) };
        for function in test.name_order().functions(test.functions()) {
            let in_base = base.find(&function.context).map(|function| &function.samples);
            let (similarity, samples) = overlap.function(in_base, Some(&function.samples));
            let (is_in_base, max_count) = (in_base.is_some(), Heat::of(&function.samples, 0).max);
            overlap.details.push(FunctionOverlap {
                function,
                is_in_base,
                max_count,
                similarity,
                samples,
            });
        }
        for function in base.functions().iter().filter(|base| test.find(&base.context).is_none()) {
            overlap.function(Some(&function.samples), None);
        }
        if (overlap.similarity - 1.0).abs() < EPSILON {
            overlap.similarity = 1.0;
        }
        overlap
    }

    fn heat(&self, base: Option<&Samples>, test: Option<&Samples>) -> Pair<Option<Heat>> {
        Pair {
            base: base.map(|samples| Heat::of(samples, self.hot_from.base)),
            test: test.map(|samples| Heat::of(samples, self.hot_from.test)),
        }
    }

    fn function(&mut self, base: Option<&Samples>, test: Option<&Samples>) -> (f64, SampleCounts) {
        let heat = self.heat(base, test);
        let is_hot = |heat: Option<Heat>, from| heat.is_some_and(|heat| heat.max >= from);
        let hot = (is_hot(heat.base, self.hot_from.base), is_hot(heat.test, self.hot_from.test));
        self.hot_functions.count(hot.0, hot.1, 1);
        self.functions.count(base.is_some(), test.is_some(), 1);

        let sum = |heat: Option<Heat>| heat.map_or(0, |heat| heat.sum);
        let all = Pair { base: sum(heat.base), test: sum(heat.test) };
        let mut counts = SampleCounts { all, ..SampleCounts::default() };
        let difference = self.difference(base, test, &mut counts);
        self.samples.add(&counts);

        let alike = (2.0 - difference) / 2.0;
        let alike = if base.is_none() || test.is_none() || alike < EPSILON { 0.0 } else { alike };
        let weight = self.samples.shares(all);
        let similarity = alike * (1.0 - (weight.base - weight.test).abs());
        self.similarity += similarity * (weight.base / 2.0 + weight.test / 2.0);
        (similarity, counts)
    }

    /// The sum over lines of how their shares of the top-level function differ: from 0 to 2.
    fn difference(
        &mut self,
        base: Option<&Samples>,
        test: Option<&Samples>,
        counts: &mut SampleCounts,
    ) -> f64 {
        let (Some(base), Some(test)) = (base, test) else {
            // What only one profile has counts as a single line.
            let Pair { base, test } = self.heat(base, test);
            let lines = base.or(test).map_or(0, |heat| heat.hot_lines);
            return self.line(base.map(|heat| heat.sum), test.map(|heat| heat.sum), lines, counts);
        };
        let mut difference = 0.0;
        for (base, test) in paired(&base.lines, &test.lines) {
            let (base, test) = (base.map(|line| line.count), test.map(|line| line.count));
            difference += self.line(base, test, 1, counts);
        }
        for (base, test) in paired(&base.inlinees, &test.inlinees) {
            let (base, test) =
                (base.map(|callee| &callee.samples), test.map(|callee| &callee.samples));
            difference += self.difference(base, test, counts);
        }
        difference
    }

    fn line(
        &mut self,
        base: Option<u64>,
        test: Option<u64>,
        lines: u64,
        counts: &mut SampleCounts,
    ) -> f64 {
        let all = Pair { base: base.unwrap_or(0), test: test.unwrap_or(0) };
        let unique = if base.is_some() && test.is_some() { Pair::default() } else { all };
        let (common, union) = (all.base.min(all.test), all.base.max(all.test));
        counts.add(&SampleCounts { all, unique, common, union });
        self.hot_lines.count(all.base >= self.hot_from.base, all.test >= self.hot_from.test, lines);
        let shares = counts.shares(all);
        (shares.base - shares.test).abs()
    }
}

/// The items of two sorted lists, side by side where their keys agree.
fn paired<'a, T: Keyed>(
    mut base: &'a [T],
    mut test: &'a [T],
) -> impl Iterator<Item = (Option<&'a T>, Option<&'a T>)> {
    std::iter::from_fn(move || {
        let order = match (base.first(), test.first()) {
            (None, None) => return None,
            (Some(base), Some(test)) => base.key().cmp(&test.key()),
            _ => Ordering::Equal,
        };
        let base = if order.is_le() { base.split_off_first() } else { None };
        Some((base, if order.is_ge() { test.split_off_first() } else { None }))
    })
}

impl<'a> SampleOverlap<'a> {
    /// The functions that `details` picks or that are less alike than `max_similarity`, with the
    /// most samples in the base profile first.
    pub(crate) fn picked(
        &self,
        test: &SampleProfile,
        details: &Details<'_>,
        max_similarity: Option<f64>,
    ) -> Vec<&FunctionOverlap<'a>> {
        let is_picked = |each: &&FunctionOverlap| {
            let is_named = |part| memmem::find(&test.label(&each.function.context), part).is_some();
            details.min_count.is_some_and(|least| each.max_count >= least)
                || each.is_in_base
                    && (max_similarity.is_some_and(|most| each.similarity < most)
                        || details.name_part.is_some_and(is_named))
        };
        let mut picked = Vec::from_iter(self.details.iter().filter(is_picked));
        picked.sort_by_key(|each| Reverse(each.samples.all.base));
        picked
    }
}
