//! Moving a profile to the names of another build.

use hashbrown::HashMap;

use super::build::Build;
use super::comparison::Comparison;
use super::matching::{Group, Link};
use crate::error::Result;
use crate::guid::Guid;
use crate::merge::ProfileBuilder;
use crate::names::naming::split_name;
use crate::profile::{Profile, Record};
use crate::rename::{Draft, Successors};
use crate::warning::Warning;

/// A compiler promotes a call target only if it has 30% of the calls that are left, so there is
/// no use in splitting one among more look-alikes than this.
const MAX_SUCCESSORS: usize = 3;

/// `comparison` is of `profile` and `build`. Records that are lost are left out.
pub(crate) fn rebase(
    profile: &Profile,
    build: &Build,
    comparison: &Comparison<'_>,
) -> Result<(Profile, Vec<Warning>)> {
    let (checked, unchecked): (Vec<_>, Vec<_>) =
        profile.records().partition(|record| (comparison.checks)(record.function_hash()));
    let mut builder = ProfileBuilder::like(profile);
    // They identify the programs that were trained.
    builder.contents.binary_ids.clear();
    let mut successors = function_successors(comparison);
    follow_vtables(profile, build, comparison, &mut successors, &mut builder)?;

    let carried = || comparison.matching.groups.iter().filter(|&group| comparison.carries(group));
    let (sums, mut warnings) = sum_groups(profile, carried(), &checked)?;
    let mut sums = sums.records();
    for group in carried() {
        let record = match group.old {
            &[only] => checked[only as usize],
            _ => sums.next().expect("each such group has a sum"),
        };
        let draft = Draft::of(record).following(&successors).divided(group.new.len());
        for &at in group.new {
            draft.add_to(&mut builder, comparison.new[at as usize].name)?;
        }
    }
    // The compiler will check these hashes, which the build does not have.
    for record in unchecked {
        let new = match successors.of(&record.name().guid()) {
            &[only] => build.name_of(only),
            _ => None,
        };
        let name = new.unwrap_or(record.name().bytes());
        Draft::of(record).following(&successors).add_to(&mut builder, name)?;
    }
    successors.copy_traces(profile, &mut builder);
    let (rebased, more_warnings) = builder.finish();
    warnings.extend(more_warnings);
    Ok((rebased, warnings))
}

/// A record for each group that has several, in the groups' order.
fn sum_groups<'g>(
    profile: &Profile,
    groups: impl Iterator<Item = Group<'g>>,
    records: &[Record<'_>],
) -> Result<(Profile, Vec<Warning>)> {
    let mut builder = ProfileBuilder::like(profile);
    for (number, group) in groups.filter(|group| group.old.len() > 1).enumerate() {
        let first = records[group.old[0] as usize].name();
        let label = [format!("{number:010} ").as_bytes(), first.bytes()].concat();
        for &at in group.old {
            Draft::of(records[at as usize]).add_to(&mut builder, &label)?;
        }
    }
    Ok(builder.finish())
}

/// A function whose control flow changed is still the one that gets called.
fn function_successors(comparison: &Comparison<'_>) -> Successors {
    let mut successors = Successors::default();
    for group in comparison.matching.groups.iter().filter(|group| group.new.len() <= MAX_SUCCESSORS)
    {
        for &at in group.old {
            let new = group.new.iter().map(|&at| comparison.new[at as usize].guid);
            successors.insert(comparison.old[at as usize].guid, new);
        }
    }
    successors
}

/// Most profiles have only the GUIDs of vtables, so the old names are made from the new ones.
fn follow_vtables(
    profile: &Profile,
    build: &Build,
    comparison: &Comparison<'_>,
    successors: &mut Successors,
    builder: &mut ProfileBuilder,
) -> Result<()> {
    let mut old_files: HashMap<&[u8], Vec<&[u8]>> = HashMap::new();
    for (old, new) in &comparison.matching.places {
        old_files.entry(new).or_default().push(old);
    }
    for vtable in build.vtables.iter() {
        let parts = split_name(vtable.bytes());
        let Some((file, delimiter)) = parts.file else { continue };
        for old_file in old_files.get(file).into_iter().flatten() {
            let old = [old_file, &[delimiter.byte()][..], parts.symbol].concat();
            successors.insert(Guid::of(&old), [vtable.guid()]);
        }
    }
    for vtable in profile.vtables().iter() {
        let new = build.vtables.lookup(successors.of(&vtable.guid())[0]).next();
        builder.add_vtable(new.unwrap_or(vtable).bytes())?;
    }
    Ok(())
}

/// The renaming that rebases a sample profile.
pub(crate) fn sample_changes<'a>(comparison: &Comparison<'a>) -> HashMap<Guid, &'a [u8]> {
    let mut changes = HashMap::new();
    for group in comparison.matching.groups.iter() {
        let &[new] = group.new else { continue };
        for old in group.old.iter().map(|&at| &comparison.old[at as usize]) {
            // A name that is only mentioned has no checksum, and no samples to misplace.
            if group.link != Link::Changed || old.shape.hash.is_none() {
                changes.entry(old.guid).or_insert(comparison.new[new as usize].name);
            }
        }
    }
    changes
}
