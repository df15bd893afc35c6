//! The distribution of counts, from which a compiler takes its hot and cold thresholds.

use super::functions::Function;
use super::samples::{Attributes, Samples};

/// In millionths of all samples.
const CUTOFFS: [u64; 16] = [
    10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000,
    950_000, 990_000, 999_000, 999_900, 999_990, 999_999,
];
pub(crate) const HOT_CUTOFF: u64 = 990_000;
pub(crate) const COLD_CUTOFF: u64 = 999_999;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    pub(crate) total: u64,
    pub(crate) max_count: u64,
    pub(crate) max_head: u64,
    pub(crate) lines: u64,
    pub(crate) functions: u64,
    pub(crate) percentiles: Vec<Percentile>,
}

/// The `lines` lines with at least `min_count` samples make up `cutoff` millionths of all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Percentile {
    pub(crate) cutoff: u64,
    pub(crate) min_count: u64,
    pub(crate) lines: u64,
}

impl Summary {
    /// As in LLVM, the contexts of one function count as one function.
    pub(super) fn of(functions: &[&Function]) -> Summary {
        if functions.iter().all(|function| function.context.callers.is_empty()) {
            return Summary::of_bases(functions.iter().copied());
        }
        let copies = functions.iter().map(|&function| function.clone());
        Summary::of_bases(super::layout::bases(copies, &mut Default::default()).list())
    }

    fn of_bases<'a>(functions: impl IntoIterator<Item = &'a Function>) -> Summary {
        let mut summary = Summary::default();
        let mut counts = Vec::new();
        for function in functions {
            summary.functions += 1;
            summary.max_head = summary.max_head.max(function.samples.head);
            collect_counts(&function.samples, &mut counts);
        }
        counts.sort_unstable_by(|a, b| b.cmp(a));
        summary.lines = counts.len() as u64;
        summary.max_count = counts.first().copied().unwrap_or(0);
        let total: u128 = counts.iter().map(|&count| u128::from(count)).sum();
        summary.total = total.try_into().unwrap_or(u64::MAX);

        let mut equal_counts = counts.chunk_by(|a, b| a == b);
        let (mut covered, mut min_count, mut lines) = (0, 0, 0);
        for cutoff in CUTOFFS {
            while covered < total * u128::from(cutoff) / 1_000_000
                && let Some(equal) = equal_counts.next()
            {
                min_count = equal[0];
                lines += equal.len() as u64;
                covered += u128::from(min_count) * equal.len() as u128;
            }
            summary.percentiles.push(Percentile { cutoff, min_count, lines });
        }
        summary
    }

    /// The least count among the lines that make up `cutoff` millionths of all samples.
    pub(crate) fn threshold(&self, cutoff: u64) -> u64 {
        let percentile = self.percentiles.iter().find(|percentile| percentile.cutoff >= cutoff);
        percentile.map_or(0, |percentile| percentile.min_count)
    }
}

fn collect_counts(samples: &Samples, counts: &mut Vec<u64>) {
    counts.extend(samples.lines.iter().map(|line| line.count));
    for inlinee in &samples.inlinees {
        if !inlinee.samples.attributes.has(Attributes::COPIED_INTO_BASE) {
            collect_counts(&inlinee.samples, counts);
        }
    }
}

/// A function's lines in figures, with those of its inlinees.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Heat {
    pub(crate) sum: u64,
    pub(crate) max: u64,
    pub(crate) hot_lines: u64,
}

impl Heat {
    pub(crate) fn of(samples: &Samples, hot_threshold: u64) -> Heat {
        let mut heat = Heat::default();
        samples.walk(&mut |samples| {
            for line in &samples.lines {
                heat.sum = heat.sum.saturating_add(line.count);
                heat.max = heat.max.max(line.count);
                heat.hot_lines += u64::from(line.count >= hot_threshold);
            }
        });
        heat
    }
}
