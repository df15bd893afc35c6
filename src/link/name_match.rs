//! From the names in a profile to the functions of a program.

use hashbrown::HashMap;

use crate::names::naming::{canonical_name, split_name, strip_directories};
use crate::program::code::{Alias, FunctionId, fragment_parent};

/// A symbol without an optimiser's suffixes, and for a local the base name of its file.
type SymbolKey<'a> = (&'a [u8], Option<&'a [u8]>);

fn key<'a>(symbol: &'a [u8], file: Option<&'a [u8]>) -> SymbolKey<'a> {
    (canonical_name(symbol), file.map(|path| strip_directories(path, usize::MAX)))
}

/// Names and functions fall into matches. Most hold one of each, but clones of a function share a
/// match, and so do locals that cannot be told apart.
pub(crate) struct NameMatch {
    match_of_name: Vec<Option<usize>>,
    matches: Vec<Vec<FunctionId>>,
}

impl NameMatch {
    /// `functions` has each symbol of the program with the function that it names.
    pub(crate) fn new<'a>(
        functions: &[(Alias<'a>, FunctionId)],
        names: impl Iterator<Item = &'a [u8]>,
    ) -> NameMatch {
        let keys: Vec<SymbolKey> = names
            .map(split_name)
            .map(|parts| key(parts.symbol, parts.file.map(|(file, _)| file)))
            .collect();
        let whole = functions.iter().filter(|(alias, _)| fragment_parent(alias.name).is_none());
        let mut symbols =
            Vec::from_iter(whole.map(|&(alias, id)| (key(alias.name, alias.file), id)));
        let mut name_match =
            NameMatch { match_of_name: vec![None; keys.len()], matches: Vec::new() };
        // A file only chooses among namesakes: LTO and rustc's units rename files and linkage.
        name_match.pair_off(&keys, &mut symbols, |key| key);
        name_match.pair_off(&keys, &mut symbols, |(symbol, _)| (symbol, None));
        name_match.pair_off(&keys, &mut symbols, |(symbol, _)| (without_counter(symbol), None));
        name_match
    }

    /// Matches the names and `symbols` that are still free and have equal views.
    fn pair_off<'a>(
        &mut self,
        keys: &[SymbolKey<'a>],
        symbols: &mut Vec<(SymbolKey<'a>, FunctionId)>,
        view: fn(SymbolKey<'a>) -> SymbolKey<'a>,
    ) {
        let free = || keys.iter().zip(&self.match_of_name).filter(|(_, found)| found.is_none());
        let mut wanted: HashMap<SymbolKey, Option<usize>> =
            free().map(|(&key, _)| (view(key), None)).collect();
        symbols.retain(|&(key, function)| {
            let Some(found) = wanted.get_mut(&view(key)) else { return true };
            let found = *found.get_or_insert_with(|| {
                self.matches.push(Vec::new());
                self.matches.len() - 1
            });
            if self.matches[found].last() != Some(&function) {
                self.matches[found].push(function);
            }
            false
        });
        for (&key, found) in keys.iter().zip(&mut self.match_of_name) {
            *found = found.or_else(|| wanted[&view(key)]);
        }
    }

    pub(super) fn match_of(&self, name: usize) -> Option<usize> {
        self.match_of_name[name]
    }

    pub(super) fn matches(&self) -> &[Vec<FunctionId>] {
        &self.matches
    }

    /// How many of the names have a function.
    pub(crate) fn found(&self) -> usize {
        self.match_of_name.iter().flatten().count()
    }

    /// The functions in the order of their names. One with several names may come again.
    pub(crate) fn functions(&self) -> impl Iterator<Item = FunctionId> {
        let mut is_seen = vec![false; self.matches.len()];
        let found = self.match_of_name.iter().flatten();
        found
            .filter(move |&&found| !std::mem::replace(&mut is_seen[found], true))
            .flat_map(|&found| self.matches[found].iter().copied())
    }
}

/// Drops the `.12` that LLVM adds to a name that is taken in its module.
fn without_counter(symbol: &[u8]) -> &[u8] {
    let digits = symbol.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let stem = symbol[..symbol.len() - digits].strip_suffix(b".");
    stem.filter(|stem| digits > 0 && !stem.ends_with(b".__uniq")).unwrap_or(symbol)
}
