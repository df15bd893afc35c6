//! A merge of instrumentation profiles under way: its files, its failures and its output.

use std::path::{Path, PathBuf};

use super::inputs::Input;
use super::{Args, FailureMode, Filter, read_remapping};
use crate::cli::correlation::Binaries;
use crate::cli::report::{self, Failure, InFile, Result};
use crate::cli::{profiles, progress};
use crate::error::{Error, ErrorKind};
use crate::format::Losses;
use crate::merge::{Merger, Settings, Source, TraceLimits};
use crate::{IndexedVersion, Limits, Profile, Warning, WriteOptions};

pub(super) struct Job<'a> {
    args: &'a Args,
    merger: Merger,
    /// The result, if it was had without `merger`.
    sum_of_shards: Option<(Profile, Vec<Warning>)>,
    filter: Option<Filter>,
    options: WriteOptions,
    /// Of each input offered to the merger.
    paths: Vec<PathBuf>,
    strays: usize,
    bad: usize,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        args: &'a Args,
        binaries: &Binaries,
        limits: &Limits,
        is_single_input: bool,
    ) -> Result<Job<'a>> {
        if args.gcc {
            return Err(Error::invalid_input("--gcc is no form of instrumentation profile").into());
        }
        let instr = &args.instrumentation;
        let defaults = TraceLimits::default();
        let traces = TraceLimits {
            max_traces: instr.temporal_profile_trace_reservoir_size.unwrap_or(defaults.max_traces),
            max_length: instr.temporal_profile_max_trace_length.unwrap_or(defaults.max_length),
        };
        let correlator = binaries.correlator.clone();
        let mut merger =
            Merger::new(Settings { limits: limits.clone(), traces, correlator, is_single_input });
        for (old, new) in
            args.remapping_file.as_deref().map(read_remapping).transpose()?.unwrap_or_default()
        {
            merger.rename(&old, &new)?;
        }
        if instr.salvage {
            binaries.names.iter().try_for_each(|name| merger.lend_name(name.bytes()))?;
        }
        let options = match instr.write_prev_version {
            true => WriteOptions::indexed_version(IndexedVersion::PREVIOUS).lossy(true),
            false => args.form.options()?,
        };
        let options = options.sparse(instr.sparse).vtable_names(instr.keep_vtable_symbols);
        Ok(Job {
            args,
            merger,
            sum_of_shards: None,
            filter: args.filter.compile()?,
            options,
            paths: Vec::new(),
            strays: 0,
            bad: 0,
        })
    }

    /// Like `add`, for the first inputs if no others follow.
    pub(super) fn add_only(&mut self, inputs: &[Input]) {
        self.sum_of_shards = self.merger.sum_shards(inputs, |slices| {
            progress::stage("merging", Some(slices));
            progress::step
        });
        match self.sum_of_shards {
            Some(_) => self.paths.extend(inputs.iter().map(|input| input.path.clone())),
            None => drop(self.add(inputs)),
        }
    }

    /// Adds `inputs`, reports those that cannot be added, and returns their positions.
    pub(super) fn add(&mut self, inputs: &[Input]) -> Vec<usize> {
        let first = self.merger.offered();
        self.paths.extend(inputs.iter().map(|input| input.path.clone()));
        progress::stage("merging", Some(inputs.len()));
        let failures = self.merger.add_all(inputs, self.args.threads(), progress::step);

        let mut bytes = Vec::new();
        let is_salvageable = |at: usize, error: &Error| {
            let is_damage = matches!(
                error.kind(),
                ErrorKind::Truncated | ErrorKind::Malformed | ErrorKind::LimitExceeded
            );
            self.args.instrumentation.salvage && is_damage && !inputs[at].is_stray()
        };
        for (at, _) in failures.iter().filter(|(at, error)| is_salvageable(*at, error)) {
            if inputs[*at].read_into(&mut bytes).is_ok() {
                self.merger.lend_names_of(&bytes);
            }
        }
        let mut rejected = Vec::new();
        for (at, error) in failures {
            let input = &inputs[at];
            let is_read = input.read_into(&mut bytes).is_ok();
            let was_salvageable = is_read && is_salvageable(at, &error);
            let error = if is_read { profiles::explain(error, &bytes) } else { error };
            if matches!(
                error.kind(),
                ErrorKind::Truncated | ErrorKind::Malformed | ErrorKind::Unsupported
            ) && input.is_stray()
            {
                report::warn(format_args!(
                    "{}: skipped, as it is not a profile ({error})",
                    input.path.display()
                ));
                self.strays += 1;
            } else if was_salvageable && error.kind() != ErrorKind::InvalidInput {
                match self.merger.salvage(first + at, &bytes, input.weight) {
                    Ok((kept, losses)) => {
                        report_salvage(&input.path, kept, &losses);
                        continue;
                    }
                    Err(error) => {
                        report::warn(format_args!(
                            "{}: {error}; nothing in it can be kept",
                            input.path.display()
                        ));
                        self.bad += 1;
                    }
                }
            } else {
                self.bad += 1;
                let failure: Failure = Err::<(), _>(error).in_file(&input.path).unwrap_err();
                match self.failure_mode() {
                    FailureMode::Any => drop(failure.report()),
                    FailureMode::All | FailureMode::Warn => failure.warn(),
                }
            }
            rejected.push(at);
        }
        rejected
    }

    /// Salvage means going on with what there is.
    fn failure_mode(&self) -> FailureMode {
        match self.args.failure_mode {
            FailureMode::Any if self.args.instrumentation.salvage => FailureMode::All,
            mode => mode,
        }
    }

    /// The number of files so far that were, or should have been, profiles.
    pub(super) fn inputs(&self) -> usize {
        self.paths.len() - self.strays
    }

    /// Fails if there are more bad inputs than `--failure-mode` allows.
    pub(super) fn verdict(&self) -> Result<()> {
        if !self.failure_mode().is_met(self.bad, self.inputs()) {
            return Ok(());
        }
        Err(Error::invalid_input(format!(
            "{} of {} inputs cannot be merged",
            self.bad,
            self.inputs()
        ))
        .into())
    }

    /// Writes the sum so far. Warnings wait for `finish`.
    pub(super) fn write_snapshot(&mut self, out: &mut dyn std::io::Write) -> Result<()> {
        let mut profile = self.merger.snapshot();
        apply(self.filter.as_ref(), &mut profile);
        profile.write(out, &self.options)?;
        Ok(())
    }

    /// The result, once its warnings are printed.
    pub(super) fn into_profile(self) -> (Profile, WriteOptions) {
        let (profile, options) = self.into_unsorted_profile();
        (profile.sorted(), options)
    }

    fn into_unsorted_profile(self) -> (Profile, WriteOptions) {
        progress::stage("writing", None);
        let (mut profile, warnings) =
            self.sum_of_shards.unwrap_or_else(|| self.merger.finish_unsorted());
        // Writing can use its memory.
        profile.names.drop_index();
        profiles::warn(&warnings, |input| &self.paths[input]);
        let before = profile.records().len();
        apply(self.filter.as_ref(), &mut profile);
        if self.filter.is_some() {
            report::note(format_args!(
                "{} of {before} records are filtered out",
                before - profile.records().len()
            ));
        }
        (profile, self.options)
    }

    pub(super) fn finish(self) -> Result<()> {
        let args = self.args;
        let (profile, options) =
            if args.form.text { self.into_profile() } else { self.into_unsorted_profile() };
        let outcome = args.form.save_with(&profile, &args.output, &options);
        // The process ends next, and faster than a million names can be freed.
        std::mem::forget(profile);
        outcome
    }
}

fn apply(filter: Option<&Filter>, profile: &mut Profile) {
    if let Some(filter) = filter {
        profile.retain(|name| filter.keeps(name.bytes()));
    }
}

fn report_salvage(path: &Path, kept: usize, losses: &Losses) {
    let path = path.display();
    losses.causes.iter().for_each(|cause| report::warn(format_args!("{path}: {cause}")));
    let details = [
        (losses.borrowed_names, "named from other files"),
        (losses.without_values, "without their value profiles"),
        (losses.without_bitmap, "without their MC/DC bitmaps"),
    ];
    let details = details
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {count} {what}"));
    let details: String = details.collect();
    let rest = if losses.is_rest_unread { " and whatever followed the fault" } else { "" };
    report::note(format_args!(
        "{path}: salvage kept {kept} records{details}; dropped {}{rest}",
        losses.dropped_records
    ));
}
