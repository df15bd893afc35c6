//! Subtracting and intersecting profiles, counter by counter.

use hashbrown::HashMap;

use super::function::Fingerprint;
use crate::base::error::{Error, Result, Warning, quoted};
use crate::instr::edit::Draft;
use crate::instr::merge::ProfileBuilder;
use crate::instr::model::{Profile, Pseudo, Record, ValueCount};
use crate::instr::version::Flags;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Subtract,
    /// Subtracts as if the second profile's counts, where not zero, were endless.
    Exclude,
    Intersect,
}

impl Operation {
    fn count(self, a: u64, b: u64) -> u64 {
        match self {
            Operation::Subtract => a.saturating_sub(b),
            Operation::Exclude => a * u64::from(b == 0),
            Operation::Intersect => a.min(b),
        }
    }

    fn bits(self, a: u8, b: u8) -> u8 {
        if self == Operation::Intersect { a & b } else { a & !b }
    }

    fn records<'a>(self, a: Record<'a>, b: Record<'a>) -> Draft<'a> {
        // A pseudo count is no number to work with.
        match (Pseudo::of(a.counters()), Pseudo::of(b.counters())) {
            (None, None) => {}
            (Some(_), None) if self == Operation::Intersect => return Draft::of(b),
            _ => return Draft::of(a),
        }
        let (mut draft, other) = (Draft::of(a), Draft::of(b));
        for (count, &other) in draft.counters.iter_mut().zip(&other.counters) {
            *count = self.count(*count, other);
        }
        let other_bytes = other.bitmap.iter().copied().chain(std::iter::repeat(0));
        for (byte, other) in draft.bitmap.iter_mut().zip(other_bytes) {
            *byte = self.bits(*byte, other);
        }
        for sites in draft.sites.chunk_by_mut(|a, b| a.0 == b.0) {
            let mut others = b.value_sites(sites[0].0);
            for (_, site) in sites {
                self.sites(site, others.next().unwrap_or_default());
            }
        }
        draft
    }

    /// A value that repeats, as unknown targets do, is paired largest with largest.
    fn sites(self, site: &mut Vec<ValueCount>, other: &[ValueCount]) {
        let mut counts: HashMap<u64, Vec<u64>> = HashMap::new();
        for entry in other.iter().rev() {
            counts.entry(entry.value).or_default().push(entry.count);
        }
        site.retain_mut(|entry| {
            let other = counts.get_mut(&entry.value).and_then(Vec::pop);
            entry.count = self.count(entry.count, other.unwrap_or(0));
            entry.count > 0
        });
    }
}

/// Fails unless the counters of both profiles mean the same.
fn check_alike(a: &Profile, b: &Profile) -> Result<()> {
    let modes = [
        (Flags::IR, "is an IR profile"),
        (Flags::SINGLE_BYTE, "has single-byte coverage"),
        (Flags::FUNCTION_ENTRY_ONLY, "counts only function entries"),
        (Flags::ENTRY_FIRST, "counts the entry block first"),
        (Flags::LOOP_ENTRIES, "counts loop entries"),
    ];
    let both_have_data = a.records().len() > 0 && b.records().len() > 0;
    match modes.iter().find(|(mode, _)| a.flags().has(*mode) != b.flags().has(*mode)) {
        Some((mode, description)) if both_have_data => {
            let which = if a.flags().has(*mode) { "first" } else { "second" };
            Err(Error::incompatible(format!("only the {which} of the two {description}"))
                .help("their counters mean different things; build both with the same flags"))
        }
        _ => Ok(()),
    }
}

/// The result has no temporal traces, which are not counts.
pub(crate) fn combine(
    a: &Profile,
    b: &Profile,
    operation: Operation,
) -> Result<(Profile, Vec<Warning>)> {
    check_alike(a, b)?;
    let mut builder = ProfileBuilder::of_same_kind(a);
    builder.contents.flags = a.flags().without(Flags::TEMPORAL);
    builder.contents.vtables = a.vtables().clone();
    let mut others = b.records().peekable();
    let (mut shared, mut changed) = (0, Vec::new());
    for record in a.records() {
        let name = record.name().bytes();
        // Both profiles are sorted by name and hash.
        let key = (name, record.function_hash());
        while others.next_if(|other| (other.name().bytes(), other.function_hash()) < key).is_some()
        {
        }
        let is_same = |other: &&Record| {
            other.name().bytes() == name && Fingerprint::of(**other) == Fingerprint::of(record)
        };
        if let Some(&other) = others.peek().filter(is_same) {
            shared += 1;
            operation.records(record, other).add_to(&mut builder, name)?;
            continue;
        }
        changed.extend(b.lookup(record.name().guid()).next().map(|_| name));
        if operation != Operation::Intersect {
            Draft::of(record).add_to(&mut builder, name)?;
        }
    }
    let (profile, mut warnings) = builder.finish();
    if let Some(example) = changed.first() {
        warnings.push(Warning::new(format!(
            "functions with other control flow in the second profile count as absent from it: {}, \
             such as {}",
            changed.len(),
            quoted(example)
        )));
    } else if shared == 0 {
        warnings.push(Warning::new(
            "the profiles have no function in common; `pgokit rebase` brings one to the other's names",
        ));
    }
    Ok((profile, warnings))
}
