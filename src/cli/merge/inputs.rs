//! The list of a merge's inputs, from arguments, directories and list files.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::cli::input::{self, is_standard_stream, os_string};
use crate::cli::output::TEMPORARY_PREFIX;
use crate::cli::report::{self, InFile, Result};
use crate::error::{Error, quoted};
use crate::format::Form;
use crate::lines::{self, lines};
use crate::merge::{Source, Stamp};

#[derive(clap::Args)]
#[group(id = "inputs")]
pub(super) struct Args {
    /// Profiles of any form and version, directories of them, or - for standard input
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,
    /// An input whose counts are multiplied by WEIGHT
    #[arg(long, value_name = "WEIGHT,INPUT")]
    weighted_input: Vec<OsString>,
    /// A file with an INPUT or a WEIGHT,INPUT on each line, or - for standard input
    #[arg(short = 'f', long, value_name = "LIST")]
    input_files: Vec<PathBuf>,
    /// Print the inputs with their weights instead of merging
    #[arg(long)]
    pub(super) dump_input_file_list: bool,
}

#[derive(Clone)]
pub(in crate::cli) struct Input {
    pub(in crate::cli) path: PathBuf,
    pub(in crate::cli) weight: NonZeroU64,
    /// Whether only its directory was named.
    pub(in crate::cli) is_found: bool,
    /// The contents, if they cannot be read from `path` again.
    pub(in crate::cli) bytes: Option<Vec<u8>>,
}

impl Input {
    pub(in crate::cli) fn new(path: PathBuf, weight: NonZeroU64) -> Input {
        Input { path, weight, is_found: false, bytes: None }
    }

    /// Whether a file that cannot be read is just something else that lay in an input directory.
    pub(in crate::cli) fn is_stray(&self) -> bool {
        let has_magic = |head: Vec<u8>| matches!(Form::of(&head), Ok(Form::Raw | Form::Indexed));
        self.is_found
            && !is_named_like_a_profile(&self.path)
            && !input::head(&self.path).is_ok_and(has_magic)
    }
}

impl Source for Input {
    fn weight(&self) -> NonZeroU64 {
        self.weight
    }

    fn read_into(&self, buffer: &mut Vec<u8>) -> io::Result<()> {
        match &self.bytes {
            Some(bytes) => bytes.clone_into(buffer),
            None => input::read_into(&self.path, buffer)?,
        }
        Ok(())
    }

    fn open(&self) -> Option<(impl Read + Seek, Stamp)> {
        let file = self.bytes.is_none().then(|| input::open_seekable(&self.path))??;
        stamp_of(&file).map(|stamp| (file, stamp))
    }

    fn open_if(&self, stamp: Stamp) -> Option<impl Read + Seek> {
        File::open(&self.path).ok().filter(|file| stamp_of(file) == Some(stamp))
    }
}

fn stamp_of(file: &File) -> Option<Stamp> {
    let metadata = file.metadata().ok()?;
    Some(Stamp { size: metadata.len(), modified: metadata.modified().ok()? })
}

fn is_named_like_a_profile(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        extension.to_ascii_lowercase().as_encoded_bytes().starts_with(b"prof")
    })
}

impl Args {
    /// The inputs in the order that LLVM takes them: plain, then weighted, then listed.
    pub(super) fn list(&self, more: &[OsString], output: &Path) -> Result<Vec<Input>> {
        let plain = self.paths.iter().cloned().chain(more.iter().map(PathBuf::from));
        let mut named: Vec<_> = plain.map(|path| Input::new(path, NonZeroU64::MIN)).collect();
        for argument in &self.weighted_input {
            named.push(weighted(argument.as_encoded_bytes())?);
        }
        for list in &self.input_files {
            for line in lines(&input::read_text(list)?).filter(|line| !line.is_comment()) {
                named.push(listed(line.text).map_err(|error| line.locate(error)).in_file(list)?);
            }
        }
        let mut inputs = Vec::new();
        for input in named {
            expand(input, output, &mut inputs)?;
        }
        Ok(inputs)
    }
}

/// A line is a path, even one with commas, unless a number and a comma come first.
fn listed(line: &[u8]) -> Result<Input, Error> {
    let path = PathBuf::from(os_string(line));
    let first = line.split(|&byte| byte == b',').next().filter(|first| first.len() < line.len());
    let is_weighted = first.and_then(|first| lines::parse::<f64>(first.trim_ascii())).is_some();
    if is_weighted && !path.exists() {
        weighted(line)
    } else {
        Ok(Input::new(path, NonZeroU64::MIN))
    }
}

fn weighted(text: &[u8]) -> Result<Input, Error> {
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
    Ok(Input::new(in_home.unwrap_or(path), weight))
}

fn expand(mut input: Input, output: &Path, inputs: &mut Vec<Input>) -> Result<()> {
    let metadata = (!is_standard_stream(&input.path)).then(|| input.path.metadata());
    match metadata.transpose().in_file(&input.path)? {
        Some(metadata) if metadata.is_dir() => {
            // Opening a FIFO to compare it would block.
            let output =
                output.is_file().then(|| same_file::Handle::from_path(output).ok()).flatten();
            for path in files_under(&input.path)? {
                if output.is_some() && same_file::Handle::from_path(&path).ok() == output {
                    report::warn(format_args!(
                        "{}: skipped, as it is the output; name it as an input to add to it",
                        path.display()
                    ));
                } else {
                    inputs.push(Input { is_found: true, ..Input::new(path, input.weight) });
                }
            }
            return Ok(());
        }
        Some(metadata) if metadata.is_file() => {}
        _ => input.bytes = Some(input::read(&input.path)?),
    }
    inputs.push(input);
    Ok(())
}

/// The regular files in a directory and below it, by name, without pgokit's unfinished work.
pub(in crate::cli) fn files_under(directory: &Path) -> Result<Vec<PathBuf>> {
    let is_ours = |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && entry.file_name().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
    };
    let mut files = Vec::new();
    let walk = WalkDir::new(directory).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !is_ours(entry)) {
        match entry {
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            // A dangling link or a loop leads to no file that the walk would not find anyway.
            Err(error)
                if error.io_error().is_none_or(|cause| cause.kind() == io::ErrorKind::NotFound) => {
            }
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                error.into_io_error().map_or(Ok(()), Err).in_file(&path)?;
            }
        }
    }
    Ok(files)
}

pub(super) fn dump(inputs: &[Input], out: &mut dyn Write) -> io::Result<()> {
    inputs.iter().try_for_each(|input| {
        write!(out, "{},", input.weight)?;
        out.write_all(input.path.as_os_str().as_encoded_bytes())?;
        writeln!(out)
    })
}
