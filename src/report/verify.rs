//! The verdicts of `verify`.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;

use super::write_json;
use crate::base::error::Error;

pub(crate) struct Verdict {
    pub(crate) path: PathBuf,
    /// A sound file's form and number of records, or a bad file's faults.
    pub(crate) outcome: Result<(&'static str, usize), Vec<Error>>,
}

pub(crate) fn text(verdicts: &[Verdict], out: &mut dyn Write) -> io::Result<()> {
    for Verdict { path, outcome } in verdicts {
        let path = path.display();
        if let Ok((form, records)) = outcome {
            writeln!(out, "{path}: ok ({form}, {records} records)")?;
        }
        for fault in outcome.as_ref().err().into_iter().flatten() {
            writeln!(out, "{path}: bad: {fault}")?;
            fault
                .program_remedy()
                .iter()
                .try_for_each(|remedy| writeln!(out, "  help: {remedy}"))?;
        }
    }
    let bad = verdicts.iter().filter(|verdict| verdict.outcome.is_err()).count();
    writeln!(out, "{} ok, {bad} bad", verdicts.len() - bad)
}

#[derive(Serialize)]
struct VerdictJson {
    file: String,
    ok: bool,
    /// `None` if the file is bad.
    format: Option<&'static str>,
    records: Option<usize>,
    problems: Vec<ProblemJson>,
}

#[derive(Serialize)]
struct ProblemJson {
    message: String,
    offset: Option<u64>,
    remedy: Option<String>,
}

pub(crate) fn json(verdicts: &[Verdict], out: &mut dyn Write) -> io::Result<()> {
    let problem = |fault: &Error| ProblemJson {
        message: fault.to_string(),
        offset: fault.offset(),
        remedy: fault.program_remedy().map(Into::into),
    };
    let files = verdicts.iter().map(|Verdict { path, outcome }| {
        let (format, records) = outcome.as_ref().ok().copied().unzip();
        let problems = outcome.as_ref().err().into_iter().flatten().map(problem).collect();
        VerdictJson {
            file: path.display().to_string(),
            ok: outcome.is_ok(),
            format,
            records,
            problems,
        }
    });
    write_json(out, &Vec::from_iter(files))
}
