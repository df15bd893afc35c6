//! `merge --watch`: folding raw profiles in while the programs that write them run.

mod arrivals;
mod journal;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::arrivals::{Arrivals, stamp};
use self::journal::Journal;
use super::instr::{InstrSettings, Job};
use crate::base::error::Error;
use crate::host::{
    Host, InFile, Input, Output, Result, Status, is_standard_stream, message, os, progress,
};
use crate::instr::format::WriteOptions;
use crate::instr::merge::Stamp;

const TICK: Duration = Duration::from_millis(50);
const SHORTEST_SAVE_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Watch<'a> {
    pub(crate) directory: &'a Path,
    pub(crate) deletes: bool,
    /// The program to run meanwhile, and its arguments.
    pub(crate) command: &'a [OsString],
}

pub(crate) fn run(
    host: &Host,
    watch: &Watch<'_>,
    settings: &InstrSettings,
    destination: &Output,
) -> Result<Status> {
    let (directory, output) = (watch.directory, &destination.path);
    if !os::CAN_WATCH {
        return Err(Error::unsupported("--watch needs Unix")).in_file(directory);
    }
    if is_standard_stream(output) || (watch.deletes && output.exists() && !output.is_file()) {
        return Err(Error::invalid_input("--watch needs a file to write")
            .help("name one with -o")
            .into());
    }
    progress::end();
    if !settings.correlation.inputs.is_empty() {
        return Err(Error::invalid_input("--watch takes no other inputs").into());
    }
    let new_job = || Job::new(host, settings, false);
    let job = new_job()?;

    let _lock = lock(directory).in_file(directory)?;
    let mut arrivals = Arrivals::watch(directory).in_file(directory)?;
    let mut sink = match watch.deletes {
        true => Sink::Deleting(Deleting::resume(job, directory, output)?),
        false => Sink::Keeping(Keeping { job, taken: BTreeMap::new() }),
    };

    let mut command = os::Command::start(watch.command)
        .in_file(watch.command.first().cloned().unwrap_or_default())?;
    let mut trouble = None;
    let status = loop {
        if let Some(status) = command.poll()? {
            break status;
        }
        // After a failure the files stay where they are, and the command still runs to its end.
        if trouble.is_none() {
            trouble = arrivals.finished().and_then(|files| sink.take(files)).err();
        }
        std::thread::sleep(TICK);
    };

    let outcome = trouble.map_or_else(|| arrivals.remaining(), Err).and_then(|files| match sink {
        Sink::Deleting(deleting) => deleting.finish(files, &settings.options),
        Sink::Keeping(keeping) => keeping.finish(files, new_job, destination),
    });
    let own_status = outcome.map_or_else(|failure| failure.report(), |()| Status::Success);
    Ok(if status == 0 { own_status } else { Status::OfChild(status) })
}

fn lock(directory: &Path) -> Result<File> {
    fs::create_dir_all(directory)?;
    let handle = File::open(directory)?;
    match handle.try_lock() {
        Err(fs::TryLockError::WouldBlock) => {
            Err(Error::invalid_input("another pgokit is watching this directory").into())
        }
        Err(fs::TryLockError::Error(error)) => Err(error.into()),
        Ok(()) => Ok(handle),
    }
}

fn inputs<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<Input> {
    paths.into_iter().map(|path| Input::unchecked(path)).collect()
}

enum Sink<'a> {
    Keeping(Keeping<'a>),
    Deleting(Deleting<'a>),
}

impl Sink<'_> {
    fn take(&mut self, files: BTreeMap<PathBuf, Stamp>) -> Result<()> {
        match self {
            Sink::Keeping(keeping) => keeping.take(files),
            Sink::Deleting(deleting) => {
                deleting.take(files)?;
                deleting.save_if_due()?;
            }
        }
        Ok(())
    }
}

/// The files stay, so they are the durable record and the output is written once.
struct Keeping<'a> {
    job: Job<'a>,
    taken: BTreeMap<PathBuf, Stamp>,
}

impl<'a> Keeping<'a> {
    fn take(&mut self, mut files: BTreeMap<PathBuf, Stamp>) {
        files.retain(|path, _| !self.taken.contains_key(path));
        self.job.add(&inputs(files.keys()));
        self.taken.append(&mut files);
    }

    fn finish(
        mut self,
        files: BTreeMap<PathBuf, Stamp>,
        new_job: impl Fn() -> Result<Job<'a>>,
        output: &Output,
    ) -> Result<()> {
        // A file that has changed, as `%m` files do, holds the counts already taken as well.
        if self.taken.iter().any(|(path, stamp)| files.get(path).is_some_and(|now| now != stamp)) {
            self = Keeping { job: new_job()?, taken: BTreeMap::new() };
        }
        self.take(files);
        warn_if_idle(&self.job);
        self.job.attendance.verdict()?;
        self.job.finish(output)
    }
}

fn warn_if_idle(job: &Job<'_>) {
    if job.attendance.is_empty() {
        message::warn(
            "no raw profile appeared; does LLVM_PROFILE_FILE point into the watched directory?",
        );
    }
}

/// The output is the durable record, so it is saved often and is itself the first input.
struct Deleting<'a> {
    job: Job<'a>,
    journal: Journal,
    /// Claimed files that the job holds and the output does not yet.
    unsaved: Vec<PathBuf>,
    /// Files that the job refused, which are not tried again unless they change.
    refused: BTreeMap<PathBuf, Stamp>,
    next_save: Instant,
}

impl<'a> Deleting<'a> {
    fn resume(mut job: Job<'a>, directory: &Path, output: &Path) -> Result<Deleting<'a>> {
        let journal = Journal::recover(directory, output)?;
        if output.exists() {
            message::note(format_args!(
                "{}: adding to the counts already there; remove it to start afresh",
                output.display()
            ));
            if !job.add(&inputs([&output.to_owned()])).is_empty() {
                return Err(Error::invalid_input("the earlier output cannot be added to"))
                    .in_file(output);
            }
        }
        Ok(Deleting {
            job,
            journal,
            unsaved: Vec::new(),
            refused: BTreeMap::new(),
            next_save: Instant::now(),
        })
    }

    fn take(&mut self, files: BTreeMap<PathBuf, Stamp>) -> Result<()> {
        for (path, _) in files.iter().filter(|&(path, stamp)| self.refused.get(path) != Some(stamp))
        {
            self.journal.claim(path)?;
        }
        // A writer may have opened a file just before it was moved. None can afterwards.
        let ready = self.journal.take_claimed(|path| os::has_writer(path) != Some(true));
        let rejected = self.job.add(&inputs(&ready));
        for (at, path) in ready.into_iter().enumerate() {
            if rejected.contains(&at) {
                let path = self.journal.give_back(&path)?;
                self.refused.extend(stamp(&path).map(|stamp| (path, stamp)));
            } else {
                self.unsaved.push(path);
            }
        }
        Ok(())
    }

    fn save_if_due(&mut self) -> Result<()> {
        let start = Instant::now();
        if !self.unsaved.is_empty() && start >= self.next_save {
            self.journal.commit(&self.unsaved, |out| self.job.write_snapshot(out))?;
            self.unsaved.clear();
            // Saving takes at most a fifth of the time, however large the profile is.
            self.next_save = Instant::now() + SHORTEST_SAVE_INTERVAL.max(4 * start.elapsed());
        }
        Ok(())
    }

    fn finish(mut self, files: BTreeMap<PathBuf, Stamp>, options: &WriteOptions) -> Result<()> {
        self.take(files)?;
        warn_if_idle(&self.job);
        let verdict = self.job.attendance.verdict();
        let profile = self.job.into_profile().sorted();
        self.journal.commit(&self.unsaved, |out| {
            message::warn_all(&profile.write(out, options)?);
            Ok(())
        })?;
        self.journal.close();
        verdict
    }
}
