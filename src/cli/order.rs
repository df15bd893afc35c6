//! `pgokit order`: a function order from temporal traces.

use std::path::PathBuf;

use crate::base::error::Error;
use crate::host::{Host, InFile, Result, Status, message};
use crate::link::order::StartupOrder;
use crate::link::{self, Format, NameMatch};
use crate::program::code::LinkedCode;
use crate::report;

/// Order functions for fewer page faults at start-up, from a profile's temporal traces
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit order app.profdata --binary app -o order.txt")]
pub(super) struct Args {
    /// A profile of a program built with -ftemporal-profile, or - for standard input
    profile: PathBuf,
    /// Where to write the order
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Keep the last N traces out of the ordering, and rate the order by them
    #[arg(long, value_name = "N", default_value_t = 0)]
    num_test_traces: usize,
    /// Write the exact symbols of this ELF program, for lld's --symbol-ordering-file
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Write JSON instead of an ordering file
    #[arg(long, conflicts_with = "binary")]
    json: bool,
}

impl Args {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let output = host.output(&self.output)?;
        let profile = host.input(&self.profile)?.load_in_file_order(host)?;
        let order = StartupOrder::of(&profile, self.num_test_traces).in_file(&self.profile)?;
        if profile.contents.traces.is_empty() {
            message::warn(format_args!(
                "{}: the profile has no temporal traces",
                self.profile.display()
            ));
            message::help(
                "build with -fprofile-generate -ftemporal-profile, or use `pgokit layout`",
            );
        }
        let Some(path) = &self.binary else {
            let write = if self.json { report::link::order_json } else { report::link::order };
            output.write(|out| write(&order, out))?;
            return Ok(Status::Success);
        };
        let file = host.program(path)?;
        let program = LinkedCode::parse(file.contents()).in_file(path)?;
        let name_match = NameMatch::new(&program, order.names.iter().copied());
        let found =
            format!("found {} of {} traced functions", name_match.found(), order.names.len());
        if name_match.found() == 0 && !order.names.is_empty() {
            return Err(Error::incompatible(found).help("is the profile of another program?"))
                .in_file(path);
        }
        output.write(|out| {
            report::link::order_header(&order, out)?;
            link::write_ordering_file(out, &program, name_match.functions(), &[], Format::Lld)
        })?;
        message::note(format_args!("{}: {found}", path.display()));
        Ok(Status::Success)
    }
}
