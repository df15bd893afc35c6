//! The report of `check` as plain text.

use std::io::{self, Write};

use super::findings::Findings;
use crate::cli::repair::figures::{Named, functions, percent};

pub(super) fn write(findings: &Findings<'_>, top: usize, out: &mut dyn Write) -> io::Result<()> {
    findings.summary().iter().try_for_each(|line| writeln!(out, "{line}"))?;
    findings.notes.iter().try_for_each(|note| writeln!(out, "Note: {note}."))?;
    for group in &findings.causes {
        let (heading, share) = (findings.heading(group.cause), percent(group.share));
        writeln!(out, "\n{heading}: {}, {share} of the counts", functions(group.functions))?;
        for entry in group.entries.iter().take(top) {
            writeln!(out, "  {:>7}  {}", percent(entry.share), entry.describe("  "))?;
        }
        write_rest(group.functions, top, out)?;
        match &group.command {
            Some(command) => writeln!(out, "  repair: {command}")?,
            None => writeln!(out, "  remedy: {}", group.advice())?,
        }
    }
    if let Some(list) = findings.coverage_mismatches.as_ref().filter(|list| !list.is_empty()) {
        writeln!(out, "\nMismatched data, which llvm-cov leaves out: {}", functions(list.len()))?;
        list.iter().take(top).try_for_each(|each| writeln!(out, "  {}", Named(each).title()))?;
        write_rest(list.len(), top, out)?;
    }
    Ok(())
}

fn write_rest(all: usize, shown: usize, out: &mut dyn Write) -> io::Result<()> {
    match all.saturating_sub(shown) {
        0 => Ok(()),
        rest => writeln!(out, "  and {rest} more (see --top)"),
    }
}
