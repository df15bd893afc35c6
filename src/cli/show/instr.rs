//! The listing of an instrumentation profile. Tools parse it, so it is exactly llvm-profdata's.

use std::io::{self, Write};

use super::selection::{Selection, max_count};
use super::sites::SiteStatistics;
use crate::bytes::hex;
use crate::format::text;
use crate::profile::summary::Summary;
use crate::profile::{Flags, Origin, Pseudo, Record, ValueKind};

#[derive(clap::Args)]
#[group(id = "instrumentation")]
#[command(next_help_heading = "Instrumentation profiles")]
pub(super) struct Args {
    /// Include the counters in the details
    #[arg(long)]
    counts: bool,
    /// Include the targets of indirect calls
    #[arg(long)]
    ic_targets: bool,
    /// Include the sizes of memory operations
    #[arg(long)]
    memop_sizes: bool,
    /// Include the vtables of virtual calls
    #[arg(long)]
    show_vtables: bool,
    /// Show the context-sensitive records instead of the others
    #[arg(long)]
    pub(super) showcs: bool,
    /// Print only the names of the functions that ran
    #[arg(long)]
    pub(super) covered: bool,
    /// Print only the chosen functions, in the text form of a profile
    #[arg(long)]
    pub(super) text: bool,
    /// Leave out the functions whose largest count is below this
    #[arg(long, value_name = "COUNT", default_value_t = 0, hide_default_value = true)]
    pub(super) value_cutoff: u64,
    /// List those functions instead of the others
    #[arg(long)]
    pub(super) list_below_cutoff: bool,
    /// The shares of the detailed summary, in parts per million
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    pub(super) detailed_summary_cutoffs: Vec<u32>,
    /// Print the build ids of the profiled binaries
    #[arg(long)]
    pub(super) binary_ids: bool,
    /// Print the file's version
    #[arg(long)]
    pub(super) profile_version: bool,
    /// Print the temporal traces
    #[arg(long)]
    pub(super) temporal_profile_traces: bool,
}

impl Args {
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

pub(super) fn line(
    out: &mut dyn Write,
    before: &str,
    name: &[u8],
    after: impl std::fmt::Display,
) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    out.write_all(name)?;
    writeln!(out, "{after}")
}

pub(super) fn print(
    args: &super::Args,
    selection: &Selection<'_>,
    version_word: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    let instr = &args.instrumentation;
    let mut listing = Listing { instr, selection, sites: instr.kinds(), shown: 0, out };
    listing.functions()?;
    if instr.text || instr.covered {
        return Ok(());
    }
    listing.totals()?;
    let Listing { sites, shown, out, .. } = listing;
    if args.topn > 0 {
        writeln!(out, "Top {} functions with the largest internal block counts: ", args.topn)?;
        for (record, count) in selection.top() {
            line(out, "  ", record.name().bytes(), format_args!(", max count = {count}"))?;
        }
    }
    if let Some(count) = selection.hot_count {
        writeln!(out, "# Hot count threshold: {count}")?;
        selection.hot().try_for_each(|(record, _)| line(out, "", record.name().bytes(), ""))?;
    }
    sites.iter().filter(|_| shown > 0).try_for_each(|statistics| statistics.print(out))?;
    if args.detailed_summary {
        print_cutoffs(&selection.summary, out)?;
    }
    print_trailers(instr, selection, version_word, out)
}

struct Listing<'a> {
    instr: &'a Args,
    selection: &'a Selection<'a>,
    sites: Vec<SiteStatistics>,
    shown: usize,
    out: &'a mut dyn Write,
}

impl Listing<'_> {
    fn functions(&mut self) -> io::Result<()> {
        let (instr, selection) = (self.instr, self.selection);
        if instr.text && selection.is_ir() {
            writeln!(self.out, ":ir")?;
        } else if !instr.text && instr.list_below_cutoff {
            writeln!(
                self.out,
                "The list of functions with the maximum counter less than {}:",
                instr.value_cutoff
            )?;
        }
        for record in selection.records() {
            let is_picked = selection.is_picked(record);
            if is_picked && instr.text {
                let name_of = |guid| selection.profile.name_of(guid).map(|name| name.bytes());
                text::write_record(record, name_of, self.out)?;
            } else if instr.covered {
                if max_count(record) > 0 {
                    line(self.out, "", record.name().bytes(), "")?;
                }
            } else if let Some(pseudo) = Pseudo::of(record.counters()) {
                if is_picked {
                    self.heading(record)?;
                    writeln!(self.out, "    <Pseudo{pseudo:?}>")?;
                }
            } else if instr.list_below_cutoff {
                let (max, sum) = (
                    max_count(record),
                    record.counters().iter().fold(0u64, |sum, &n| sum.wrapping_add(n)),
                );
                if max < instr.value_cutoff {
                    line(
                        self.out,
                        "  ",
                        record.name().bytes(),
                        format_args!(": (Max = {max} Sum = {sum})"),
                    )?;
                }
            } else if is_picked && max_count(record) >= instr.value_cutoff {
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
        line(self.out, "  ", record.name().bytes(), ":")?;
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
        if self.instr.counts {
            writeln!(self.out, "    Block counts: {blocks:?}")?;
        }
        let profile = self.selection.profile;
        self.sites
            .iter_mut()
            .try_for_each(|statistics| statistics.print_sites(record, profile, self.out))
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
        if let cutoff @ 1.. = self.instr.value_cutoff {
            let (below, others) =
                (selection.below_cutoff, summary.records - selection.below_cutoff);
            writeln!(out, "Number of functions with maximum count (< {cutoff}): {below}")?;
            writeln!(out, "Number of functions with maximum count (>= {cutoff}): {others}")?;
        }
        Ok(())
    }
}

pub(in crate::cli) fn print_totals(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Total functions: {}", summary.records)?;
    writeln!(out, "Maximum function count: {}", summary.max_first_count)?;
    writeln!(out, "Maximum internal block count: {}", summary.max_internal_count)?;
    writeln!(out, "Total number of blocks: {}", summary.counters)?;
    writeln!(out, "Total count: {}", summary.total_count)
}

pub(in crate::cli) fn print_cutoffs(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Detailed summary:")?;
    summary.cutoffs.iter().try_for_each(|entry| {
        // Single precision, to round as LLVM does.
        let blocks = 100.0 * entry.counters as f32 / summary.counters.max(1) as f32;
        let (counters, min_count, share) = (entry.counters, entry.min_count, entry.cutoff as f64 / 1e4);
        writeln!(out, "{counters} blocks ({blocks:.2}%) with count >= {min_count} account for {share}% of the total counts.")
    })
}

fn print_trailers(
    instr: &Args,
    selection: &Selection<'_>,
    version_word: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    let contents = &selection.profile.contents;
    let is_indexed = matches!(contents.origins.first(), Some(Origin::Indexed(_)));
    if instr.binary_ids && (is_indexed || !contents.binary_ids.is_empty()) {
        writeln!(out, "Binary IDs: ")?;
        contents.binary_ids.iter().try_for_each(|id| writeln!(out, "{}", hex(id)))?;
    }
    if instr.profile_version {
        let version = match contents.origins.first() {
            Some(Origin::Raw(_)) => version_word,
            Some(&Origin::Indexed(version)) => u32::from(version).into(),
            Some(Origin::Text) | None => 0,
        };
        writeln!(out, "Profile version: {version}")?;
    }
    if instr.temporal_profile_traces {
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
                    selection.profile.name_of(guid).map_or(b"", |name| name.bytes()),
                    "",
                )?;
            }
        }
    }
    Ok(())
}
