//! Which records the flags of `show` pick, and the figures about them.

use std::cmp::Reverse;

use memchr::memmem::Finder;

use super::{Args, Format};
use crate::error::{Error, Result};
use crate::profile::summary::{DEFAULT_CUTOFFS, HOT_CUTOFF, Summary, SummaryBuilder};
use crate::profile::{Flags, Profile, Pseudo, Record};

pub(super) struct Selection<'a> {
    args: &'a Args,
    pub(super) profile: &'a Profile,
    wanted: Option<Finder<'a>>,
    pub(super) summary: Summary,
    /// How many records `--value-cutoff` excludes.
    pub(super) below_cutoff: u64,
    /// For `--topn` and `--hot-func-list`: rows with their largest counts, largest first.
    ranking: Vec<(Reverse<u64>, usize)>,
    pub(super) hot_count: Option<u64>,
}

pub(super) fn max_count(record: Record<'_>) -> u64 {
    record.counters().iter().copied().max().unwrap_or(0)
}

impl<'a> Selection<'a> {
    pub(super) fn new(args: &'a Args, profile: &'a Profile) -> Result<Selection<'a>> {
        let instr = &args.instrumentation;
        let function = args.function.as_deref().filter(|text| !text.is_empty());
        let wanted = function.map(|text| Finder::new(text.as_encoded_bytes()));
        let mut selection = Selection {
            args,
            profile,
            wanted,
            summary: Summary::default(),
            below_cutoff: 0,
            ranking: Vec::new(),
            hot_count: None,
        };
        let mut builder = SummaryBuilder::default();
        let (mut below_cutoff, mut ranking) = (0, Vec::new());
        for (row, record) in
            selection.rows().filter(|(_, record)| Pseudo::of(record.counters()).is_none())
        {
            builder.add(record.counters());
            if max_count(record) < instr.value_cutoff {
                below_cutoff += 1;
            } else if !instr.list_below_cutoff && (args.topn > 0 || args.hot_func_list) {
                ranking.push((Reverse(max_count(record)), row));
            }
        }
        let needs_cutoffs =
            args.detailed_summary || args.hot_func_list || args.format() == Format::Json;
        selection.summary = builder.finish(match &instr.detailed_summary_cutoffs[..] {
            [] if needs_cutoffs => &DEFAULT_CUTOFFS,
            given => given,
        });
        if args.hot_func_list {
            let hot =
                selection.summary.cutoffs.iter().find(|entry| entry.cutoff >= HOT_CUTOFF.into());
            let cause =
                format!("--hot-func-list needs one of the cutoffs to be at least {HOT_CUTOFF}");
            selection.hot_count = Some(hot.ok_or_else(|| Error::invalid_input(cause))?.min_count);
        } else if args.topn < ranking.len() {
            ranking.select_nth_unstable(args.topn);
            ranking.truncate(args.topn);
        }
        ranking.sort_unstable();
        Ok(Selection { below_cutoff, ranking, ..selection })
    }

    pub(super) fn is_ir(&self) -> bool {
        self.profile.flags().has(Flags::IR)
    }

    /// An IR profile's two sets of records are shown apart.
    fn rows(&self) -> impl Iterator<Item = (usize, Record<'a>)> + use<'a> {
        let wanted = self.is_ir().then_some(self.args.instrumentation.showcs);
        let is_wanted = move |record: &Record| {
            wanted.is_none_or(|cs| cs == record.function_hash().is_context_sensitive())
        };
        self.profile.records().enumerate().filter(move |(_, record)| is_wanted(record))
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        self.rows().map(|(_, record)| record)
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
