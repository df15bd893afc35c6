//! `pgokit overlap` for instrumentation profiles, worded as LLVM words it because scripts read it.

use std::io::{self, Write};
use std::path::Path;

use memchr::memmem::Finder;

use super::overlap::Args;
use super::report::{self, InFile, Result};
use super::{input, output, profiles};
use crate::error::Error;
use crate::format::{self, Form};
use crate::overlap::{self, Comparison, Figures, Idle, Measure, Overlap, Scope, Skimmed};
use crate::{Limits, Profile, Record, ValueKind, parallel};

pub(super) fn run(args: &Args, limits: &Limits) -> Result<()> {
    let scope = Scope { is_context_sensitive: args.cs };
    let ([(base, base_totals), (test, test_totals)], idle) = load_both(args, scope, limits)?;

    let pattern = args.function.as_ref().filter(|pattern| !pattern.is_empty());
    let pattern = pattern.map(|pattern| Finder::new(pattern.as_encoded_bytes()));
    let cutoff = args.value_cutoff.unwrap_or(u64::MAX);
    let wants_detail = |record: &Record<'_>| {
        record.counters().iter().any(|&count| count >= cutoff)
            || pattern.as_ref().is_some_and(|pattern| pattern.find(record.name().bytes()).is_some())
    };
    let outcome = output::write(&args.output, |out| {
        for (totals, path) in [(base_totals, &args.base), (test_totals, &args.test)] {
            if totals[Measure::Edges] < 1.0 {
                // llvm-profdata says so only on a terminal, and leaves its report empty.
                report::warn(format_args!("{}: the sum of edge counts is 0", path.display()));
                report::help("--cs chooses between the two kinds of record in an IR profile");
                return Ok(());
            }
        }
        let print =
            |record: &Record<'_>, comparison: &Comparison| function(record, comparison, out);
        let mut overlap = overlap::compare(
            (&base, base_totals),
            (&test, test_totals),
            scope,
            wants_detail,
            print,
        )?;
        idle.add_to(&mut overlap.program);
        Ok(program(args, &overlap, out)?)
    });
    // The process ends next, and faster than a million names can be freed.
    std::mem::forget((base, test));
    outcome
}

/// The base and the test profile, each with its totals.
fn load_both(
    args: &Args,
    scope: Scope,
    limits: &Limits,
) -> Result<([(Profile, Figures); 2], Idle)> {
    if let [Some(base), Some(test)] =
        [&args.base, &args.test].map(|path| input::open_seekable(path))
        && let Some(Skimmed { base, test, idle }) = Skimmed::read(base, test, limits)
    {
        let (base_totals, test_totals) =
            parallel::join(|| scope.totals(&base), || scope.totals(&test));
        return Ok(([(base, base_totals), (test, test_totals)], idle));
    }
    let load_base = || {
        let (profile, totals, bytes) = load(&args.base, scope, limits)?;
        // Only in an indexed file has each name and hash a single record already.
        match Form::of(&bytes)? {
            Form::Indexed => Ok((profile, totals)),
            _ => profiles::parse(&args.base, &bytes, limits).map(|merged| (merged, totals)),
        }
    };
    let load_test =
        || load(&args.test, scope, limits).map(|(profile, totals, _)| (profile, totals));
    let (base, test) = parallel::join(load_base, load_test);
    Ok(([base?, test?], Idle::default()))
}

/// A profile in its file's order, its totals and the file.
fn load(path: &Path, scope: Scope, limits: &Limits) -> Result<(Profile, Figures, Vec<u8>)> {
    let bytes = input::read(path)?;
    if bytes.is_empty() {
        return Err(Error::malformed("the file is empty")).in_file(path);
    }
    let profile = format::read(&bytes, limits);
    let profile = profile.map_err(|error| profiles::explain(error, &bytes)).in_file(path)?;
    let totals = scope.totals(&profile);
    Ok((profile, totals, bytes))
}

fn function(record: &Record<'_>, comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "Function level:\n  Function: ")?;
    out.write_all(record.name().bytes())?;
    writeln!(out, " (Hash={})", u64::from(record.function_hash()))?;
    figures(comparison, "edge counters", out)
}

fn program(args: &Args, overlap: &Overlap, out: &mut dyn Write) -> io::Result<()> {
    if overlap.out_of_scope > 0.0 {
        let kind = if args.cs { "not context-sensitive" } else { "context-sensitive" };
        report::warn(format_args!(
            "as in llvm-profdata, the records that are {kind} add to the overlap but not to the \
             sums; without them the edge overlap is {}",
            percent(
                (overlap.program.shared.shares[Measure::Edges] - overlap.out_of_scope).max(0.0)
            )
        ));
    }
    let (base, test) = (args.base.display(), args.test.display());
    writeln!(out, "Profile overlap information for base_profile: {base} and test_profile: {test}")?;
    writeln!(out, "Program level:")?;
    figures(&overlap.program, "functions", out)
}

fn figures(comparison: &Comparison, members: &str, out: &mut dyn Write) -> io::Result<()> {
    let Comparison { base, test, shared, mismatched, only_in_test } = comparison;
    writeln!(out, "  # of {members} overlap: {}", shared.members)?;
    if mismatched.members > 0 {
        writeln!(out, "  # of {members} mismatch: {}", mismatched.members)?;
    }
    if only_in_test.members > 0 {
        writeln!(out, "  # of {members} only in test_profile: {}", only_in_test.members)?;
    }
    for measure in Measure::ALL.into_iter().filter(|&it| base[it] >= 1.0 || test[it] >= 1.0) {
        let title = match measure {
            Measure::Edges => "Edge",
            Measure::Values(ValueKind::CallTarget) => "IndirectCall",
            Measure::Values(ValueKind::MemorySize) => "MemOP",
            Measure::Values(ValueKind::Vtable) => "VTable",
        };
        writeln!(out, "  {title} profile overlap: {}", percent(shared.shares[measure]))?;
        if mismatched.members > 0 {
            let share = percent(mismatched.shares[measure]);
            writeln!(out, "  Mismatched count percentage ({title}): {share}")?;
        }
        if only_in_test.members > 0 {
            let share = percent(only_in_test.shares[measure]);
            writeln!(out, "  Percentage of {title} profile only in test_profile: {share}")?;
        }
        writeln!(out, "  {title} profile base count sum: {:.0}", base[measure])?;
        writeln!(out, "  {title} profile test count sum: {:.0}", test[measure])?;
    }
    Ok(())
}

fn percent(share: f64) -> String {
    format!("{:.3}%", share * 100.0)
}
