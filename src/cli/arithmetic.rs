//! `pgokit subtract` and `pgokit intersect`.

use std::path::PathBuf;

use super::flags::FormArgs;
use crate::compare::{Operation, combine};
use crate::host::{Host, Result, Status};

/// Take one profile's counts from another's, stopping at zero
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    pgokit subtract one-test.profdata others.profdata --exclusive -o only.profdata")]
pub(super) struct SubtractArgs {
    /// Keep only what B never reached, however often A did
    #[arg(long)]
    exclusive: bool,
    #[command(flatten)]
    operands: Operands,
}

impl SubtractArgs {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        self.operands
            .run(host, if self.exclusive { Operation::Exclude } else { Operation::Subtract })
    }
}

/// Keep the smaller of two profiles' counts
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  pgokit intersect unit.profdata system.profdata -o both.profdata"
)]
pub(super) struct IntersectArgs {
    #[command(flatten)]
    operands: Operands,
}

impl IntersectArgs {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        self.operands.run(host, Operation::Intersect)
    }
}

#[derive(clap::Args)]
struct Operands {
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
    fn run(&self, host: &Host, operation: Operation) -> Result<Status> {
        let output = host.output(&self.output)?;
        let (a, b) = (host.rewritable_input(&self.a)?, host.rewritable_input(&self.b)?);
        self.form.save(combine(&a.load(host)?, &b.load(host)?, operation)?, &output)?;
        Ok(Status::Success)
    }
}
