//! What the function hashes of a front-end profile tell of the clang that made them.
//!
//! Clang packs up to ten 6-bit codes for a function's statements into its hash, and takes a digest
//! if there are more. From LLVM 22 on, it clears a digest's top four bits.

use std::collections::BTreeSet;

use crate::instr::model::{FunctionHash, Profile, Record};

const LOW_BITS: u64 = u64::MAX >> 4;
/// One digest in a million is smaller. Such hashes come from other compilers, or from people.
const LEAST_DIGEST: u64 = 1 << 40;
/// Each digest with clear top bits makes an older clang 16 times less likely. This many settle it.
const CONCLUSIVE: usize = 5;
/// If this many digests are clear, and most are, then not all come from an older clang.
const TOO_MANY_CLEAR: usize = 8;
const SAMPLE_SIZE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Digests {
    /// All hashes are packed codes, which old and new clangs make alike.
    None,
    /// The same, but a hash has all ten codes, which one digest in a thousand resembles.
    Doubtful,
    /// Clear, but so few that it may be chance.
    FewClear,
    Clear,
    /// From an older clang. `some_clear` is as chance has it, for one in 16.
    Whole {
        some_clear: bool,
    },
    /// From both an older and a newer clang.
    Mixed,
}

impl Digests {
    /// Also says whether the profile has Rust functions. Their hashes are rustc's own, and are
    /// left out.
    pub(super) fn of(profile: &Profile) -> (Digests, bool) {
        let (mut has_rust, mut has_doubtful, mut has_whole, mut has_clear) =
            (false, false, false, false);
        // The digests with the least low halves, which no order of the records changes.
        let (mut sample, mut bound) = (BTreeSet::new(), u64::MAX);
        for record in profile.records() {
            let name = record.name().bytes();
            if name.starts_with(b"_R") && (has_rust || is_rust_symbol(name)) {
                has_rust = true;
                continue;
            }
            let hash = u64::from(record.function_hash());
            if hash < LEAST_DIGEST || (hash <= LOW_BITS && is_packed(hash)) {
                has_doubtful |= hash >> 54 != 0;
                continue;
            }
            *(if hash > LOW_BITS { &mut has_whole } else { &mut has_clear }) = true;
            if hash.rotate_left(32) < bound
                && sample.insert(hash.rotate_left(32))
                && sample.len() > SAMPLE_SIZE
            {
                bound = sample.pop_last().unwrap_or(bound);
            }
        }
        let clear = sample.iter().filter(|hash| hash.rotate_right(32) <= LOW_BITS).count();
        let is_lopsided = clear >= TOO_MANY_CLEAR && 2 * clear > sample.len();
        let digests = match (has_whole, has_clear) {
            (true, true) if is_lopsided || has_both_forms(profile) => Digests::Mixed,
            (true, some_clear) => Digests::Whole { some_clear },
            (false, true) if clear >= CONCLUSIVE => Digests::Clear,
            (false, true) => Digests::FewClear,
            (false, false) if has_doubtful => Digests::Doubtful,
            (false, false) => Digests::None,
        };
        (digests, has_rust)
    }
}

/// The hash that clang 22 gives a function to which its predecessors gave `hash`.
pub(crate) fn cleared(hash: FunctionHash) -> FunctionHash {
    (u64::from(hash) & LOW_BITS).into()
}

/// Whether a function is there twice, with a whole digest and with that digest cleared.
fn has_both_forms(profile: &Profile) -> bool {
    let mut records_by_name = vec![0u8; profile.names.len()];
    for record in profile.contents.records.iter() {
        let count = &mut records_by_name[record.name.index()];
        *count = count.saturating_add(1);
    }
    let has_others = |record: &Record<'_>| records_by_name[record.data.name.index()] > 1;
    let keys = profile.records().filter(has_others).map(|it| (it.data.name, it.function_hash()));
    let keys = BTreeSet::from_iter(keys);
    keys.iter().any(|&(name, hash)| hash != cleared(hash) && keys.contains(&(name, cleared(hash))))
}

/// Whether `hash` is a row of statement codes, which run from 1 to 32.
pub(crate) fn is_packed(hash: u64) -> bool {
    let rests =
        std::iter::successors(Some(hash), |rest| Some(rest >> 6)).take_while(|&rest| rest != 0);
    rests.map(|rest| rest % 64).all(|code| (1..=32).contains(&code))
}

/// A C name may start with `_R` too. A v0 symbol goes on with a path, which ends in a crate: `Cs`,
/// the crate's hash in base 62, `_` and the length of its name.
fn is_rust_symbol(name: &[u8]) -> bool {
    let has_crate_at = |at: usize| {
        let rest = &name[at + 2..];
        let digits = rest.iter().take(12).take_while(|byte| byte.is_ascii_alphanumeric()).count();
        matches!(rest[digits..], [b'_', b'1'..=b'9' | b'u', ..]) && digits >= 6
    };
    matches!(name, [b'_', b'R', b'N' | b'I' | b'M' | b'X' | b'Y' | b'C', ..])
        && memchr::memmem::find_iter(name, b"Cs").any(has_crate_at)
}

#[test]
fn c_names_are_not_taken_for_rust() {
    for name in ["_Reset", "_RNG_init", "_RC4_set_key", "_RIoCsr_1", "_R", "_RNCs"] {
        assert!(!is_rust_symbol(name.as_bytes()), "{name}");
    }
    for name in ["_RNvCs15kBYyAo9fc_7mycrate7example", "_RINvNtCsgEmfK2I1SDS_4core3ptr4dropmEB4_"] {
        assert!(is_rust_symbol(name.as_bytes()), "{name}");
    }
}
