//! Which indexed version to write.
//!
//! The aim is a file that the inputs' own compiler reads, so the oldest version that it may have.
//! For clang's front-end profiles the version must also lie in the compiler's `HashGroup`, or
//! functions are silently lost. Where a raw version spans two groups, the hashes give a hint.

use std::collections::BTreeSet;

use super::version::{HashGroup, IndexedVersion, LlvmRelease};
use crate::profile::{Flags, Origin, Profile};
use crate::warning::Warning;

/// Each digest with clear top bits makes an older clang 16 times less likely. This many settle it.
const CONCLUSIVE_DIGESTS: usize = 5;

/// The version for `profile`, before any rise that its data needs, and what the user should know.
pub(super) fn choose(
    profile: &Profile,
    requested: Option<IndexedVersion>,
) -> (IndexedVersion, Option<Warning>) {
    let origins = &profile.contents.origins;
    // Text says nothing about its compiler, so other inputs speak for it.
    let mut candidates: Vec<Vec<IndexedVersion>> = origins.iter().filter_map(versions_of).collect();
    let is_from_text = candidates.is_empty();
    let oldest =
        candidates.iter().map(|versions| versions[0]).min().unwrap_or(IndexedVersion::DEFAULT);
    let writable = |version: IndexedVersion| {
        IndexedVersion::writable().find(|&w| w >= version).unwrap_or(version)
    };
    let hashes = (!profile.flags().has(Flags::IR)).then(|| Hashes::of(profile));
    let Some(hashes) = hashes.filter(|hashes| hashes.may_be_for_clang() && !origins.is_empty())
    else {
        return (requested.unwrap_or(writable(oldest)), None);
    };
    if is_from_text {
        candidates.push(IndexedVersion::writable().collect());
    }

    let guesses: Vec<Guess> = candidates.iter().map(|versions| hashes.guess(versions)).collect();
    let newest_group = guesses.iter().map(|guess| group(guess.version)).max();
    let in_newest = guesses.iter().filter(|guess| Some(group(guess.version)) == newest_group);
    let mut inferred = in_newest.map(|guess| guess.version).min().unwrap_or(oldest);
    if is_from_text {
        inferred = inferred.max(IndexedVersion::DEFAULT);
    }
    let version = requested.unwrap_or(writable(inferred));
    let written = format!("indexed version {version} ({})", version.releases());

    let message = if let Some(other) =
        guesses.iter().find(|guess| !guess.groups.contains(&group(version)))
    {
        format!(
            "writing {written}, but front-end data among the inputs has the function hashes of version {} \
             ({}); clang will silently ignore some of its functions, though llvm-cov will not. Name the \
             compiler that made it with --llvm N",
            other.version,
            other.version.releases()
        )
    } else if hashes.has_both_forms {
        "some functions are here twice, as hashed before LLVM 22 and since; clang uses only one of each. \
         Merge each compiler's profiles apart, with --llvm N"
            .to_owned()
    } else if requested.is_none() && guesses.iter().any(|guess| !guess.is_sure) {
        format!(
            "the inputs do not tell for sure which LLVM made them; writing {written}, the likeliest. With \
             another, clang refuses the file or silently ignores some functions: name yours with --llvm N"
        )
    } else {
        return (version, None);
    };
    (version, Some(Warning::new(message)))
}

/// Whether all of the profile comes from releases before `release`.
pub(super) fn predates(profile: &Profile, release: LlvmRelease) -> bool {
    let is_older = |origin| {
        versions_of(origin)
            .is_some_and(|versions| versions.iter().all(|&v| v < release.indexed_version()))
    };
    let origins = &profile.contents.origins;
    !origins.is_empty() && origins.iter().all(is_older)
}

/// The versions that the compiler behind an input may read as its own, oldest first.
fn versions_of(origin: &Origin) -> Option<Vec<IndexedVersion>> {
    match *origin {
        Origin::Raw(version) => Some(version.indexed_versions().collect()),
        Origin::Indexed(version) => Some(vec![version]),
        Origin::Text => None,
    }
}

fn group(version: IndexedVersion) -> HashGroup {
    version.spec().hash_group
}

struct Guess {
    version: IndexedVersion,
    /// The groups under which the data probably applies.
    groups: BTreeSet<HashGroup>,
    is_sure: bool,
}

/// Clang packs up to ten 6-bit codes for a function's statements into its hash, and takes a digest
/// if there are more. Only digests differ between the last two groups.
#[derive(Default)]
struct Hashes {
    has_top_bits: bool,
    /// Distinct digests whose top four bits are clear, up to `CONCLUSIVE_DIGESTS`.
    clear_digests: BTreeSet<u64>,
    /// Whether a hash has all ten codes, which one digest in a thousand resembles.
    has_doubtful: bool,
    has_both_forms: bool,
    has_rust: bool,
    is_empty: bool,
}

impl Hashes {
    fn of(profile: &Profile) -> Hashes {
        const LOW_BITS: u64 = u64::MAX >> 4;
        let mut hashes =
            Hashes { is_empty: profile.contents.records.is_empty(), ..Hashes::default() };
        for record in profile.records() {
            let hash = u64::from(record.function_hash());
            if record.name().bytes().starts_with(b"_R") {
                hashes.has_rust = true;
            } else if hash > LOW_BITS {
                hashes.has_top_bits = true;
            } else if is_packed(hash) {
                hashes.has_doubtful |= hash >> 54 != 0;
            } else if hashes.clear_digests.len() < CONCLUSIVE_DIGESTS {
                hashes.clear_digests.insert(hash);
            }
        }
        if hashes.has_top_bits {
            let records =
                profile.records().filter(|record| !record.name().bytes().starts_with(b"_R"));
            let (whole, cut): (Vec<_>, Vec<_>) = records
                .map(|record| (record.data.name, u64::from(record.function_hash())))
                .partition(|&(_, hash)| hash > LOW_BITS);
            let cut = BTreeSet::from_iter(cut);
            hashes.has_both_forms =
                whole.iter().any(|&(name, hash)| cut.contains(&(name, hash & LOW_BITS)));
        }
        hashes
    }

    fn is_conclusively_cleared(&self) -> bool {
        !self.has_top_bits && self.clear_digests.len() == CONCLUSIVE_DIGESTS
    }

    /// rustc's coverage has hashes of its own, and only llvm-cov reads it, whatever the version.
    fn may_be_for_clang(&self) -> bool {
        !self.is_empty && (!self.has_rust || self.is_conclusively_cleared())
    }

    fn guess(&self, versions: &[IndexedVersion]) -> Guess {
        let is_cleared = |&version: &IndexedVersion| group(version) == HashGroup::TopBitsCleared;
        let (cleared, whole): (Vec<_>, Vec<_>) = versions.iter().copied().partition(is_cleared);
        let groups = |versions: &[IndexedVersion]| {
            versions.iter().copied().map(group).collect::<BTreeSet<_>>()
        };
        let Some(&newest_whole) = whole.last() else {
            return Guess { version: cleared[0], groups: groups(&cleared), is_sure: true };
        };
        let version =
            *whole.iter().find(|&&v| group(v) == group(newest_whole)).unwrap_or(&newest_whole);
        if cleared.is_empty() || self.has_top_bits {
            Guess { version, groups: groups(&whole), is_sure: groups(&whole).len() == 1 }
        } else if self.clear_digests.is_empty() {
            Guess { version, groups: groups(versions), is_sure: !self.has_doubtful }
        } else {
            Guess {
                version: cleared[0],
                groups: groups(&cleared),
                is_sure: self.is_conclusively_cleared(),
            }
        }
    }
}

/// Whether `hash` is a row of statement codes, which run from 1 to 32.
fn is_packed(hash: u64) -> bool {
    let rests =
        std::iter::successors(Some(hash), |rest| Some(rest >> 6)).take_while(|&rest| rest != 0);
    rests.map(|rest| rest % 64).all(|code| (1..=32).contains(&code))
}
