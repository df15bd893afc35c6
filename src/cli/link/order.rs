//! `pgokit order`: a function order from temporal traces, as llvm-profdata prints it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::check_not_an_input;
use crate::cli::report::{self, InFile, Result};
use crate::cli::{input, output, profiles};
use crate::layout::{self, Format, Mapping, Program};
use crate::{Error, Limits, order};

/// Scripts that read llvm-profdata's output expect this line.
const MACH_O_WARNING: &str = "# Warning: Mach-O may prefix symbols with \"_\" depending on the linkage \
    and this output does not take that into account. Some post-processing may be required before \
    passing to the linker via -order_file.";

/// Order functions for fewer page faults at start-up, from a profile's temporal traces
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit order app.profdata --binary app -o order.txt")]
pub(in crate::cli) struct Args {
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
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        check_not_an_input(&self.output, self.binary.iter().chain([&self.profile]))?;
        let profile = profiles::load_in_file_order(&self.profile, limits)?;
        let traces = &profile.contents.traces;
        if self.num_test_traces >= traces.len().max(1) {
            return Err(Error::invalid_input(format!(
                "--num-test-traces must be smaller than the total number of traces: it is {}, and \
                 the profile has {}",
                self.num_test_traces,
                traces.len()
            )))
            .in_file(&self.profile);
        }
        if traces.is_empty() {
            report::warn(format_args!(
                "{}: the profile has no temporal traces",
                self.profile.display()
            ));
            report::help(
                "build with -fprofile-generate -ftemporal-profile, or use `pgokit layout`",
            );
        }
        let (training, tests) = traces.split_at(traces.len() - self.num_test_traces);
        let order = order::order(training);
        let names: Vec<&[u8]> = order
            .iter()
            .map(|&guid| profile.name_of(guid).map_or(&[][..], |name| name.bytes()))
            .collect();
        let header = |out: &mut dyn Write| {
            writeln!(out, "# Ordered {} functions", order.len())?;
            if !tests.is_empty() {
                let area = scientific(order::page_fault_area(&order, tests));
                writeln!(out, "# Total area under the page fault curve: {area}")?;
            }
            io::Result::Ok(())
        };

        let Some(path) = &self.binary else {
            output::write(&self.output, |out| {
                header(out)?;
                writeln!(out, "{MACH_O_WARNING}")?;
                Ok(names.iter().try_for_each(|name| write_name(out, name))?)
            })?;
            return Ok(ExitCode::SUCCESS);
        };
        let bytes = input::read(path)?;
        let program = Program::parse(&bytes).in_file(path)?;
        let mapping = Mapping::new(&program, names.iter().copied());
        let found = format!("found {} of {} traced functions", mapping.found(), names.len());
        if mapping.found() == 0 && !names.is_empty() {
            return Err(Error::incompatible(found).help("is the profile of another program?"))
                .in_file(path);
        }
        output::write(&self.output, |out| {
            header(out)?;
            Ok(layout::write_ordering_file(out, &program, mapping.functions(), &[], Format::Lld)?)
        })?;
        report::note(format_args!("{}: {found}", path.display()));
        Ok(ExitCode::SUCCESS)
    }
}

/// A local's file goes on a line of its own, as a comment.
fn write_name(out: &mut dyn Write, name: &[u8]) -> io::Result<()> {
    let lines = match memchr::memchr(b';', name).map(|at| (&name[..at], &name[at + 1..])) {
        None | Some((_, [])) => [name, b"\n"].concat(),
        Some(([], symbol)) => [symbol, b"\n"].concat(),
        Some((file, symbol)) => [b"# ", file, b"\n", symbol, b"\n"].concat(),
    };
    out.write_all(&lines)
}

/// C's `%e` of the number in single precision.
fn scientific(number: u64) -> String {
    let text = format!("{:.6e}", f64::from(number as f32));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, ""));
    format!("{digits}e+{exponent:0>2}")
}
