//! Checking that profiles are sound.

use std::path::PathBuf;

use crate::base::error::Error;
use crate::base::limits::Limits;
use crate::base::parallel;
use crate::host::{Host, Result, progress};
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
    Ok(parallel::map(inputs, |input| {
        let mut bytes = Vec::new();
        let read = input.read_into(&mut bytes).map_err(|error| vec![error.into()]);
        let outcome = read.and_then(|()| examine(&bytes, &host.limits));
        progress::step();
        Verdict { path: input.path, outcome }
    }))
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
