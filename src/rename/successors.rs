//! What has become of the GUIDs in value sites and traces.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::guid::Guid;
use crate::merge::ProfileBuilder;
use crate::profile::{Profile, Trace};

/// For an old GUID, the one or few that take its place.
#[derive(Default)]
pub(crate) struct Successors {
    ranges: HashMap<Guid, Range<usize>>,
    guids: Vec<Guid>,
}

impl Successors {
    /// The first entry for a GUID holds.
    pub(crate) fn insert(&mut self, old: Guid, new: impl IntoIterator<Item = Guid>) {
        self.ranges.entry(old).or_insert_with(|| {
            let start = self.guids.len();
            self.guids.extend(new);
            start..self.guids.len()
        });
    }

    /// A GUID without an entry succeeds itself.
    pub(crate) fn of<'a>(&'a self, old: &'a Guid) -> &'a [Guid] {
        self.ranges.get(old).map_or(std::slice::from_ref(old), |range| &self.guids[range.clone()])
    }

    /// Of functions that have become one, the first to be called keeps its place.
    pub(crate) fn copy_traces(&self, profile: &Profile, builder: &mut ProfileBuilder) {
        let follow = |trace: &Trace| {
            let mut seen = HashSet::new();
            let functions = trace.functions.iter().flat_map(|guid| self.of(guid)).copied();
            let functions = functions.filter(|&guid| seen.insert(guid)).collect();
            Trace { weight: trace.weight, functions }
        };
        builder.contents.traces = profile.contents.traces.iter().map(follow).collect();
        builder.contents.traces_seen = profile.contents.traces_seen;
    }
}
