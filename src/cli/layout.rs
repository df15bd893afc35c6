//! `pgokit layout`: a linker's ordering file from a profile.

use std::path::PathBuf;

use super::flags::check_apart;
use crate::host::{Host, InFile, Result, Status, allow_losses, message};
use crate::link::{self, Format, Mode, Plan, Rules};
use crate::program::code::LinkedCode;
use crate::program::code::decode::Code;
use crate::report;

/// Write a link order that packs the code and data that a profile shows in use
///
/// The gain is for builds that were not compiled with the profile, such as gcc objects or plain
/// cargo releases; a coverage profile will do. It does not replace PGO, and adds no gain in code to
/// a PGO build linked by lld. Compile with -ffunction-sections -fdata-sections, as rustc does.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit layout app --profile app.profdata -o order.txt\n  \
                        clang *.o -fuse-ld=lld -Wl,--symbol-ordering-file=order.txt -o app")]
pub(super) struct Args {
    /// The build to be linked again: ELF for x86-64 or AArch64, with its symbols
    binary: PathBuf,
    /// An instrumentation or coverage profile of the same source
    #[arg(long, required_unless_present = "groups")]
    profile: Option<PathBuf>,
    /// Where to write the ordering file, or - for standard output
    #[arg(
        short,
        long,
        value_name = "FILE",
        required_unless_present = "groups",
        requires = "profile"
    )]
    output: Option<PathBuf>,
    /// The linker that is to read the file
    #[arg(long, value_enum, default_value = "lld", requires = "output")]
    format: Format,
    /// Print the summary and the groups as JSON
    #[arg(long)]
    json: bool,
    /// Go on even if the profile seems to be of another program
    #[arg(long, requires = "profile")]
    lossy: bool,

    #[command(flatten)]
    grouping: Grouping,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Grouping of globals")]
struct Grouping {
    /// Print the groups: section, then each NAME@OFFSET. Without a profile, every use counts once
    #[arg(long)]
    groups: bool,
    /// How to choose the groups
    #[arg(long, value_enum, value_name = "MODE", default_value = "greedy")]
    group_mode: Mode,
    /// Keep each group within this size
    #[arg(long, value_name = "BYTES", default_value_t = 4095)]
    group_max_offset: u64,
    /// Leave smaller globals out of groups
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    group_min_size: u64,
    /// Leave these globals out of groups
    #[arg(long, value_enum, value_name = "KINDS", value_delimiter = ',')]
    group_except: Vec<Kind>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    Constant,
    External,
}

impl Grouping {
    fn rules(&self) -> Rules {
        Rules {
            mode: self.group_mode,
            max_offset: self.group_max_offset,
            min_size: self.group_min_size,
            takes_constants: !self.group_except.contains(&Kind::Constant),
            takes_externals: !self.group_except.contains(&Kind::External),
        }
    }
}

impl Args {
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let (stdout, output) =
            (host.stdout()?, self.output.map(|path| host.output(&path)).transpose()?);
        check_apart(self.json, output.as_ref(), "-o")?;
        let file = host.program(&self.binary)?;
        let program = LinkedCode::parse(file.contents()).in_file(&self.binary)?;
        let (code, rules) = (Code::decode(&program), self.grouping.rules());
        let Some(profile_path) = &self.profile else {
            let groups = link::groups_by_use(&program, &code, &rules);
            stdout.write(|out| match self.json {
                true => report::link::layout_json(&program, None, &groups, out),
                false => report::link::groups(&program, &groups, out),
            })?;
            return Ok(Status::Success);
        };
        let profile = host.input(profile_path)?.load(host)?;
        let plan =
            Plan::new(&program, &code, &profile, &rules, self.format).in_file(profile_path)?;
        let label = self.binary.display().to_string();
        let doubt = link::foreign_profile(&program.function_aliases(), &profile, &label);
        allow_losses(doubt.as_slice(), self.lossy).in_file(profile_path)?;
        if let Some(output) = output {
            let functions = plan.functions.iter().copied();
            output.write(|out| {
                link::write_ordering_file(out, &program, functions, &plan.globals, self.format)
            })?;
            let summary = report::link::plan_summary(&plan);
            if output.is_stdout() || self.grouping.groups || self.json {
                summary.iter().for_each(message::note);
            } else {
                stdout.write(|out| summary.iter().try_for_each(|line| writeln!(out, "{line}")))?;
            }
        }
        message::warn_all(&plan.warnings(&program, &label));
        if self.json {
            stdout
                .write(|out| report::link::layout_json(&program, Some(&plan), &plan.groups, out))?;
        } else if self.grouping.groups {
            stdout.write(|out| report::link::groups(&program, &plan.groups, out))?;
        }
        Ok(Status::Success)
    }
}
