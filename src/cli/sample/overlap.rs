//! `pgokit overlap --sample`, worded as LLVM words it because scripts read it.

use std::cmp::Reverse;
use std::io::{self, Write};

use memchr::memmem;

use super::columns::{percent, row};
use super::{HEADING, ReadArgs};
use crate::cli::report::{InFile, Result};
use crate::cli::{output, overlap};
use crate::limits::Limits;
use crate::sample::{FunctionOverlap, Overlap, SampleProfile, Tally, share};

#[derive(clap::Args)]
#[group(id = "sampling", requires = "sample", conflicts_with_all = ["instr", "cs"])]
#[command(next_help_heading = HEADING)]
pub(in crate::cli) struct Args {
    /// The inputs are sample profiles, as AutoFDO and CSSPGO use them
    #[arg(long)]
    sample: bool,
    /// Give details for the functions that are less alike than this many millionths
    #[arg(long, value_name = "N")]
    similarity_cutoff: Option<u64>,
}

impl Args {
    pub(in crate::cli) fn is_asked_for(&self) -> bool {
        self.sample
    }
}

pub(in crate::cli) fn run(args: &overlap::Args, limits: &Limits) -> Result<()> {
    let load = |path| ReadArgs::default().load(path, limits);
    let (base, test) = crate::parallel::join(|| load(&args.base), || load(&args.test));
    let (base, test) = (base?, test?);
    base.check_comparable(&test).in_file(&args.test)?;
    let overlap = Overlap::of(&base, &test);
    output::write(&args.output, |out| {
        let all = overlap.samples.all;
        for (samples, path) in [(all.base, &args.base), (all.test, &args.test)] {
            if samples == 0 {
                writeln!(out, "Sum of sample counts for profile {} is 0.", path.display())?;
            }
        }
        if all.base > 0 && all.test > 0 {
            program(args, &overlap, out)?;
            details(args, &overlap, &test, out)?;
        }
        Ok(())
    })
}

fn program(args: &overlap::Args, overlap: &Overlap, out: &mut dyn Write) -> io::Result<()> {
    let (base, test, samples) = (args.base.display(), args.test.display(), &overlap.samples);
    let unique = samples.shares(samples.unique);
    writeln!(out, "Profile overlap information for base_profile: {base} and test_profile: {test}")?;
    writeln!(out, "Program level:")?;
    for (title, share) in [
        ("Whole program profile similarity", overlap.similarity),
        ("Whole program sample overlap", share(samples.common, samples.union)),
        ("  percentage of samples unique in base profile", unique.base),
        ("  percentage of samples unique in test profile", unique.test),
    ] {
        writeln!(out, "  {title}: {}", percent(share, 3))?;
    }
    writeln!(out, "    total samples in base profile: {}", samples.all.base)?;
    writeln!(out, "    total samples in test profile: {}", samples.all.test)?;
    for (title, things, tally @ Tally { both, only }) in [
        ("Function", "functions", &overlap.functions),
        ("Hot-function", "hot functions", &overlap.hot_functions),
        ("Hot-block", "hot blocks", &overlap.hot_lines),
    ] {
        writeln!(out, "  {title} overlap: {}", percent(*both as f64 / tally.union() as f64, 3))?;
        writeln!(out, "    overlap {things}: {both}")?;
        writeln!(out, "    {things} unique in base profile: {}", only.base)?;
        writeln!(out, "    {things} unique in test profile: {}", only.test)?;
    }
    Ok(())
}

fn details(
    args: &overlap::Args,
    overlap: &Overlap,
    test: &SampleProfile,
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
    let label = |entry: &FunctionOverlap| test.label(&entry.function.context);
    let text =
        args.function.as_ref().map(|text| text.as_encoded_bytes()).filter(|text| !text.is_empty());
    let is_asked_for = |entry: &&FunctionOverlap| {
        let is_unlike = |millionths| entry.similarity < millionths as f64 / 1e6;
        let is_named = |text| memmem::find(&label(entry), text).is_some();
        args.value_cutoff.is_some_and(|cutoff| entry.max_count >= cutoff)
            || entry.is_in_base
                && (args.sample.similarity_cutoff.is_some_and(is_unlike)
                    || text.is_some_and(is_named))
    };
    let mut entries = Vec::from_iter(overlap.details.iter().filter(is_asked_for));
    if entries.is_empty() {
        return Ok(());
    }
    entries.sort_by_key(|entry| Reverse(entry.samples.all.base));
    writeln!(out, "Function-level details:")?;
    row(out, COLUMNS, TITLES, b"Function name")?;
    for entry in entries {
        let samples = &entry.samples;
        let (weight, unique) =
            (overlap.samples.shares(samples.all), samples.shares(samples.unique));
        let cells = [
            percent(weight.base, 2),
            percent(weight.test, 2),
            percent(entry.similarity, 2),
            percent(share(samples.common, samples.union), 2),
            percent(unique.base, 2),
            percent(unique.test, 2),
            samples.all.base.to_string(),
            samples.all.test.to_string(),
        ];
        row(out, COLUMNS, cells, &label(entry))?;
    }
    Ok(())
}
