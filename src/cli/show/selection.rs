//! Which records the flags of `show` pick, and the figures about them.

use std::cmp::Reverse;
use std::path::Path;

use memchr::memmem::Finder;

use super::{Args, Format};
use crate::cli::input;
use crate::error::{Error, Result};
use crate::format::indexed;
use crate::limits::Limits;
use crate::profile::summary::{DEFAULT_CUTOFFS, HOT_CUTOFF, Summary, SummaryBuilder};
use crate::profile::{Flags, FunctionHash, Profile, Pseudo, Record, Records};

/// Rows with their largest counts.
type Ranking = Vec<(Reverse<u64>, usize)>;

pub(super) struct Selection<'a> {
    args: &'a Args,
    pub(super) profile: &'a Profile,
    wanted: Option<Finder<'a>>,
    pub(super) summary: Summary,
    /// How many records `--value-cutoff` excludes.
    pub(super) below_cutoff: u64,
    /// For `--topn` and `--hot-func-list`, sorted.
    ranking: Ranking,
    pub(super) hot_count: Option<u64>,
}

pub(super) fn max_count(record: Record<'_>) -> u64 {
    record.counters().iter().copied().max().unwrap_or(0)
}

/// The figures of some records.
#[derive(Default)]
struct Survey {
    summary: SummaryBuilder,
    below_cutoff: u64,
}

impl Survey {
    /// Also gives the rows that may be ranked, in no order.
    fn of(args: &Args, flags: Flags, records: &Records) -> (Survey, Ranking) {
        let instr = &args.instrumentation;
        let (mut survey, mut ranking) = (Survey::default(), Vec::new());
        for (row, record) in records.iter().enumerate() {
            if !is_shown(args, flags, record.hash) || Pseudo::of(record.counters).is_some() {
                continue;
            }
            let max_count = survey.summary.add(record.counters);
            if max_count < instr.value_cutoff {
                survey.below_cutoff += 1;
            } else if !instr.list_below_cutoff && (args.topn > 0 || args.hot_func_list) {
                ranking.push((Reverse(max_count), row));
            }
        }
        if !args.hot_func_list && args.topn < ranking.len() {
            ranking.select_nth_unstable(args.topn);
            ranking.truncate(args.topn);
        }
        (survey, ranking)
    }
}

/// An IR profile's two sets of records are shown apart.
fn is_shown(args: &Args, flags: Flags, hash: FunctionHash) -> bool {
    !flags.has(Flags::IR) || args.instrumentation.showcs == hash.is_context_sensitive()
}

/// The figures of a whole file, for a profile that has only the records that the listing may name.
pub(super) struct Totals(Survey);

/// Reads an indexed file without keeping it in memory, if the listing names only its top functions.
pub(super) fn skim(args: &Args, path: &Path, limits: &Limits) -> Option<(Profile, Totals)> {
    let instr = &args.instrumentation;
    let names_others = args.all_functions
        || args.function.is_some()
        || args.hot_func_list
        || args.format() != Format::Text
        || instr.covered
        || instr.list_below_cutoff
        || instr.temporal_profile_traces;
    if names_others {
        return None;
    }
    let (profile, parts) =
        indexed::skim(input::open_seekable(path)?, limits, |flags, records, _| {
            let (survey, ranking) = Survey::of(args, flags, records);
            let mut rows: Vec<_> = ranking.into_iter().map(|(_, row)| row).collect();
            rows.sort_unstable();
            (survey, rows)
        })?;
    let mut whole = Survey::default();
    for part in parts {
        whole.summary.absorb(part.summary);
        whole.below_cutoff += part.below_cutoff;
    }
    Some((profile, Totals(whole)))
}

impl<'a> Selection<'a> {
    pub(super) fn new(
        args: &'a Args,
        profile: &'a Profile,
        totals: Option<Totals>,
    ) -> Result<Selection<'a>> {
        let instr = &args.instrumentation;
        let function = args.function.as_deref().filter(|text| !text.is_empty());
        let wanted = function.map(|text| Finder::new(text.as_encoded_bytes()));
        let (survey, mut ranking) = Survey::of(args, profile.flags(), &profile.contents.records);
        ranking.sort_unstable();
        let Survey { summary, below_cutoff } = totals.map_or(survey, |totals| totals.0);
        let needs_cutoffs =
            args.detailed_summary || args.hot_func_list || args.format() == Format::Json;
        let summary = summary.finish(match &instr.detailed_summary_cutoffs[..] {
            [] if needs_cutoffs => &DEFAULT_CUTOFFS,
            given => given,
        });
        let hot_count = || {
            let hot = summary.cutoffs.iter().find(|entry| entry.cutoff >= HOT_CUTOFF.into());
            let cause =
                format!("--hot-func-list needs one of the cutoffs to be at least {HOT_CUTOFF}");
            hot.map(|entry| entry.min_count).ok_or_else(|| Error::invalid_input(cause))
        };
        let hot_count = args.hot_func_list.then(hot_count).transpose()?;
        Ok(Selection { args, profile, wanted, summary, below_cutoff, ranking, hot_count })
    }

    pub(super) fn is_ir(&self) -> bool {
        self.profile.flags().has(Flags::IR)
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let (args, flags) = (self.args, self.profile.flags());
        self.profile.records().filter(move |record| is_shown(args, flags, record.function_hash()))
    }

    pub(super) fn picks_functions(&self) -> bool {
        self.args.all_functions || self.wanted.is_some()
    }

    pub(super) fn is_picked(&self, record: Record<'_>) -> bool {
        self.args.all_functions
            || self.wanted.as_ref().is_some_and(|text| text.find(record.name().bytes()).is_some())
    }

    fn ranked(&self) -> impl Iterator<Item = (Record<'a>, u64)> {
        self.ranking.iter().map(|&(Reverse(count), row)| (self.profile.record(row), count))
    }

    pub(super) fn top(&self) -> impl Iterator<Item = (Record<'a>, u64)> {
        self.ranked().take(self.args.topn)
    }

    pub(super) fn hot(&self) -> impl Iterator<Item = (Record<'a>, u64)> {
        self.ranked().take_while(|&(_, count)| self.hot_count.is_some_and(|hot| count >= hot))
    }
}
