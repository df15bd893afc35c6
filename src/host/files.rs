//! The files that a command has named, so that no output destroys an input.
//!
//! Files are compared by identity, not by path, and in whichever order they are named.

use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use super::message::{Failure, Result};
use crate::base::error::Error;
use crate::instr::merge::FileId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// No output may take its place.
    Kept,
    /// The command's output is a new version of this input, and may take its place.
    Rewritable,
}

#[derive(Default)]
pub(super) struct Files {
    kept: HashSet<FileId>,
    rewritable: HashSet<FileId>,
    /// The outputs that exist already.
    outputs: Vec<(FileId, PathBuf)>,
    has_read_stdin: bool,
}

impl Files {
    pub(super) fn add_input(&mut self, file: FileId, role: Role) -> Result<()> {
        if role == Role::Rewritable {
            self.rewritable.insert(file);
            return Ok(());
        }
        self.kept.insert(file);
        self.output_at(file).map_or(Ok(()), |output| Err(refusal(output)))
    }

    pub(super) fn add_output(&mut self, file: FileId, path: &Path) -> Result<()> {
        self.outputs.push((file, path.to_owned()));
        if self.kept.contains(&file) { Err(refusal(path)) } else { Ok(()) }
    }

    pub(super) fn is_rewritable(&self, file: FileId) -> bool {
        self.rewritable.contains(&file)
    }

    pub(super) fn output_at(&self, file: FileId) -> Option<&Path> {
        self.outputs.iter().find(|output| output.0 == file).map(|output| &*output.1)
    }

    /// A second reader would find standard input empty, and take that for an empty profile.
    pub(super) fn take_stdin(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_read_stdin, true) {
            let error =
                Error::invalid_input("standard input is named twice, but can be read only once");
            return Err(error.help("save it to a file, and name that").into());
        }
        Ok(())
    }
}

fn refusal(output: &Path) -> Failure {
    let error = Error::invalid_input("the output would replace an input");
    Failure::new(output, error.help("write to another file"))
}
