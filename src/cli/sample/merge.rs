//! `pgokit merge --sample`: its flags, and what happens between the sum and the output.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::{HEADING, some_names, sum, warn_of};
use crate::cli::merge::{self, Filter, Input};
use crate::cli::report::{self, InFile, Result};
use crate::cli::{input, output, progress};
use crate::error::Error;
use crate::guid::Guid;
use crate::limits::Limits;
use crate::lines::lines;
use crate::sample::{
    COLD_CUTOFF, ColdContexts, Form, Format, Losses, NameEncoding, SampleProfile, SymbolList,
};

const NOT_FOR_SAMPLES: [&str; 7] =
    ["instr", "instrumentation", "correlation", "watching", "llvm", "indexed_version", "lossy"];

#[derive(clap::Args)]
#[group(id = "sampling", requires = "sample")]
#[group(conflicts_with_all = NOT_FOR_SAMPLES)]
// clap waives a requirement that something present conflicts with, so `ReadArgs` conflicts too.
#[command(group = clap::ArgGroup::new("discriminators").multiple(true)
    .args(["profile_isfs", "fs_discriminator_pass"]).conflicts_with_all(NOT_FOR_SAMPLES))]
#[command(next_help_heading = HEADING)]
#[command(group = clap::ArgGroup::new("cold_contexts").multiple(true)
    .args(["sample_merge_cold_context", "sample_trim_cold_context"]))]
pub(in crate::cli) struct Args {
    /// The inputs are sample profiles, as AutoFDO and CSSPGO use them
    #[arg(long)]
    sample: bool,
    /// Store GUIDs instead of names
    #[arg(long)]
    use_md5: bool,
    /// Compress every section
    #[arg(long)]
    compress_all_sections: bool,
    /// Tell compilers that functions without samples are unknown, not cold
    #[arg(long)]
    gen_partial_profile: bool,
    /// Keep functions with and without inlinees in separate sections
    #[arg(long)]
    split_layout: bool,
    /// Store vtable counts, which only LLVM 22 and later read
    #[arg(long)]
    extbinary_write_vtable_type_prof: bool,
    /// Add to the list of the profiled program's symbols, from a file with one on each line
    #[arg(long, value_name = "FILE")]
    prof_sym_list: Option<PathBuf>,
    /// Leave out the inputs' symbol lists
    #[arg(long)]
    pub(super) drop_profile_symbol_list: bool,
    /// Leave out the coldest functions until the output fits
    #[arg(long, value_name = "BYTES")]
    output_size_limit: Option<usize>,
    /// Change how contexts and inlinees are kept
    #[arg(long, value_name = "LAYOUT")]
    convert_sample_profile_layout: Option<Layout>,
    /// When nesting, also add each inlinee's samples to its own function
    #[arg(long, requires = "convert_sample_profile_layout")]
    generate_merged_base_profiles: bool,
    /// Add cold contexts together by their innermost frames
    #[arg(long)]
    sample_merge_cold_context: bool,
    /// Leave out cold contexts, or cold functions if there are no contexts
    #[arg(long)]
    sample_trim_cold_context: bool,
    /// How many frames a merged cold context keeps [default: 1]
    #[arg(long, value_name = "N", requires = "sample_merge_cold_context")]
    sample_frame_depth_for_cold_context: Option<NonZeroUsize>,
    /// Contexts with fewer samples are cold [default: from the summary]
    #[arg(long, value_name = "COUNT", requires = "cold_contexts")]
    profile_summary_cold_count: Option<u64>,
    /// The millionths of all samples that are not cold [default: 999999]
    #[arg(long, value_name = "N", requires = "cold_contexts")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(COLD_CUTOFF)))]
    profile_summary_cutoff_cold: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Layout {
    /// Turn contexts into inlinees
    Nest,
    /// Leave one function for each name
    Flat,
}

pub(in crate::cli) fn run(args: &merge::Args, inputs: &[Input], limits: &Limits) -> Result<()> {
    let form = form(args)?;
    let filter = args.filter.compile()?;
    let symbols = args.sample.symbols()?;
    let sum::Sum { mut profile, has_partial_input, .. } = sum::of(args, inputs, limits)?;
    progress::stage("writing", None);
    if let Some(names) = some_names(&Vec::from_iter(profile.name_table().collisions()), &profile) {
        report::warn(format_args!("added to another function that has the same GUID: {names}"));
    }
    profile.form = form;
    profile.symbols.add(&symbols);
    args.sample.reshape(&mut profile)?;
    if let Some(filter) = filter {
        keep_matching(&mut profile, &filter, args);
    }
    warn_of_what_the_form_drops(&profile, has_partial_input);

    let fill = |out: &mut dyn Write| match args.sample.output_size_limit {
        None | Some(0) => Ok(profile.write(out)?),
        Some(limit) => Ok(out.write_all(&profile.encode_within(limit)?)?),
    };
    let outcome = match form.format {
        Format::Text => output::write(&args.output, fill),
        _ => output::write_binary(&args.output, fill),
    };
    // The process ends next, and faster than millions of lists can be freed.
    std::mem::forget(profile);
    outcome
}

fn form(args: &merge::Args) -> Result<Form> {
    if args.gcc {
        let error = Error::unsupported("GCC's format can be read but not written");
        return Err(error.help("GCC's profiles come from create_gcov").into());
    }
    let format = match (args.form.text, args.binary) {
        (true, _) => Format::Text,
        (_, true) => Format::Binary,
        _ => Format::ExtendedBinary,
    };
    let own = &args.sample;
    let needs_extended = [
        (own.use_md5, "--use-md5"),
        (own.compress_all_sections, "--compress-all-sections"),
        (own.gen_partial_profile, "--gen-partial-profile"),
        (own.extbinary_write_vtable_type_prof, "--extbinary-write-vtable-type-prof"),
        (own.split_layout && format == Format::Binary, "--split-layout"),
    ];
    for (is_given, flag) in needs_extended {
        if is_given && format != Format::ExtendedBinary {
            report::warn(format_args!("{flag} has no effect without --extbinary"));
        }
    }
    Ok(Form {
        format,
        names: if own.use_md5 { NameEncoding::Md5 } else { NameEncoding::Strings },
        is_compressed: own.compress_all_sections,
        is_split: own.split_layout,
        is_partial: own.gen_partial_profile,
        has_vtables: own.extbinary_write_vtable_type_prof,
    })
}

impl Args {
    pub(in crate::cli) fn is_asked_for(&self) -> bool {
        self.sample
    }

    fn symbols(&self) -> Result<SymbolList> {
        let Some(path) = &self.prof_sym_list else { return Ok(SymbolList::default()) };
        SymbolList::new(lines(&input::read_text(path)?).map(|line| line.text)).in_file(path)
    }

    fn reshape(&self, profile: &mut SampleProfile) -> Result<()> {
        let mut losses = Losses::default();
        let nests = self.convert_sample_profile_layout == Some(Layout::Nest);
        let has_contexts = profile.traits.is_context_sensitive;
        if (self.sample_merge_cold_context || nests) && !has_contexts {
            report::warn("the profile has no contexts to merge or nest");
        }
        if self.generate_merged_base_profiles && !nests {
            report::warn("--generate-merged-base-profiles has an effect only when nesting");
        }
        let merges = self.sample_merge_cold_context && has_contexts;
        if merges || self.sample_trim_cold_context {
            let cutoff = self.profile_summary_cutoff_cold.unwrap_or(COLD_CUTOFF);
            let by_summary = || profile.computed_summary().min_count_at(cutoff);
            let callers =
                self.sample_frame_depth_for_cold_context.map_or(0, |frames| frames.get() - 1);
            let cold = ColdContexts {
                threshold: self.profile_summary_cold_count.unwrap_or_else(by_summary),
                merge_by_callers: merges.then_some(callers),
                trim: self.sample_trim_cold_context,
            };
            profile.reduce_cold_contexts(&cold, &mut losses);
        }
        if nests && has_contexts {
            profile.nest(self.generate_merged_base_profiles, &mut losses)?;
        } else if self.convert_sample_profile_layout == Some(Layout::Flat) {
            profile.flatten(&mut losses);
        }
        warn_of(&losses, profile, None);
        Ok(())
    }
}

/// A function that is known only by its GUID also matches a pattern that is its whole name.
fn keep_matching(profile: &mut SampleProfile, filter: &Filter, args: &merge::Args) {
    let [wanted, unwanted] = [&args.filter.function, &args.filter.no_function]
        .map(|pattern| pattern.as_ref().map(|name| Guid::of(name.as_bytes())));
    let keeps = profile.functions().iter().map(|function| {
        let name = profile.name(function.context.name);
        let is_named_by = |pattern| name.bytes.is_none() && pattern == Some(name.guid);
        !is_named_by(unwanted)
            && (is_named_by(wanted) || filter.keeps(&profile.label(&function.context)))
    });
    let mut keeps = Vec::from_iter(keeps).into_iter();
    let before = keeps.len();
    profile.retain(|_| keeps.next() == Some(true));
    let dropped = before - profile.functions().len();
    report::note(format_args!("{dropped} of {before} functions are filtered out"));
}

fn warn_of_what_the_form_drops(profile: &SampleProfile, has_partial_input: bool) {
    let form = profile.form;
    let is_extended = form.format == Format::ExtendedBinary;
    let (mut has_vtables, mut lacks_names) = (false, false);
    for function in profile.functions() {
        lacks_names |= profile.name(function.context.name).bytes.is_none();
        function.samples.walk(&mut |samples| has_vtables |= !samples.vtables.is_empty());
    }
    let keeps_vtables = form.format == Format::Text || is_extended && form.has_vtables;
    let warnings = [
        (
            !is_extended && !profile.symbols.is_empty(),
            "the symbol list is lost without --extbinary",
        ),
        (
            !is_extended && profile.traits.is_flow_sensitive,
            "only --extbinary records that discriminators are flow-sensitive",
        ),
        (
            !is_extended && lacks_names,
            "GUIDs stand for unknown names, and compilers match them only with --extbinary",
        ),
        (
            has_vtables && !keeps_vtables,
            "vtable counts are lost without --text or --extbinary-write-vtable-type-prof",
        ),
        (
            has_partial_input && !form.is_partial,
            "an input is a partial profile, but the output is not without --gen-partial-profile",
        ),
    ];
    warnings.iter().filter(|(applies, _)| *applies).for_each(|(_, warning)| report::warn(warning));
    if is_extended && lacks_names && form.names == NameEncoding::Strings {
        report::note("some names are known only as GUIDs, so the output is as with --use-md5");
    }
}
