//! What `check` found, in the shape of its JSON. The text and the page are made from it too.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::analysis::{
    Build, Cause, Comparison, Evidence, Fate, Function, Tally, coverage_mismatches, one_line,
    share, title,
};
use crate::cli::repair::figures::{Named, functions, percent};
use crate::cli::repair::inputs::AnyProfile;
use crate::names::naming::split_name;

#[derive(Serialize)]
pub(super) struct Findings<'a> {
    pub(super) fit: f64,
    fit_after_rebase: f64,
    hashes_checked: bool,
    counts: Part<u128>,
    functions: Part<usize>,
    pub(super) causes: Vec<Group<'a>>,
    /// `None` unless the build is instrumented.
    missing: Option<Vec<Missing<'a>>>,
    #[serde(serialize_with = "names")]
    pub(super) coverage_mismatches: Option<Vec<Function<'a>>>,
    pub(super) notes: Vec<String>,
}

#[derive(Serialize)]
struct Part<T> {
    applied: T,
    total: T,
}

#[derive(Serialize)]
pub(super) struct Group<'a> {
    #[serde(serialize_with = "key")]
    pub(super) cause: Cause,
    pub(super) share: f64,
    counts: u128,
    pub(super) functions: usize,
    pub(super) command: Option<String>,
    pub(super) entries: Vec<Entry<'a>>,
}

#[derive(Serialize)]
pub(super) struct Entry<'a> {
    #[serde(flatten)]
    name: Named<'a>,
    pub(super) share: f64,
    counts: u128,
    build_name: Option<Cow<'a, str>>,
    repairable: bool,
}

#[derive(Serialize)]
struct Missing<'a> {
    #[serde(flatten)]
    name: Named<'a>,
    cause: &'static str,
}

const NEW: &str = "new";
/// Fewer functions than this may well have been edited, even if they are most of a program.
const MANY_CHANGES: usize = 5;

fn key<S: Serializer>(cause: &Cause, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(cause.key())
}

fn names<S: Serializer>(list: &Option<Vec<Function>>, serializer: S) -> Result<S::Ok, S::Error> {
    list.as_ref().map(|list| Vec::from_iter(list.iter().map(Named))).serialize(serializer)
}

impl<'a> Findings<'a> {
    pub(super) fn of(
        profile: &'a AnyProfile,
        build: &Build,
        comparison: &'a Comparison<'a>,
        command: impl Fn(Cause) -> Option<String>,
    ) -> Findings<'a> {
        let all = comparison.tally(|_| true);
        let applied = comparison.tally(|fate| fate == Fate::Applies);
        let hashes_checked = build.evidence() == Evidence::Hashes;
        let counters = match profile {
            AnyProfile::Counters(counters) if hashes_checked => Some(counters),
            _ => None,
        };
        let missing = comparison.missing().map(|(function, cause)| Missing {
            name: Named(function),
            cause: cause.map_or(NEW, Cause::key),
        });
        Findings {
            fit: applied.share_of(all),
            fit_after_rebase: comparison.tally(|fate| !fate.is_lost()).share_of(all),
            hashes_checked,
            counts: Part { applied: applied.counts, total: all.counts },
            functions: Part { applied: applied.functions, total: all.functions },
            causes: groups(comparison, all, command),
            missing: counters.map(|_| missing.collect()),
            coverage_mismatches: counters.and_then(|profile| coverage_mismatches(profile, build)),
            notes: caveats(profile, build, comparison),
        }
    }

    pub(super) fn truncate(&mut self, top: usize) {
        self.causes.iter_mut().for_each(|group| group.entries.truncate(top));
    }

    /// The sentences that open a report.
    pub(super) fn summary(&self) -> Vec<String> {
        let Part { applied, total } = self.functions;
        let mut lines = vec![format!(
            "{} of the counts apply, and {} of the functions ({applied} of {total}).",
            percent(self.fit),
            percent(share(applied as u128, total as u128)),
        )];
        if self.fit_after_rebase > self.fit {
            let kept = percent(self.fit_after_rebase);
            lines.push(format!("`pgokit rebase` would keep {kept} of the counts."));
        }
        if let Some(missing) = self.missing.as_ref().filter(|missing| !missing.is_empty()) {
            let new = missing.iter().filter(|function| function.cause == NEW).count();
            let all = functions(missing.len());
            let new = if new == 0 { String::new() } else { format!(", {new} of them new") };
            lines.push(format!("The build has {all} without data{new}."));
        }
        lines
    }

    pub(super) fn heading(&self, cause: Cause) -> &'static str {
        match cause {
            Cause::Path => "Path spelled differently",
            Cause::Delimiter => "Delimiter differs, `:` against `;`",
            Cause::RustHash => "Rust hash or codegen unit changed",
            Cause::Suffix => "Suffix differs, `.llvm.` or `.__uniq.`",
            Cause::Renamed => "Renamed, with the same control flow",
            Cause::ControlFlow => "Control flow changed",
            Cause::Removed if self.hashes_checked => "Removed",
            Cause::Removed => "Removed, or without a symbol",
            Cause::Unnamed => "Only a GUID, which the build lacks",
        }
    }
}

fn groups<'a>(
    comparison: &'a Comparison<'a>,
    all: Tally,
    command: impl Fn(Cause) -> Option<String>,
) -> Vec<Group<'a>> {
    let mut lists: BTreeMap<Cause, Vec<Entry>> = BTreeMap::new();
    for (old, fate, new) in comparison.functions() {
        let Some(cause) = fate.cause() else { continue };
        lists.entry(cause).or_default().push(Entry {
            name: Named(old),
            share: share(old.heat, all.counts),
            counts: old.heat,
            build_name: new.map(|new| String::from_utf8_lossy(new.name)),
            repairable: !fate.is_lost(),
        });
    }
    let mut groups = Vec::from_iter(lists.into_iter().map(|(cause, mut entries)| {
        entries.sort_by_key(|entry| Reverse(entry.counts));
        let tally = Tally::of(entries.iter().map(|entry| entry.name.0));
        let Tally { functions, counts } = tally;
        let share = tally.share_of(all);
        Group { cause, share, counts, functions, command: command(cause), entries }
    }));
    groups.sort_by_key(|group| Reverse((group.counts, group.functions)));
    groups
}

impl Group<'_> {
    /// What to do where there is no command.
    pub(super) fn advice(&self) -> &'static str {
        match self.cause {
            Cause::ControlFlow => "train again; old counts do not fit new control flow",
            Cause::Removed => "none is needed, unless they are in a library that was not named",
            Cause::Unnamed => "first `pgokit rename --names-from` the binary that was profiled",
            _ if self.entries.iter().any(|entry| entry.repairable) => {
                "`pgokit rebase` onto an instrumented build"
            }
            _ => "train again; look-alikes cannot be told apart, and this profile takes no guesses",
        }
    }
}

impl Entry<'_> {
    /// The function, and what the build calls it if that can be seen to differ.
    pub(super) fn describe(&self, separator: &str) -> String {
        let old = self.name.title();
        let Some(new) = self.build_name.as_deref().map(str::as_bytes) else { return old };
        let (old_parts, new_parts) = (split_name(self.name.0.name), split_name(new));
        match (title(new), new_parts.file) {
            (new, _) if new == old => old,
            (_, Some((file, _)))
                if old_parts.symbol == new_parts.symbol
                    && old_parts.file.is_some_and(|old| old.0 != file) =>
            {
                format!("{old}{separator}(now in {})", one_line(file))
            }
            (new, _) => format!("{old}{separator}(now {new})"),
        }
    }
}

/// What could not be checked.
pub(in crate::cli::repair) fn caveats(
    profile: &AnyProfile,
    build: &Build,
    comparison: &Comparison<'_>,
) -> Vec<String> {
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
    let changed = comparison.tally(|fate| fate == Fate::Lost(Cause::ControlFlow)).functions;
    if changed >= MANY_CHANGES && changed > comparison.tally(|fate| !fate.is_lost()).functions {
        note(
            "most functions have other control flow; another compiler, optimization level or \
             instrumentation mode does that even to unchanged source",
        );
    }
    if comparison.unchecked > 0 {
        note(&format!(
            "a context-sensitive profile has records from before and after inlining, and the build \
             only one kind: {} of the other kind were not checked",
            comparison.unchecked
        ));
    }
    notes
}
