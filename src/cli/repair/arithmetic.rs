//! `pgokit subtract` and `pgokit intersect`.

use std::path::PathBuf;

use crate::analysis::{Operation, combine};
use crate::cli::profiles::{self, FormArgs};
use crate::cli::report::{self, Result};
use crate::limits::Limits;

/// Take one profile's counts from another's, stopping at zero
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    pgokit subtract one-test.profdata others.profdata --exclusive -o only.profdata")]
pub(in crate::cli) struct SubtractArgs {
    /// Keep only what B never reached, however often A did
    #[arg(long)]
    exclusive: bool,
    #[command(flatten)]
    pub(super) operands: Operands,
}

impl SubtractArgs {
    pub(super) fn operation(&self) -> Operation {
        if self.exclusive { Operation::Exclude } else { Operation::Subtract }
    }
}

/// Keep the smaller of two profiles' counts
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  pgokit intersect unit.profdata system.profdata -o both.profdata"
)]
pub(in crate::cli) struct IntersectArgs {
    #[command(flatten)]
    pub(super) operands: Operands,
}

#[derive(clap::Args)]
pub(super) struct Operands {
    /// An instrumentation profile
    a: PathBuf,
    /// Another, of the same code
    b: PathBuf,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    form: FormArgs,
}

impl Operands {
    pub(super) fn run(&self, operation: Operation, limits: &Limits) -> Result<()> {
        let (a, b) = (profiles::load(&self.a, limits)?, profiles::load(&self.b, limits)?);
        let (result, warnings) = combine(&a, &b, operation)?;
        warnings.iter().for_each(report::warn);
        self.form.save(&result, &self.output)
    }
}
