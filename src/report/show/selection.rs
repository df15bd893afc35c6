//! Which records a listing picks, and the figures about them.

use std::cmp::Reverse;
use std::io::{Read, Seek};

use memchr::memmem::Finder;

use super::Options;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::instr::format::indexed;
use crate::instr::model::summary::{DEFAULT_CUTOFFS, HOT_CUTOFF, Summary, SummaryBuilder};
use crate::instr::model::{FunctionHash, Profile, Pseudo, Record, Records};
use crate::instr::version::Flags;

/// Rows with their largest counts.
type Ranking = Vec<(Reverse<u64>, usize)>;

pub(crate) struct Selection<'a> {
    options: &'a Options,
    pub(crate) profile: &'a Profile,
    wanted: Option<Finder<'a>>,
    pub(crate) summary: Summary,
    /// How many records `--value-cutoff` excludes.
    pub(crate) below_cutoff: u64,
    /// For `--topn` and `--hot-func-list`, sorted.
    ranking: Ranking,
    pub(crate) hot_count: Option<u64>,
}

pub(crate) fn max_count(record: Record<'_>) -> u64 {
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
    fn of(options: &Options, flags: Flags, records: &Records) -> (Survey, Ranking) {
        let (mut survey, mut ranking) = (Survey::default(), Vec::new());
        for (row, record) in records.iter().enumerate() {
            if !is_shown(options, flags, record.hash) || Pseudo::of(record.counters).is_some() {
                continue;
            }
            let max_count = survey.summary.add(record.counters);
            if max_count < options.value_cutoff {
                survey.below_cutoff += 1;
            } else if !options.list_below_cutoff && (options.topn > 0 || options.hot_func_list) {
                ranking.push((Reverse(max_count), row));
            }
        }
        if !options.hot_func_list && options.topn < ranking.len() {
            ranking.select_nth_unstable(options.topn);
            ranking.truncate(options.topn);
        }
        (survey, ranking)
    }
}

/// An IR profile's two sets of records are shown apart.
fn is_shown(options: &Options, flags: Flags, hash: FunctionHash) -> bool {
    !flags.has(Flags::IR) || options.is_context_sensitive == hash.is_context_sensitive()
}

/// The figures of a whole file, for a profile that has only the records that the listing may name.
pub(crate) struct Totals(Survey);

/// Reads an indexed file without keeping it in memory, if the listing names only its top functions.
pub(crate) fn skim(
    options: &Options,
    file: impl Read + Seek + Send,
    limits: &Limits,
) -> Option<(Profile, Totals)> {
    let names_others = options.all_functions
        || options.function.is_some()
        || options.hot_func_list
        || options.is_json
        || options.covered
        || options.list_below_cutoff
        || options.temporal_profile_traces;
    if names_others {
        return None;
    }
    let (profile, parts) = indexed::skim(file, limits, |flags, records, _| {
        let (survey, ranking) = Survey::of(options, flags, records);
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
    pub(crate) fn new(
        options: &'a Options,
        profile: &'a Profile,
        totals: Option<Totals>,
    ) -> Result<Selection<'a>> {
        let function = options.function.as_deref().filter(|text| !text.is_empty());
        let wanted = function.map(Finder::new);
        let (survey, mut ranking) = Survey::of(options, profile.flags(), &profile.contents.records);
        ranking.sort_unstable();
        let Survey { summary, below_cutoff } = totals.map_or(survey, |totals| totals.0);
        let needs_cutoffs = options.detailed_summary || options.hot_func_list || options.is_json;
        let summary = summary.finish(match &options.detailed_summary_cutoffs[..] {
            [] if needs_cutoffs => &DEFAULT_CUTOFFS,
            given => given,
        });
        let hot_count = || {
            let hot = summary.cutoffs.iter().find(|entry| entry.cutoff >= HOT_CUTOFF.into());
            let cause =
                format!("--hot-func-list needs one of the cutoffs to be at least {HOT_CUTOFF}");
            hot.map(|entry| entry.min_count).ok_or_else(|| Error::invalid_input(cause))
        };
        let hot_count = options.hot_func_list.then(hot_count).transpose()?;
        Ok(Selection { options, profile, wanted, summary, below_cutoff, ranking, hot_count })
    }

    pub(crate) fn is_ir(&self) -> bool {
        self.profile.flags().has(Flags::IR)
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let (options, flags) = (self.options, self.profile.flags());
        self.profile
            .records()
            .filter(move |record| is_shown(options, flags, record.function_hash()))
    }

    pub(crate) fn picks_functions(&self) -> bool {
        self.options.all_functions || self.wanted.is_some()
    }

    pub(crate) fn is_picked(&self, record: Record<'_>) -> bool {
        let name = record.name().bytes();
        let is_in = |text: &Finder| {
            text.find(name).is_some()
                || self
                    .options
                    .demangled(name)
                    .is_some_and(|name| text.find(name.as_bytes()).is_some())
        };
        self.options.all_functions || self.wanted.as_ref().is_some_and(is_in)
    }

    fn ranked(&self) -> impl Iterator<Item = (Record<'a>, u64)> {
        self.ranking.iter().map(|&(Reverse(count), row)| (self.profile.record(row), count))
    }

    pub(crate) fn top(&self) -> impl Iterator<Item = (Record<'a>, u64)> {
        self.ranked().take(self.options.topn)
    }

    pub(crate) fn hot(&self) -> impl Iterator<Item = (Record<'a>, u64)> {
        self.ranked().take_while(|&(_, count)| self.hot_count.is_some_and(|hot| count >= hot))
    }
}
