//! The list of a merge's inputs, from arguments, directories and list files.

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::PathBuf;

use hashbrown::{HashMap, HashSet};

use crate::base::error::{Error, quoted};
use crate::base::lines::{self, lines};
use crate::host::os::os_string;
use crate::host::{Host, InFile, Input, Output, Result};
use crate::instr::merge::FileId;

type Weighted = (PathBuf, NonZeroU64);

/// The inputs in the order that LLVM takes them: plain, then weighted, then listed.
pub(crate) fn list(
    host: &Host,
    plain: impl Iterator<Item = PathBuf>,
    with_weights: &[OsString],
    lists: &[PathBuf],
    is_lossy: bool,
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
        for mut input in host.profiles(&path, is_lossy)? {
            input.check_exists()?;
            input.weight = weight;
            inputs.push(input);
        }
    }
    Ok(without_second_ways(inputs))
}

/// Drops an input that is only another way to a file among the others: through a symbolic link, or
/// through a directory. A file that is named twice still counts twice, and so do hard links, which
/// caches make of equal runs.
fn without_second_ways(inputs: Vec<Input>) -> Vec<Input> {
    let mut by_file: HashMap<FileId, Vec<usize>> = HashMap::new();
    for (at, input) in inputs.iter().enumerate() {
        if let Some(stamp) = input.stamp() {
            by_file.entry(stamp.file).or_default().push(at);
        }
    }
    let mut dropped = HashSet::new();
    for mut ways in by_file.into_values().filter(|ways| ways.len() > 1) {
        let is_link = |at: usize| inputs[at].path.is_symlink();
        ways.sort_by_cached_key(|&at| (inputs[at].is_found, is_link(at)));
        let mut kept = HashMap::new();
        for at in ways {
            let Input { path, is_found, .. } = &inputs[at];
            let first = *kept.entry(path.canonicalize().unwrap_or(path.clone())).or_insert(at);
            if first != at && (*is_found || is_link(at) && *path != inputs[first].path) {
                dropped.insert(at);
            }
        }
    }
    inputs
        .into_iter()
        .enumerate()
        .filter(|(at, _)| !dropped.contains(at))
        .map(|(_, input)| input)
        .collect()
}

/// Drops the output from the inputs if only its directory was named. Adding it would double the
/// runs whose files are still there, and replacing it would lose the others, so that takes
/// `is_lossy`.
pub(crate) fn drop_found_output(
    inputs: &mut Vec<Input>,
    output: &Output,
    is_lossy: bool,
) -> Result<()> {
    let file = output.file();
    let is_found_output = |input: &mut Input| {
        input.is_found && file.is_some() && input.stamp().map(|stamp| stamp.file) == file
    };
    let has_counts = |input: &Input| input.stamp().is_some_and(|stamp| stamp.size > 0);
    match Vec::from_iter(inputs.extract_if(.., is_found_output)).into_iter().find(has_counts) {
        Some(earlier) if !is_lossy => Err(Error::invalid_input(
            "the output lies in an input directory, and may hold runs whose files are gone",
        )
        .help("name it as an input too, to add to it; or pass --lossy, to replace it"))
        .in_file(earlier.path),
        _ => Ok(()),
    }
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
