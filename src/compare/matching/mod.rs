//! Finding each function of a profile in a build whose names have changed.
//!
//! Rounds go from the surest evidence to the weakest, and each sees only what the earlier ones
//! left. A round sorts digests, so the whole takes n log n steps even among look-alikes.

mod digest;
mod groups;
mod keys;
mod numbering;
mod places;
mod rust_v0;
mod scopes;
#[cfg(test)]
mod tests;

use std::hash::Hash;

use self::digest::Digester;
use self::groups::Sizes;
pub(crate) use self::groups::{Group, Groups, Relation};
use self::keys::Keys;
use self::numbering::Shift;
use self::places::Places;
use super::function::Function;
use crate::names::Delimiter;
use crate::names::naming::split_name;
use crate::names::symbol::c_name;

/// With this many counters, equal control flow and an equal last name are no accident.
const TELLING_COUNTERS: usize = 3;
/// With this many, equal control flow alone is none.
const CONCLUSIVE_COUNTERS: usize = 10;

#[derive(Clone, Copy, Default)]
pub(super) struct Policy {
    /// Whether the build's names say which file a local function is in.
    pub(super) knows_files: bool,
    /// Whether a function may get data that is only probably its own.
    pub(super) guesses: bool,
    /// Whether hashes tell the two passes of IR instrumentation apart.
    pub(super) is_ir: bool,
    pub(super) listed: Listed,
}

/// Which of the trained program's functions a profile lists.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Listed {
    All,
    /// Perhaps only those that ran.
    MaybeSparse,
    /// Too few to tell from their absence that others were renumbered, or none were.
    #[default]
    Some,
}

pub(crate) struct Matching<'a> {
    pub(crate) groups: Groups,
    /// The build's file for each of the profile's. Empty if everything applies as it is.
    pub(crate) places: Places<'a>,
}

pub(super) fn find<'a>(old: &[Function<'a>], new: &[Function<'a>], policy: Policy) -> Matching<'a> {
    let mut rounds = Rounds {
        sides: [old, new],
        keys: Default::default(),
        digester: Digester::default(),
        groups: Groups::new(old.len(), new.len()),
    };
    rounds.as_compilers_do(policy);
    let mut places = Places::new();
    if rounds.has_open_questions() {
        places = rounds.learn_places(policy);
        rounds.by_numbering(policy);
        rounds.by_identity();
        if policy.guesses {
            rounds.by_resemblance();
        }
    }
    Matching { groups: rounds.groups, places }
}

struct Rounds<'f, 'a> {
    sides: [&'f [Function<'a>]; 2],
    keys: [Vec<Keys<'a>>; 2],
    digester: Digester,
    groups: Groups,
}

impl<'a> Rounds<'_, 'a> {
    fn as_compilers_do(&mut self, policy: Policy) {
        let Rounds { sides, digester, groups, .. } = self;
        let name = |side: usize, at: usize| sides[side][at].name;
        let applies = (Relation::Applies, Sizes::Any);
        if !policy.knows_files {
            let symbol = |side, at| Some(digester.of(split_name(name(side, at)).symbol));
            return groups.round(*sides, digester, applies, symbol);
        }
        groups.round(*sides, digester, applies, |side, at| Some(digester.of(name(side, at))));
        // Finding no `file;symbol` under any hash, a compiler tries the older `file:symbol`.
        let known = std::sync::LazyLock::new(|| {
            hashbrown::HashSet::<&[u8]>::from_iter(sides[0].iter().map(|function| function.name))
        });
        groups.round(*sides, digester, applies, |side, at| {
            let parts = split_name(name(side, at));
            let is_tried = match parts.file?.1 {
                Delimiter::Colon => side == 0,
                Delimiter::Semicolon => side == 1 && !known.contains(name(side, at)),
            };
            is_tried.then(|| digester.of((parts.file.map(|file| file.0), parts.symbol)))
        });
    }

    /// A new lambda may have taken the name, and the data, of an old one.
    fn has_open_questions(&self) -> bool {
        let is_numbered =
            |at: usize| numbering::may_be_numbered(split_name(self.sides[1][at].name).symbol);
        self.groups.left(0).next().is_some() || self.groups.left(1).any(is_numbered)
    }

    fn learn_places(&mut self, policy: Policy) -> Places<'a> {
        self.keys =
            self.sides.map(|functions| Keys::of_each(functions, policy.is_ir, &self.digester));
        let [old, new] = &mut self.keys;
        let places = places::pair(old, new, &self.digester);
        let digests =
            places.iter().map(|(old, new)| (self.digester.of(old), self.digester.of(new)));
        let digests: hashbrown::HashMap<_, _> = digests.collect();
        let crates = places::pair_crates(old, new);
        for keys in old {
            keys.crates.iter_mut().for_each(|hash| *hash = *crates.get(hash).unwrap_or(hash));
            let place = keys.place.filter(|_| policy.knows_files);
            keys.place = place.map(|place| digests.get(&place).copied().unwrap_or(place));
        }
        places
    }

    /// Starts again if functions were renumbered, since their equal names then mislead.
    fn by_numbering(&mut self, policy: Policy) {
        let Rounds { sides, keys, digester, groups } = self;
        let shifts = match policy.listed {
            Listed::Some => None,
            listed => numbering::shifts(keys, listed == Listed::MaybeSparse, digester),
        };
        let Some(shifts) = shifts else { return };
        *groups = Groups::new(sides[0].len(), sides[1].len());
        for relation in [Relation::Confused, Relation::Renumbered] {
            groups.round(*sides, digester, (relation, Sizes::Any), |side, at| {
                let shift = shifts[side][at]?;
                let is_confused = matches!(shift, Shift::Unknown { .. });
                (is_confused == (relation == Relation::Confused)).then(|| digester.of(shift))
            });
        }
        self.as_compilers_do(policy);
    }

    /// The same function, by a name that differs only in what the build decides.
    fn by_identity(&mut self) {
        use Relation::{Changed, Moved};
        // A Rust symbol means one function in whichever unit; a C symbol only within its file.
        let rust_symbol = |keys: &Keys| keys.is_rust.then_some(keys.symbol);
        self.round(Moved, Sizes::Repeated, |keys| Some((keys.symbol, keys.place)));
        self.round(Moved, Sizes::Any, rust_symbol);
        self.round(Changed, Sizes::Repeated, |keys| Some(keys.name));
        self.round(Changed, Sizes::Repeated, |keys| Some((keys.symbol, keys.place)));
        self.round(Changed, Sizes::Any, rust_symbol);

        let other_stem = |keys: &Keys| (!keys.is_rust).then_some((keys.stem, keys.place));
        self.round(Moved, Sizes::Any, other_stem);
        self.round(Moved, Sizes::Single, |keys| Some((c_name(keys.symbol_bytes())?, keys.place)));
        self.round(Changed, Sizes::Any, other_stem);

        let digester = Digester::default();
        let in_crates =
            |keys: &Keys| (!keys.crates.is_empty()).then(|| digester.of((keys.stem, &keys.crates)));
        self.round(Moved, Sizes::Equal, |keys| Some((in_crates(keys)?, keys.place)));
        self.round(Moved, Sizes::Any, in_crates);
        self.round(Changed, Sizes::Any, in_crates);

        // Look-alikes are split by place only where none came or went. Otherwise a hot one that
        // moved in would get the counts of a cold one that was there before.
        self.round(Moved, Sizes::Equal, |keys| Some((keys.stem, keys.place)));
        self.round(Moved, Sizes::Equal, |keys| Some((keys.stem, keys.unit_crate?)));
        self.round(Moved, Sizes::Any, |keys| Some(keys.stem));
        self.round(Changed, Sizes::Equal, |keys| Some((keys.stem, keys.place)));
        self.round(Changed, Sizes::Any, |keys| Some(keys.stem));
    }

    /// Probably the same function: with other arguments, mangled otherwise, moved or renamed.
    fn by_resemblance(&mut self) {
        self.by_signature();
        let digester = Digester::default();
        let path = |keys: &Keys| keys.outline(&digester).path;
        self.round(Relation::Moved, Sizes::Equal, |keys| Some((path(keys), keys.place?)));
        self.round(Relation::Moved, Sizes::Any, |keys| Some(path(keys)));
        self.round(Relation::Changed, Sizes::Single, |keys| Some(path(keys)));
        self.round(Relation::Moved, Sizes::Single, |keys| {
            (keys.fingerprint.counters >= TELLING_COUNTERS).then(|| keys.outline(&digester).last)
        });
        self.round(Relation::Moved, Sizes::Single, |keys| {
            (keys.fingerprint.counters >= CONCLUSIVE_COUNTERS).then_some(())
        });
    }

    /// The same signature, but for namespaces and ABI tags that have changed.
    fn by_signature(&mut self) {
        let Rounds { sides, keys, digester, groups } = self;
        let left = [0, 1].map(|side| Vec::from_iter(groups.left(side)));
        if left.iter().any(Vec::is_empty) {
            return;
        }
        let functions = [0, 1].map(|side| left[side].iter().map(|&at| &keys[side][at]).collect());
        let signatures = scopes::signatures(functions, digester);
        for relation in [Relation::Moved, Relation::Changed] {
            groups.round(*sides, digester, (relation, Sizes::Single), |side, at| {
                let signature = signatures[side][left[side].binary_search(&at).ok()?]?;
                Some(digester.of((signature, keys[side][at].place)))
            });
        }
    }

    fn round<K: Hash>(
        &mut self,
        relation: Relation,
        sizes: Sizes,
        key: impl Fn(&Keys<'a>) -> Option<K> + Sync,
    ) {
        let Rounds { sides, keys, digester, groups } = self;
        let digest = |side: usize, at: usize| key(&keys[side][at]).map(|key| digester.of(key));
        groups.round(*sides, digester, (relation, sizes), digest);
    }
}
