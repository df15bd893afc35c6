//! Moving a profile to the names of another build.

use hashbrown::HashMap;

use super::check::MinFit;
use crate::base::error::{Error, Result, Warning};
use crate::compare::matching::{Group, Relation};
use crate::compare::{AnyProfile, Build, Cause, Evidence, Fate, Fit, percent};
use crate::instr::edit::{Draft, Successors};
use crate::instr::merge::ProfileBuilder;
use crate::instr::model::{Profile, Record};
use crate::names::Guid;
use crate::names::naming::split_name;

/// A compiler promotes a call target only if it has 30% of the calls that are left, so there is
/// no use in splitting one among more look-alikes than this.
const MAX_SUCCESSORS: usize = 3;

/// Fails unless the build has the hashes that a rebase of `profile` needs.
pub(crate) fn check_build(profile: &AnyProfile, build: &Build) -> Result<()> {
    if matches!(profile, AnyProfile::Samples(_)) || build.evidence() == Evidence::Hashes {
        return Ok(());
    }
    Err(Error::invalid_input("this build is not instrumented, so its function hashes are unknown")
        .help("build it with the flags that the profile was trained with; it need not run"))
}

pub(crate) fn warning_about_guids(fit: &Fit<'_>) -> Option<Warning> {
    (fit.tally(|fate| fate == Fate::Lost(Cause::Unnamed)).functions > 0).then(|| {
        Warning::new("a function that has only a GUID cannot be followed to a new name")
            .help("first `pgokit rename --names-from` the binary that was profiled")
    })
}

/// Fails if a rebase would keep nothing, or less than `min_fit`.
pub(crate) fn check_fit(fit: &Fit<'_>, min_fit: Option<MinFit>) -> Result<()> {
    let (kept, all) = (fit.tally(|fate| !fate.is_lost()), fit.tally(|_| true));
    let cause = match min_fit {
        _ if kept.functions == 0 => "no function of the profile fits one of the build".into(),
        Some(least) if !least.is_met(kept, all) => {
            format!("{} of the counts can be kept, below {least}", percent(kept.share_of(all)))
        }
        _ => return Ok(()),
    };
    Err(Error::incompatible(cause).help("`pgokit check` says why"))
}

/// `fit` is that of `profile` to `build`.
pub(crate) fn rebase(
    profile: &AnyProfile,
    build: &Build,
    fit: &Fit<'_>,
) -> Result<(AnyProfile, Vec<Warning>)> {
    match profile {
        AnyProfile::Counters(counters) => {
            let (rebased, warnings) = rebase_records(counters, build, fit)?;
            Ok((AnyProfile::Counters(rebased.into()), warnings))
        }
        AnyProfile::Samples(samples) => {
            let (mut rebased, changes) = (samples.clone(), sample_changes(fit));
            let added = rebased.rename(|name| changes.get(&name.guid).map(|new| new.to_vec()))?;
            let warnings = rebased.describe(&added);
            Ok((AnyProfile::Samples(rebased), warnings))
        }
    }
}

/// Records that are lost are left out.
fn rebase_records(
    profile: &Profile,
    build: &Build,
    fit: &Fit<'_>,
) -> Result<(Profile, Vec<Warning>)> {
    let (checked, unchecked): (Vec<_>, Vec<_>) =
        profile.records().partition(|record| (fit.checks)(record.function_hash()));
    let mut builder = ProfileBuilder::of_same_kind(profile);
    // They identify the programs that were trained.
    builder.contents.binary_ids.clear();
    let mut successors = function_successors(fit);
    follow_vtables(profile, build, fit, &mut successors, &mut builder)?;

    let carried = || fit.matching.groups.iter().filter(|&group| fit.carries(group));
    let (sums, mut warnings) = sum_groups(profile, carried(), &checked)?;
    let mut sums = sums.records();
    for group in carried() {
        let record = match group.old {
            &[only] => checked[only as usize],
            _ => sums.next().expect("each such group has a sum"),
        };
        let draft = Draft::of(record).following(&successors).divided(group.new.len());
        for &at in group.new {
            draft.add_to(&mut builder, fit.new[at as usize].name)?;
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
    let mut builder = ProfileBuilder::of_same_kind(profile);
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
fn function_successors(fit: &Fit<'_>) -> Successors {
    let mut successors = Successors::default();
    for group in fit.matching.groups.iter().filter(|group| group.new.len() <= MAX_SUCCESSORS) {
        for &at in group.old {
            let new = group.new.iter().map(|&at| fit.new[at as usize].guid);
            successors.insert(fit.old[at as usize].guid, new);
        }
    }
    successors
}

/// Most profiles have only the GUIDs of vtables, so the old names are made from the new ones.
fn follow_vtables(
    profile: &Profile,
    build: &Build,
    fit: &Fit<'_>,
    successors: &mut Successors,
    builder: &mut ProfileBuilder,
) -> Result<()> {
    let mut old_files: HashMap<&[u8], Vec<&[u8]>> = HashMap::new();
    for (old, new) in &fit.matching.places {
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
fn sample_changes<'a>(fit: &Fit<'a>) -> HashMap<Guid, &'a [u8]> {
    let mut changes = HashMap::new();
    for group in fit.matching.groups.iter() {
        let &[new] = group.new else { continue };
        for old in group.old.iter().map(|&at| &fit.old[at as usize]) {
            // A name that is only mentioned has no checksum, and no samples to misplace.
            if group.relation != Relation::Changed || old.fingerprint.hash.is_none() {
                changes.entry(old.guid).or_insert(fit.new[new as usize].name);
            }
        }
    }
    changes
}
