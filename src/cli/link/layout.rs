//! `pgokit layout`: a linker's ordering file from a profile.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::check_not_an_input;
use super::refs::field;
use crate::cli::report::{self, InFile, Result};
use crate::cli::{input, output, profiles};
use crate::layout::{self, Code, Format, Group, Mode, Pages, Plan, Program, Rules};
use crate::{Limits, Profile};

/// Write a link order that packs the code and data that a profile shows in use
///
/// The gain is for builds that were not compiled with the profile, such as gcc objects or plain
/// cargo releases; a coverage profile will do. It does not replace PGO, and adds no gain in code to
/// a PGO build linked by lld. Compile with -ffunction-sections -fdata-sections, as rustc does.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit layout app --profile app.profdata -o order.txt\n  \
                        clang *.o -fuse-ld=lld -Wl,--symbol-ordering-file=order.txt -o app")]
pub(in crate::cli) struct Args {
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
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        let bytes = input::read(&self.binary)?;
        let program = Program::parse(&bytes).in_file(&self.binary)?;
        let code = Code::decode(&program);
        let rules = self.grouping.rules();
        let Some(profile_path) = &self.profile else {
            let groups = layout::groups_by_use(&program, &code, &rules);
            output::print(|out| print_groups(out, &program, &groups))?;
            return Ok(ExitCode::SUCCESS);
        };
        let profile = profiles::load(profile_path, limits)?;
        let plan =
            Plan::new(&program, &code, &profile, &rules, self.format).in_file(profile_path)?;
        if let Some(path) = &self.output {
            check_not_an_input(path, [&self.binary, profile_path].into_iter())?;
            output::write(path, |out| {
                let functions = plan.functions.iter().copied();
                Ok(layout::write_ordering_file(
                    out,
                    &program,
                    functions,
                    &plan.globals,
                    self.format,
                )?)
            })?;
            let summary = summary(&plan);
            if input::is_standard_stream(path) || self.grouping.groups {
                summary.iter().for_each(report::note);
            } else {
                output::print(|out| {
                    Ok(summary.iter().try_for_each(|line| writeln!(out, "{line}"))?)
                })?;
            }
        }
        self.warn(&program, &profile, &plan);
        if self.grouping.groups {
            output::print(|out| print_groups(out, &program, &plan.groups))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn warn(&self, program: &Program, profile: &Profile, plan: &Plan) {
        let binary = self.binary.display();
        let (ran, found) = (plan.executed_records, plan.executed_records_found);
        // Inlining alone leaves far more.
        if found * 20 < ran {
            report::warn(format_args!(
                "only {found} of the {ran} functions that ran are in {binary}"
            ));
            report::help(layout::advice_on_mismatch(profile));
        }
        if program.is_instrumented() {
            report::warn(format_args!("{binary} is instrumented"));
            report::help(
                "give the build that you will link again: its symbols and inlining differ",
            );
        }
        if lacks_function_sections(plan) {
            report::warn(format_args!(
                "{binary}: the objects lack function sections: {} of the {} ordered functions share \
                 a section with another, and a linker moves only whole sections",
                plan.tied_functions,
                plan.functions.len()
            ));
            report::help("compile with -ffunction-sections -fdata-sections");
        }
    }
}

/// A few always do share: start-up code and assembly.
fn lacks_function_sections(plan: &Plan) -> bool {
    plan.tied_functions * 3 > plan.functions.len()
}

fn summary(plan: &Plan) -> Vec<String> {
    let (ran, found) = (plan.executed_records, plan.executed_records_found);
    let pages = |what, Pages { before, after }| {
        format!("{what} pages, predicted: {before:.0} before, {after:.0} after")
    };
    let mut lines = vec![
        format!(
            "{found} of {ran} executed functions have a symbol; {} are inlined or not in this program",
            ran - found
        ),
        format!("ordered {} functions and {} globals", plan.functions.len(), plan.globals.len()),
        pages("text", plan.text),
        pages("data", plan.data),
    ];
    if !plan.text.is_gain() {
        let what = if plan.data.is_gain() { "nothing to gain in text" } else { "nothing to gain" };
        let why = match lacks_function_sections(plan) {
            true => "the linker cannot part the functions",
            false => "the code that runs is already packed, as in a PGO build linked by lld",
        };
        lines.push(format!("{what}: {why}"));
    }
    lines
}

fn print_groups(out: &mut dyn Write, program: &Program, groups: &[Group]) -> Result<()> {
    let text = |name| field(&String::from_utf8_lossy(name)).into_owned();
    for group in groups {
        write!(out, "{}", text(program.section_of(&program.globals[group[0].global]).name))?;
        for member in group {
            write!(out, "\t{}@{}", text(program.globals[member.global].name()), member.offset)?;
        }
        writeln!(out)?;
    }
    Ok(())
}
