//! A profile beside a build: what becomes of each function's data, and why.

use hashbrown::HashSet;

use super::build::{Build, Evidence};
use super::function::{Fingerprint, Function, Tally, sampled_functions};
use super::matching::{self, Group, Matching, Policy, Relation};
use crate::base::error::{Error, Result};
use crate::instr::model::{FunctionHash, Profile};
use crate::instr::version::Flags;
use crate::names::Guid;
use crate::names::naming::split_name;
use crate::names::symbol::{c_name, is_rust, stem, unsuffixed};
use crate::sample::{SampleName, SampleProfile};

/// What a rebase does with a function's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Applies,
    /// It goes to one function of the build.
    Moves(Cause),
    /// It is divided among look-alikes.
    Shared(Cause),
    Lost(Cause),
}

impl Fate {
    pub(crate) fn cause(self) -> Option<Cause> {
        match self {
            Fate::Applies => None,
            Fate::Moves(cause) | Fate::Shared(cause) | Fate::Lost(cause) => Some(cause),
        }
    }

    pub(crate) fn is_lost(self) -> bool {
        matches!(self, Fate::Lost(_))
    }
}

pub(crate) struct Fit<'a> {
    /// The profile's functions: those with a fate, then the names that it only mentions.
    pub(crate) old: Vec<Function<'a>>,
    pub(crate) new: Vec<Function<'a>>,
    pub(crate) matching: Matching<'a>,
    fates: Vec<Fate>,
    policy: Policy,
    /// Records of the instrumentation pass, before or after inlining, that the build lacks.
    pub(crate) unchecked: usize,
    pub(crate) checks: fn(FunctionHash) -> bool,
}

impl<'a> Fit<'a> {
    pub(crate) fn of_records(profile: &'a Profile, build: &'a Build) -> Result<Fit<'a>> {
        let is_ir = profile.flags().has(Flags::IR);
        check_kinds(profile, build)?;
        let new = build.functions();
        let has_pass = |is_late| {
            let mut hashes = new.iter().filter_map(|function| function.fingerprint.hash);
            hashes.any(|hash| hash.is_context_sensitive() == is_late)
        };
        let checks: fn(FunctionHash) -> bool = match [false, true].map(has_pass) {
            [true, false] if is_ir => |hash| !hash.is_context_sensitive(),
            [false, true] if is_ir => FunctionHash::is_context_sensitive,
            _ => |_| true,
        };
        let checked = profile.records().filter(|record| checks(record.function_hash()));
        let old = Vec::from_iter(checked.map(Function::of_record));
        let (counted, unchecked) = (old.len(), profile.records().len() - old.len());
        if counted == 0 {
            let cause = "of the profile and the build, just one is context-sensitive";
            return Err(Error::incompatible(cause)
                .help("use a build with the flags that the profile was trained with"));
        }
        let knows_files = build.evidence() == Evidence::Hashes;
        let policy =
            Policy { knows_files, guesses: knows_files && (is_ir || !build.may_be_for_coverage) };
        Ok(Fit { unchecked, checks, ..Fit::new(old, counted, new, build, policy) })
    }

    /// An inlinee's samples count as its caller's if that does not apply, since a compiler then
    /// never sees them, and also if the build may lack a symbol for the inlinee.
    pub(crate) fn of_samples(profile: &'a SampleProfile, build: &'a Build) -> Result<Fit<'a>> {
        check_any(profile.functions().len())?;
        let new = build.functions();
        let present: HashSet<(Guid, Fingerprint)> =
            new.iter().map(|f| (f.guid, f.fingerprint)).collect();
        let mut old = sampled_functions(profile, |guid, fingerprint| match build.evidence() {
            Evidence::Symbols => false,
            Evidence::DebugInfo => present.contains(&(guid, Fingerprint::default())),
            Evidence::Hashes => present.contains(&(guid, fingerprint)),
        });
        let counted = old.len();
        let mut seen: HashSet<(Guid, Fingerprint)> =
            old.iter().map(|f| (f.guid, f.fingerprint)).collect();
        let inlinees = sampled_functions(profile, |_, _| true).into_iter();
        old.extend(inlinees.filter(|function| seen.insert((function.guid, function.fingerprint))));
        let mut seen: HashSet<Guid> = old.iter().map(|function| function.guid).collect();
        let listed = profile.symbols.iter();
        let listed = listed.map(|name| SampleName { bytes: Some(name), guid: Guid::of(name) });
        let mentioned = profile.names().into_iter().chain(listed);
        let mentioned = mentioned.filter(|name| seen.insert(name.guid));
        old.extend(mentioned.map(|name| Function::of_sample_name(name, Fingerprint::default(), 0)));
        for function in old.iter_mut().filter(|function| function.name.is_empty()) {
            function.name = build.name_of(function.guid).unwrap_or_default();
        }
        Ok(Fit::new(old, counted, new, build, Policy { knows_files: false, guesses: false }))
    }

    fn new(
        mut old: Vec<Function<'a>>,
        counted: usize,
        new: Vec<Function<'a>>,
        build: &Build,
        policy: Policy,
    ) -> Fit<'a> {
        if build.evidence() != Evidence::Hashes {
            old.iter_mut().for_each(|function| function.fingerprint = Fingerprint::default());
        }
        let matching = matching::find(&old, &new, policy);
        let fates = Vec::new();
        let mut fit = Fit { old, new, matching, fates, policy, unchecked: 0, checks: |_| true };
        fit.fates = crate::base::parallel::map((0..counted).collect(), |at| fit.fate(at));
        fit
    }

    fn fate(&self, at: usize) -> Fate {
        let name = self.old[at].name;
        let Some(group) = self.matching.groups.of_old(at) else {
            return Fate::Lost(if name.is_empty() { Cause::Unnamed } else { Cause::Removed });
        };
        let cause = || Cause::between(name, self.new[group.new[0] as usize].name);
        match group.relation {
            Relation::Applies => Fate::Applies,
            Relation::Changed => Fate::Lost(Cause::ControlFlow),
            Relation::Moved if !self.carries(group) => Fate::Lost(cause()),
            Relation::Moved if group.new.len() == 1 => Fate::Moves(cause()),
            Relation::Moved => Fate::Shared(cause()),
        }
    }

    /// Whether the group's functions in the build get the data of those in the profile.
    pub(crate) fn carries(&self, group: Group<'_>) -> bool {
        group.relation != Relation::Changed && (group.new.len() == 1 || self.policy.guesses)
    }

    /// The profile's functions, each with its fate and, if just one fits, its match in the build.
    pub(crate) fn functions(
        &self,
    ) -> impl Iterator<Item = (&Function<'a>, Fate, Option<&Function<'a>>)> {
        self.fates.iter().enumerate().map(|(at, &fate)| {
            let only = self.matching.groups.of_old(at).filter(|group| group.new.len() == 1);
            (&self.old[at], fate, only.map(|group| &self.new[group.new[0] as usize]))
        })
    }

    pub(crate) fn tally(&self, is_wanted: impl Fn(Fate) -> bool) -> Tally {
        let functions = self.old.iter().zip(&self.fates);
        Tally::of(functions.filter(|(_, fate)| is_wanted(**fate)).map(|(function, _)| function))
    }

    /// The build's functions for which a compiler finds no data in an instrumentation profile.
    /// A new one has no cause.
    pub(crate) fn missing(&self) -> impl Iterator<Item = (&Function<'a>, Option<Cause>)> {
        self.new.iter().enumerate().filter_map(|(at, function)| {
            let Some(group) = self.matching.groups.of_new(at) else {
                // The build has the name under a second hash, and the profile only under the first.
                let is_known =
                    self.old.binary_search_by_key(&function.name, |old| old.name).is_ok();
                return Some((function, is_known.then_some(Cause::ControlFlow)));
            };
            Some((function, Some(self.fates.get(group.old[0] as usize)?.cause()?)))
        })
    }
}

fn check_any(functions: usize) -> Result<()> {
    if functions > 0 {
        return Ok(());
    }
    Err(Error::invalid_input("the profile has no functions")
        .help("a process that is killed, crashes or calls _exit leaves its profile unwritten"))
}

fn check_kinds(profile: &Profile, build: &Build) -> Result<()> {
    check_any(profile.records().len())?;
    let kind = |is_ir| match is_ir {
        true => "IR instrumentation (-fprofile-generate)",
        false => "front-end instrumentation (-fprofile-instr-generate, or coverage)",
    };
    let is_ir = profile.flags().has(Flags::IR);
    if build.is_ir != Some(!is_ir) {
        return Ok(());
    }
    let cause = format!("the profile has {}, but the build {}", kind(is_ir), kind(!is_ir));
    Err(Error::incompatible(cause)
        .help("use a build with the flags that the profile was trained with"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    Path,
    Delimiter,
    RustHash,
    Suffix,
    /// Another path, signature, mangling or linkage, and the same control flow.
    Renamed,
    ControlFlow,
    Removed,
    /// A GUID that no function of the build has, so that nothing more can be said.
    Unnamed,
}

impl Cause {
    /// How two names of one function differ. Of several differences, the hardest to repair counts.
    pub(super) fn between(old: &[u8], new: &[u8]) -> Cause {
        let (old, new) = (split_name(old), split_name(new));
        let (a, b) = (old.symbol, new.symbol);
        if a != b {
            let is_same_in_c = || c_name(a).is_some_and(|name| Some(name) == c_name(b));
            return if unsuffixed(a) == unsuffixed(b) || is_same_in_c() {
                Cause::Suffix
            } else if stem(a) == stem(b) {
                Cause::RustHash
            } else {
                Cause::Renamed
            };
        }
        match (old.file, new.file) {
            (Some(old), Some(new)) if old.0 == new.0 => Cause::Delimiter,
            _ if is_rust(a) => Cause::RustHash,
            (Some(_), Some(_)) => Cause::Path,
            _ => Cause::Renamed,
        }
    }

    /// Its name in JSON.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Cause::Path => "path",
            Cause::Delimiter => "delimiter",
            Cause::RustHash => "rust_hash",
            Cause::Suffix => "suffix",
            Cause::Renamed => "renamed",
            Cause::ControlFlow => "control_flow",
            Cause::Removed => "removed",
            Cause::Unnamed => "unnamed",
        }
    }
}
