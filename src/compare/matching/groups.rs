//! Functions of a profile and of a build that belong together, and one round of finding them.

use super::digest::{Digest, Digester};
use crate::base::parallel;
use crate::compare::function::Function;

const NO_GROUP: u32 = u32::MAX;

/// How the two sides of a group are related.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    /// A compiler finds the data as it is.
    Applies,
    /// The data is good, but under the wrong name.
    Moved,
    /// The data is good, but under the name of a sibling, such as the next lambda.
    Renumbered,
    /// Numbered siblings came or went, and nothing tells whose data is whose.
    Confused,
    /// The fingerprints differ.
    Changed,
}

/// Which groups a round accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sizes {
    /// Any, even if the build's function is in an earlier group.
    Repeated,
    Any,
    /// As many on one side as on the other.
    Equal,
    /// One on each side.
    Single,
}

/// Positions in the profile's and the build's functions, ascending. Neither list is empty.
#[derive(Clone, Copy)]
pub(crate) struct Group<'a> {
    pub(crate) relation: Relation,
    pub(crate) old: &'a [u32],
    pub(crate) new: &'a [u32],
}

#[derive(Default)]
pub(crate) struct Groups {
    /// For each group, where in `members` its old side starts, its new side starts, and it ends.
    bounds: Vec<(Relation, [usize; 3])>,
    members: Vec<u32>,
    /// For each function on either side, its first group.
    first: [Vec<u32>; 2],
}

impl Groups {
    pub(super) fn new(old: usize, new: usize) -> Groups {
        Groups { first: [vec![NO_GROUP; old], vec![NO_GROUP; new]], ..Groups::default() }
    }

    /// The surest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Group<'_>> {
        (0..self.bounds.len()).filter_map(|number| self.get(number))
    }

    pub(crate) fn of_old(&self, function: usize) -> Option<Group<'_>> {
        self.get(self.first[0][function] as usize)
    }

    pub(crate) fn of_new(&self, function: usize) -> Option<Group<'_>> {
        self.get(self.first[1][function] as usize)
    }

    fn get(&self, number: usize) -> Option<Group<'_>> {
        let &(relation, [start, middle, end]) = self.bounds.get(number)?;
        Some(Group { relation, old: &self.members[start..middle], new: &self.members[middle..end] })
    }

    /// The positions on one side that are in no group yet.
    pub(super) fn left(&self, side: usize) -> impl Iterator<Item = usize> {
        let groups = self.first[side].iter().enumerate();
        groups.filter_map(|(at, &group)| (group == NO_GROUP).then_some(at))
    }

    /// Groups the functions that are left by `key`, which is given a side and a position, and
    /// unless `relation` is `Changed` by fingerprint too.
    pub(super) fn round(
        &mut self,
        sides: [&[Function<'_>]; 2],
        digester: &Digester,
        (relation, sizes): (Relation, Sizes),
        key: impl Fn(usize, usize) -> Option<Digest> + Sync,
    ) {
        let fingerprint = |side: usize, at: u32| {
            (relation != Relation::Changed).then(|| sides[side][at as usize].fingerprint)
        };
        let mut items = Vec::new();
        for (side, groups) in self.first.iter().enumerate() {
            let is_open = |&at: &u32| {
                let is_free =
                    groups[at as usize] == NO_GROUP || (side == 1 && sizes == Sizes::Repeated);
                is_free && sides[side][at as usize].can_be_matched()
            };
            let item = |at: u32| {
                Some((
                    digester.of((key(side, at as usize)?, fingerprint(side, at))),
                    side as u8,
                    at,
                ))
            };
            let open = (0..groups.len() as u32).filter(is_open).collect();
            items.extend(parallel::map(open, item).into_iter().flatten());
            if items.is_empty() {
                return;
            }
        }
        parallel::sort_by_key(&mut items, |&item| item);

        let mut found = Vec::new();
        for equal in items.chunk_by(|a, b| a.0 == b.0) {
            let (old, new) = equal.split_at(equal.partition_point(|item| item.1 == 0));
            let fits = match sizes {
                Sizes::Repeated | Sizes::Any => !old.is_empty() && !new.is_empty(),
                Sizes::Equal => old.len() == new.len(),
                Sizes::Single => old.len() == 1 && new.len() == 1,
            };
            // That fingerprints are equal is a promise, which must not rest on a digest.
            let fingerprint_of = |item: &(Digest, u8, u32)| fingerprint(item.1.into(), item.2);
            if fits && equal.iter().all(|item| fingerprint_of(item) == fingerprint_of(&equal[0])) {
                found.push((old[0].2, old, new));
            }
        }
        parallel::sort_by_key(&mut found, |group| group.0);
        for (_, old, new) in found {
            let start = self.members.len();
            for &(_, side, at) in old.iter().chain(new) {
                let first = &mut self.first[usize::from(side)][at as usize];
                *first = (*first).min(self.bounds.len() as u32);
                self.members.push(at);
            }
            self.bounds.push((relation, [start, start + old.len(), self.members.len()]));
        }
    }
}
