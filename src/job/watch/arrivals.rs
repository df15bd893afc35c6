//! Noticing raw profiles in a directory, and telling when they are finished.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::host::{Input, Result, TEMPORARY_PREFIX, files_under, message, os, stamp_of};
use crate::instr::format::{Form, raw};
use crate::instr::merge::{Source, Stamp};

/// Longer than the step of a file's time stamp, so that any later write changes the stamp.
const QUIET: Duration = Duration::from_millis(50);

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    stamp_of(path, &path.metadata().ok()?)
}

pub(super) struct Arrivals {
    /// Absolute, as the paths of events are.
    directory: PathBuf,
    _watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    pending: BTreeSet<PathBuf>,
    buffer: Vec<u8>,
}

impl Arrivals {
    pub(super) fn watch(directory: &Path) -> Result<Arrivals> {
        let directory = directory.canonicalize()?;
        os::prepare_leases()?;
        let (sender, events) = channel();
        let mut watcher = notify::recommended_watcher(sender).map_err(io::Error::other)?;
        watcher.watch(&directory, RecursiveMode::Recursive).map_err(io::Error::other)?;
        let pending = files_under(&directory)?.into_iter().collect();
        Ok(Arrivals { directory, _watcher: watcher, events, pending, buffer: Vec::new() })
    }

    /// The raw profiles that have become whole, and that nobody is writing, since the last call.
    pub(super) fn finished(&mut self) -> Result<BTreeMap<PathBuf, Stamp>> {
        self.note_events()?;
        let mut finished = BTreeMap::new();
        self.pending.retain(|path| {
            let Some(stamp) = stamp(path) else { return false };
            let is_quiet = stamp.modified.elapsed().is_ok_and(|age| age >= QUIET);
            match (is_quiet, os::has_writer(path)) {
                (false, _) | (_, Some(true)) => return true,
                (true, None) => return false,
                (true, Some(false)) => {}
            }
            // If it is not whole, the write that completes it brings it up again.
            if is_raw(path)
                && Input::unchecked(path).read_into(&mut self.buffer).is_ok()
                && raw::is_whole(&self.buffer)
            {
                finished.insert(path.clone(), stamp);
            }
            false
        });
        Ok(finished)
    }

    fn note_events(&mut self) -> Result<()> {
        let mut changed = BTreeSet::new();
        for event in self.events.try_iter() {
            match event {
                Ok(event) if !event.need_rescan() => match event.kind {
                    EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write) => {}
                    _ => changed.extend(event.paths),
                },
                _ => changed.extend([self.directory.clone()]),
            }
        }
        for path in changed {
            let mut parts = path.strip_prefix(&self.directory).unwrap_or(&path).iter();
            if parts.any(|part| part.as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())) {
                continue;
            }
            // Files can appear in a new directory before it is watched.
            self.pending.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
        }
        Ok(())
    }

    /// At the end: every file that is, or was meant to be, a raw profile, and has no writer.
    pub(super) fn remaining(&self) -> Result<BTreeMap<PathBuf, Stamp>> {
        let mut remaining = BTreeMap::new();
        for path in files_under(&self.directory)? {
            let is_named_raw = path.extension().is_some_and(|extension| extension == "profraw");
            let is_indexed = || form(&path) == Some(Form::Indexed);
            if !is_raw(&path) && (!is_named_raw || is_indexed()) {
                continue;
            }
            if os::has_writer(&path) == Some(true) {
                message::warn(format_args!(
                    "{}: not taken, as a running process is still writing it",
                    path.display()
                ));
            } else {
                remaining.extend(stamp(&path).map(|stamp| (path, stamp)));
            }
        }
        Ok(remaining)
    }
}

fn form(path: &Path) -> Option<Form> {
    Input::unchecked(path).form()
}

fn is_raw(path: &Path) -> bool {
    form(path) == Some(Form::Raw)
}
