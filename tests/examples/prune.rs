//! Lists a profile's hot functions with their call targets, and saves it without the named functions.
//!
//! usage: prune INPUT OUTPUT [NAME...]

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use pgokit::{Limits, Profile, ValueKind, WriteOptions};

fn list_hot_functions(profile: &Profile) {
    let threshold = profile.summary().hot_threshold().max(1);
    for record in profile.records().filter(|record| !record.is_context_sensitive()) {
        let hottest = record.counters().iter().copied().max().unwrap_or(0);
        if hottest < threshold {
            continue;
        }
        println!("{}: {hottest}", record.name());
        for calls in record.value_sites(ValueKind::CallTarget).flatten() {
            match profile.lookup(calls.value().into()).next() {
                Some(target) => println!("  calls {}: {}", target.name(), calls.count()),
                None => println!("  calls an unknown function: {}", calls.count()),
            }
        }
    }
}

fn prune(input: &str, output: &str, names: &[String]) -> Result<(), Box<dyn Error>> {
    let file = fs::read(input).map_err(|error| format!("{input}: {error}"))?;
    let (mut profile, mut warnings) = Profile::parse_with(&file, &Limits::default())
        .map_err(|error| format!("{input}: {error}"))?;
    list_hot_functions(&profile);

    let is_missing = |name: &&String| profile.lookup_name(name.as_bytes()).next().is_none();
    if let Some(name) = names.iter().find(is_missing) {
        return Err(format!("{input} has no function {name}").into());
    }
    profile.retain(|record| !names.iter().any(|name| name.as_bytes() == record.name().bytes()));

    // The profile knows which compiler made it, so this is a version that the compiler reads.
    let mut pruned = Vec::new();
    warnings.extend(profile.write(&mut pruned, &WriteOptions::indexed())?);
    warnings.iter().for_each(|warning| eprintln!("{warning}"));
    Ok(fs::write(output, pruned).map_err(|error| format!("{output}: {error}"))?)
}

fn main() -> ExitCode {
    let outcome = match &Vec::from_iter(env::args())[..] {
        [_, input, output, names @ ..] => prune(input, output, names),
        _ => Err("give INPUT OUTPUT [NAME...]".into()),
    };
    outcome
        .inspect_err(|error| eprintln!("prune: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
