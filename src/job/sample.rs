//! A merge of sample profiles.
//!
//! Threads parse the inputs in rotation and pass the sum around a ring. So it grows in argument
//! order, and each thread frees what it allocated.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use hashbrown::HashMap;

use super::failures::{Attendance, FailureMode};
use super::rules::Filter;
use crate::base::error::Error;
use crate::host::{Host, InFile, Input, Output, Result, explain_program, message, progress};
use crate::instr::merge::Source;
use crate::names::Guid;
use crate::sample::{
    AddWarnings, Discriminators, NameEncoding, Reshaping, SampleForm, SampleProfile, Storage,
    SymbolList,
};

/// Adding takes a quarter of the work and one thread, so more would only cost memory.
const MAX_THREADS: usize = 4;

pub(crate) struct SampleSettings {
    pub(crate) threads: usize,
    pub(crate) failure_mode: FailureMode,
    pub(crate) discriminators: Discriminators,
    pub(crate) storage: Storage,
    pub(crate) filter: Option<Filter>,
    /// Symbols to add to the inputs' own.
    pub(crate) symbols: SymbolList,
    pub(crate) drops_input_symbols: bool,
    /// Old names and their new ones.
    pub(crate) renames: Vec<(Vec<u8>, Vec<u8>)>,
    pub(crate) reshaping: Reshaping,
    /// The coldest functions are left out until the output fits.
    pub(crate) size_limit: Option<usize>,
}

pub(crate) fn merge(
    host: &Host,
    settings: &SampleSettings,
    inputs: &[Input],
    output: &Output,
) -> Result<()> {
    let Sum { mut profile, has_partial_input, .. } = sum(host, settings, inputs)?;
    progress::stage("writing", None);
    if let Some(names) = profile.some_names(&Vec::from_iter(profile.name_table().collisions())) {
        message::warn(format_args!("added to another function that has the same GUID: {names}"));
    }
    let storage = settings.storage;
    profile.storage = storage;
    profile.symbols.add(&settings.symbols);
    message::warn_all(&profile.reshape(&settings.reshaping)?);
    if let Some(filter @ Filter { guids: [wanted, unwanted], .. }) = &settings.filter {
        let before = profile.functions().len();
        profile.retain_matching(|label| filter.keeps(label), *wanted, *unwanted);
        let dropped = before - profile.functions().len();
        message::note(format_args!("{dropped} of {before} functions are filtered out"));
    }
    message::warn_all(&profile.dropped_by_storage(has_partial_input));
    if storage.form == SampleForm::ExtendedBinary
        && storage.names == NameEncoding::Strings
        && profile.lacks_names()
    {
        message::note("some names are known only as GUIDs, so the output is as with --use-md5");
    }
    let outcome = match settings.size_limit {
        None => output.save_samples(&profile),
        Some(limit) => output.write_data(storage.form == SampleForm::Text, |out| -> Result<()> {
            Ok(out.write_all(&profile.encode_within(limit)?)?)
        }),
    };
    // The process ends next, and faster than millions of lists can be freed.
    std::mem::forget(profile);
    outcome
}

struct Sum {
    profile: SampleProfile,
    has_partial_input: bool,
    added: usize,
    attendance: Attendance,
}

fn sum(host: &Host, settings: &SampleSettings, inputs: &[Input]) -> Result<Sum> {
    let new_names = settings.renames.iter().rev().map(|(old, new)| (Guid::of(old), new.clone()));
    let job = Job { host, settings, new_names: new_names.collect() };
    let attendance = Attendance::new(settings.failure_mode);
    if inputs.is_empty() {
        attendance.require_some()?;
    }
    progress::stage("merging", Some(inputs.len()));

    let threads = settings.threads.min(MAX_THREADS).min(inputs.len()).max(1);
    let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..threads).map(|_| channel()).unzip();
    let nothing =
        Sum { profile: SampleProfile::default(), has_partial_input: false, added: 0, attendance };
    senders[0].send(nothing).expect("the receiver is still here");
    senders.rotate_left(1);
    let sum = thread::scope(|scope| -> Result<_> {
        let mut workers = Vec::new();
        for (first, (next, turn)) in senders.into_iter().zip(receivers).enumerate() {
            let (job, own) = (&job, (first..inputs.len()).step_by(threads));
            let work = move || job.work(inputs, own, &turn, &next);
            workers.push(thread::Builder::new().spawn_scoped(scope, work)?);
        }
        let ends = workers.into_iter().map(|worker| worker.join().expect("a worker panicked"));
        ends.flatten().next().expect("one thread ends the merge")
    })?;

    sum.attendance.require_some()?;
    sum.attendance.verdict()?;
    Ok(sum)
}

struct Job<'a> {
    host: &'a Host,
    settings: &'a SampleSettings,
    new_names: HashMap<Guid, Vec<u8>>,
}

impl Job<'_> {
    /// Returns the outcome if this thread is the one that ends the merge. Its leaving breaks the
    /// ring, which stops the others.
    fn work(
        &self,
        inputs: &[Input],
        own: impl Iterator<Item = usize>,
        turn: &Receiver<Sum>,
        next: &Sender<Sum>,
    ) -> Option<Result<Sum>> {
        let mut bytes = Vec::new();
        for position in own {
            let input = &inputs[position];
            let mut warnings = AddWarnings::default();
            let parsed = self.parse(input, &mut bytes, &mut warnings);
            let mut sum = turn.recv().ok()?;
            // The input is freed only after the sum has moved on, so that no other thread waits.
            let mut added = None;
            match parsed {
                Ok(profile) => {
                    if let Err(failure) = sum.add(added.insert(profile), input, warnings) {
                        return Some(Err(failure));
                    }
                }

                Err(error) => sum.attendance.reject(&input.path, error),
            }
            progress::step();
            if position + 1 == inputs.len() {
                return Some(Ok(sum));
            }
            next.send(sum).ok()?;
        }
        None
    }

    fn parse(
        &self,
        input: &Input,
        bytes: &mut Vec<u8>,
        warnings: &mut AddWarnings,
    ) -> Result<SampleProfile, Error> {
        input.read_into(bytes)?;
        let mut profile = SampleProfile::parse(bytes, &self.host.limits)
            .map_err(|error| explain_program(error, bytes))?;
        self.settings.discriminators.apply(&mut profile, warnings);
        if self.settings.drops_input_symbols {
            profile.symbols = SymbolList::default();
        }
        if !self.new_names.is_empty() {
            let renaming = profile.rename(|name| self.new_names.get(&name.guid).cloned())?;
            warnings.mismatched.extend(renaming.mismatched);
            warnings.saturated |= renaming.saturated;
        }
        profile.scale(input.weight, warnings);
        Ok(profile)
    }
}

impl Sum {
    fn add(
        &mut self,
        profile: &mut SampleProfile,
        input: &Input,
        mut warnings: AddWarnings,
    ) -> Result<()> {
        self.has_partial_input |= profile.storage.is_partial;
        if self.added == 0 {
            self.profile = std::mem::take(profile);
        } else {
            if self.profile.traits.is_flow_sensitive != profile.traits.is_flow_sensitive {
                message::warn(format_args!(
                    "{}: only some inputs are marked as having flow-sensitive discriminators; \
                     the sum is",
                    input.path.display()
                ));
            }
            self.profile.add(profile, &mut warnings).in_file(&input.path)?;
        }
        self.added += 1;
        self.attendance.accept(1);
        message::warn_in(&input.path, &self.profile.describe(&warnings));
        Ok(())
    }
}
