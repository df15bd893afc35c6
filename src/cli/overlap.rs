//! `pgokit overlap`.

use std::ffi::OsString;
use std::path::PathBuf;

use super::flags::SAMPLE_HEADING;
use crate::base::parallel;
use crate::compare::check_modes;
use crate::compare::overlap::{Details, Measure, Scope};
use crate::compare::sample_overlap::SampleOverlap;
use crate::host::{Host, InFile, Input, Output, Result, Status, message};
use crate::report::overlap::{self as report, Labels};
use crate::sample::SampleProfile;

/// Measure how alike two profiles are
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit overlap training.profdata production.profdata")]
pub(super) struct Args {
    /// The profile to compare with
    base: PathBuf,
    /// The profile to compare
    test: PathBuf,
    /// Where to write the report
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Give details for the functions whose names contain this
    #[arg(long, value_name = "TEXT")]
    function: Option<OsString>,
    /// Give details for the functions whose largest count in TEST reaches this
    #[arg(long, value_name = "COUNT")]
    value_cutoff: Option<u64>,
    /// Compare the context-sensitive counts
    #[arg(long)]
    cs: bool,
    /// Compare even counters that were placed in different ways
    #[arg(long)]
    lossy: bool,
    /// Write the report as JSON
    #[arg(long)]
    json: bool,

    /// The inputs are instrumentation profiles (the default)
    #[arg(long)]
    instr: bool,
    #[command(flatten)]
    sample: SampleArgs,
}

#[derive(clap::Args)]
#[group(id = "sampling", requires = "sample", conflicts_with_all = ["instr", "cs"])]
#[command(next_help_heading = SAMPLE_HEADING)]
struct SampleArgs {
    /// The inputs are sample profiles, as AutoFDO and CSSPGO use them
    #[arg(long)]
    sample: bool,
    /// Give details for the functions that are less alike than this many millionths
    #[arg(long, value_name = "N")]
    similarity_cutoff: Option<u64>,
}

impl Args {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let output = host.output(&self.output)?;
        let inputs = [host.input(&self.base)?, host.input(&self.test)?];
        let name_part = self.function.as_deref().map(|text| text.as_encoded_bytes());
        let details = Details {
            name_part: name_part.filter(|text| !text.is_empty()),
            min_count: self.value_cutoff,
        };
        match self.sample.sample {
            true => self.samples(host, &inputs, &details, &output)?,
            false => self.counters(host, &inputs, &details, &output)?,
        }
        Ok(Status::Success)
    }

    fn labels(&self) -> Labels<'_> {
        Labels { base: &self.base, test: &self.test }
    }

    fn counters(
        &self,
        host: &Host,
        [base, test]: &[Input; 2],
        details: &Details,
        output: &Output,
    ) -> Result<()> {
        let scope = Scope { is_context_sensitive: self.cs };
        let operands = host.load_operands(base, test, scope)?;
        let (base, test) = (&operands.base.0, &operands.test.0);
        // IR and front-end hashes differ, so the report shows those as mismatched by itself.
        if base.instrumentation() == test.instrumentation() && !self.lossy {
            check_modes(base, test, "--lossy compares them regardless")?;
        }
        let mut has_counts = true;
        for (totals, path) in [(operands.base.1, &self.base), (operands.test.1, &self.test)] {
            if has_counts && totals[Measure::Edges] < 1.0 {
                // llvm-profdata says so only on a terminal, and leaves its report empty.
                message::warn(format_args!("{}: the sum of edge counts is 0", path.display()));
                message::help("--cs chooses between the two kinds of record in an IR profile");
                has_counts = false;
            }
        }
        let outcome = output.write(|out| {
            if self.json {
                return report::json(&operands, details, out);
            } else if !has_counts {
                return Ok(());
            }
            let overlap =
                operands.compare(details, |record, sums| report::function(record, sums, out))?;

            report::program(self.labels(), &overlap, out)
        });
        // The process ends next, and faster than a million names can be freed.
        std::mem::forget(operands);
        outcome
    }

    fn samples(
        &self,
        host: &Host,
        [base, test]: &[Input; 2],
        details: &Details,
        output: &Output,
    ) -> Result<()> {
        let (base, test) = parallel::join(|| base.load(host), || test.load(host));
        let (base, test): (SampleProfile, SampleProfile) = (base?, test?);
        base.check_comparable(&test).in_file(&self.test)?;
        let overlap = SampleOverlap::of(&base, &test);
        let max_similarity =
            self.sample.similarity_cutoff.map(|millionths| millionths as f64 / 1e6);
        let picked = overlap.picked(&test, details, max_similarity);
        output.write(|out| match self.json {
            true => report::samples_json(&overlap, &test, &picked, out),
            false => report::samples(self.labels(), &overlap, &test, &picked, out),
        })
    }
}
