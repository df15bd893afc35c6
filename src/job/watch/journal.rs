//! Replacing the output and deleting the files in it as one step, however the process dies.
//!
//! A finished file is first *claimed*: moved into a directory of ours, under a name never used
//! before, so that no program can write to it again. A commit then
//! 1. writes the new output beside the old one,
//! 2. lists the claimed files that it holds, which is the point of no return,
//! 3. renames it over the old one, deletes the listed files, and deletes the list.
//!
//! After a crash, a list means "do step 3 again". Without one, claimed files are not yet counted.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::base::lines;
use crate::host::os::os_string;
use crate::host::{InFile, Result, TEMPORARY_PREFIX, directory_of, link_target, message};

pub(super) struct Journal {
    watched: PathBuf,
    /// Holds the claimed files and the list.
    directory: PathBuf,
    output: PathBuf,
    /// Not yet handed out.
    claimed: Vec<PathBuf>,
    next_number: u64,
}

impl Journal {
    pub(super) fn recover(watched: &Path, output: &Path) -> Result<Journal> {
        let directory = watched.join(format!("{TEMPORARY_PREFIX}watch"));
        let output = link_target(output).and_then(std::path::absolute).in_file(output)?;
        let mut journal = Journal {
            watched: watched.to_owned(),
            directory,
            output,
            claimed: Vec::new(),
            next_number: 0,
        };
        journal.find_claimed().in_file(&journal.directory)?;
        Ok(journal)
    }

    fn find_claimed(&mut self) -> io::Result<()> {
        fs::create_dir_all(&self.directory)?;
        sync(&self.watched)?;
        if self.list().exists() {
            self.complete()?;
        }
        for entry in fs::read_dir(&self.directory)? {
            let path = entry?.path();
            if let Some((number, _)) = split_claimed(&path) {
                self.next_number = self.next_number.max(number + 1);
                self.claimed.push(path);
            }
        }
        self.claimed.sort();
        Ok(())
    }

    fn list(&self) -> PathBuf {
        self.directory.join("committed")
    }

    pub(super) fn claim(&mut self, path: &Path) -> Result<()> {
        let mut name = OsString::from(format!("{}-", self.next_number));
        name.push(path.file_name().unwrap_or_default());
        let claimed = self.directory.join(name);
        self.next_number += 1;
        match fs::rename(path, &claimed) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.exists() => {
                return Ok(());
            }
            moved => moved.in_file(path)?,
        }
        self.claimed.push(claimed);
        Ok(())
    }

    /// Hands out, once, each claimed file that `is_ready`.
    pub(super) fn take_claimed(&mut self, is_ready: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        self.claimed.extract_if(.., |path| is_ready(path)).collect()
    }

    /// Returns a claimed file to the watched directory, under its own name if that is free.
    pub(super) fn give_back(&self, claimed: &Path) -> Result<PathBuf> {
        let watched = self.watched.canonicalize().in_file(&self.watched)?;
        let mut name = split_claimed(claimed).map(|(_, name)| name).unwrap_or_default();
        while watched.join(&name).exists() {
            name = ["_".into(), name].into_iter().collect();
        }
        fs::rename(claimed, watched.join(&name)).in_file(claimed)?;
        Ok(watched.join(name))
    }

    /// Makes what `fill` writes the output, and deletes `files`, whose counts it holds.
    pub(super) fn commit(
        &self,
        files: &[PathBuf],
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        write_durably(&successor_of(&self.output), fill).in_file(&self.output)?;
        let names = files.iter().filter_map(|path| path.file_name());
        let entries: Vec<_> = [self.output.as_os_str()]
            .into_iter()
            .chain(names)
            .map(|entry| entry.as_encoded_bytes())
            .collect();
        let draft = self.directory.join("draft");
        write_durably(&draft, |out| Ok(out.write_all(&entries.join(&0))?))
            .and_then(|()| Ok(fs::rename(&draft, self.list()).and_then(|()| self.complete())?))
            .in_file(&self.directory)
    }

    /// Step 3. The list names its output, so that a restart with another one cannot confuse them.
    fn complete(&self) -> io::Result<()> {
        sync(&self.directory)?;
        let list = fs::read(self.list())?;
        let mut entries =
            list.split(|&byte| byte == 0).map(|entry| PathBuf::from(os_string(entry)));
        let output = entries.next().unwrap_or_default();
        unless_done(fs::rename(successor_of(&output), &output))?;
        sync(directory_of(&output))?;
        for name in entries {
            unless_done(fs::remove_file(
                self.directory.join(name.file_name().unwrap_or_default()),
            ))?;
        }
        sync(&self.directory)?;
        fs::remove_file(self.list())?;
        sync(&self.directory)
    }

    pub(super) fn close(self) {
        if fs::remove_dir(&self.directory).is_err() {
            let directory = self.directory.display();
            message::warn(format_args!(
                "{directory} holds profiles that are still being written; run this command again to add them"
            ));
        }
    }
}

fn split_claimed(path: &Path) -> Option<(u64, OsString)> {
    let mut parts = path.file_name()?.as_encoded_bytes().splitn(2, |&byte| byte == b'-');
    Some((lines::parse(parts.next()?)?, os_string(parts.next()?)))
}

fn successor_of(output: &Path) -> PathBuf {
    let mut name = OsString::from(format!("{TEMPORARY_PREFIX}next-"));
    name.push(output.file_name().unwrap_or_default());
    output.with_file_name(name)
}

fn write_durably(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let file = File::create(path)?;
    let mut out = BufWriter::new(&file);
    fill(&mut out)?;
    out.flush()?;
    file.sync_all()?;
    Ok(sync(directory_of(path))?)
}

fn sync(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}

/// A file that is gone was dealt with before a crash.
fn unless_done(outcome: io::Result<()>) -> io::Result<()> {
    outcome
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
