//! A report of many files, in a directory that may hold other people's files too.
//!
//! A report is drafted out of sight, and then takes the old one's place. A list of its files, with
//! their checksums, tells the next run what it may replace or remove.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use flate2::CrcWriter;
use walkdir::WalkDir;

use super::message::{InFile, Result};
use super::output::{Interruptible, buffered};
use super::replace::directory_of;
use super::{TEMPORARY_PREFIX, os};
use crate::base::error::Error;
use crate::base::parallel::{self, Unpoisoned};

const LIST_HEADING: &str = "pgokit report files, version 1\n";

/// Each file's path within the report, with the CRC-32 of its contents.
type Files = BTreeSet<(Vec<u8>, u32)>;

pub(crate) struct Folder {
    path: PathBuf,
    /// The name of the list. Each kind of report has its own, so that two can share a directory.
    list: String,
}

/// A report that is being written, by any number of threads.
pub(crate) struct Draft {
    path: PathBuf,
    files: Mutex<Files>,
}

impl Folder {
    /// Call this before the work starts, so that a directory that cannot take the report shows at
    /// once. `index` is the name of the report's first page.
    pub(crate) fn new(path: &Path, index: &str) -> Result<Folder> {
        let folder = Folder { path: path.to_owned(), list: format!(".{index}.pgokit") };
        let nearest = path.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(nearest).in_file(path)?;
        let mut listed = folder.listed()?;
        listed.retain(|(name, _)| name == index.as_bytes());
        folder.check_way(Path::new(index), &folder.intact(&listed))?;
        Ok(folder)
    }

    /// Runs `fill` on a draft, which takes the place of the old report only if all went well.
    pub(crate) fn write(&self, fill: impl FnOnce(&Draft) -> Result<()>) -> Result<()> {
        fs::create_dir_all(&self.path).in_file(&self.path)?;
        let root = self.path.canonicalize().in_file(&self.path)?;
        let _turn = lock(&root);
        os::deferring_signals(|| {
            let listed = self.listed()?;
            let mut old = self.intact(&listed);
            old.insert(self.list.clone().into());
            let draft = Draft::new(&root, &old)?;
            // The draft may become the directory, and must then keep the next run waiting.
            let _turn = lock(&draft.path);
            fill(&draft)?;
            self.install(&draft, &root, &listed, &old)
        })
        .in_file(&self.path)
    }

    fn install(&self, draft: &Draft, root: &Path, listed: &Files, old: &Paths) -> Result<()> {
        let files = std::mem::take(&mut *draft.files.lock().unpoisoned());
        let new = Paths::from_iter(files.iter().map(|(name, _)| path_of(name)));
        new.difference(old).try_for_each(|name| self.check_way(name, old))?;
        let list = draft.path.join(&self.list);
        let save = |files: &Files| {
            fs::write(&list, encode(files))?;
            fs::rename(&list, root.join(&self.list))
        };
        if !draft.path.starts_with(root) {
            fs::write(&list, encode(&files))?;
            fs::set_permissions(&draft.path, root.metadata()?.permissions())?;
            if os::exchange(&draft.path, root).is_ok() {
                return give_back(&draft.path, root, old);
            }
        }
        // If the process dies among these renames, the next one must know both reports for ours.
        save(&(listed | &files))?;
        let moved = move_in(&draft.path, root, Path::new(""), old);
        give_back(&draft.path, root, &(old | &new))?;
        moved?;
        for stale in old.difference(&new).filter(|name| **name != Path::new(&self.list)) {
            // It is gone already if its directory was exchanged.
            if fs::remove_file(root.join(stale)).is_ok() {
                let mut parents = stale.ancestors().skip(1);
                parents.all(|parent| fs::remove_dir(root.join(parent)).is_ok());
            }
        }
        Ok(save(&files)?)
    }

    fn listed(&self) -> Result<Files> {
        let path = self.path.join(&self.list);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Files::new()),
            read => decode(&read.in_file(&path)?)
                .ok_or_else(|| {
                    Error::malformed(
                        "this list of a report's files is damaged, or of a newer pgokit",
                    )
                    .help("remove the old report, or name another directory")
                })
                .in_file(&path),
        }
    }

    /// Those of `files` that are still as they were written, and that no link leads to.
    fn intact(&self, files: &Files) -> Paths {
        let check = |(name, crc): &(Vec<u8>, u32)| {
            let (name, mut sum) = (path_of(name), CrcWriter::new(io::sink()));
            let path = self.path.join(&name);
            path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
            io::copy(&mut File::open(path).ok()?, &mut sum).ok()?;
            (sum.crc().sum() == *crc).then_some(name)
        };
        let mut intact =
            Paths::from_iter(parallel::map(files.iter().collect(), check).into_iter().flatten());
        let parents = BTreeSet::from_iter(intact.iter().flat_map(|name| parents(name)));
        let links = parents.into_iter().filter(|it| self.path.join(it).is_symlink());
        for link in Vec::from_iter(links.map(Path::to_owned)) {
            intact.retain(|name| !name.starts_with(&link));
        }
        intact
    }

    /// Fails if something that is not `ours` lies where the file `name` or its directories go.
    fn check_way(&self, name: &Path, ours: &Paths) -> Result<()> {
        let is_in_the_way = |it: &&Path| {
            let found = self.path.join(it).symlink_metadata();
            found.is_ok_and(|found| if *it == name { !ours.contains(*it) } else { !found.is_dir() })
        };
        let Some(taken) = parents(name).chain([name]).find(is_in_the_way) else { return Ok(()) };
        let error = Error::invalid_input(
            "the report would replace this file, which pgokit did not write or which was changed since",
        );
        Err(error.help("remove it, or name another directory")).in_file(self.path.join(taken))
    }
}

/// Paths within a report.
type Paths = BTreeSet<PathBuf>;

fn path_of(name: &[u8]) -> PathBuf {
    os::os_string(name).into()
}

fn parents(name: &Path) -> impl Iterator<Item = &Path> {
    name.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty())
}

impl Draft {
    /// It lies beside `root` if it can take the place of all of it, and otherwise within.
    fn new(root: &Path, old: &Paths) -> Result<Draft> {
        let mut name = OsString::from(format!("{TEMPORARY_PREFIX}draft-"));
        name.push(root.file_name().unwrap_or_default());
        let (within, beside) = (root.join(&name), root.with_file_name(&name));
        // A killed run may have left these. If one stays, making it anew tells why.
        let _ = [&within, &beside].map(fs::remove_dir_all);
        let is_current = std::env::current_dir().is_ok_and(|current| current.starts_with(root));
        let is_replaceable = !is_current && holds_only(root, Path::new(""), old);
        fs::create_dir(&within)?;
        // This fails for a mount, and in a parent that is not ours to change.
        let is_beside = is_replaceable && fs::rename(&within, &beside).is_ok();
        Ok(Draft { path: if is_beside { beside } else { within }, files: Mutex::default() })
    }

    /// `name` is a relative path with `/` between its parts.
    pub(crate) fn add(
        &self,
        name: &[u8],
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.path.join(path_of(name));
        let file = File::create_new(&path).or_else(|_| {
            fs::create_dir_all(directory_of(&path))?;
            File::create_new(&path)
        })?;
        let mut summed = CrcWriter::new(Interruptible(&file));
        buffered(&mut summed, |out| Ok(fill(out)?))?;
        self.files.lock().unpoisoned().insert((name.to_vec(), summed.crc().sum()));
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // What stays is removed by the next run.
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Waits for other runs that write to `directory`, where the system has locks for directories.
fn lock(directory: &Path) -> Option<File> {
    loop {
        let file = File::open(directory).ok()?;
        file.lock().ok()?;
        // The run that had the lock may have put another directory in this place.
        let identity = |metadata: fs::Metadata| os::identity(directory, &metadata);
        if identity(file.metadata().ok()?) == identity(directory.metadata().ok()?) {
            return Some(file);
        }
    }
}

/// Whether all that lies in `directory` within `root` is one of `files`, or leads to one.
fn holds_only(root: &Path, directory: &Path, files: &Paths) -> bool {
    WalkDir::new(root.join(directory)).min_depth(1).into_iter().all(|entry| {
        let name = entry.ok().and_then(|it| Some(it.path().strip_prefix(root).ok()?.to_owned()));
        name.is_some_and(|name| {
            files.range(name.clone()..).next().is_some_and(|file| file.starts_with(name))
        })
    })
}

/// Moves what the draft has in `directory` to `root`, in as few steps as other people's files allow.
fn move_in(draft: &Path, root: &Path, directory: &Path, old: &Paths) -> io::Result<()> {
    let entries = fs::read_dir(draft.join(directory))?.map(|it| Ok(it?.file_name()));
    let mut names = entries.collect::<io::Result<Vec<_>>>()?;
    // Pages come before the index that leads to them.
    names.sort_by_cached_key(|name| !draft.join(directory).join(name).is_dir());
    for name in names.into_iter().map(|name| directory.join(name)) {
        let (from, to) = (draft.join(&name), root.join(&name));
        if old.contains(&name) {
            fs::rename(from, to)?;
        } else if !to.is_dir() {
            os::rename_to_new(&from, &to)?;
        } else if !holds_only(root, &name, old) || os::exchange(&from, &to).is_err() {
            move_in(draft, root, &name, old)?;
        }
    }
    Ok(())
}

/// Returns to `root` what somebody put among the old report's files just before they left it.
fn give_back(draft: &Path, root: &Path, ours: &Paths) -> Result<()> {
    for entry in WalkDir::new(draft).into_iter().flatten().filter(|it| !it.file_type().is_dir()) {
        if let Some(name) = entry.path().strip_prefix(draft).ok().filter(|it| !ours.contains(*it)) {
            fs::create_dir_all(directory_of(&root.join(name)))?;
            fs::rename(entry.path(), root.join(name))?;
        }
    }
    Ok(())
}

/// After the heading, each file is its checksum in 8 hex digits, a space, its path and a zero byte.
fn encode(files: &Files) -> Vec<u8> {
    let mut list = Vec::from(LIST_HEADING);
    for (name, crc) in files {
        list.extend([format!("{crc:08x} ").as_bytes(), name, b"\0"].concat());
    }
    list
}

fn decode(list: &[u8]) -> Option<Files> {
    let file = |record: &[u8]| {
        let (crc, name) = record.strip_suffix(b"\0")?.split_at_checked(8)?;
        let (crc, name) = (std::str::from_utf8(crc).ok()?, name.strip_prefix(b" ")?);
        let stays_within =
            path_of(name).components().all(|it| matches!(it, std::path::Component::Normal(_)));
        Some((name.to_vec(), u32::from_str_radix(crc, 16).ok()?)).filter(|_| stays_within)
    };
    list.strip_prefix(LIST_HEADING.as_bytes())?.split_inclusive(|&it| it == 0).map(file).collect()
}
