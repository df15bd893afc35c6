//! The files that a command writes. A file appears whole or not at all; `-` is standard output.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::message::{self, Failure, InFile, Result};
use super::{Host, TEMPORARY_PREFIX, is_standard_stream, os, progress};
use crate::base::error::Error;
use crate::base::parallel::Unpoisoned;
use crate::instr::format::WriteOptions;
use crate::instr::merge::FileId;
use crate::instr::model::Profile;
use crate::report::escape_controls;
use crate::sample::{SampleForm, SampleProfile};

pub(crate) struct Output {
    pub(crate) path: PathBuf,
}

impl Host {
    pub(crate) fn output(&self, path: &Path) -> Result<Output> {
        self.outputs.lock().unpoisoned().extend(identity(path));
        Ok(Output { path: path.to_owned() })
    }

    pub(crate) fn stdout(&self) -> Result<Output> {
        self.output(Path::new("-"))
    }

    pub(crate) fn make_directory(&self, path: &Path) -> Result<()> {
        fs::create_dir_all(path).in_file(path)
    }
}

fn identity(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|metadata| os::identity(path, &metadata))
}

impl Output {
    pub(crate) fn is_stdout(&self) -> bool {
        is_standard_stream(&self.path) || self.is_same_as(Path::new("/dev/stdout"))
    }

    pub(crate) fn is_same_as(&self, path: &Path) -> bool {
        identity(path).is_some_and(|file| Some(file) == identity(&self.path))
    }

    /// Runs `fill` on a new file, which takes the place of the old one only if all went well.
    /// On a terminal, control characters come out escaped.
    pub(crate) fn write<E: Into<Failure>>(
        &self,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<()> {
        let fill = |out: &mut dyn Write| fill(out).map_err(Into::into);
        if !is_standard_stream(&self.path) {
            return replace(&self.path, |file| buffered(file, fill)).in_file(&self.path);
        }
        progress::end();
        let stdout = io::stdout().lock();
        if stdout.is_terminal() { fill(&mut Terminal(stdout)) } else { buffered(stdout, fill) }
    }

    /// Like `write`, for data that would garble a terminal unless it `is_text`.
    pub(crate) fn write_data<E: Into<Failure>>(
        &self,
        is_text: bool,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<()> {
        if !is_text && is_standard_stream(&self.path) && io::stdout().is_terminal() {
            let error = Error::invalid_input("binary output does not go to a terminal");
            return Err(error.help("name a file with -o").into());
        }
        self.write(fill)
    }

    pub(crate) fn save(&self, profile: &Profile, options: &WriteOptions) -> Result<()> {
        let mut warnings = Vec::new();
        self.write_data(options.is_text(), |out| {
            profile.write(out, options).map(|all| warnings = all)
        })?;
        message::warn_all(&warnings);
        Ok(())
    }

    pub(crate) fn save_samples(&self, profile: &SampleProfile) -> Result<()> {
        self.write_data(profile.storage.form == SampleForm::Text, |out| profile.write(out))
    }
}

fn buffered<T>(out: impl Write, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    let value = fill(&mut out)?;
    out.flush()?;
    Ok(value)
}

fn replace<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // Renaming over /dev/null or a FIFO would destroy it.
        return fill(&File::create(path)?);
    }
    let target = link_target(path)?;
    let temporary = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .make_in(directory_of(&target), |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    let value = fill(temporary.as_file())?;
    temporary.persist(target).map_err(io::Error::from)?;
    Ok(value)
}

pub(crate) fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where symbolic links lead, even if no file is there yet.
pub(crate) fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        match fs::read_link(&path) {
            Ok(target) => path = directory_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

struct Terminal<W>(W);

impl<W: Write> Write for Terminal<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(escape_controls(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
