//! The listing of a sample profile. Scripts read its text and JSON, so both have LLVM's shape.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::sample_json::{FunctionsJson, write_shallow_json};
use super::show::{Options, SummaryJson, print_cutoffs, print_totals};
use super::{c_percent, row, write_json};
use crate::compare::sample_overlap::share;
use crate::instr::model::summary::HOT_CUTOFF;
use crate::names::Guid;
use crate::sample::{Checksum, Function, Heat, NameOrder, SampleProfile, Samples, Section, Target};

pub(crate) fn text(
    options: &Options,
    profile: &SampleProfile,
    picked: Option<&[&Function]>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let order = profile.name_order();
    let sorted = order.functions(profile.functions());
    let shown = picked.map(|picked| order.functions(picked.iter().copied()));
    for each in shown.as_ref().unwrap_or(&sorted) {
        function(out, options, &order, &label(options, profile, each), &each.samples)?;
    }
    if picked.is_some_and(<[_]>::is_empty) {
        function(out, options, &order, b"", &Samples::default())?;
    }
    trailers(options, profile, &sorted, out)
}

/// LLVM's array of functions. If the flags ask for more, the array is one field of an object.
pub(crate) fn json(
    options: &Options,
    profile: &SampleProfile,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (functions, lists_hot) =
        (FunctionsJson(options, profile), options.hot_func_list || options.topn > 0);
    if !options.lists_symbols && !options.detailed_summary && !lists_hot {
        return write_shallow_json(out, &functions);
    }
    let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
    let hot = lists_hot.then(|| {
        let sorted = profile.name_order().functions(profile.functions());
        let threshold = profile.summary().min_count_at(HOT_CUTOFF);
        let hot = hot_among(&sorted, threshold).into_iter().take(hot_shown(options));
        Vec::from_iter(hot.map(|function| HotJson {
            name: text(&profile.label(&function.context)),
            demangled: options.demangles.then(|| text(&label(options, profile, function))),
            total: function.samples.total,
            max_count: Heat::of(&function.samples, threshold).max,
            entries: profile.entries(function),
        }))
    });
    let listing = ListingJson {
        functions,
        symbols: options
            .lists_symbols
            .then(|| profile.symbols.iter().map(|symbol| text(&options.spell(symbol))).collect()),
        summary: options.detailed_summary.then(|| SummaryJson::of(&profile.summary())),
        hot,
    };
    write_shallow_json(out, &listing)
}

fn label(options: &Options, profile: &SampleProfile, function: &Function) -> Vec<u8> {
    profile.label_with(&function.context, |name| options.spell(name).into_owned())
}

/// The functions whose largest count reaches `threshold`.
fn hot_among<'a>(functions: &[&'a Function], threshold: u64) -> Vec<&'a Function> {
    let is_hot = |function: &&Function| Heat::of(&function.samples, threshold).max >= threshold;
    functions.iter().copied().filter(is_hot).collect()
}

fn hot_shown(options: &Options) -> usize {
    if options.topn > 0 { options.topn } else { usize::MAX }
}

/// The functions with this name, decimal GUID or context.
pub(crate) fn named<'a>(
    options: &Options,
    profile: &'a SampleProfile,
    name: &[u8],
) -> Vec<&'a Function> {
    let guid = Guid::of(name);
    let matches = |function: &&Function| {
        function.context.name == guid
            || profile.label(&function.context) == name
            || options.demangles && label(options, profile, function) == name
    };
    profile.functions().iter().filter(matches).collect()
}

fn trailers(
    options: &Options,
    profile: &SampleProfile,
    sorted: &[&Function],
    out: &mut dyn Write,
) -> io::Result<()> {
    if options.lists_symbols {
        writeln!(out, "======== Dump profile symbol list ========")?;
        profile
            .symbols
            .iter()
            .try_for_each(|symbol| out.write_all(&[&*options.spell(symbol), b"\n"].concat()))?;
    }
    if options.detailed_summary {
        let summary = profile.summary();
        print_totals(&summary, out)?;
        print_cutoffs(&summary, out)?;
    }
    if options.hot_func_list || options.topn > 0 {
        hot_functions(out, options, profile, sorted)?;
    }
    Ok(())
}

fn function(
    out: &mut dyn Write,
    options: &Options,
    order: &NameOrder,
    label: &[u8],
    samples: &Samples,
) -> io::Result<()> {
    out.write_all(&[b"Function: ", label, b": "].concat())?;
    Listing { out, options, order }.samples(samples, 0)
}

struct Listing<'a> {
    out: &'a mut dyn Write,
    options: &'a Options,
    order: &'a NameOrder<'a>,
}

impl Listing<'_> {
    fn samples(&mut self, samples: &Samples, indent: usize) -> io::Result<()> {
        let Samples { total, head, checksum, lines, inlinees, .. } = samples;
        let margin = " ".repeat(indent);
        if *checksum != Checksum::NONE {
            writeln!(self.out, "CFG checksum {}", checksum.0)?;
        }
        writeln!(self.out, "{total}, {head}, {} sampled lines", lines.len())?;
        if lines.is_empty() {
            writeln!(self.out, "{margin}No samples collected in the function's body")?;
        } else {
            writeln!(self.out, "{margin}Samples collected in the function's body {{")?;
            for line in lines {
                write!(self.out, "{margin}  {}: {}", line.at, line.count)?;
                let calls = self.order.calls(samples.calls_at(line.at));
                self.targets(", calls:", &calls)?;
                writeln!(self.out)?;
                self.vtables(samples.vtables_at(line.at), &margin)?;
            }
            writeln!(self.out, "{margin}}}")?;
        }
        if inlinees.is_empty() {
            return writeln!(self.out, "{margin}No inlined callsites in this function");
        }
        writeln!(self.out, "{margin}Samples collected in inlined callsites {{")?;
        for site in samples.call_sites() {
            for inlinee in self.order.inlinees(site) {
                write!(self.out, "{margin}  {}: inlined callee: ", inlinee.at)?;
                self.out.write_all(&self.options.spell(&self.order.spelling(inlinee.name)))?;
                write!(self.out, ": ")?;
                self.samples(&inlinee.samples, indent + 4)?;
            }
            self.vtables(samples.vtables_at(site[0].at), &margin)?;
        }
        writeln!(self.out, "{margin}}}")
    }

    fn vtables(&mut self, vtables: &[Target], margin: &str) -> io::Result<()> {
        let Some(first) = vtables.first() else { return Ok(()) };
        self.targets(&format!("{margin}  {}: vtables:", first.at), &self.order.vtables(vtables))?;
        writeln!(self.out, " ")
    }

    fn targets(&mut self, title: &str, targets: &[Target]) -> io::Result<()> {
        if !targets.is_empty() {
            self.out.write_all(title.as_bytes())?;
        }
        targets.iter().try_for_each(|target| {
            self.out.write_all(b" ")?;
            self.out.write_all(&self.options.spell(&self.order.spelling(target.name)))?;
            write!(self.out, ":{}", target.count)
        })
    }
}

fn hot_functions(
    out: &mut dyn Write,
    options: &Options,
    profile: &SampleProfile,
    sorted: &[&Function],
) -> io::Result<()> {
    const COLUMNS: [usize; 4] = [0, 24, 42, 58];
    let threshold = profile.summary().min_count_at(HOT_CUTOFF);
    let max = |function: &Function| Heat::of(&function.samples, threshold).max;
    let hot = hot_among(sorted, threshold);
    let total = |functions: &[&Function]| {
        functions.iter().fold(0, |sum, function| function.samples.total.saturating_add(sum))
    };
    let (hot_total, total) = (total(&hot), total(sorted));
    writeln!(
        out,
        "{} out of {} functions with profile ({}) are considered hot functions \
         (max sample >= {threshold}).\n\
         {hot_total} out of {total} profile counts ({}) are from hot functions.",
        hot.len(),
        sorted.len(),
        c_percent(hot.len() as f64 / sorted.len() as f64, 2),
        c_percent(share(hot_total, total), 2),
    )?;
    row(out, COLUMNS, ["", "Total sample (%)", "Max sample", "Entry sample"], b"Function name")?;
    for function in hot.into_iter().take(hot_shown(options)) {
        let samples = function.samples.total;
        let cells = [
            String::new(),
            // Multiplying first rounds halves as LLVM does.
            format!("{samples} ({:.2}%)", samples as f64 * 100.0 / total.max(1) as f64),
            max(function).to_string(),
            profile.entries(function).to_string(),
        ];
        row(out, COLUMNS, cells, &label(options, profile, function))?;
    }
    Ok(())
}

pub(crate) fn sections(out: &mut dyn Write, sections: &[Section]) -> io::Result<()> {
    for section @ Section { offset, size, .. } in sections {
        let (name, flags) = (section.name(), section.flag_names().join(","));
        writeln!(out, "{name} - Offset: {offset}, Size: {size}, Flags: {{{flags}}}")?;
    }
    writeln!(out, "Header Size: {}", sections.first().map_or(0, |first| first.offset))?;
    let sizes = sections.iter().map(|section| section.size);
    writeln!(out, "Total Sections Size: {}", sizes.sum::<usize>())?;
    let ends = sections.iter().map(|section| section.offset + section.size);
    writeln!(out, "File Size: {}", ends.max().unwrap_or(0))
}

pub(crate) fn sections_json(sections: &[Section], out: &mut dyn Write) -> io::Result<()> {
    let rows = sections.iter().map(|section| json!({
        "name": section.name(), "offset": section.offset, "size": section.size, "flags": section.flag_names(),
    }));
    write_json(out, &Vec::from_iter(rows))
}

#[derive(Serialize)]
struct ListingJson<'a> {
    functions: FunctionsJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbols: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<SummaryJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hot: Option<Vec<HotJson>>,
}

#[derive(Serialize)]
struct HotJson {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
    total: u64,
    max_count: u64,
    entries: u64,
}
