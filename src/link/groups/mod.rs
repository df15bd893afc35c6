//! Groups of globals that are used together, by the rules of LLVM's GlobalMerge pass.

#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::program::code::{FunctionId, GlobalId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Mode {
    /// The most profitable sets that have no global in common.
    Greedy,
    /// One group of every global that some function uses together with another.
    IgnoreSingleUse,
    /// One group of everything.
    MergeAll,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) mode: Mode,
    /// No group is larger than this, and every member is smaller.
    pub(crate) max_offset: u64,
    pub(crate) min_size: u64,
    pub(crate) takes_constants: bool,
    pub(crate) takes_externals: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Global {
    pub(super) size: u64,
    pub(super) align: u64,
    /// Globals of different sections never share a group. Those of none are left out.
    pub(super) section: Option<usize>,
    pub(super) is_constant: bool,
    pub(super) is_external: bool,
    /// In the order in which they are to be visited, which decides ties.
    pub(super) uses: Vec<Use>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Use {
    pub(super) function: FunctionId,
    /// The same in all uses by one function.
    pub(super) weight: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub(crate) global: GlobalId,
    pub(crate) offset: u64,
}

/// Two or more globals, in order of size.
pub(crate) type Group = Vec<Member>;

/// The groups of each section in turn, the most profitable first.
pub(super) fn group(globals: &[Global], rules: &Rules) -> Vec<Group> {
    let mut sections = BTreeMap::<usize, Vec<GlobalId>>::new();
    for (id, global) in globals.iter().enumerate() {
        if let Some(section) = global.section
            && (rules.min_size..rules.max_offset).contains(&global.size)
            && (rules.takes_constants || !global.is_constant)
            && (rules.takes_externals || !global.is_external)
        {
            sections.entry(section).or_default().push(id);
        }
    }
    let mut groups = Vec::new();
    for mut by_size in sections.into_values() {
        by_size.sort_by_key(|&id| globals[id].size);
        let sets = || Sets::of(by_size.iter().map(|&id| &globals[id].uses[..]));
        let picks = match rules.mode {
            Mode::Greedy => sets().pick_greedily(),
            Mode::IgnoreSingleUse => vec![sets().used_with_another()],
            Mode::MergeAll => vec![(0..by_size.len()).collect()],
        };
        for pick in picks {
            let members = pick.into_iter().map(|position| by_size[position]);
            groups.extend(runs(members, globals, rules.max_offset));
        }
    }
    groups
}

/// Lays out `members`, and starts again from offset 0 whenever one would end past `max_offset`.
fn runs(
    members: impl Iterator<Item = GlobalId>,
    globals: &[Global],
    max_offset: u64,
) -> Vec<Group> {
    let mut runs = vec![Group::new()];
    let mut end = 0_u64;
    for global in members {
        let Global { size, align, .. } = globals[global];
        let mut offset = end.next_multiple_of(align);
        if offset.saturating_add(size) > max_offset {
            runs.push(Group::new());
            offset = 0;
        }
        end = offset + size;
        let last = runs.len() - 1;
        runs[last].push(Member { global, offset });
    }
    runs.retain(|run| run.len() > 1);
    runs
}

/// Sets are numbered as they are created.
type SetId = usize;
const EMPTY: SetId = 0;

/// An earlier set and one more global. Sharing the rest keeps time and memory linear in the uses.
#[derive(Clone, Copy, Default)]
struct Set {
    rest: SetId,
    /// The added global's position in the order of size.
    last: usize,
    members: u64,
    count: u128,
}

/// What places a set in the greedy pick.
#[derive(Clone, Copy, Debug)]
struct Rank {
    profit: u128,
    set: SetId,
}

impl Rank {
    /// The more profitable set goes first; of two equally profitable, the one created later.
    fn compare(&self, other: &Rank) -> Ordering {
        other.profit.cmp(&self.profit).then(other.set.cmp(&self.set))
    }
}

struct Sets {
    sets: Vec<Set>,
    globals: usize,
}

impl Sets {
    fn of<'u>(uses_by_global: impl ExactSizeIterator<Item = &'u [Use]>) -> Sets {
        let globals = uses_by_global.len();
        let mut sets = vec![Set::default()];
        let mut current = HashMap::<FunctionId, SetId>::new();
        for (last, uses) in uses_by_global.enumerate() {
            let mut extended = HashMap::<SetId, SetId>::new();
            for &Use { function, weight } in uses {
                let set = current.entry(function).or_insert(EMPTY);
                let rest = *set;
                if rest == EMPTY || sets[rest].last != last {
                    sets[rest].count = sets[rest].count.saturating_sub(weight.into());
                    *set = *extended.entry(rest).or_insert_with(|| {
                        sets.push(Set { rest, last, members: sets[rest].members + 1, count: 0 });
                        sets.len() - 1
                    });
                }
                sets[*set].count += u128::from(weight);
            }
        }
        Sets { sets, globals }
    }

    /// `set`, then `set` without its largest member, and so on.
    fn chain(&self, set: SetId) -> impl Iterator<Item = SetId> {
        std::iter::successors(Some(set), |&set| Some(self.sets[set].rest))
            .take_while(|&set| set != EMPTY)
    }

    fn pick_greedily(&self) -> Vec<Vec<usize>> {
        let profit = |set: &Set| set.count.saturating_mul(set.members.into());
        let mut ranks: Vec<_> = (self.sets.iter().enumerate())
            .map(|(id, set)| Rank { profit: profit(set), set: id })
            .filter(|rank| rank.profit > 0)
            .collect();
        ranks.sort_unstable_by(Rank::compare);

        let mut is_picked = vec![false; self.globals];
        // A set that has been walked holds a picked global, and so does each set built on it.
        let mut is_walked = vec![false; self.sets.len()];
        let mut picks = Vec::new();
        for rank in ranks {
            let free = self.chain(rank.set).map(|set| {
                let last = self.sets[set].last;
                (!std::mem::replace(&mut is_walked[set], true) && !is_picked[last]).then_some(last)
            });
            if let Some(mut members) = free.collect::<Option<Vec<_>>>() {
                members.iter().for_each(|&member| is_picked[member] = true);
                members.reverse();
                picks.push(members);
            }
        }
        picks
    }

    /// A union, which needs no ranking.
    fn used_with_another(&self) -> Vec<usize> {
        let mut is_member = vec![false; self.globals];
        let mut is_included: Vec<_> =
            self.sets.iter().map(|set| set.count > 0 && set.members > 1).collect();
        for (id, set) in self.sets.iter().enumerate().skip(1).rev() {
            if is_included[id] {
                is_member[set.last] = true;
                is_included[set.rest] = true;
            }
        }
        (0..self.globals).filter(|&position| is_member[position]).collect()
    }
}
