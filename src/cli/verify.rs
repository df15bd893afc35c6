//! `pgokit verify`: whether profiles are sound.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::merge::files_under;
use super::report::Result;
use super::{input, output, progress};
use crate::error::Error;
use crate::format::{self, Form, indexed};
use crate::{Limits, parallel, sample};

/// Check profiles' structure, GUIDs, hash tables and stored summaries
#[derive(clap::Args)]
#[command(
    after_help = "The status is 1 if any file is bad.\n\nExample:\n  pgokit verify profiles/ app.profdata"
)]
pub(super) struct Args {
    /// Instrumentation or sample profiles, or directories of them
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Print a JSON array with an object for each file
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Verdict {
    file: String,
    ok: bool,
    /// `None` if the file is bad.
    format: Option<&'static str>,
    records: Option<usize>,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Problem {
    message: String,
    offset: Option<u64>,
    remedy: Option<String>,
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<ExitCode> {
        let mut files = Vec::new();
        for path in self.paths {
            files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
        }
        progress::stage("verifying", Some(files.len()));
        let verdicts = parallel::map(files, |path| Verdict::of(&path, limits));
        let bad = verdicts.iter().filter(|verdict| !verdict.ok).count();
        output::print(|out| {
            if self.json {
                return output::json(out, &verdicts);
            }
            for Verdict { file, format, records, problems, .. } in &verdicts {
                if let (Some(format), Some(records)) = (format, records) {
                    writeln!(out, "{file}: ok ({format}, {records} records)")?;
                }
                for problem in problems {
                    writeln!(out, "{file}: bad: {}", problem.message)?;
                    problem
                        .remedy
                        .iter()
                        .try_for_each(|remedy| writeln!(out, "  help: {remedy}"))?;
                }
            }
            Ok(writeln!(out, "{} ok, {bad} bad", verdicts.len() - bad)?)
        })?;
        Ok(if bad == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Verdict {
    fn of(path: &Path, limits: &Limits) -> Verdict {
        let mut bytes = Vec::new();
        let read = input::read_into(path, &mut bytes).map_err(|error| vec![error.into()]);
        let (sound, errors) = match read.and_then(|()| examine(&bytes, limits)) {
            Ok(sound) => (Some(sound), Vec::new()),
            Err(errors) => (None, errors),
        };
        progress::step();
        let problem = |error: &Error| Problem {
            message: error.to_string(),
            offset: error.offset(),
            remedy: error.remedy().map(Into::into),
        };
        Verdict {
            file: path.display().to_string(),
            ok: sound.is_some(),
            format: sound.map(|(format, _)| format),
            records: sound.map(|(_, records)| records),
            problems: errors.iter().map(problem).collect(),
        }
    }
}

/// A sound file's form and number of records.
fn examine(bytes: &[u8], limits: &Limits) -> Result<(&'static str, usize), Vec<Error>> {
    let one = |error| vec![error];
    if sample::is_sample_profile(bytes) {
        let (profile, errors) = sample::verify(bytes, limits).map_err(one)?;
        return if errors.is_empty() {
            Ok(("sample", profile.functions().len()))
        } else {
            Err(errors)
        };
    }
    let profile = format::read_uncorrelated(bytes, limits, false).map_err(one)?;
    let form = match Form::of(bytes).map_err(one)? {
        Form::Empty => "empty",
        Form::Raw => "raw",
        Form::Indexed => indexed::verify(bytes, &profile).map(|()| "indexed").map_err(one)?,
        Form::Text => "text",
    };
    Ok((form, profile.records().len()))
}
