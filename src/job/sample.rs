//! A merge of sample profiles.
//!
//! Threads parse the inputs in rotation and pass the sum around a ring. So it grows in argument
//! order, and each thread frees what it allocated.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use hashbrown::{HashMap, HashSet};

use super::failures::{Attendance, FailureMode};
use super::rules::Filter;
use crate::base::error::{Error, Warning};
use crate::host::{
    Host, InFile, Input, Output, Result, allow_losses, explain_program, message, progress,
};
use crate::instr::merge::Source;
use crate::names::Guid;
use crate::sample::{
    AddWarnings, Discriminators, NameEncoding, Reshaping, SampleForm, SampleProfile, SampleSum,
    Storage, SymbolList,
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
    /// A result that lacks some of the inputs' data is written all the same.
    pub(crate) is_lossy: bool,
}

pub(crate) fn merge(
    host: &Host,
    settings: &SampleSettings,
    inputs: &[Input],
    output: &Output,
) -> Result<()> {
    let Sum { profiles, mut added, by_discriminators, .. } = sum(host, settings, inputs)?;
    progress::stage("writing", None);
    let mut profile = profiles.finish(&mut added);
    let mut losses = Vec::from_iter(mixed_discriminators(&by_discriminators));
    if let Some(names) = profile.some_names(&Vec::from_iter(profile.name_table().collisions())) {
        let loss = format!("different functions with one GUID are added together: {names}");
        losses.push(Warning::new(loss).help("give one of them another name in the source"));
    }
    let is_partial = settings.storage.is_partial || profile.storage.is_partial;
    let storage = Storage { is_partial, ..settings.storage };
    profile.storage = storage;
    profile.symbols.add(&settings.symbols);
    if storage.form == SampleForm::ExtendedBinary {
        profile.wrap_caller_lines(&mut added);
    } else if settings.discriminators.are_flow_sensitive {
        // The flag stands for the mark in these forms, so the mark is not lost.
        profile.traits.is_flow_sensitive = false;
    }
    message::warn_all(&profile.reshape(&settings.reshaping, &mut added)?);
    if let Some(filter @ Filter { guids: [wanted, unwanted], .. }) = &settings.filter {
        let before = profile.functions().len();
        profile.retain_matching(|label| filter.keeps(label), *wanted, *unwanted);
        let dropped = before - profile.functions().len();
        message::note(format_args!("{dropped} of {before} functions are filtered out"));
        if !added.mismatched.is_empty() {
            let kept = HashSet::<Guid>::from_iter(profile.names().iter().map(|name| name.guid));
            added.mismatched.retain(|name| kept.contains(name));
        }
    }
    losses.extend(profile.dropped_versions(&added));
    if added.mixes_copies {
        let loss = "only some inputs count their inlinees again in the functions' own profiles";
        let remedy = "nest all of them with --generate-merged-base-profiles, or none";
        losses.push(Warning::new(loss).help(remedy));
    }
    losses.extend(profile.storage_losses());
    if profile.functions().is_empty() && output.has_earlier_samples() {
        let loss = format!("the result has no function, and {} has some", output.path.display());
        losses.push(Warning::new(loss).help("remove the output first"));
    }
    allow_losses(&losses, settings.is_lossy)?;
    added.overflow().iter().for_each(message::warn);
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

/// The two kinds of discriminator give one number different meanings.
fn mixed_discriminators(by_discriminators: &[Option<PathBuf>; 2]) -> Option<Warning> {
    let [Some(plain), Some(flow_sensitive)] = by_discriminators else { return None };
    let loss = format!(
        "{} has flow-sensitive discriminators, which do not add up with those of {}",
        flow_sensitive.display(),
        plain.display()
    );
    Some(
        Warning::new(loss)
            .help("if text or plain binary inputs have them too, give --profile-isfs"),
    )
}

struct Sum {
    profiles: SampleSum,
    added: AddWarnings,
    /// The first input without flow-sensitive discriminators, and the first with them.
    by_discriminators: [Option<PathBuf>; 2],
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
    let (profiles, added, by_discriminators) = Default::default();
    let nothing = Sum { profiles, added, by_discriminators, attendance };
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
    /// `warnings` are those of renaming and weighting `profile`.
    fn add(
        &mut self,
        profile: &mut SampleProfile,
        input: &Input,
        warnings: AddWarnings,
    ) -> Result<()> {
        self.by_discriminators[usize::from(profile.traits.is_flow_sensitive)]
            .get_or_insert_with(|| input.path.clone());
        self.added.mismatched.extend(warnings.mismatched);
        self.added.saturated |= warnings.saturated;
        self.profiles.add(profile, &mut self.added).in_file(&input.path)?;
        self.attendance.accept(1);
        Ok(())
    }
}
