//! Checking that profiles are sound.

use std::path::PathBuf;

use super::failures::{is_stray, skip_stray};
use crate::base::error::Error;
use crate::base::limits::Limits;
use crate::base::parallel;
use crate::host::{Host, Kind, Result, explain_program, progress};
use crate::instr::format::{self, Form, indexed};
use crate::instr::merge::Source;
use crate::report::verify::Verdict;
use crate::sample;

pub(crate) fn verify(host: &Host, paths: &[PathBuf]) -> Result<Vec<Verdict>> {
    let mut inputs = Vec::new();
    for path in paths {
        inputs.extend(host.profiles(path)?);
    }
    progress::stage("verifying", Some(inputs.len()));
    let examined = parallel::map(inputs, |input| {
        let mut bytes = Vec::new();
        let read = input.read_into(&mut bytes).map_err(|error| vec![error.into()]);
        let outcome = read.and_then(|()| examine(&bytes, &host.limits));
        let is_stray = outcome.as_ref().is_err_and(|faults| is_stray(&input, &bytes, &faults[0]));
        progress::step();
        (Verdict { path: input.path, outcome }, is_stray)
    });
    let mut verdicts = Vec::new();
    for (verdict, is_stray) in examined {
        match &verdict.outcome {
            Err(faults) if is_stray => skip_stray(&verdict.path, &faults[0]),
            _ => verdicts.push(verdict),
        }
    }
    if verdicts.is_empty() {
        return Err(Error::invalid_input("no input files")
            .help("name profiles, or a directory that holds some")
            .into());
    }
    Ok(verdicts)
}

/// A sound file's form and number of records.
fn examine(bytes: &[u8], limits: &Limits) -> Result<(&'static str, usize), Vec<Error>> {
    let one = |error| vec![explain_program(error, bytes)];
    if let Kind::Sample(_) = Kind::of(bytes) {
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
