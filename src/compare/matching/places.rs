//! Which file, codegen unit or crate of a build each one of a profile has become.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;

use hashbrown::{HashMap, HashSet};

use super::digest::{Digest, Digester};
use super::keys::Keys;
use crate::base::parallel;
use crate::names::symbol::codegen_unit;

pub(crate) type Places<'a> = BTreeMap<&'a [u8], &'a [u8]>;

/// Paths that end in this many equal components are not told apart.
const MAX_COMPONENTS: usize = 32;

/// A file is known by its path and, failing that, by its functions. For a codegen unit it is the
/// other way round, since any edit can renumber them.
pub(super) fn pair<'a>(old: &[Keys<'a>], new: &[Keys<'a>], digester: &Digester) -> Places<'a> {
    let mut places = by_spelling(files(old), files(new));
    for (old, new) in by_functions(old, new, digester) {
        if codegen_unit(old).is_some() || !places.contains_key(old) {
            places.insert(old, new);
        }
    }
    places
}

fn files<'a>(functions: &[Keys<'a>]) -> Vec<&'a [u8]> {
    let mut seen = HashSet::new();
    let firsts = functions.iter().filter(|keys| seen.insert(keys.place));
    firsts.filter_map(Keys::file).collect()
}

fn by_spelling<'a>(mut old: Vec<&'a [u8]>, mut new: Vec<&'a [u8]>) -> Places<'a> {
    let mut places = Places::new();
    // A profile may spell one file in two ways, so these passes leave a matched path in `new` for
    // the other spelling.
    pair_unique(&mut old, &new, &mut places, Some);
    pair_unique(&mut old, &new, &mut places, |file| Some(Vec::from_iter(components(file))));
    pair_unique(&mut old, &new, &mut places, codegen_unit);
    for count in (1..=MAX_COMPONENTS).rev() {
        let taken: HashSet<&[u8]> = places.values().copied().collect();
        new.retain(|file| !taken.contains(file));
        pair_unique(&mut old, &new, &mut places, |file| {
            Some(Vec::from_iter(components(file).take(count))).filter(|end| end.len() == count)
        });
    }
    places
}

/// From the last to the first.
fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rsplit(|byte| b"/\\".contains(byte)).filter(|part| !matches!(part, [] | [b'.']))
}

/// Moves to `places` each old file whose key just one new file has.
fn pair_unique<'a, K: Hash + Eq>(
    old: &mut Vec<&'a [u8]>,
    new: &[&'a [u8]],
    places: &mut Places<'a>,
    key: impl Fn(&'a [u8]) -> Option<K>,
) {
    if old.is_empty() {
        return;
    }
    let mut owners = HashMap::new();
    for (key, file) in new.iter().filter_map(|&file| Some((key(file)?, file))) {
        owners.entry(key).and_modify(|owner| *owner = None).or_insert(Some(file));
    }
    old.retain(|&file| {
        let owner = key(file).and_then(|key| *owners.get(&key)?);
        places.extend(owner.map(|owner| (file, owner)));
        owner.is_none()
    });
}

/// Each local function that occurs once on either side is a vote for its two places.
fn by_functions<'a>(old: &[Keys<'a>], new: &[Keys<'a>], digester: &Digester) -> Places<'a> {
    let key = |keys: &Keys| keys.place.map(|_| digester.of((keys.stem, keys.fingerprint)));
    let pairs = unique_pairs(old, new, key);
    winners(pairs.into_iter().filter_map(|(old, new)| old.file().zip(new.file())))
}

/// The build's hash for each crate hash in the profile's v0 symbols. A package's library and its
/// program are crates of one name, and so are two versions of a dependency.
pub(super) fn pair_crates(old: &[Keys<'_>], new: &[Keys<'_>]) -> BTreeMap<u64, u64> {
    let pairs = unique_pairs(old, new, |keys| (!keys.crates.is_empty()).then_some(keys.stem));
    let alike = pairs.into_iter().filter(|(old, new)| old.crates.len() == new.crates.len());
    winners(alike.flat_map(|(old, new)| old.crates.iter().copied().zip(new.crates.iter().copied())))
}

/// The functions whose key occurs once on either side.
fn unique_pairs<'k, 'a>(
    old: &'k [Keys<'a>],
    new: &'k [Keys<'a>],
    key: impl Fn(&Keys<'a>) -> Option<Digest>,
) -> Vec<(&'k Keys<'a>, &'k Keys<'a>)> {
    let mut keyed = Vec::new();
    for (functions, is_new) in [(old, false), (new, true)] {
        keyed.extend(functions.iter().filter_map(|keys| Some((key(keys)?, is_new, keys))));
    }
    parallel::sort_by_key(&mut keyed, |&(digest, is_new, _)| (digest, is_new));
    let pairs = keyed.chunk_by(|a, b| a.0 == b.0).filter_map(|equal| match *equal {
        [(_, false, old), (_, true, new)] => Some((old, new)),
        _ => None,
    });
    pairs.collect()
}

/// For each old value, the new one that it is paired with most often.
fn winners<T: Copy + Hash + Ord>(pairs: impl Iterator<Item = (T, T)>) -> BTreeMap<T, T> {
    let mut votes: HashMap<(T, T), usize> = HashMap::new();
    pairs.for_each(|pair| *votes.entry(pair).or_default() += 1);
    let mut votes = Vec::from_iter(votes);
    votes.sort_unstable_by_key(|&(pair, count)| (Reverse(count), pair));
    let mut winners = BTreeMap::new();
    for ((old, new), _) in votes {
        winners.entry(old).or_insert(new);
    }
    winners
}
