//! The functions of the profiled program, sampled or not, by which a compiler tells cold from new.

use crate::base::error::{Error, Result, quoted};

/// Distinct names in byte order, each ended by a zero byte, as a file holds them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct SymbolList(Vec<u8>);

impl SymbolList {
    pub(crate) fn new<'a>(symbols: impl IntoIterator<Item = &'a [u8]>) -> Result<SymbolList> {
        let symbols = Vec::from_iter(symbols);
        symbols.iter().try_for_each(|symbol| check_storable(symbol))?;
        Ok(SymbolList::sorted(symbols))
    }

    pub(super) fn decode(section: &[u8]) -> Result<SymbolList> {
        if section.last().is_some_and(|&byte| byte != 0) {
            return Err(Error::malformed("the symbol list ends in the middle of a name"));
        }
        Ok(SymbolList::sorted(split(section).collect()))
    }

    fn sorted(mut symbols: Vec<&[u8]>) -> SymbolList {
        symbols.sort();
        symbols.dedup();
        symbols.push(b"");
        SymbolList(symbols.join(&0))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        split(&self.0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn add(&mut self, other: &SymbolList) {
        // Profiles of one program all have the same list.
        if !other.is_empty() && self != other {
            *self = SymbolList::sorted(self.iter().chain(other.iter()).collect());
        }
    }

    pub(super) fn encoded(&self) -> &[u8] {
        &self.0
    }
}

fn split(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(0, bytes)
        .map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
        .filter(|symbol| !symbol.is_empty())
}

pub(super) fn check_storable(name: &[u8]) -> Result<()> {
    if !name.contains(&0) {
        return Ok(());
    }
    Err(Error::incompatible(format!("{} holds a zero byte, which ends a name", quoted(name))))
}
