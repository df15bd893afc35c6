//! Choosing and renaming the functions of a merge.

use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};

use crate::cli::input;
use crate::cli::report::{InFile, Result};
use crate::error::{Error, quoted};
use crate::lines::lines;

#[derive(clap::Args)]
#[group(id = "filter")]
pub(in crate::cli) struct Args {
    /// Keep only the functions whose names match
    #[arg(long, value_name = "REGEX")]
    pub(in crate::cli) function: Option<String>,
    /// Leave out the functions whose names match
    #[arg(long, value_name = "REGEX")]
    pub(in crate::cli) no_function: Option<String>,
}

pub(in crate::cli) struct Filter {
    wanted: Option<Regex>,
    unwanted: Option<Regex>,
}

impl Args {
    /// `None` if every function stays.
    pub(in crate::cli) fn compile(&self) -> Result<Option<Filter>> {
        let [wanted, unwanted] = [&self.function, &self.no_function].map(|pattern| {
            pattern.as_deref().filter(|pattern| !pattern.is_empty()).map(regex).transpose()
        });
        let filter = Filter { wanted: wanted?, unwanted: unwanted? };
        Ok((filter.wanted.is_some() || filter.unwanted.is_some()).then_some(filter))
    }
}

fn regex(pattern: &str) -> Result<Regex, Error> {
    // No regular expression starts with `?`, and every name that MSVC mangles does.
    let pattern =
        if pattern.starts_with('?') { regex::escape(pattern) } else { pattern.to_owned() };
    let regex = RegexBuilder::new(&pattern).unicode(false).build();
    regex.map_err(|error| Error::invalid_input(error.to_string()))
}

impl Filter {
    pub(in crate::cli) fn keeps(&self, name: &[u8]) -> bool {
        self.wanted.as_ref().is_none_or(|regex| regex.is_match(name))
            && self.unwanted.as_ref().is_none_or(|regex| !regex.is_match(name))
    }
}

/// The old and new names of a `--remapping-file`, in order. The first rule for a name holds.
pub(in crate::cli) fn read_remapping(path: &Path) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let text = input::read_text(path)?;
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
