//! The compiler behind a build, and what it makes of a profile's version.

use crate::instr::format::is_packed;
use crate::instr::model::{FunctionHash, Origin, Profile};
use crate::instr::version::{Flags, HashGroup, IndexedVersion, LlvmRelease, RawVersion};

#[derive(Clone, Debug)]
pub(crate) struct Compiler {
    /// The indexed versions that may be its own, oldest first. It reads none past its own.
    versions: Vec<IndexedVersion>,
    /// What a profile for it counts as having come from.
    pub(crate) origin: Origin,
}

impl Compiler {
    /// From the raw version that a build writes, and the releases that it names.
    pub(super) fn of(raw: Option<RawVersion>, named: &[LlvmRelease]) -> Option<Compiler> {
        let possible = Vec::from_iter(raw.into_iter().flat_map(RawVersion::indexed_versions));
        let mut versions = Vec::from_iter(named.iter().map(|release| release.indexed_version()));
        versions.retain(|version| raw.is_none() || possible.contains(version));
        versions.sort_unstable();
        versions.dedup();
        match (versions.as_slice(), raw) {
            (&[only], _) | (&[only, ..], None) => {
                Some(Compiler { origin: Origin::Indexed(only), versions })
            }
            (_, raw) => Some(Compiler { origin: Origin::Raw(raw?), versions: possible }),
        }
    }

    /// The one that wrote `run`. An indexed file tells only what merged it.
    pub(super) fn behind(run: &Profile) -> Option<Compiler> {
        run.contents.origins.iter().find_map(|origin| match *origin {
            Origin::Raw(raw) => Compiler::of(Some(raw), &[]),
            _ => None,
        })
    }

    pub(crate) fn newest_version(&self) -> IndexedVersion {
        self.versions[self.versions.len() - 1]
    }
}

/// Since LLVM 22, clang clears the top four bits of a front-end hash.
pub(super) fn cleared(hash: FunctionHash) -> FunctionHash {
    (u64::from(hash) & u64::MAX >> 4).into()
}

/// How a profile's version and the form of its hashes suit a build.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dialect {
    /// The profile's version and the newest that the compiler reads, if it refuses the file.
    pub(crate) refusal: Option<(IndexedVersion, IndexedVersion)>,
    /// The profile's version, if only some of the compilers that the build may come from read it.
    pub(crate) may_be_refused: Option<IndexedVersion>,
    /// The profile's version, if clang hashes for it in an old way, of which the build tells nothing.
    pub(crate) hides_hashes: Option<IndexedVersion>,
    /// Whether llvm-cov finds functions in the profile that clang would miss.
    pub(crate) is_for_coverage_only: bool,
    /// Whether just one side has hashes with top bits, so that they are compared without them.
    pub(crate) ignores_top_bits: bool,
    lookup: Lookup,
}

/// The hash that a function is looked up by.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Lookup {
    #[default]
    AsInBuild,
    /// With the top bits that the build lacks and the profile has, or can be merged to suit.
    Either,
    /// With the top bits that both lack, which misses fifteen digests of sixteen.
    Uncleared,
}

impl Dialect {
    /// `hashes` are the build's. llvm-cov takes those of a build with a mapping as they are.
    pub(super) fn of(
        profile: &Profile,
        compiler: Option<&Compiler>,
        hashes: impl Iterator<Item = FunctionHash> + Clone,
        has_mapping: bool,
    ) -> Dialect {
        let version = profile.contents.origins.iter().find_map(|origin| match *origin {
            Origin::Indexed(version) => Some(version),
            _ => None,
        });
        let mut dialect = Dialect::default();
        if let Some((version, compiler)) = version.zip(compiler) {
            if version > compiler.newest_version() {
                dialect.refusal = Some((version, compiler.newest_version()));
            } else if version > compiler.versions[0] {
                dialect.may_be_refused = Some(version);
            }
        }
        if profile.flags().has(Flags::IR) {
            return dialect;
        }
        let has_top_bits = |hash| hash != cleared(hash);
        let in_profile = profile.records().any(|record| has_top_bits(record.function_hash()));
        let in_build = hashes.clone().any(has_top_bits);
        dialect.ignores_top_bits = in_profile != in_build;

        let Some(compiler) = compiler else { return dialect };
        let newest = compiler.newest_version().hash_group();
        let group = version.map(IndexedVersion::hash_group);
        if group.is_some_and(|group| group < newest.min(HashGroup::LogicalOperators)) {
            let is_own = compiler.versions.iter().any(|own| Some(own.hash_group()) == group);
            dialect.hides_hashes = version.filter(|_| !is_own && !has_mapping);
        }
        let lookup = match group {
            _ if in_build || newest != HashGroup::TopBitsCleared => Lookup::AsInBuild,
            Some(HashGroup::TopBitsCleared) => Lookup::AsInBuild,
            Some(_) if !in_profile => Lookup::Uncleared,
            _ => Lookup::Either,
        };
        if has_mapping {
            dialect.is_for_coverage_only =
                lookup == Lookup::Uncleared && hashes.clone().any(|hash| !is_packed(hash.into()));
        } else {
            dialect.lookup = lookup;
        }
        dialect
    }

    /// Whether a record is found for a function whose hash is the same but for the top bits.
    pub(super) fn finds(
        self,
        record: Option<FunctionHash>,
        function: Option<FunctionHash>,
    ) -> bool {
        self.refusal.is_none()
            && match self.lookup {
                Lookup::AsInBuild => record == function,
                Lookup::Either => true,
                Lookup::Uncleared => record.is_none_or(|hash| is_packed(hash.into())),
            }
    }
}
