//! Choosing the indexed version from which a compiler applies all of a profile.
//!
//! By default that is the oldest version that the inputs' own compiler may have. For clang's
//! front-end profiles the version must also lie in the data's `HashGroup`, or functions are silently
//! lost. A newer clang hashes in the older way if it is given an older version, and an older
//! version suits llvm-cov too, so no hash needs to change unless two clangs' data meet.

use std::collections::BTreeSet;

use super::digests::Digests;
use crate::base::error::{Error, Result, Warning};
use crate::instr::model::{Origin, Profile};
use crate::instr::version::HashGroup::{self, LogicalOperators, TopBitsCleared};
use crate::instr::version::{
    DENSE_BITMAPS, Flags, IndexedVersion, LlvmRelease, NEW_IR_HASHES, SEMICOLON_IN_NAMES,
};

#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    InputsCompiler,
    Version(IndexedVersion),
    Release(LlvmRelease),
}

/// What a profile needs before it can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    /// `file;name` becomes `file:name`. Newer compilers look for both, and older ones for the second.
    ColonsInNames,
    /// Digests lose their top four bits.
    ClearedDigests,
}

pub(super) struct Choice {
    /// Before any rise that the data needs.
    pub(super) version: IndexedVersion,
    pub(super) conversion: Option<Conversion>,
    pub(super) warning: Option<Warning>,
}

pub(super) struct Request {
    pub(super) target: Target,
    pub(super) is_lossy: bool,
    /// The profile is for llvm-cov, which reads hashes as they are in any version.
    pub(super) is_for_coverage: bool,
    /// Asked only where the data fits several releases.
    pub(super) installed_release: fn() -> Option<LlvmRelease>,
}

impl Request {
    fn version(&self) -> Option<IndexedVersion> {
        match self.target {
            Target::InputsCompiler => None,
            Target::Version(version) => Some(version),
            Target::Release(release) => Some(release.indexed_version()),
        }
    }

    pub(super) fn choose(&self, profile: &Profile) -> Result<Choice> {
        let origins = &profile.contents.origins;
        let compilers = Compilers(origins.iter().filter_map(versions_of).collect());
        let version =
            self.version().unwrap_or(compilers.oldest().max(IndexedVersion::OLDEST_WRITABLE));
        let plain = Choice { version, conversion: None, warning: None };
        if profile.contents.records.is_empty() || (origins.is_empty() && self.version().is_some()) {
            Ok(plain)
        } else if profile.flags().has(Flags::IR) {
            self.for_ir(profile, &compilers, plain)
        } else {
            let sides = compilers.around(DENSE_BITMAPS);
            self.for_bitmaps(profile, sides, self.for_front_end(profile, compilers, plain)?)
        }
    }

    /// llvm-cov takes the meaning of an MC/DC bitmap from the profile's version.
    fn for_bitmaps(
        &self,
        profile: &Profile,
        [has_old, has_new]: [bool; 2],
        mut choice: Choice,
    ) -> Result<Choice> {
        let dense = DENSE_BITMAPS.indexed_version();
        let Some(sparse) = dense.and_older().nth(1) else { return Ok(choice) };
        let is_misread =
            (has_old && choice.version >= dense) || (has_new && choice.version == sparse);
        if !is_misread
            || matches!(self.target, Target::Version(_))
            || profile.records().all(|it| it.bitmap().is_empty())
        {
            return Ok(choice);
        }
        if has_new {
            let cause = format!(
                "LLVM {DENSE_BITMAPS} changed the meaning of MC/DC bitmaps, and under indexed version {} \
                 llvm-cov would misread those of some inputs",
                choice.version
            );
            if !self.is_lossy {
                return Err(Error::incompatible(cause).help_each(
                    "write each compiler's inputs for that compiler, or allow a lossy write",
                    "merge each compiler's inputs apart, or give them to `pgokit cov`; --lossy goes on",
                ));
            }
            choice.warning = Some(Warning::new(cause));
        } else {
            choice.version = sparse;
        }
        Ok(choice)
    }

    fn for_ir(
        &self,
        profile: &Profile,
        compilers: &Compilers,
        mut choice: Choice,
    ) -> Result<Choice> {
        let is_named = matches!(self.target, Target::Release(_));
        let [has_old_names, has_new_names] = compilers.around(SEMICOLON_IN_NAMES);
        let is_for_old = choice.version < SEMICOLON_IN_NAMES.indexed_version();
        let may_have_both =
            (has_old_names && has_new_names) || profile.contents.origins.contains(&Origin::Text);
        if (is_for_old && (is_named || has_new_names)) || (may_have_both && has_both_names(profile))
        {
            choice.conversion = Some(Conversion::ColonsInNames);
        }
        // An indexed file may have been written for an older compiler, so only raw files tell.
        let raw = profile.contents.origins.iter().filter(|origin| matches!(origin, Origin::Raw(_)));
        let [has_old, has_new] =
            Compilers(raw.filter_map(versions_of).collect()).around(NEW_IR_HASHES);
        let is_for_old = choice.version < NEW_IR_HASHES.indexed_version();
        if is_named && (if is_for_old { has_new } else { has_old }) {
            choice.warning = Some(self.tolerate(format!(
                "LLVM {NEW_IR_HASHES} changed the hashes of IR functions, and the inputs come from \
                 the other side of that change, so the compiler would use none of them"
            ))?);
        }
        Ok(choice)
    }

    fn for_front_end(
        &self,
        profile: &Profile,
        compilers: Compilers,
        plain: Choice,
    ) -> Result<Choice> {
        let (digests, has_rust) = Digests::of(profile);
        // rustc's front-end profiles serve only llvm-cov, but clang may use its own part of one.
        if has_rust && (digests != Digests::Clear || self.version().is_some()) {
            return Ok(plain);
        }
        let data = FrontEndData::new(compilers, digests, profile);
        let fitting = data.fitting_groups();
        let (fits, asked) =
            (|version: IndexedVersion| fitting.contains(&group(version)), plain.version);
        let chosen = match self.target {
            Target::InputsCompiler => data.likeliest(&fitting, self.installed_release),
            Target::Version(version) => {
                let is_as_read = data.compilers.0 == [[version]];
                (fits(version) || is_as_read).then(|| (version, data.doubt_about(version)))
            }
            Target::Release(_) => {
                let newest = asked.and_older().find(|&version| fits(version));
                newest.map(|version| (version, data.doubt_about(version)))
            }
        };
        if let Some((version, warning)) = chosen {
            return Ok(Choice { version, warning, ..plain });
        }
        if self.is_for_coverage || has_rust {
            let message =
                "this profile suits llvm-cov, but clang would ignore some of its functions";
            return Ok(Choice { warning: (!has_rust).then(|| Warning::new(message)), ..plain });
        }
        let can_clear =
            data.digests == Digests::Mixed && data.compilers.all_reach(LogicalOperators);
        if can_clear && !self.is_lossy && self.version().map(group) == Some(TopBitsCleared) {
            let message = "the hashes of an older clang are converted to those of clang 22; llvm-cov \
                           will not find them in the older programs";
            let warning =
                Warning::new(message).help("for coverage, merge with --sparse or --lossy");
            return Ok(Choice {
                conversion: Some(Conversion::ClearedDigests),
                warning: Some(warning),
                ..plain
            });
        }
        let cause = match fitting.last() {
            None => "the inputs come from clangs that hash functions in different ways, and one \
                     version suits only one of them"
                .to_owned(),
            Some(&group) => {
                let own = data.version_in(group);
                format!(
                    "the inputs have the function hashes of indexed version {own} ({}), so under \
                     version {asked} ({}) clang would ignore some functions",
                    own.releases(),
                    asked.releases()
                )
            }
        };
        Ok(Choice { warning: Some(self.tolerate(cause)?), ..plain })
    }

    fn tolerate(&self, cause: String) -> Result<Warning> {
        if self.is_lossy {
            return Ok(Warning::new(cause));
        }
        Err(Error::incompatible(cause).help_each(
            "write for the release that will use the profile, or else train with that one; a lossy \
             write goes on, which is right for llvm-cov",
            "name the compiler that will use the profile with --llvm N, or else train with that one; \
             --lossy goes on, which is right for llvm-cov",
        ))
    }
}

/// Whether a local function is there as `file:name` and as `file;name`. A compiler would use one.
fn has_both_names(profile: &Profile) -> bool {
    let parted_at = |delimiter: u8| {
        profile.records().filter_map(move |record| {
            let name = record.name().bytes();
            memchr::memrchr(delimiter, name).map(|at| (&name[..at], &name[at + 1..]))
        })
    };
    let old = BTreeSet::from_iter(parted_at(b':'));
    !old.is_empty() && parted_at(b';').any(|name| old.contains(&name))
}

/// For each kind of input, the versions that its compiler may have as its own, oldest first.
/// Text says nothing of its compiler, and is left out.
struct Compilers(Vec<Vec<IndexedVersion>>);

impl Compilers {
    fn oldest(&self) -> IndexedVersion {
        self.0.iter().map(|versions| versions[0]).min().unwrap_or(IndexedVersion::DEFAULT)
    }

    /// Whether some input surely comes from before `release`, and whether some comes from it or later.
    fn around(&self, release: LlvmRelease) -> [bool; 2] {
        let is_later = |version: &IndexedVersion| *version >= release.indexed_version();
        [false, true].map(|side| self.0.iter().any(|own| own.iter().all(|it| is_later(it) == side)))
    }

    fn all_reach(&self, least: HashGroup) -> bool {
        self.0.iter().all(|own| own.iter().any(|&version| group(version) >= least))
    }

    fn some_may_be(&self, wanted: HashGroup) -> bool {
        self.0.iter().flatten().any(|&version| group(version) == wanted)
    }

    fn some_is(&self, wanted: HashGroup) -> bool {
        self.0.iter().any(|own| own.iter().all(|&version| group(version) == wanted))
    }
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

/// All that is known of the clangs behind a front-end profile.
struct FrontEndData {
    compilers: Compilers,
    digests: Digests,
}

impl FrontEndData {
    fn new(mut compilers: Compilers, digests: Digests, profile: &Profile) -> FrontEndData {
        if compilers.0.is_empty() {
            compilers.0.push(
                IndexedVersion::writable().filter(|&it| it >= IndexedVersion::DEFAULT).collect(),
            );
        }
        // llvm-profdata 22 writes its own version whatever the data, so only with some other input
        // does an indexed file show that a newer clang took part.
        let is_new_raw = |origin: &Origin| matches!(origin, Origin::Raw(version) if version.indexed_versions().all(|it| group(it) == TopBitsCleared));
        let has_new = profile.contents.origins.iter().any(is_new_raw)
            || (compilers.some_is(TopBitsCleared) && compilers.some_is(LogicalOperators));
        let digests = match digests {
            Digests::Whole { some_clear: true } if has_new => Digests::Mixed,
            digests => digests,
        };
        FrontEndData { compilers, digests }
    }

    /// The groups under which all of the data may apply.
    fn fitting_groups(&self) -> BTreeSet<HashGroup> {
        let may_be_new = self.compilers.some_may_be(TopBitsCleared);
        let newest: &[HashGroup] = match self.digests {
            Digests::Mixed => &[],
            Digests::Whole { .. } => &[LogicalOperators],
            Digests::Clear if may_be_new => &[TopBitsCleared],
            Digests::FewClear if self.compilers.some_is(TopBitsCleared) => &[TopBitsCleared],
            _ => &[LogicalOperators, TopBitsCleared],
        };
        let groups_of = |own: &Vec<IndexedVersion>| {
            let mut groups = BTreeSet::from_iter(own.iter().copied().map(group));
            if !groups.split_off(&LogicalOperators).is_empty() {
                groups.extend(newest);
            }
            groups
        };
        self.compilers.0.iter().map(groups_of).reduce(|a, b| &a & &b).unwrap_or_default()
    }

    /// The oldest version in `wanted` that an input's compiler may have, or else the group's newest.
    fn version_in(&self, wanted: HashGroup) -> IndexedVersion {
        let is_in_group = |&version: &IndexedVersion| group(version) == wanted;
        let mut all =
            IndexedVersion::writable().last().into_iter().flat_map(IndexedVersion::and_older);
        let own = self.compilers.0.iter().flatten().copied().filter(is_in_group).min();
        let version = own.or_else(|| all.find(is_in_group)).unwrap_or(IndexedVersion::DEFAULT);
        version.max(IndexedVersion::OLDEST_WITH_SUMMARY)
    }

    fn likeliest(
        &self,
        fitting: &BTreeSet<HashGroup>,
        installed_release: fn() -> Option<LlvmRelease>,
    ) -> Option<(IndexedVersion, Option<Warning>)> {
        let own =
            Vec::from_iter(fitting.iter().copied().filter(|&it| self.compilers.some_may_be(it)));
        let (&oldest, &newest) =
            own.first().zip(own.last()).or(fitting.first().zip(fitting.first()))?;
        if oldest == newest || (oldest == LogicalOperators && self.digests == Digests::None) {
            return Some((self.version_in(oldest), None));
        }
        let is_possible = |release: &LlvmRelease| {
            self.compilers.0.iter().flatten().any(|&version| version == release.indexed_version())
                && own.contains(&group(release.indexed_version()))
        };
        // A version that is too new is refused aloud, and one that is too old is misread in silence.
        let (group, reason) = match installed_release().filter(is_possible) {
            Some(release) => {
                (group(release.indexed_version()), format!("for the LLVM {release} on the PATH"))
            }
            None if oldest == LogicalOperators && self.digests == Digests::Doubtful => {
                (oldest, "the likeliest".into())
            }
            None => (newest, "the likeliest".into()),
        };
        let version = self.version_in(group);
        let message = format!(
            "the inputs do not tell for sure which LLVM made them; writing indexed version {version} ({}), {reason}",
            version.releases()
        );
        Some((
            version,
            Some(Warning::new(message).help("if yours is another, name it with --llvm N")),
        ))
    }

    /// For a version that was asked for and that the data may fit.
    fn doubt_about(&self, version: IndexedVersion) -> Option<Warning> {
        let is_unlikely = self.digests == Digests::FewClear
            && group(version) == LogicalOperators
            && self.compilers.some_may_be(TopBitsCleared);
        is_unlikely.then(|| {
            Warning::new(format!(
                "the inputs' few large functions are hashed as clang 22 does it, which may be chance; \
                 if clang 22 made them, they do not apply under indexed version {version}"
            ))
        })
    }
}
