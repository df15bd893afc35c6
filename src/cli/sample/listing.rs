//! The parts of `show --sample`'s text, worded as LLVM words them because scripts read them.

use std::io::{self, Write};

use super::columns::{percent, row};
use crate::profile::summary::HOT_CUTOFF;
use crate::sample::{
    Checksum, Function, Heat, NameOrder, SampleProfile, Samples, Section, Target, share,
};

pub(super) fn function(
    out: &mut dyn Write,
    order: &NameOrder,
    label: &[u8],
    samples: &Samples,
) -> io::Result<()> {
    out.write_all(&[b"Function: ", label, b": "].concat())?;
    Listing { out, order }.samples(samples, 0)
}

struct Listing<'a> {
    out: &'a mut dyn Write,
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
                self.out.write_all(&self.order.spelling(inlinee.name))?;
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
            self.out.write_all(&self.order.spelling(target.name))?;
            write!(self.out, ":{}", target.count)
        })
    }
}

pub(super) fn hot_functions(
    out: &mut dyn Write,
    profile: &SampleProfile,
    sorted: &[&Function],
    shown: usize,
) -> io::Result<()> {
    const COLUMNS: [usize; 4] = [0, 24, 42, 58];
    let threshold = profile.summary().min_count_at(HOT_CUTOFF);
    let max = |function: &Function| Heat::of(&function.samples, threshold).max;
    let hot = Vec::from_iter(sorted.iter().copied().filter(|function| max(function) >= threshold));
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
        percent(hot.len() as f64 / sorted.len() as f64, 2),
        percent(share(hot_total, total), 2),
    )?;
    row(out, COLUMNS, ["", "Total sample (%)", "Max sample", "Entry sample"], b"Function name")?;
    for function in hot.into_iter().take(shown) {
        let samples = function.samples.total;
        let cells = [
            String::new(),
            // Multiplying first rounds halves as LLVM does.
            format!("{samples} ({:.2}%)", samples as f64 * 100.0 / total.max(1) as f64),
            max(function).to_string(),
            profile.entries(function).to_string(),
        ];
        row(out, COLUMNS, cells, &profile.label(&function.context))?;
    }
    Ok(())
}

pub(super) fn sections(out: &mut dyn Write, sections: &[Section]) -> io::Result<()> {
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
