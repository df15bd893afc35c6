//! What `overlap` found. The text is worded as LLVM words it, because scripts read it.

use std::convert::Infallible;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::{c_percent, row, write_json};
use crate::compare::overlap::{Details, Measure, Operands, OverlapSums};
use crate::compare::sample_overlap::{FunctionOverlap, SampleCounts, SampleOverlap, Tally, share};
use crate::instr::model::{Record, ValueKind};
use crate::sample::SampleProfile;

/// The two profiles, as the user named them.
#[derive(Clone, Copy)]
pub(crate) struct Labels<'a> {
    pub(crate) base: &'a Path,
    pub(crate) test: &'a Path,
}

impl Labels<'_> {
    fn heading(self, out: &mut dyn Write) -> io::Result<()> {
        let (base, test) = (self.base.display(), self.test.display());
        writeln!(
            out,
            "Profile overlap information for base_profile: {base} and test_profile: {test}"
        )?;
        writeln!(out, "Program level:")
    }
}

pub(crate) fn function(
    record: &Record<'_>,
    overlap: &OverlapSums,
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, "Function level:\n  Function: ")?;
    out.write_all(record.name().bytes())?;
    writeln!(out, " (Hash={})", u64::from(record.function_hash()))?;
    figures(overlap, "edge counters", out)
}

pub(crate) fn program(
    labels: Labels<'_>,
    overlap: &OverlapSums,
    out: &mut dyn Write,
) -> io::Result<()> {
    labels.heading(out)?;
    figures(overlap, "functions", out)
}

fn figures(overlap: &OverlapSums, members: &str, out: &mut dyn Write) -> io::Result<()> {
    let OverlapSums { base, test, shared, mismatched, only_in_test } = overlap;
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

/// `picked` are the functions of `test` that get a row of their own.
pub(crate) fn samples(
    labels: Labels<'_>,
    overlap: &SampleOverlap,
    test: &SampleProfile,
    picked: &[&FunctionOverlap],
    out: &mut dyn Write,
) -> io::Result<()> {
    let all = overlap.samples.all;
    for (samples, path) in [(all.base, labels.base), (all.test, labels.test)] {
        if samples == 0 {
            writeln!(out, "Sum of sample counts for profile {} is 0.", path.display())?;
        }
    }
    if all.base > 0 && all.test > 0 {
        labels.heading(out)?;
        sampled_program(overlap, out)?;
        sampled_functions(overlap, test, picked, out)?;
    }
    Ok(())
}

fn sampled_program(overlap: &SampleOverlap, out: &mut dyn Write) -> io::Result<()> {
    let samples = &overlap.samples;
    let unique = samples.shares(samples.unique);
    for (title, share) in [
        ("Whole program profile similarity", overlap.similarity),
        ("Whole program sample overlap", share(samples.common, samples.union)),
        ("  percentage of samples unique in base profile", unique.base),
        ("  percentage of samples unique in test profile", unique.test),
    ] {
        writeln!(out, "  {title}: {}", c_percent(share, 3))?;
    }
    writeln!(out, "    total samples in base profile: {}", samples.all.base)?;
    writeln!(out, "    total samples in test profile: {}", samples.all.test)?;
    for (title, things, tally @ Tally { both, only }) in [
        ("Function", "functions", &overlap.functions),
        ("Hot-function", "hot functions", &overlap.hot_functions),
        ("Hot-block", "hot blocks", &overlap.hot_lines),
    ] {
        writeln!(out, "  {title} overlap: {}", c_percent(*both as f64 / tally.union() as f64, 3))?;
        writeln!(out, "    overlap {things}: {both}")?;
        writeln!(out, "    {things} unique in base profile: {}", only.base)?;
        writeln!(out, "    {things} unique in test profile: {}", only.test)?;
    }
    Ok(())
}

fn sampled_functions(
    overlap: &SampleOverlap,
    test: &SampleProfile,
    picked: &[&FunctionOverlap],
    out: &mut dyn Write,
) -> io::Result<()> {
    const COLUMNS: [usize; 8] = [15, 30, 43, 53, 67, 81, 96, 111];
    const TITLES: [&str; 8] = [
        "Base weight",
        "Test weight",
        "Similarity",
        "Overlap",
        "Base unique",
        "Test unique",
        "Base samples",
        "Test samples",
    ];
    if picked.is_empty() {
        return Ok(());
    }
    writeln!(out, "Function-level details:")?;
    row(out, COLUMNS, TITLES, b"Function name")?;
    for each in picked {
        let samples = &each.samples;
        let (weight, unique) =
            (overlap.samples.shares(samples.all), samples.shares(samples.unique));
        let cells = [
            c_percent(weight.base, 2),
            c_percent(weight.test, 2),
            c_percent(each.similarity, 2),
            c_percent(share(samples.common, samples.union), 2),
            c_percent(unique.base, 2),
            c_percent(unique.test, 2),
            samples.all.base.to_string(),
            samples.all.test.to_string(),
        ];
        row(out, COLUMNS, cells, &test.label(&each.function.context))?;
    }
    Ok(())
}

fn sums_json(sums: &OverlapSums) -> Value {
    let measure = |measure| {
        json!({
            "overlap": sums.shared.shares[measure],
            "mismatched": sums.mismatched.shares[measure],
            "only_in_test": sums.only_in_test.shares[measure],
            "base_count": sums.base[measure] as u64,
            "test_count": sums.test[measure] as u64,
        })
    };
    let [edges, call_targets, memory_sizes, vtables] = Measure::ALL.map(measure);
    json!({ "edges": edges, "call_targets": call_targets, "memory_sizes": memory_sizes, "vtables": vtables })
}

pub(crate) fn json(
    operands: &Operands,
    details: &Details<'_>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut functions = Vec::new();
    let Ok(program) = operands.compare(details, |record, sums| {
        functions.push(json!({
            "name": String::from_utf8_lossy(record.name().bytes()),
            "guid": record.name().guid().to_string(),
            "hash": record.function_hash().to_string(),
            "measures": sums_json(sums),
        }));
        Ok::<(), Infallible>(())
    });
    let report = json!({
        "shared_functions": program.shared.members,
        "mismatched_functions": program.mismatched.members,
        "functions_only_in_test": program.only_in_test.members,
        "measures": sums_json(&program),
        "details": functions,
    });
    write_json(out, &report)
}

pub(crate) fn samples_json(
    overlap: &SampleOverlap,
    test: &SampleProfile,
    picked: &[&FunctionOverlap],
    out: &mut dyn Write,
) -> io::Result<()> {
    let samples = |counts: &SampleCounts| {
        json!({
            "overlap": share(counts.common, counts.union),
            "base": counts.all.base,
            "test": counts.all.test,
            "only_in_base": counts.unique.base,
            "only_in_test": counts.unique.test,
        })
    };
    let tally = |Tally { both, only }: &Tally| json!({ "shared": both, "only_in_base": only.base, "only_in_test": only.test });
    let details = picked.iter().map(|each| {
        json!({
            "name": String::from_utf8_lossy(&test.label(&each.function.context)),
            "similarity": each.similarity,
            "samples": samples(&each.samples),
        })
    });
    let report = json!({
        "similarity": overlap.similarity,
        "samples": samples(&overlap.samples),
        "functions": tally(&overlap.functions),
        "hot_functions": tally(&overlap.hot_functions),
        "hot_blocks": tally(&overlap.hot_lines),
        "details": Vec::from_iter(details),
    });
    write_json(out, &report)
}
