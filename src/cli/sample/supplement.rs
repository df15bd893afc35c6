//! `pgokit merge --supplement-instr-with-sample`.

use std::path::PathBuf;

use super::{ReadArgs, some_names};
use crate::cli::report::{self, Result};
use crate::sample::Supplement;
use crate::{Limits, Profile};

#[derive(clap::Args)]
#[group(id = "supplement", requires = "supplement_instr_with_sample")]
#[group(conflicts_with_all = ["sampling", "sample_reading", "watching"])]
#[command(next_help_heading = "Correcting an instrumentation profile by samples")]
pub(in crate::cli) struct Args {
    /// Warm up the functions that are cold in the inputs but not in this sample profile
    #[arg(long, value_name = "FILE")]
    supplement_instr_with_sample: Option<PathBuf>,
    /// Leave alone the functions with fewer counters
    #[arg(long, value_name = "N", default_value_t = 10)]
    suppl_min_size_threshold: usize,
    /// Past this share of zero counters, mark a function hot or warm instead of scaling it
    #[arg(long, value_name = "SHARE", default_value_t = 0.7)]
    zero_counter_threshold: f32,
    /// Take counts up to this one for cold [default: from the inputs' summary]
    #[arg(long, value_name = "COUNT")]
    instr_prof_cold_threshold: Option<u64>,
}

impl Args {
    pub(in crate::cli) fn is_asked_for(&self) -> bool {
        self.supplement_instr_with_sample.is_some()
    }

    pub(in crate::cli) fn apply(&self, profile: &mut Profile, limits: &Limits) -> Result<()> {
        let Some(path) = &self.supplement_instr_with_sample else { return Ok(()) };
        let sampled = ReadArgs::default().load(path, limits)?;
        let supplement = Supplement {
            min_counters: self.suppl_min_size_threshold,
            max_zero_share: self.zero_counter_threshold,
            cold_count: self.instr_prof_cold_threshold.filter(|&count| count > 0),
        };
        let outcome = supplement.apply(profile, &sampled);
        if let Some(names) = some_names(&outcome.ambiguous, &sampled) {
            report::warn(format_args!("not adjusted, as several files have such a local: {names}"));
            report::help("build the sampled program with -funique-internal-linkage-names");
        }
        let all = profile.records().len();
        report::note(format_args!("{} of {all} records are warmed up", outcome.adjusted));
        Ok(())
    }
}
