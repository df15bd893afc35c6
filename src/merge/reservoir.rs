//! A fair and repeatable sample of the temporal traces.

use crate::guid::Guid;
use crate::profile::Trace;

#[derive(Clone, Copy, Debug)]
pub(crate) struct TraceLimits {
    pub(crate) max_traces: usize,
    pub(crate) max_length: usize,
}

impl TraceLimits {
    pub(super) const NONE: TraceLimits =
        TraceLimits { max_traces: usize::MAX, max_length: usize::MAX };
}

impl Default for TraceLimits {
    fn default() -> TraceLimits {
        TraceLimits { max_traces: 100, max_length: 10_000 }
    }
}

/// Each trace draws a random waiting time, shorter the more runs it stands for. The shortest stay.
#[derive(Clone)]
pub(super) struct Reservoir {
    limits: TraceLimits,
    /// Waiting time, order of arrival, trace.
    traces: Vec<(f64, u64, Trace)>,
    arrivals: u64,
    seen: u64,
}

impl Reservoir {
    pub(super) fn new(limits: TraceLimits) -> Reservoir {
        Reservoir { limits, traces: Vec::new(), arrivals: 0, seen: 0 }
    }

    /// Adds `traces`, which are a sample of `seen` runs.
    pub(super) fn add(&mut self, mut traces: Vec<Trace>, seen: u64) {
        traces.iter_mut().for_each(|trace| trace.functions.truncate(self.limits.max_length));
        traces.retain(|trace| !trace.functions.is_empty());
        if traces.is_empty() {
            return;
        }
        self.seen = self.seen.saturating_add(seen);
        let runs_each = (seen as f64 / traces.len() as f64).max(1.0);
        for trace in traces {
            let random = u64::from(Guid::of(&self.arrivals.to_le_bytes())) as f64 / u64::MAX as f64;
            self.traces.push((-random.ln() / runs_each, self.arrivals, trace));
            self.arrivals += 1;
        }
        if self.traces.len() / 2 > self.limits.max_traces {
            self.prune();
        }
    }

    fn prune(&mut self) {
        self.traces.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.traces.truncate(self.limits.max_traces);
    }

    /// The sample in order of arrival, and the number of runs that it was drawn from.
    pub(super) fn finish(mut self) -> (Vec<Trace>, u64) {
        self.prune();
        self.traces.sort_by_key(|&(_, arrival, _)| arrival);
        (self.traces.into_iter().map(|(.., trace)| trace).collect(), self.seen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shard_counts_for_the_runs_behind_it() {
        let shard = |weight| vec![Trace { weight, functions: vec![Guid::from(1)] }; 100];
        let mut reservoir = Reservoir::new(TraceLimits { max_traces: 50, max_length: 10 });
        reservoir.add(shard(1), 100);
        reservoir.add(shard(2), 900);
        let (sample, seen) = reservoir.finish();
        assert_eq!((sample.len(), seen), (50, 1000));
        let from_the_small_shard = sample.iter().filter(|trace| trace.weight == 1).count();
        assert!((1..=12).contains(&from_the_small_shard), "{from_the_small_shard}");
    }
}
