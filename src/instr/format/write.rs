//! What to write of a profile, in which form, and whether that form can hold it.
//!
//! The version should give a file that the inputs' own compiler reads, so the oldest version that it may have.
//! For clang's front-end profiles the version must also lie in the compiler's `HashGroup`, or
//! functions are silently lost. Where a raw version spans two groups, the hashes give a hint.

use std::collections::BTreeSet;
use std::io::Write;

use super::selection::Selection;
use super::{indexed, text};
use crate::base::error::{Error, Result, Warning};
use crate::instr::model::{Origin, Profile, RecordData, ValueKind};
use crate::instr::version::{
    BitmapForm, Flags, HashGroup, IndexedSpec, IndexedVersion, LlvmRelease, MODES,
    SINGLE_BYTE_IN_TEXT, Trailer,
};

#[derive(Clone, Copy, Debug)]
enum Target {
    Text,
    InputsCompiler,
    Version(IndexedVersion),
    Release(LlvmRelease),
}

/// How [`Profile::write`] writes.
///
/// ```
/// use pgokit::{LlvmRelease, Profile, WriteOptions};
/// let profile = Profile::parse(b":ir\nmain\n42\n1\n10\n")?;
/// let mut for_clang_16 = Vec::new();
/// profile.write(&mut for_clang_16, &WriteOptions::for_llvm(LlvmRelease::new(16)?).sparse(true))?;
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct WriteOptions {
    target: Target,
    is_sparse: bool,
    is_lossy: bool,
    keeps_vtable_names: Option<bool>,
}

impl WriteOptions {
    fn new(target: Target) -> WriteOptions {
        WriteOptions { target, is_sparse: false, is_lossy: false, keeps_vtable_names: None }
    }

    /// The indexed form, in a version that the compiler behind the profile's inputs reads.
    pub fn indexed() -> WriteOptions {
        WriteOptions::new(Target::InputsCompiler)
    }

    /// The indexed form, in this version.
    pub fn indexed_version(version: IndexedVersion) -> WriteOptions {
        WriteOptions::new(Target::Version(version))
    }

    /// The indexed form, as this release writes it.
    pub fn for_llvm(release: LlvmRelease) -> WriteOptions {
        WriteOptions::new(Target::Release(release))
    }

    /// The text form.
    pub fn text() -> WriteOptions {
        WriteOptions::new(Target::Text)
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.target, Target::Text)
    }

    /// Leaves out the functions that never ran. For coverage only: to PGO they say "cold".
    #[must_use]
    pub fn sparse(self, is_sparse: bool) -> WriteOptions {
        WriteOptions { is_sparse, ..self }
    }

    /// Drops, with a warning, what the version cannot hold, instead of failing.
    #[must_use]
    pub fn lossy(self, is_lossy: bool) -> WriteOptions {
        WriteOptions { is_lossy, ..self }
    }

    /// Whether to write the names of vtables. Compilers need only the GUIDs, so by default the
    /// names are left out if all came from raw files, as llvm-profdata does, and otherwise kept.
    #[must_use]
    pub fn vtable_names(self, keeps_vtable_names: bool) -> WriteOptions {
        WriteOptions { keeps_vtable_names: Some(keeps_vtable_names), ..self }
    }
}

impl Profile {
    /// Writes the profile, and returns what its user should know about the result.
    ///
    /// # Errors
    /// If `out` fails, or if the chosen form cannot hold the data; then nothing was written.
    pub fn write(
        &self,
        mut out: impl Write,
        options: &WriteOptions,
    ) -> Result<Vec<Warning>, Error> {
        self.write_to(&mut out, options)
    }

    fn write_text(
        &self,
        selection: &Selection<'_>,
        needs: &Needs,
        out: &mut dyn Write,
    ) -> Result<Vec<Warning>> {
        let flags = self.flags();
        let lacks_single_byte =
            flags.has(Flags::SINGLE_BYTE) && predates(self, SINGLE_BYTE_IN_TEXT);
        text::write(
            selection,
            if lacks_single_byte { flags.without(Flags::SINGLE_BYTE) } else { flags },
            out,
        )?;
        let lost = named(&[
            (needs.uniformity, "GPU uniformity bits"),
            (flags.has(Flags::FUNCTION_ENTRY_ONLY), "mark of function-entry coverage"),
            (lacks_single_byte, "mark of single-byte coverage, in the inputs' own LLVM"),
        ]);
        let message = format!("the text form has no place for the {}", lost.join(" or the "));
        Ok((!lost.is_empty()).then(|| Warning::new(message)).into_iter().collect())
    }

    fn write_to(&self, out: &mut dyn Write, options: &WriteOptions) -> Result<Vec<Warning>> {
        let by_default = self.contents.has_given_vtables || !self.is_from_raw_files();
        let keeps_vtable_names = options.keeps_vtable_names.unwrap_or(by_default);
        let selection = Selection::new(self, options.is_sparse, keeps_vtable_names);
        let needs = Needs::of(&selection);
        let requested = match options.target {
            Target::Text => return self.write_text(&selection, &needs, out),
            Target::InputsCompiler => None,
            Target::Version(version) => Some(version),
            Target::Release(release) => Some(release.indexed_version()),
        };
        let (mut version, warning) = choose(self, requested);
        let mut warnings = Vec::from_iter(warning);
        if requested.is_none() {
            let holds_all = |&newer: &IndexedVersion| {
                newer >= version && needs.unmet_by(newer.spec()).is_empty()
            };
            version = IndexedVersion::writable().find(holds_all).unwrap_or(version);
        }
        let spec = version.spec();
        let mut lost = needs.unmet_by(spec);
        let mut flags = self.flags();
        if !spec.has(Trailer::Traces) {
            flags = flags.without(Flags::TEMPORAL);
        }
        let mut target = format!("indexed version {version} ({})", version.releases());
        if let Target::Release(release) = options.target {
            target = format!("a profile for LLVM {release} (indexed version {version})");
            for (mode, _, name) in MODES
                .into_iter()
                .filter(|&(mode, since, _)| self.flags().has(mode) && release < since)
            {
                lost.push(name);
                flags = flags.without(mode);
            }
        }
        if !lost.is_empty() {
            let cause = format!("{target} cannot hold the {}", lost.join(" or the "));
            if !options.is_lossy {
                return Err(Error::incompatible(cause).help_each(
                    "write for a newer LLVM, or allow a lossy write",
                    "write for a newer LLVM, or drop that data with --lossy",
                ));
            }
            let is_misread = flags != self.flags() && flags | Flags::TEMPORAL != self.flags();
            let effect = if is_misread {
                "; without that mark, a compiler misreads the counters"
            } else {
                ""
            };
            warnings.push(Warning::new(format!("{cause}: dropped{effect}")));
        }
        indexed::write(&selection, spec, flags, out)?;
        Ok(warnings)
    }
}

/// The data that not every form can hold.
#[derive(Default)]
struct Needs {
    bitmaps: bool,
    uniformity: bool,
    vtables: bool,
    traces: bool,
}

impl Needs {
    fn of(selection: &Selection<'_>) -> Needs {
        let contents = &selection.profile.contents;
        let mut needs = Needs {
            vtables: !selection.vtables.is_empty(),
            traces: !contents.traces.is_empty(),
            ..Needs::default()
        };
        for record in selection.records().filter(RecordData::has_extra) {
            needs.bitmaps |= !record.bitmap().is_empty();
            needs.uniformity |= !record.uniformity().is_empty();
            needs.vtables |= !record.site_ids(ValueKind::Vtable).is_empty();
        }
        needs
    }

    fn unmet_by(&self, spec: &IndexedSpec) -> Vec<&'static str> {
        named(&[
            (self.bitmaps && spec.bitmap == BitmapForm::Absent, "MC/DC bitmaps"),
            (self.uniformity && spec.bitmap != BitmapForm::Packed, "GPU uniformity bits"),
            (self.vtables && !spec.has(Trailer::VtableNames), "vtable profiles"),
            (self.traces && !spec.has(Trailer::Traces), "temporal traces"),
        ])
    }
}

fn named(conditions: &[(bool, &'static str)]) -> Vec<&'static str> {
    conditions.iter().filter(|(holds, _)| *holds).map(|&(_, name)| name).collect()
}

/// Each digest with clear top bits makes an older clang 16 times less likely. This many settle it.
const CONCLUSIVE_DIGESTS: usize = 5;

/// The version for `profile`, before any rise that its data needs, and what the user should know.
fn choose(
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
fn predates(profile: &Profile, release: LlvmRelease) -> bool {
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
pub(crate) fn is_packed(hash: u64) -> bool {
    let rests =
        std::iter::successors(Some(hash), |rest| Some(rest >> 6)).take_while(|&rest| rest != 0);
    rests.map(|rest| rest % 64).all(|code| (1..=32).contains(&code))
}
