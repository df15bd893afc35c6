//! How much of a profile applies to a build, and why the rest does not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::remedy::Paths;
use crate::base::error::{Error, Result};
use crate::compare::{
    AnyProfile, Build, Cause, Evidence, Fate, Fit, Function, Tally, percent, share,
};
use crate::coverage::mismatched_records;

/// Fewer functions than this may well have been edited, even if they are most of a program.
const MANY_CHANGES: usize = 5;

pub(crate) struct Findings<'a> {
    pub(crate) all: Tally,
    pub(crate) applied: Tally,
    /// What a rebase would keep.
    pub(crate) kept: Tally,
    pub(crate) hashes_checked: bool,
    /// The cause that costs most comes first.
    pub(crate) causes: Vec<CauseGroup<'a>>,
    /// The build's functions without data. `None` unless the build is instrumented.
    pub(crate) missing: Option<Vec<(&'a Function<'a>, Option<Cause>)>>,
    /// `None` unless the build has a coverage mapping.
    pub(crate) coverage_mismatches: Option<Vec<Function<'a>>>,
    pub(crate) notes: Vec<String>,
}

/// The functions that do not apply for one cause.
pub(crate) struct CauseGroup<'a> {
    pub(crate) cause: Cause,
    pub(crate) tally: Tally,
    pub(crate) share: f64,
    /// The shell command that repairs them.
    pub(crate) command: Option<String>,
    /// Hottest first.
    pub(crate) misfits: Vec<Misfit<'a>>,
}

pub(crate) struct Misfit<'a> {
    pub(crate) function: &'a Function<'a>,
    pub(crate) share: f64,
    pub(crate) build_name: Option<&'a [u8]>,
    pub(crate) is_repairable: bool,
}

impl<'a> Findings<'a> {
    pub(crate) fn of(
        profile: &'a AnyProfile,
        build: &Build,
        fit: &'a Fit<'a>,
        paths: &Paths<'_>,
    ) -> Findings<'a> {
        let all = fit.tally(|_| true);
        let hashes_checked = build.evidence() == Evidence::Hashes;
        let counters = match profile {
            AnyProfile::Counters(counters) if hashes_checked => Some(counters),
            _ => None,
        };
        let coverage_mismatches = counters.filter(|_| !build.coverage.is_empty()).map(|profile| {
            let records = mismatched_records(profile, &build.coverage);
            let mut functions = Vec::from_iter(records.map(Function::of_record));
            functions.sort_by_key(|function| (Reverse(function.heat), function.name));
            functions
        });
        Findings {
            all,
            applied: fit.tally(|fate| fate == Fate::Applies),
            kept: fit.tally(|fate| !fate.is_lost()),
            hashes_checked,
            causes: groups(fit, all, |cause| paths.command(profile, build, fit, cause)),
            missing: counters.map(|_| fit.missing().collect()),
            coverage_mismatches,
            notes: caveats(profile, build, fit),
        }
    }

    /// The share of the counts that applies.
    pub(crate) fn fit(&self) -> f64 {
        self.applied.share_of(self.all)
    }

    pub(crate) fn fit_after_rebase(&self) -> f64 {
        self.kept.share_of(self.all)
    }

    pub(crate) fn require(&self, least: MinFit) -> Result<()> {
        if least.is_met(self.applied, self.all) {
            return Ok(());
        }
        Err(Error::incompatible(format!(
            "{} of the counts apply, below {least}",
            percent(self.fit())
        )))
    }
}

fn groups<'a>(
    fit: &'a Fit<'a>,
    all: Tally,
    command: impl Fn(Cause) -> Option<String>,
) -> Vec<CauseGroup<'a>> {
    let mut lists: BTreeMap<Cause, Vec<Misfit>> = BTreeMap::new();
    for (function, fate, new) in fit.functions() {
        let Some(cause) = fate.cause() else { continue };
        lists.entry(cause).or_default().push(Misfit {
            function,
            share: share(function.heat, all.counts),
            build_name: new.map(|new| new.name),
            is_repairable: !fate.is_lost(),
        });
    }
    let mut groups = Vec::from_iter(lists.into_iter().map(|(cause, mut misfits)| {
        misfits.sort_by_key(|misfit| Reverse(misfit.function.heat));
        let tally = Tally::of(misfits.iter().map(|misfit| misfit.function));
        CauseGroup { cause, tally, share: tally.share_of(all), command: command(cause), misfits }
    }));
    groups.sort_by_key(|group| Reverse((group.tally.counts, group.tally.functions)));
    groups
}

/// What could not be checked.
pub(crate) fn caveats(profile: &AnyProfile, build: &Build, fit: &Fit<'_>) -> Vec<String> {
    let mut notes = Vec::new();
    let mut note = |text: &str| notes.push(text.to_owned());
    match (profile, build.evidence()) {
        (_, Evidence::Hashes) => {}
        (AnyProfile::Counters(_), _) => note(
            "the build is not instrumented, so only symbols were compared: hashes were not \
             checked, nor the paths of static functions",
        ),
        (AnyProfile::Samples(samples), _) if samples.traits.is_probe_based => {
            note("the build has no pseudo probes, so hashes were not checked");
        }
        (AnyProfile::Samples(_), _) => note(
            "only names were compared: hashes were not checked, since a line-based profile has none",
        ),
    }
    if build.evidence() == Evidence::Symbols {
        note("without debug information, a function that is inlined everywhere looks removed");
    }
    let changed = fit.tally(|fate| fate == Fate::Lost(Cause::ControlFlow)).functions;
    if changed >= MANY_CHANGES && changed > fit.tally(|fate| !fate.is_lost()).functions {
        note(
            "most functions have other control flow; another compiler, optimization level or \
             instrumentation mode does that even to unchanged source",
        );
    }
    if fit.unchecked > 0 {
        note(&format!(
            "a context-sensitive profile has records from before and after inlining, and the build \
             only one kind: {} of the other kind were not checked",
            fit.unchecked
        ));
    }
    notes
}

/// The least share of a profile's counts that must apply.
#[derive(Clone, Copy)]
pub(crate) struct MinFit(f64);

impl MinFit {
    pub(crate) fn is_met(self, part: Tally, whole: Tally) -> bool {
        let (part, whole) = part.fraction_of(whole);
        // Millionths of a percent, so that 29 of 100 meets 29%.
        part * 100_000_000 >= whole * (self.0 * 1e6).round() as u128
    }
}

impl std::str::FromStr for MinFit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<MinFit, &'static str> {
        let number = text.strip_suffix('%').unwrap_or(text).trim().parse().ok();
        let percent = number.filter(|percent| (0.0..=100.0).contains(percent));
        percent.map(MinFit).ok_or("expected a percentage from 0 to 100, such as 99.5")
    }
}

impl std::fmt::Display for MinFit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "--min-fit {}", self.0)
    }
}
