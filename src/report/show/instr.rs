//! The listing of an instrumentation profile. Tools parse it, so it is exactly llvm-profdata's.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::Options;
use super::selection::{Selection, max_count};
use crate::base::bytes::hex;
use crate::instr::format::text::write_record;
use crate::instr::model::summary::Summary;
use crate::instr::model::{Origin, Profile, Pseudo, Record, ValueKind};
use crate::instr::version::Flags;

impl Options {
    /// The kinds of value site to show, in the order that they are shown.
    fn kinds(&self) -> Vec<SiteStatistics> {
        let kinds = [
            (self.ic_targets, ValueKind::CallTarget),
            (self.show_vtables, ValueKind::Vtable),
            (self.memop_sizes, ValueKind::MemorySize),
        ];
        kinds
            .into_iter()
            .filter(|&(is_shown, _)| is_shown)
            .map(|(_, kind)| SiteStatistics::new(kind))
            .collect()
    }
}

fn line(
    out: &mut dyn Write,
    before: &str,
    name: &[u8],
    after: impl std::fmt::Display,
) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    out.write_all(name)?;
    writeln!(out, "{after}")
}

pub(crate) fn text(
    options: &Options,
    selection: &Selection<'_>,
    version_word: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut listing = Listing { options, selection, sites: options.kinds(), shown: 0, out };
    listing.functions()?;
    if options.is_text_form || options.covered {
        return Ok(());
    }
    listing.totals()?;
    let Listing { sites, shown, out, .. } = listing;
    if options.topn > 0 {
        writeln!(out, "Top {} functions with the largest internal block counts: ", options.topn)?;
        for (record, count) in selection.top() {
            line(
                out,
                "  ",
                &options.spell(record.name().bytes()),
                format_args!(", max count = {count}"),
            )?;
        }
    }
    if let Some(count) = selection.hot_count {
        writeln!(out, "# Hot count threshold: {count}")?;
        selection
            .hot()
            .try_for_each(|(record, _)| line(out, "", &options.spell(record.name().bytes()), ""))?;
    }
    sites.iter().filter(|_| shown > 0).try_for_each(|statistics| statistics.print(out))?;
    if options.detailed_summary {
        print_cutoffs(&selection.summary, out)?;
    }
    print_trailers(options, selection, version_word, out)
}

struct Listing<'a> {
    options: &'a Options,
    selection: &'a Selection<'a>,
    sites: Vec<SiteStatistics>,
    shown: usize,
    out: &'a mut dyn Write,
}

impl Listing<'_> {
    fn functions(&mut self) -> io::Result<()> {
        let (options, selection) = (self.options, self.selection);
        if options.is_text_form && selection.is_ir() {
            writeln!(self.out, ":ir")?;
        } else if !options.is_text_form && options.list_below_cutoff {
            writeln!(
                self.out,
                "The list of functions with the maximum counter less than {}:",
                options.value_cutoff
            )?;
        }
        for record in selection.records() {
            let is_picked = selection.is_picked(record);
            if is_picked && options.is_text_form {
                let name_of = |guid| selection.profile.name_of(guid).map(|name| name.bytes());
                write_record(record, name_of, self.out)?;
            } else if options.covered {
                if max_count(record) > 0 {
                    line(self.out, "", &self.options.spell(record.name().bytes()), "")?;
                }
            } else if let Some(pseudo) = Pseudo::of(record.counters()) {
                if is_picked {
                    self.heading(record)?;
                    writeln!(self.out, "    <Pseudo{pseudo:?}>")?;
                }
            } else if options.list_below_cutoff {
                let (max, sum) = (
                    max_count(record),
                    record.counters().iter().fold(0u64, |sum, &n| sum.wrapping_add(n)),
                );
                if max < options.value_cutoff {
                    line(
                        self.out,
                        "  ",
                        &self.options.spell(record.name().bytes()),
                        format_args!(": (Max = {max} Sum = {sum})"),
                    )?;
                }
            } else if is_picked && max_count(record) >= options.value_cutoff {
                self.details(record)?;
            }
        }
        Ok(())
    }

    fn heading(&mut self, record: Record<'_>) -> io::Result<()> {
        if self.shown == 0 {
            writeln!(self.out, "Counters:")?;
        }
        self.shown += 1;
        line(self.out, "  ", &self.options.spell(record.name().bytes()), ":")?;
        write!(
            self.out,
            "    Hash: {}\n    Counters: {}",
            record.function_hash(),
            record.counters().len()
        )
    }

    fn details(&mut self, record: Record<'_>) -> io::Result<()> {
        self.heading(record)?;
        writeln!(self.out)?;
        let mut blocks = record.counters();
        if !self.selection.is_ir() {
            writeln!(self.out, "    Function count: {}", blocks[0])?;
            blocks = &blocks[1..];
        }
        self.sites
            .iter()
            .try_for_each(|statistics| statistics.print_site_count(record, self.out))?;
        if self.options.counts {
            writeln!(self.out, "    Block counts: {blocks:?}")?;
        }
        let profile = self.selection.profile;
        self.sites.iter_mut().try_for_each(|statistics| {
            statistics.print_sites(self.options, record, profile, self.out)
        })
    }

    fn totals(&mut self) -> io::Result<()> {
        let (out, selection, summary) = (&mut *self.out, self.selection, &self.selection.summary);
        if selection.is_ir() {
            let [entry, loops] = [Flags::ENTRY_FIRST, Flags::LOOP_ENTRIES]
                .map(|flag| u8::from(selection.profile.flags().has(flag)));
            writeln!(
                out,
                "Instrumentation level: IR  entry_first = {entry}  instrument_loop_entries = {loops}"
            )?;
        } else {
            writeln!(out, "Instrumentation level: Front-end")?;
        }
        if selection.picks_functions() {
            writeln!(out, "Functions shown: {}", self.shown)?;
        }
        print_totals(summary, out)?;
        if let cutoff @ 1.. = self.options.value_cutoff {
            let (below, others) =
                (selection.below_cutoff, summary.records - selection.below_cutoff);
            writeln!(out, "Number of functions with maximum count (< {cutoff}): {below}")?;
            writeln!(out, "Number of functions with maximum count (>= {cutoff}): {others}")?;
        }
        Ok(())
    }
}

pub(crate) fn print_totals(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Total functions: {}", summary.records)?;
    writeln!(out, "Maximum function count: {}", summary.max_first_count)?;
    writeln!(out, "Maximum internal block count: {}", summary.max_internal_count)?;
    writeln!(out, "Total number of blocks: {}", summary.counters)?;
    writeln!(out, "Total count: {}", summary.total_count)
}

pub(crate) fn print_cutoffs(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Detailed summary:")?;
    summary.cutoffs.iter().try_for_each(|entry| {
        // Single precision, to round as LLVM does.
        let blocks = 100.0 * entry.counters as f32 / summary.counters.max(1) as f32;
        let (counters, min_count, share) = (entry.counters, entry.min_count, entry.cutoff as f64 / 1e4);
        writeln!(out, "{counters} blocks ({blocks:.2}%) with count >= {min_count} account for {share}% of the total counts.")
    })
}

fn print_trailers(
    options: &Options,
    selection: &Selection<'_>,
    version_word: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    let contents = &selection.profile.contents;
    let is_indexed = matches!(contents.origins.first(), Some(Origin::Indexed(_)));
    if options.binary_ids && (is_indexed || !contents.binary_ids.is_empty()) {
        writeln!(out, "Binary IDs: ")?;
        contents.binary_ids.iter().try_for_each(|id| writeln!(out, "{}", hex(id)))?;
    }
    if options.profile_version {
        let version = match contents.origins.first() {
            Some(Origin::Raw(_)) => version_word,
            Some(&Origin::Indexed(version)) => u32::from(version).into(),
            Some(Origin::Text) | None => 0,
        };
        writeln!(out, "Profile version: {version}")?;
    }
    if options.temporal_profile_traces {
        writeln!(
            out,
            "Temporal Profile Traces (samples={} seen={}):",
            contents.traces.len(),
            contents.traces_seen
        )?;
        for (number, trace) in contents.traces.iter().enumerate() {
            writeln!(
                out,
                "  Temporal Profile Trace {number} (weight={} count={}):",
                trace.weight,
                trace.functions.len()
            )?;
            for &guid in &trace.functions {
                line(
                    out,
                    "    ",
                    &options
                        .spell(selection.profile.name_of(guid).map_or(b"", |name| name.bytes())),
                    "",
                )?;
            }
        }
    }
    Ok(())
}

/// The value sites of one kind that the listing has shown.
struct SiteStatistics {
    kind: ValueKind,
    sites: usize,
    /// How many of the sites shown have each number of entries, other than none.
    histogram: BTreeMap<usize, usize>,
}

impl SiteStatistics {
    fn new(kind: ValueKind) -> SiteStatistics {
        SiteStatistics { kind, sites: 0, histogram: BTreeMap::new() }
    }

    /// The labels of the site count, the sites and the statistics.
    fn labels(&self) -> [&'static str; 3] {
        match self.kind {
            ValueKind::CallTarget => {
                ["Indirect Call Site Count", "Indirect Target Results", "indirect call sites"]
            }
            ValueKind::Vtable => ["Number of instrumented vtables", "VTable Results", "vtable"],
            ValueKind::MemorySize => [
                "Number of Memory Intrinsics Calls",
                "Memory Intrinsic Size Results",
                "memory intrinsic calls sizes",
            ],
        }
    }

    fn is_shown_for(&self, record: Record<'_>) -> bool {
        self.kind.holds_guids() || record.value_sites(self.kind).len() > 0
    }

    fn print_site_count(&self, record: Record<'_>, out: &mut dyn Write) -> io::Result<()> {
        if self.is_shown_for(record) {
            writeln!(out, "    {}: {}", self.labels()[0], record.value_sites(self.kind).len())?;
        }
        Ok(())
    }

    fn print_sites(
        &mut self,
        options: &Options,
        record: Record<'_>,
        profile: &Profile,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if !self.is_shown_for(record) {
            return Ok(());
        }
        writeln!(out, "    {}:", self.labels()[1])?;
        self.sites += record.value_sites(self.kind).len();
        for (number, site) in
            record.value_sites(self.kind).enumerate().filter(|(_, site)| !site.is_empty())
        {
            *self.histogram.entry(site.len()).or_default() += 1;
            let total = site.iter().fold(0u64, |sum, entry| sum.wrapping_add(entry.count)).max(1);
            for entry in site {
                let size = format!("{:4}", entry.value);
                let value = match self.kind.holds_guids() {
                    true => {
                        profile.name_of(entry.value.into()).map_or(&b""[..], |name| name.bytes())
                    }
                    false => size.as_bytes(),
                };
                let (count, share) =
                    (entry.count as i64, entry.count as f64 * 100.0 / total as f64);
                line(
                    out,
                    &format!("\t[ {number:2}, "),
                    &options.spell(value),
                    format_args!(", {count:10} ] ({share:.2}%)"),
                )?;
            }
        }
        Ok(())
    }

    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let values: usize = self.histogram.iter().map(|(entries, sites)| entries * sites).sum();
        writeln!(out, "Statistics for {} profile:", self.labels()[2])?;
        writeln!(out, "  Total number of sites: {}", self.sites)?;
        writeln!(
            out,
            "  Total number of sites with values: {}",
            self.histogram.values().sum::<usize>()
        )?;
        writeln!(out, "  Total number of profiled values: {values}")?;
        writeln!(out, "  Value sites histogram:\n\tNumTargets, SiteCount")?;
        self.histogram.iter().try_for_each(|(entries, sites)| writeln!(out, "\t{entries}, {sites}"))
    }
}
