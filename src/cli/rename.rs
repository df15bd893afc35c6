//! `pgokit rename`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};

use super::flags::FormArgs;
use crate::compare::AnyProfile;
use crate::host::{Host, InFile, Result, Status, message};
use crate::names::Delimiter;
use crate::repair::rename::{self, PathMap, Replacement, Rules};
use crate::report;

/// Edit the names in a profile, and every reference to them
#[derive(clap::Args)]
#[command(after_help = "The edits are made in the order of this list.\n\n\
    Example:\n  pgokit rename app.profdata --map-path /ci/work/=./ -o local.profdata")]
pub(super) struct Args {
    /// An instrumentation or sample profile
    profile: PathBuf,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Print each name that would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print those names as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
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
    pub(super) fn run(self, host: &Host) -> Result<Status> {
        let Edits { names_from, map_path, strip_dirs, delimiter, regex } = self.edits;
        let stripped_directories = strip_dirs.unwrap_or(0);
        let rules = Rules { paths: map_path, stripped_directories, delimiter, replacements: regex };
        let output = self
            .output
            .filter(|_| !self.dry_run)
            .map_or_else(|| host.stdout(), |path| host.output(&path))?;
        let mut profile: AnyProfile = host.rewritable_input(&self.profile)?.load(host)?;
        let has_names = !names_from.is_empty();
        let build = has_names.then(|| host.load_build(&profile, &names_from)).transpose()?;
        let (changes, warnings) =
            rename::plan(&mut profile, &rules, build.as_ref()).in_file(&self.profile)?;
        message::warn_all(&warnings);
        if self.dry_run {
            let write =
                if self.json { report::repair::changes_json } else { report::repair::changes };
            output.write(|out| write(&changes, out))?;
        } else {
            self.form.save(rename::apply(profile, &changes)?, &output)?;
        }
        Ok(Status::Success)
    }
}
