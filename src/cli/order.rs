//! `pgokit order`: a function order from temporal traces.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, Warning};
use crate::host::{Host, InFile, Result, Status, allow_losses, message};
use crate::instr::model::Profile;
use crate::link::order::StartupOrder;
use crate::link::{self, Format, NameMatch};
use crate::program::Program;
use crate::program::code::{Alias, FunctionId, LinkedCode};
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
    /// Write the exact symbols of this program, for --symbol-ordering-file (ELF) or -order_file (Mach-O)
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Write JSON instead of an ordering file
    #[arg(long, conflicts_with = "binary")]
    json: bool,
    /// Go on even if the profile has no traces, or seems to be of another program
    #[arg(long)]
    lossy: bool,
}

impl Args {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let output = host.output(&self.output)?;
        let profile = host.input(&self.profile)?.load_in_file_order(host)?;
        let order = StartupOrder::of(&profile, self.num_test_traces).in_file(&self.profile)?;
        if order.names.is_empty() {
            let cause = format!("{}: the profile has no temporal traces", self.profile.display());
            let remedy = "build with -fprofile-generate -ftemporal-profile, or use `pgokit layout`";
            // A listing says that it is empty, but a file goes to a linker unread.
            let is_listing = output.is_stdout() && self.binary.is_none();
            allow_losses(&[Warning::new(cause).help(remedy)], self.lossy || is_listing)?;
        }
        let Some(path) = &self.binary else {
            let write = if self.json { report::link::order_json } else { report::link::order };
            output.write(|out| write(&order, out))?;
            return Ok(Status::Success);
        };
        let file = host.program(path)?;
        let mach_o = Program::parse(file.contents()).ok().filter(Program::is_mach_o);
        if let Some(program) = mach_o {
            let symbols = program.function_symbols().in_file(path)?;
            let aliases = symbols.iter().map(|symbol| Alias { name: symbol.name, file: None });
            let found = self.find(&order, &profile, &Vec::from_iter(aliases.zip(0..)), path)?;
            output.write(|out| {
                report::link::order_header(&order, out)?;
                link::write_mach_o_order(out, found.functions().map(|id| symbols[id].decorated))
            })?;
        } else {
            let program = LinkedCode::parse(file.contents()).in_file(path)?;
            let found = self.find(&order, &profile, &program.function_aliases(), path)?;
            output.write(|out| {
                report::link::order_header(&order, out)?;
                link::write_ordering_file(out, &program, found.functions(), &[], Format::Lld)
            })?;
        }
        Ok(Status::Success)
    }

    /// Finds the traced functions among those of the program at `path`.
    fn find<'a>(
        &self,
        order: &StartupOrder<'a>,
        profile: &Profile,
        functions: &[(Alias<'a>, FunctionId)],
        path: &Path,
    ) -> Result<NameMatch> {
        let name_match = NameMatch::new(functions, order.names.iter().copied());
        let found =
            format!("found {} of {} traced functions", name_match.found(), order.names.len());
        if name_match.found() == 0 && !order.names.is_empty() {
            let remedy = "give the program that was profiled, with its symbols";
            return Err(Error::incompatible(found).help(remedy)).in_file(path);
        }
        let doubt = link::foreign_profile(functions, profile, &path.display().to_string());
        allow_losses(doubt.as_slice(), self.lossy).in_file(&self.profile)?;
        message::note(format_args!("{}: {found}", path.display()));
        Ok(name_match)
    }
}
