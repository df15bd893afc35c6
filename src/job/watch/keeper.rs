//! A watch without `--delete`. A file that stays can be written again, so all are taken at the end.

use std::fs;

use super::disk::RealDisk;
use super::doubts::Doubts;
use super::place::Place;
use super::session::Ending;
use super::survey::{Survey, inputs, stamp};
use crate::host::os::Writer;
use crate::host::{Entry, Host, InFile, Output, Result, walk};
use crate::job::instr::{InstrSettings, Job};

pub(super) struct Keeper<'a> {
    job: Job<'a>,
    is_lossy: bool,
    place: Place,
    survey: Survey,
    /// Whether the output is the sum of files that were there before the command.
    holds_earlier_files: bool,
}

impl<'a> Keeper<'a> {
    pub(super) fn open(
        host: &Host,
        settings: &'a InstrSettings,
        place: Place,
    ) -> Result<Keeper<'a>> {
        let root = place.root()?;
        for entry in walk(&root, true) {
            match entry {
                Entry::Trace(trace) if !settings.is_lossy => trace.check()?,
                _ => {}
            }
        }
        let survey = Survey::start(&place)?;
        let mut files = survey.all(&place)?.files;
        files.retain(|file| survey.predates_output(&file.path));
        let holds_earlier_files = !files.is_empty() && {
            let paths = Vec::from_iter(files.into_iter().map(|file| file.path));
            let (mut job, mut sum) = (Job::new(host, settings, false)?, Vec::new());
            job.add_sound(&inputs(&paths), paths.clone());
            job.write_snapshot(&mut sum).is_ok()
                && fs::read(&place.output).is_ok_and(|output| output == sum)
        };
        let (job, is_lossy) = (Job::new(host, settings, false)?, settings.is_lossy);
        Ok(Keeper { job, is_lossy, place, survey, holds_earlier_files })
    }

    pub(super) fn finish(mut self, ending: &Ending, output: &Output) -> Result<()> {
        let left = self.survey.all(&self.place)?;
        let mut doubts = Doubts::of(ending);
        let paths = Vec::from_iter(left.files.iter().map(|file| file.path.clone()));
        for (path, writer) in paths.iter().zip(left.writers(&RealDisk)) {
            if writer == Writer::Present {
                doubts.still_written(path);
            } else if self.holds_earlier_files && self.survey.predates_output(path) {
                doubts.counted_before(path);
            }
        }
        doubts.foreign_claims(&left);
        doubts.verdict(self.is_lossy)?;

        let paths = [paths, left.claims.into_iter().map(|claim| claim.path).collect()].concat();
        let rejected = self.job.add(&inputs(&paths));
        self.job.attendance.verdict()?;
        let runs = paths.iter().enumerate().filter(|(at, _)| rejected.binary_search(at).is_err());
        let mut runs = runs.filter_map(|(_, path)| stamp(path)).filter(|run| run.size > 0);
        let has_come = runs.any(|run| ending.elsewhere.is_none() || !self.survey.is_earlier(run));
        if !has_come && !self.is_lossy {
            return Err(ending.nothing_came()).in_file(&self.place.directory);
        }
        self.job.finish(output)
    }
}
