//! `pgokit show --sample`.

use std::io::Write;
use std::path::Path;

use super::{HEADING, json, listing};
use crate::cli::report::{self, InFile, Result};
use crate::cli::show::{self, Format, print_cutoffs, print_totals};
use crate::cli::{input, output};
use crate::error::{Error, quoted};
use crate::guid::Guid;
use crate::limits::Limits;
use crate::sample::{self, Function, SampleProfile, Samples};

#[derive(clap::Args)]
#[group(id = "sampling", requires = "sample")]
#[group(conflicts_with_all = ["instr", "instrumentation", "correlation"])]
#[command(next_help_heading = HEADING)]
pub(in crate::cli) struct Args {
    /// The input is a sample profile, as AutoFDO and CSSPGO use them
    #[arg(long)]
    sample: bool,
    /// List the sections of an extended binary profile, and nothing else
    #[arg(long)]
    show_sec_info_only: bool,
}

impl Args {
    pub(in crate::cli) fn is_asked_for(&self) -> bool {
        self.sample
    }
}

pub(in crate::cli) fn run(args: &show::Args, path: &Path, limits: &Limits) -> Result<()> {
    let wanted = args.function.as_ref().filter(|name| !args.all_functions && !name.is_empty());
    let is_json = args.format() == Format::Json;
    if args.format() == Format::Yaml {
        let error = Error::invalid_input("sample profiles have no YAML form");
        return Err(error.help("use --show-format=json").into());
    }
    if args.sample.show_sec_info_only {
        return sections(args, path);
    }
    if is_json && wanted.is_some() {
        let error = Error::invalid_input("a sample profile's JSON holds every function");
        return Err(error
            .help("leave out --function, or pick with `merge --function` first")
            .into());
    }
    let profile = args.sample_reading.load(path, limits)?;
    let order = profile.name_order();
    let sorted = order.functions(profile.functions());
    output::write(&args.output, |out| {
        if is_json {
            output::json(out, &json::Functions(&profile))?;
        } else {
            let shown = match wanted {
                Some(name) => &named(&profile, &sorted, name.as_encoded_bytes()),
                None => &sorted,
            };
            for function in shown {
                listing::function(
                    out,
                    &order,
                    &profile.label(&function.context),
                    &function.samples,
                )?;
            }
            if let Some(name) = wanted.filter(|_| shown.is_empty()) {
                let name = quoted(name.as_encoded_bytes());
                report::warn(format_args!("no top-level function has the whole name {name}"));
                listing::function(out, &order, b"", &Samples::default())?;
            }
        }
        trailers(args, &profile, &sorted, out)
    })
}

/// The functions with this name, decimal GUID or context.
fn named<'a>(
    profile: &SampleProfile,
    functions: &[&'a Function],
    name: &[u8],
) -> Vec<&'a Function> {
    let guid = Guid::of(name);
    let matches = |function: &&Function| {
        function.context.name == guid || profile.label(&function.context) == name
    };
    functions.iter().copied().filter(matches).collect()
}

fn trailers(
    args: &show::Args,
    profile: &SampleProfile,
    sorted: &[&Function],
    out: &mut dyn Write,
) -> Result<()> {
    if args.show_prof_sym_list {
        writeln!(out, "======== Dump profile symbol list ========")?;
        profile.symbols.iter().try_for_each(|symbol| out.write_all(&[symbol, b"\n"].concat()))?;
    }
    if args.detailed_summary {
        let summary = profile.summary();
        print_totals(&summary, out)?;
        print_cutoffs(&summary, out)?;
    }
    if args.hot_func_list || args.topn > 0 {
        let shown = if args.topn > 0 { args.topn } else { usize::MAX };
        listing::hot_functions(out, profile, sorted, shown)?;
    }
    Ok(())
}

/// Reads only the section table, so that it works on a file whose sections are damaged.
fn sections(args: &show::Args, path: &Path) -> Result<()> {
    let bytes = input::read(path)?;
    let format = sample::Format::of(&bytes).ok_or_else(|| Error::malformed("not a sample profile"));
    let format = format.in_file(path)?;
    output::write(&args.output, |out| {
        if format == sample::Format::ExtendedBinary {
            return Ok(listing::sections(out, &sample::sections(&bytes).in_file(path)?)?);
        }
        report::warn(format_args!(
            "{}: the {} format has no sections",
            path.display(),
            format.name()
        ));
        Ok(())
    })
}
