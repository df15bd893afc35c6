//! `pgokit rename`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use hashbrown::HashSet;

use super::inputs::{AnyProfile, save_samples};
use crate::analysis::Build;
use crate::cli::output;
use crate::cli::profiles::FormArgs;
use crate::cli::report::{self, InFile, Result};
use crate::guid::Guid;
use crate::limits::Limits;
use crate::names::Delimiter;
use crate::profile::{Profile, ValueKind};
use crate::rename::{self, Change, PathMap, Replacement, Rules};
use crate::sample::{NameEncoding, SampleName, SampleProfile};

/// Edit the names in a profile, and every reference to them
#[derive(clap::Args)]
#[command(after_help = "The edits are made in the order of this list.\n\n\
    Example:\n  pgokit rename app.profdata --map-path /ci/work/=./ -o local.profdata")]
pub(in crate::cli) struct Args {
    /// An instrumentation or sample profile
    profile: PathBuf,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Print each name that would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    edits: Edits,
    #[command(flatten)]
    form: FormArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
#[command(next_help_heading = "Edits")]
struct Edits {
    /// Give names to what has only a GUID, from the binary that was profiled; repeatable
    #[arg(long, value_name = "BINARY")]
    names_from: Vec<PathBuf>,
    /// Replace this start of a local function's file; repeatable, the longest OLD that fits wins
    #[arg(long, value_name = "OLD=NEW", value_parser = OsStringValueParser::new().try_map(path_map))]
    map_path: Vec<PathMap>,
    /// Drop the first N directories of each file
    #[arg(long, value_name = "N")]
    strip_dirs: Option<usize>,
    /// Put this between file and symbol
    #[arg(long, value_parser = PossibleValuesParser::new([":", ";"]).map(delimiter))]
    delimiter: Option<Delimiter>,
    /// Replace each match in the whole, mangled name; TO may use $1 or ${name}; repeatable
    #[arg(long, value_name = "FROM=TO")]
    regex: Vec<Replacement>,
}

fn path_map(text: OsString) -> Result<PathMap, &'static str> {
    PathMap::parse(text.as_encoded_bytes())
}

fn delimiter(text: String) -> Delimiter {
    if text == ":" { Delimiter::Colon } else { Delimiter::Semicolon }
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<()> {
        let Edits { names_from, map_path, strip_dirs, delimiter, regex } = self.edits;
        let stripped_directories = strip_dirs.unwrap_or(0);
        let rules = Rules { paths: map_path, stripped_directories, delimiter, replacements: regex };
        let mut profile = AnyProfile::load(&self.profile, limits)?;
        let has_names = !names_from.is_empty();
        let build = has_names.then(|| profile.load_build(&names_from, limits)).transpose()?;
        let vtables = |profile: &AnyProfile| match profile {
            AnyProfile::Counters(profile) => profile.vtables().len(),
            AnyProfile::Samples(_) => 0,
        };
        let named_vtables = vtables(&profile);
        let changes = match &mut profile {
            AnyProfile::Counters(profile) => counter_changes(profile, &rules, build.as_ref()),
            AnyProfile::Samples(profile) => sample_changes(profile, &rules, build.as_ref()),
        }
        .in_file(&self.profile)?;
        if changes.is_empty() && vtables(&profile) == named_vtables {
            report::warn("no name changes");
            report::help("`pgokit names list` shows the names as they are spelled");
        }
        match (self.output.filter(|_| !self.dry_run), profile) {
            (None, _) => output::print(|out| {
                for (old, new) in &changes {
                    out.write_all(&[old, &b" -> "[..], new, b"\n"].concat())?;
                }
                Ok(())
            }),
            (Some(path), AnyProfile::Counters(profile)) => {
                let (renamed, warnings) = rename::rename(&profile, &changes)?;
                warnings.iter().for_each(report::warn);
                self.form.save(&renamed, &path)
            }
            (Some(path), AnyProfile::Samples(profile)) => {
                let new_name = |name: SampleName| rename::new_name(&changes, &name.spelling());
                save_samples(*profile, new_name, &self.form, &path)
            }
        }
    }
}

/// Also gives `profile` the names of its vtables, if `build` has them.
fn counter_changes(
    profile: &mut Profile,
    rules: &Rules,
    build: Option<&Build>,
) -> Result<Vec<Change>> {
    let sites = profile.records().flat_map(|record| record.value_sites(ValueKind::Vtable));
    let values = sites.flatten().map(|entry| entry.value).filter(|&value| value != 0);
    let mut unnamed: HashSet<Guid> = values.map(Guid::from).collect();
    unnamed.retain(|&guid| profile.name_of(guid).is_none());
    for vtable in build.iter().flat_map(|build| build.vtables.iter()) {
        if unnamed.remove(&vtable.guid()) {
            profile.contents.vtables.push(vtable.bytes())?;
        }
    }
    if !unnamed.is_empty() {
        report::warn(format_args!(
            "vtables that have only a GUID cannot be renamed: {}",
            unnamed.len()
        ));
        report::help("add --names-from with the binary that was profiled, or use `pgokit rebase`");
    }
    let names = profile.names.iter().chain(profile.vtables().iter());
    Ok(rename::changes(names.map(|name| name.bytes()), rules)?)
}

/// Also has `profile` written with names, if `build` is to supply them.
fn sample_changes(
    profile: &mut SampleProfile,
    rules: &Rules,
    build: Option<&Build>,
) -> Result<Vec<Change>> {
    if build.is_some() {
        profile.form.names = NameEncoding::Spelled;
    }
    let names = profile.names();
    let named = names.iter().filter_map(|name| name.bytes).chain(profile.symbols.iter());
    let mut changes = rename::changes(named, rules)?;
    let mut unnamed = 0;
    for name in names.iter().filter(|name| name.bytes.is_none()) {
        let Some(found) = build.and_then(|build| build.name_of(name.guid)) else {
            unnamed += 1;
            continue;
        };
        let edited = rename::changes([found].into_iter(), rules)?.pop();
        changes.push((name.spelling().into(), edited.map_or(found.into(), |change| change.1)));
    }
    if unnamed > 0 {
        report::warn(format_args!("{unnamed} of {} names are only a GUID", names.len()));
        report::help(match build {
            None => "add --names-from with the binary that was profiled",
            Some(_) => {
                "they are written as numbers, which no compiler matches; repeat --names-from for \
                 each library that was profiled, and keep the debug information of inlined functions"
            }
        });
    }
    changes.sort_unstable();
    Ok(changes)
}
