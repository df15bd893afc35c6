//! Writing results. A file appears whole or not at all; `-` is standard output.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::input::is_standard_stream;
use super::report::{InFile, Result};
use crate::error::Error;

/// Runs `fill` on standard output. On a terminal, control characters come out escaped.
pub(super) fn print<T>(fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    super::progress::end();
    let stdout = io::stdout().lock();
    if stdout.is_terminal() {
        return fill(&mut Terminal(stdout));
    }
    buffered(stdout, fill)
}

/// Writes `value` as JSON with a final newline.
pub(super) fn json(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

/// Runs `fill` on a new file, which takes the place of `path` only if all went well.
pub(super) fn write<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    if is_standard_stream(path) {
        return print(fill);
    }
    replace(path, |file| buffered(file, fill)).in_file(path)
}

/// Like `write`, for data that would garble a terminal.
pub(super) fn write_binary<T>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    if is_standard_stream(path) && io::stdout().is_terminal() {
        let error = Error::invalid_input("binary output does not go to a terminal");
        return Err(error.help("name a file with -o").into());
    }
    write(path, fill)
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

/// How the name of an unfinished output starts.
pub(super) const TEMPORARY_PREFIX: &str = ".pgokit-";

pub(super) fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where symbolic links lead, even if no file is there yet.
pub(super) fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        match fs::read_link(&path) {
            Ok(target) => path = directory_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Keeps text from an input from being taken as terminal commands.
pub(super) fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_command = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(is_command) {
        return text.into();
    }
    let escape = |c: char| if is_command(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect::<String>().into()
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
