//! Adding up the inputs of `merge --sample`.
//!
//! Threads parse the inputs in rotation and pass the sum around a ring. So it grows in argument
//! order, and each thread frees what it allocated.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use hashbrown::HashMap;

use super::warn_of;
use crate::cli::merge::{Args, FailureMode, Input, read_remapping};
use crate::cli::progress;
use crate::cli::report::{self, InFile, Result};
use crate::error::Error;
use crate::guid::Guid;
use crate::limits::Limits;
use crate::merge::Source;
use crate::sample::{Losses, SampleProfile, SymbolList, is_sample_profile};

/// Adding takes a quarter of the work and one thread, so more would only cost memory.
const MAX_THREADS: usize = 4;

#[derive(Default)]
pub(super) struct Sum {
    pub(super) profile: SampleProfile,
    pub(super) has_partial_input: bool,
    added: usize,
    bad: usize,
}

pub(super) fn of(args: &Args, inputs: &[Input], limits: &Limits) -> Result<Sum> {
    let rules = args.remapping_file.as_deref().map(read_remapping).transpose()?.unwrap_or_default();
    let new_names = rules.into_iter().rev().map(|(old, new)| (Guid::of(&old), new)).collect();
    let job = Job { args, limits, new_names };
    progress::stage("merging", Some(inputs.len()));

    let threads = args.threads().min(MAX_THREADS).min(inputs.len()).max(1);
    let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..threads).map(|_| channel()).unzip();
    senders[0].send(Sum::default()).expect("the receiver is still here");
    senders.rotate_left(1);
    let sum = thread::scope(|scope| -> Result<_> {
        let mut workers = Vec::new();
        for (first, (next, turn)) in senders.into_iter().zip(receivers).enumerate() {
            let (job, own) = (&job, (first..inputs.len()).step_by(threads));
            let work = move || job.work(inputs, own, &turn, &next);
            workers.push(thread::Builder::new().spawn_scoped(scope, work)?);
        }
        let ends = workers.into_iter().map(|worker| worker.join().expect("a worker panicked"));
        ends.flatten().next().transpose()
    })?;

    let Some(sum) = sum.filter(|sum| sum.added + sum.bad > 0) else {
        let help = "name profiles, a directory that holds some, or a list with -f";
        return Err(Error::invalid_input("no input files").help(help).into());
    };
    let all = sum.added + sum.bad;
    if args.failure_mode.is_met(sum.bad, all) {
        return Err(
            Error::invalid_input(format!("{} of {all} inputs cannot be merged", sum.bad)).into()
        );
    }
    Ok(sum)
}

struct Job<'a> {
    args: &'a Args,
    limits: &'a Limits,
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
            let mut losses = Losses::default();
            let mut parsed = self.parse(input, &mut bytes, &mut losses);
            let mut sum = turn.recv().ok()?;
            match &mut parsed {
                Ok(profile) => {
                    if let Err(failure) = sum.add(profile, input, losses) {
                        return Some(Err(failure));
                    }
                }
                Err(error) if input.is_stray() && !is_sample_profile(&bytes) => {
                    let path = input.path.display();
                    report::warn(format_args!("{path}: skipped, as it is not a profile ({error})"));
                }
                Err(_) => {
                    sum.bad += 1;
                    let failure = parsed.in_file(&input.path).err()?;
                    match self.args.failure_mode {
                        FailureMode::Any => drop(failure.report()),
                        FailureMode::All | FailureMode::Warn => failure.warn(),
                    }
                }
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
        losses: &mut Losses,
    ) -> Result<SampleProfile, Error> {
        input.read_into(bytes)?;
        let mut profile = self.args.sample_reading.parse(bytes, self.limits, losses)?;
        if self.args.sample.drop_profile_symbol_list {
            profile.symbols = SymbolList::default();
        }
        if !self.new_names.is_empty() {
            let renaming = profile.rename(|name| self.new_names.get(&name.guid).cloned())?;
            losses.mismatched.extend(renaming.mismatched);
            losses.saturated |= renaming.saturated;
        }
        profile.scale(input.weight, losses);
        Ok(profile)
    }
}

impl Sum {
    fn add(
        &mut self,
        profile: &mut SampleProfile,
        input: &Input,
        mut losses: Losses,
    ) -> Result<()> {
        self.has_partial_input |= profile.form.is_partial;
        if self.added == 0 {
            self.profile = std::mem::take(profile);
        } else {
            if self.profile.traits.is_flow_sensitive != profile.traits.is_flow_sensitive {
                report::warn(format_args!(
                    "{}: only some inputs are marked as having flow-sensitive discriminators; \
                     the sum is",
                    input.path.display()
                ));
            }
            self.profile.add(profile, &mut losses).in_file(&input.path)?;
        }
        self.added += 1;
        warn_of(&losses, &self.profile, Some(&input.path));
        Ok(())
    }
}
