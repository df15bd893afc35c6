//! Choosing and renaming the functions of a merge.

use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};

use crate::base::error::{Error, quoted};
use crate::base::lines::lines;
use crate::host::{Host, InFile, Result};
use crate::names::Guid;

pub(crate) struct Filter {
    wanted: Option<Regex>,
    unwanted: Option<Regex>,
    /// The GUIDs of the two patterns, taken as whole names.
    pub(crate) guids: [Option<Guid>; 2],
}

impl Filter {
    /// `None` if every function stays.
    pub(crate) fn new(wanted: Option<&str>, unwanted: Option<&str>) -> Result<Option<Filter>> {
        let patterns =
            [wanted, unwanted].map(|pattern| pattern.filter(|pattern| !pattern.is_empty()));
        let guids = patterns.map(|pattern| pattern.map(|name| Guid::of(name.as_bytes())));
        let [wanted, unwanted] = patterns.map(|pattern| pattern.map(regex).transpose());
        let filter = Filter { wanted: wanted?, unwanted: unwanted?, guids };
        Ok((patterns != [None, None]).then_some(filter))
    }

    pub(crate) fn keeps(&self, name: &[u8]) -> bool {
        self.wanted.as_ref().is_none_or(|regex| regex.is_match(name))
            && self.unwanted.as_ref().is_none_or(|regex| !regex.is_match(name))
    }
}

fn regex(pattern: &str) -> Result<Regex, Error> {
    // No regular expression starts with `?`, and every name that MSVC mangles does.
    let pattern =
        if pattern.starts_with('?') { regex::escape(pattern) } else { pattern.to_owned() };
    let regex = RegexBuilder::new(&pattern).unicode(false).build();
    regex.map_err(|error| Error::invalid_input(error.to_string()))
}

/// The old and new names of a `--remapping-file`, in order. The first rule for a name holds.
pub(crate) fn read_remapping(host: &Host, path: Option<&Path>) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let Some(path) = path else { return Ok(Vec::new()) };
    let text = host.input(path)?.text()?;
    let rules = lines(&text).filter(|line| !line.is_comment()).map(|line| {
        let names: Vec<_> =
            line.text.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty()).collect();
        let [old, new] = names[..] else {
            let cause = format!(
                "expected an old name, a space and a new name, found {}",
                quoted(line.text)
            );
            return Err(line.locate(Error::malformed(cause)));
        };
        Ok((old.to_vec(), new.to_vec()))
    });
    rules.collect::<Result<_, Error>>().in_file(path)
}
