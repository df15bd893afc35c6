//! Giving functions and vtables new names, and every GUID that refers to them.

mod draft;
mod rules;
mod successors;

pub(crate) use draft::Draft;
pub(crate) use rules::{PathMap, Replacement, Rules};
pub(crate) use successors::Successors;

use crate::error::{Error, Result, quoted};
use crate::guid::Guid;
use crate::merge::ProfileBuilder;
use crate::names::Name;
use crate::profile::Profile;
use crate::warning::Warning;

/// An old name and its new one.
pub(crate) type Change = (Vec<u8>, Vec<u8>);

/// What `rules` do to `names`, sorted.
pub(crate) fn changes<'a>(
    names: impl Iterator<Item = &'a [u8]>,
    rules: &Rules,
) -> Result<Vec<Change>> {
    let change = |old: &[u8]| rules.apply(old).map(|new| (old.to_vec(), new));
    let mut changes = Vec::from_iter(names.filter_map(change));
    changes.sort_unstable();
    changes.dedup();
    match changes.iter().find(|(_, new)| new.is_empty()) {
        Some((old, _)) => Err(Error::invalid_input(format!("nothing is left of {}", quoted(old)))
            .help("narrow the pattern; `merge --no-function` is the way to drop functions")),
        None => Ok(changes),
    }
}

/// The new name for `old` among sorted `changes`.
pub(crate) fn new_name<'a>(changes: &'a [Change], old: &[u8]) -> Option<&'a [u8]> {
    let at = changes.binary_search_by(|change| change.0.as_slice().cmp(old)).ok()?;
    Some(&changes[at].1)
}

/// Makes sorted `changes`. Records that end up with one name and hash are summed.
pub(crate) fn rename(profile: &Profile, changes: &[Change]) -> Result<(Profile, Vec<Warning>)> {
    let mut successors = Successors::default();
    for (old, new) in changes {
        successors.insert(Guid::of(old), [Guid::of(new)]);
    }
    let renamed = |name: Name<'_>| new_name(changes, name.bytes()).unwrap_or(name.bytes()).to_vec();
    let mut builder = ProfileBuilder::like(profile);
    for record in profile.records() {
        Draft::of(record).following(&successors).add_to(&mut builder, &renamed(record.name()))?;
    }
    for vtable in profile.vtables().iter() {
        builder.add_vtable(&renamed(vtable))?;
    }
    successors.copy_traces(profile, &mut builder);
    Ok(builder.finish())
}
