//! The edits that `pgokit rename` makes to a name.

use std::borrow::Cow;
use std::str::FromStr;

use regex::bytes::Regex;

use crate::names::Delimiter;
use crate::names::naming::{split_name, strip_directories};

/// The edits, in the order in which they are made.
#[derive(Default)]
pub(crate) struct Rules {
    /// The longest prefix that fits is replaced, and no other.
    pub(crate) paths: Vec<PathMap>,
    pub(crate) stripped_directories: usize,
    pub(crate) delimiter: Option<Delimiter>,
    pub(crate) replacements: Vec<Replacement>,
}

impl Rules {
    /// The new name, if it differs.
    pub(crate) fn apply(&self, name: &[u8]) -> Option<Vec<u8>> {
        let parts = split_name(name);
        let mut new = match parts.file {
            Some((file, delimiter)) => {
                let file = self.map_path(file);
                let file = strip_directories(&file, self.stripped_directories);
                [file, &[self.delimiter.unwrap_or(delimiter).byte()], parts.symbol].concat()
            }
            None => name.to_vec(),
        };
        for Replacement { pattern, with } in &self.replacements {
            new = pattern.replace_all(&new, with.as_bytes()).into_owned();
        }
        (new != name).then_some(new)
    }

    fn map_path<'a>(&self, file: &'a [u8]) -> Cow<'a, [u8]> {
        let fitting = self.paths.iter().filter(|map| file.starts_with(&map.old));
        match fitting.max_by_key(|map| map.old.len()) {
            Some(map) => [&map.new, &file[map.old.len()..]].concat().into(),
            None => file.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PathMap {
    pub(crate) old: Vec<u8>,
    pub(crate) new: Vec<u8>,
}

impl PathMap {
    /// Reads `OLD=NEW`, which is split at its first `=`.
    pub(crate) fn parse(text: &[u8]) -> Result<PathMap, &'static str> {
        let at = memchr::memchr(b'=', text).ok_or("expected OLD=NEW; either may be empty")?;
        Ok(PathMap { old: text[..at].to_vec(), new: text[at + 1..].to_vec() })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Replacement {
    pattern: Regex,
    with: String,
}

impl FromStr for Replacement {
    type Err = String;

    /// Reads `FROM=TO`, which is split at its first `=`.
    fn from_str(text: &str) -> Result<Replacement, String> {
        let (pattern, with) = text.split_once('=').ok_or("expected FROM=TO; TO may be empty")?;
        let pattern = Regex::new(pattern).map_err(|error| error.to_string())?;
        match unknown_group(&pattern, with) {
            Some(group) => Err(format!(
                "FROM has no group `{group}`; write ${{1}} before a letter, digit or `_`, and $$ \
                 for a dollar sign"
            )),
            None => Ok(Replacement { pattern, with: with.into() }),
        }
    }
}

/// The regex crate puts nothing for a group that does not exist, and `$1_new` names such a one.
fn unknown_group<'a>(pattern: &Regex, with: &'a str) -> Option<&'a str> {
    let reference = regex::Regex::new(r"\$(?:\$|\{([^}]*)\}|([0-9A-Za-z_]+))").expect("is valid");
    let exists = |group: &str| match group.parse::<usize>() {
        Ok(number) => number < pattern.captures_len(),
        Err(_) => pattern.capture_names().any(|name| name == Some(group)),
    };
    let groups = reference.captures_iter(with).filter_map(|found| found.get(1).or(found.get(2)));
    groups.map(|group| group.as_str()).find(|group| !exists(group))
}
