//! Finding the profiles in a directory, among logs, links and whatever else lies there.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use walkdir::WalkDir;

use super::input::{Input, decode};
use super::kind::Kind;
use super::message::{self, InFile, Result};
use super::{Host, TEMPORARY_PREFIX, is_standard_stream};
use crate::base::error::ErrorKind;
use crate::base::parallel::Unpoisoned;
use crate::instr::format::{Form, text};

/// This much of a file tells a profile from anything else.
const HEAD: u64 = 64 << 10;

impl Host {
    /// A profile, or the files in a directory that are meant to be profiles. All are rewritable.
    pub(crate) fn profiles(&self, path: &Path) -> Result<Vec<Input>> {
        if is_standard_stream(path) || !path.is_dir() {
            return Ok(vec![self.rewritable_input(path)?]);
        }
        let mut inputs = Vec::new();
        for found in walk(path) {
            // A directory that cannot be read may hold runs, so it counts as a bad input.
            let mut input = match found {
                Ok(path) if is_meant_as_profile(&path) => self.rewritable_input(&path)?,
                Ok(path) => {
                    if !self.is_output(&path) {
                        message::warn(format_args!(
                            "{}: skipped, as it is not a profile",
                            path.display()
                        ));
                    }
                    continue;
                }
                Err((path, _)) => Input::unchecked(&path),
            };
            input.is_found = true;
            inputs.push(input);
        }
        Ok(inputs)
    }

    fn is_output(&self, path: &Path) -> bool {
        let stamp = path.metadata().ok().and_then(|metadata| super::stamp_of(path, &metadata));
        stamp.is_some_and(|stamp| self.files.lock().unpoisoned().output_at(stamp.file).is_some())
    }

    /// A program, or the programs in a dSYM bundle.
    pub(crate) fn programs(&self, path: &Path) -> Result<Vec<Input>> {
        let bundled = path.join("Contents/Resources/DWARF");
        let paths = if bundled.is_dir() { files_under(&bundled)? } else { vec![path.to_owned()] };
        paths.iter().map(|path| self.input(path)).collect()
    }
}

/// Whether a file has a profile's name or starts as one does, however damaged the rest may be.
fn is_meant_as_profile(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extensions = Vec::from_iter(name.split('.').skip(1));
    let is_named_so = extensions.last().is_some_and(|last| last.starts_with("prof"))
        || extensions
            .iter()
            .any(|each| ["profraw", "profdata"].iter().any(|start| each.starts_with(start)));
    // A file that cannot be read may be a run.
    is_named_so || File::open(path).and_then(head).map_or(true, |head| starts_as_profile(&head))
}

fn head(file: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(HEAD).read_to_end(&mut head).map(|_| head)
}

fn starts_as_profile(head: &[u8]) -> bool {
    let mut unpacked = Vec::new();
    // The head cuts a stream short, and what came out before that error is enough.
    let _ = GzDecoder::new(head).take(HEAD).read_to_end(&mut unpacked);
    let head = if unpacked.is_empty() { head } else { &unpacked };
    let head =
        if Kind::of(head).may_be_text() { decode(head).unwrap_or_default() } else { head.to_vec() };
    match Kind::of(&head) {
        Kind::Instr(Form::Raw | Form::Indexed) | Kind::Sample(_) => true,
        Kind::Instr(Form::Text) => text::starts_as_profile(&head),
        Kind::Instr(Form::Empty) | Kind::Program => false,
        // A memory profile is refused, not skipped.
        _ => Form::of(&head).is_err_and(|error| error.kind() == ErrorKind::Unsupported),
    }
}

/// The regular files in a directory and below it, by name, without pgokit's unfinished work.
pub(crate) fn files_under(directory: &Path) -> Result<Vec<PathBuf>> {
    walk(directory).map(|found| found.or_else(|(path, error)| Err(error).in_file(path))).collect()
}

/// Like `files_under`, with each directory that cannot be read in its place.
fn walk(directory: &Path) -> impl Iterator<Item = Result<PathBuf, (PathBuf, io::Error)>> {
    let is_left_out = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        // Only root may read the lost+found at the top of a volume, and no test writes there.
        entry.depth() > 0
            && (name.starts_with(TEMPORARY_PREFIX.as_bytes()) || name == b"lost+found")
    };
    let entries = WalkDir::new(directory).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(move |entry| !is_left_out(entry)).filter_map(|entry| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
        Err(error) => {
            let path = error.path().unwrap_or(directory).to_owned();
            // A dangling link or a loop leads to no file that the walk would not find anyway.
            let error = error.into_io_error().filter(|error| {
                error.kind() == io::ErrorKind::PermissionDenied
                    || error.kind() != io::ErrorKind::NotFound && !path.is_symlink()
            })?;
            Some(Err((path, error)))
        }
    })
}
