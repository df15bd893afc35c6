//! The list of a merge's inputs, from arguments, directories and list files.

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::PathBuf;

use crate::base::error::{Error, quoted};
use crate::base::lines::{self, lines};
use crate::host::os::os_string;
use crate::host::{Host, InFile, Input, Result};

type Weighted = (PathBuf, NonZeroU64);

/// The inputs in the order that LLVM takes them: plain, then weighted, then listed.
pub(crate) fn list(
    host: &Host,
    plain: impl Iterator<Item = PathBuf>,
    with_weights: &[OsString],
    lists: &[PathBuf],
) -> Result<Vec<Input>> {
    let mut named = Vec::from_iter(plain.map(|path| (path, NonZeroU64::MIN)));
    for argument in with_weights {
        named.push(weighted(argument.as_encoded_bytes())?);
    }
    for list in lists {
        for line in lines(&host.input(list)?.text()?).filter(|line| !line.is_comment()) {
            named.push(listed(line.text).map_err(|error| line.locate(error)).in_file(list)?);
        }
    }
    let mut inputs = Vec::new();
    for (path, weight) in named {
        for mut input in host.profiles(&path)? {
            input.check_exists()?;
            input.weight = weight;
            inputs.push(input);
        }
    }
    Ok(inputs)
}

/// A line is a path, even one with commas, unless a number and a comma come first.
fn listed(line: &[u8]) -> Result<Weighted, Error> {
    let path = PathBuf::from(os_string(line));
    let first = line.split(|&byte| byte == b',').next().filter(|first| first.len() < line.len());
    let is_weighted = first.and_then(|first| lines::parse::<f64>(first.trim_ascii())).is_some();
    if is_weighted && !path.exists() { weighted(line) } else { Ok((path, NonZeroU64::MIN)) }
}

fn weighted(text: &[u8]) -> Result<Weighted, Error> {
    let mut parts = text.splitn(2, |&byte| byte == b',');
    let weight = parts.next().and_then(|weight| lines::parse(weight.trim_ascii()));
    let (Some(weight), Some(path @ [_, ..])) = (weight, parts.next()) else {
        let cause = format!("{} is not a positive whole number, a comma and a path", quoted(text));
        return Err(Error::invalid_input(cause).help("write it like 3,run.profraw"));
    };
    // A shell leaves a tilde alone after the comma.
    let path = PathBuf::from(os_string(path));
    let in_home =
        path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    Ok((in_home.unwrap_or(path), weight))
}

/// Writes the inputs as a list file.
pub(crate) fn dump(inputs: &[Input], out: &mut dyn Write) -> io::Result<()> {
    inputs.iter().try_for_each(|input| {
        write!(out, "{},", input.weight)?;
        out.write_all(input.path.as_os_str().as_encoded_bytes())?;
        writeln!(out)
    })
}
