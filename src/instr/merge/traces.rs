//! A fair sample of the temporal traces of a merge, whatever the order of its inputs.

use hashbrown::HashMap;

use crate::instr::model::Trace;
use crate::names::Guid;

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

/// Each trace draws a waiting time, shorter the more runs it stands for. The shortest stay.
#[derive(Clone)]
pub(super) struct Reservoir {
    limits: TraceLimits,
    drawn: Vec<Drawn>,
    /// By a trace's digest, how often it has come.
    repeats: HashMap<Guid, u64>,
    inputs: usize,
    seen: u64,
}

#[derive(Clone)]
struct Drawn {
    waiting_time: f64,
    /// Within its input.
    position: usize,
    trace: Trace,
}

impl Reservoir {
    pub(super) fn new(limits: TraceLimits) -> Reservoir {
        Reservoir { limits, drawn: Vec::new(), repeats: HashMap::new(), inputs: 0, seen: 0 }
    }

    /// Adds `traces`, which are a sample of `seen` runs.
    pub(super) fn add(&mut self, mut traces: Vec<Trace>, seen: u64) {
        traces.iter_mut().for_each(|trace| trace.functions.truncate(self.limits.max_length));
        traces.retain(|trace| !trace.functions.is_empty());
        if traces.is_empty() {
            return;
        }
        self.inputs += 1;
        self.seen = self.seen.saturating_add(seen);
        let runs_each = (seen as f64 / traces.len() as f64).max(1.0);
        for (position, trace) in traces.into_iter().enumerate() {
            let waiting_time = -self.random_for(&trace, runs_each).ln() / runs_each;
            self.drawn.push(Drawn { waiting_time, position, trace });
        }
        if self.drawn.len() / 2 > self.limits.max_traces {
            self.prune();
        }
    }

    /// A number from 0 to 1 that depends on the trace, and not on what else came before it.
    fn random_for(&mut self, trace: &Trace, runs_each: f64) -> f64 {
        fn digest(words: impl IntoIterator<Item = u64>) -> Guid {
            Guid::of(&Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes)))
        }
        let functions = trace.functions.iter().map(|&guid| guid.into());
        let content = digest(functions.chain([trace.weight, runs_each.to_bits()]));
        let repeats = self.repeats.entry(content).or_default();
        *repeats += 1;
        u64::from(digest([content.into(), *repeats])) as f64 / u64::MAX as f64
    }

    fn prune(&mut self) {
        self.drawn.sort_by(|a, b| a.waiting_time.total_cmp(&b.waiting_time));
        self.drawn.truncate(self.limits.max_traces);
    }

    /// The sample, and the number of runs that it was drawn from. The traces of a single input
    /// keep their order.
    pub(super) fn finish(mut self) -> (Vec<Trace>, u64) {
        self.prune();
        self.drawn.sort_by_key(|drawn| drawn.position);
        let mut traces = Vec::from_iter(self.drawn.into_iter().map(|drawn| drawn.trace));
        if self.inputs > 1 {
            traces.sort_by(|a, b| (a.weight, &a.functions).cmp(&(b.weight, &b.functions)));
        }
        (traces, self.seen)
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
