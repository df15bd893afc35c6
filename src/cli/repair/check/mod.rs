//! `pgokit check`.

mod findings;
mod html;
mod text;
mod treemap;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use self::findings::Findings;
pub(super) use self::findings::caveats;
use super::figures::{MinFit, percent};
use super::inputs::AnyProfile;
use crate::analysis::{Cause, Comparison, Evidence, Fate, rename_flags};
use crate::cli::input::is_standard_stream;
use crate::cli::output;
use crate::cli::report::{InFile, Result};
use crate::error::Error;
use crate::limits::Limits;

/// Say how much of a profile applies to a build, why the rest does not, and how to repair it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit check app.profdata instrumented/app --min-fit 95")]
pub(in crate::cli) struct Args {
    /// An instrumentation or sample profile
    profile: PathBuf,
    /// An instrumented build of today's code, with its libraries, or a raw profile from one. Of any
    /// other build, only the symbols are compared
    #[arg(required = true, value_name = "BINARY")]
    binaries: Vec<PathBuf>,
    /// Exit with status 1 if less than this share of the counts applies
    #[arg(long, value_name = "PERCENT")]
    min_fit: Option<MinFit>,
    /// List this many functions for each cause [default: 10; all with --json]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page with a treemap
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        let is_page_printed = self.html.as_deref().is_some_and(is_standard_stream);
        if is_page_printed && self.json {
            return Err(
                Error::invalid_input("--json and `--html -` both need standard output").into()
            );
        }
        let profile = AnyProfile::load(&self.profile, limits)?;
        let build = profile.load_build(&self.binaries, limits)?;
        let comparison = profile.compare(&build).in_file(&self.profile)?;
        let is_sampled = matches!(profile, AnyProfile::Samples(_));
        let command = |cause| self.command(&comparison, cause, is_sampled, build.evidence());
        let mut findings = Findings::of(&profile, &build, &comparison, command);
        let top = self.top.unwrap_or(10);
        if let Some(path) = &self.html {
            let names = Vec::from_iter(self.binaries.iter().map(|path| path.display().to_string()));
            let heading = format!("{} on {}", self.profile.display(), names.join(", "));
            output::write(path, |out| {
                Ok(html::write(&heading, &findings, &comparison, top, out)?)
            })?;
        }
        let printed = if self.json {
            findings.truncate(self.top.unwrap_or(usize::MAX));
            output::print(|out| output::json(out, &findings))
        } else if is_page_printed {
            Ok(())
        } else {
            output::print(|out| Ok(text::write(&findings, top, out)?))
        };
        // The verdict comes first: a reader that left early, such as `head`, is no reason to pass.
        let (applied, all) = (comparison.tally(|f| f == Fate::Applies), comparison.tally(|_| true));
        if let Some(least) = self.min_fit.filter(|least| !least.is_met(applied, all)) {
            let cause = format!("{} of the counts apply, below {least}", percent(findings.fit));
            return Err(Error::incompatible(cause)).in_file(&self.profile);
        }
        printed.map(|()| ExitCode::SUCCESS)
    }

    /// The shell command that repairs the functions with this cause.
    fn command(
        &self,
        comparison: &Comparison<'_>,
        cause: Cause,
        is_sampled: bool,
        evidence: Evidence,
    ) -> Option<String> {
        let is_repairable = |fate: Fate| !fate.is_lost() && fate.cause() == Some(cause);
        if comparison.tally(is_repairable).functions == 0 {
            return None;
        }
        let (verb, flags) = match rename_flags(comparison, cause) {
            Some(flags) => ("rename", flags),
            None if is_sampled || evidence == Evidence::Hashes => {
                let onto = self.binaries.iter().flat_map(|path| [b"--onto".into(), operand(path)]);
                ("rebase", onto.collect())
            }
            None => return None,
        };
        let output = if is_sampled { "repaired.prof" } else { "repaired.profdata" };
        let profile = operand(&self.profile);
        let words = [b"pgokit", verb.as_bytes(), &profile].into_iter();
        let words = words.chain(flags.iter().map(Vec::as_slice)).chain([b"-o", output.as_bytes()]);
        String::from_utf8(shlex::bytes::try_join(words).ok()?).ok()
    }
}

/// A path that cannot be taken for a flag or a response file.
fn operand(path: &Path) -> Vec<u8> {
    match path.as_os_str().as_encoded_bytes() {
        path @ [b'-' | b'@', _, ..] => [b"./", path].concat(),
        path => path.to_vec(),
    }
}
