//! `pgokit rebase`.

use std::io::Write;
use std::path::PathBuf;

use super::check::caveats;
use super::figures::{MinFit, Named, functions, percent};
use super::inputs::{AnyProfile, save_samples};
use crate::analysis::{Cause, Comparison, Evidence, Fate, rebase, sample_changes, share};
use crate::cli::input::is_standard_stream;
use crate::cli::output::{self, escape_controls};
use crate::cli::profiles::FormArgs;
use crate::cli::progress;
use crate::cli::report::{self, InFile, Result};
use crate::error::Error;
use crate::limits::Limits;
use crate::sample::SampleName;

const SHOWN: usize = 5;

/// Move a stale profile to the names of a new build
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  pgokit rebase old.profdata --onto instrumented/app -o new.profdata"
)]
pub(in crate::cli) struct Args {
    /// An instrumentation or sample profile
    profile: PathBuf,
    /// An instrumented build of today's code, or a raw profile from one; repeat for each library.
    /// For a sample profile, a build with debug information
    #[arg(long, value_name = "BINARY", required = true)]
    onto: Vec<PathBuf>,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Fail, and write nothing, if less than this share of the counts can be kept
    #[arg(long, value_name = "PERCENT")]
    min_fit: Option<MinFit>,
    #[command(flatten)]
    form: FormArgs,
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<()> {
        let profile = AnyProfile::load(&self.profile, limits)?;
        let build = profile.load_build(&self.onto, limits)?;
        if matches!(profile, AnyProfile::Counters(_)) && build.evidence() != Evidence::Hashes {
            let cause = "this build is not instrumented, so its function hashes are unknown";
            let help = "build it with the flags that the profile was trained with; it need not run";
            return Err(Error::invalid_input(cause).help(help)).in_file(&self.onto[0]);
        }
        let comparison = profile.compare(&build).in_file(&self.profile)?;
        caveats(&profile, &build, &comparison).iter().for_each(report::note);
        if comparison.tally(|fate| fate == Fate::Lost(Cause::Unnamed)).functions > 0 {
            report::warn("a function that has only a GUID cannot be followed to a new name");
            report::help("first `pgokit rename --names-from` the binary that was profiled");
        }
        self.check_fit(&comparison).in_file(&self.profile)?;
        let summary = summary(&comparison);
        progress::stage("writing", None);
        match &profile {
            AnyProfile::Counters(counters) => {
                let (rebased, warnings) = rebase(counters, &build, &comparison)?;
                warnings.iter().for_each(report::warn);
                self.form.save(&rebased, &self.output)?;
            }
            AnyProfile::Samples(samples) => {
                let changes = sample_changes(&comparison);
                let new_name = |name: SampleName| changes.get(&name.guid).copied();
                save_samples((**samples).clone(), new_name, &self.form, &self.output)?;
            }
        }
        let is_stdout_taken = is_standard_stream(&self.output)
            || same_file::is_same_file(&self.output, "/dev/stdout").unwrap_or(false);
        if is_stdout_taken {
            progress::end();
            return Ok(std::io::stderr().write_all(escape_controls(&summary).as_bytes())?);
        }
        output::print(|out| Ok(out.write_all(summary.as_bytes())?))
    }

    fn check_fit(&self, comparison: &Comparison<'_>) -> Result<(), Error> {
        let (kept, all) = (comparison.tally(|fate| !fate.is_lost()), comparison.tally(|_| true));
        let cause = match self.min_fit {
            _ if kept.functions == 0 => "no function of the profile fits one of the build".into(),
            Some(least) if !least.is_met(kept, all) => {
                format!("{} of the counts can be kept, below {least}", percent(kept.share_of(all)))
            }
            _ => return Ok(()),
        };
        Err(Error::incompatible(cause).help("`pgokit check` says why"))
    }
}

fn summary(comparison: &Comparison<'_>) -> String {
    let all = comparison.tally(|_| true);
    let line = |label: &str, is_wanted: fn(Fate) -> bool| {
        let tally = comparison.tally(is_wanted);
        let (share, functions) = (percent(tally.share_of(all)), functions(tally.functions));
        format!("{label:<25}{share:>7} of the counts, {functions}\n")
    };
    let mut text = [
        line("matched exactly", |fate| matches!(fate, Fate::Applies | Fate::Moves(_))),
        line("  under a new name", |fate| matches!(fate, Fate::Moves(_))),
        line("  by resemblance alone", |fate| fate == Fate::Moves(Cause::Renamed)),
        line("shared among look-alikes", |fate| matches!(fate, Fate::Shared(_))),
        line("lost", Fate::is_lost),
    ]
    .concat();
    let lost = comparison.functions().filter(|(old, fate, _)| fate.is_lost() && old.heat > 0);
    let mut lost = Vec::from_iter(lost);
    lost.sort_by_key(|(old, ..)| std::cmp::Reverse(old.heat));
    for (old, fate, _) in lost.into_iter().take(SHOWN) {
        let why = match fate.cause() {
            Some(Cause::ControlFlow) => "control flow changed",
            Some(Cause::Removed) => "removed",
            Some(Cause::Unnamed) => "only a GUID",
            _ => "one of several look-alikes",
        };
        let share = percent(share(old.heat, all.counts));
        text += &format!("  {share:>7}  {} ({why})\n", Named(old).title());
    }
    text
}
