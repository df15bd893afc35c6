//! Whether a profile is of the program that is to be ordered.

use hashbrown::HashSet;

use super::name_match::NameMatch;
use crate::base::error::Warning;
use crate::instr::model::Profile;
use crate::names::naming::split_name;
use crate::program::code::{Alias, FunctionId, fragment_parent};

/// Inlining alone leaves a symbol to more than one in so many of the functions that ran.
const FEWEST_FOUND: usize = 10;

/// Says so if `profile` seems to be of another program than the one with these functions.
///
/// Inlining hides functions of the profile, and code that was not instrumented hides those of the
/// program. So it takes both to tell. Names that any program has prove nothing.
pub(crate) fn foreign_profile(
    functions: &[(Alias<'_>, FunctionId)],
    profile: &Profile,
    label: &str,
) -> Option<Warning> {
    let is_telling = |name: &[u8]| !is_in_any_program(split_name(name).symbol);
    let records = || profile.records().filter(|record| is_telling(record.name().bytes()));
    let name_match = NameMatch::new(functions, records().map(|record| record.name().bytes()));
    let (mut ran, mut found) = (0, 0);
    for (row, record) in records().enumerate() {
        if record.counters().iter().any(|&count| count > 0) {
            ran += 1;
            found += usize::from(name_match.match_of(row).is_some());
        }
    }
    let own = functions.iter().filter(|(alias, _)| {
        !is_in_any_program(alias.name) && fragment_parent(alias.name).is_none()
    });
    let own = HashSet::<FunctionId>::from_iter(own.map(|&(_, id)| id));
    let known = HashSet::<FunctionId>::from_iter(name_match.functions());
    // A small program may be inlined into `main` whole.
    let is_known = known.len() * 2 >= own.len() && (found > 0 || ran < 2 * FEWEST_FOUND);
    (found * FEWEST_FOUND < ran && !is_known).then(|| {
        Warning::new(format!(
            "the profile seems to be of another program: {label} has {found} of the {ran} \
             functions that ran, apart from `main`, and the profile has {} of its {}",
            known.len(),
            own.len()
        ))
        .help(advice_on_mismatch(profile))
    })
}

/// `main`, and the start-up code and other helpers of the C runtime, which mostly have reserved names.
fn is_in_any_program(symbol: &[u8]) -> bool {
    const NAMES: [&[u8]; 5] =
        [b"main", b"frame_dummy", b"register_tm_clones", b"deregister_tm_clones", b"call_weak_fn"];
    match symbol {
        [b'_', b'Z' | b'R', ..] => false,
        [b'_', ..] => true,
        _ => NAMES.contains(&symbol),
    }
}

/// What to do when a profile's names are not the program's.
pub(super) fn advice_on_mismatch(profile: &Profile) -> &'static str {
    if profile.records().any(|record| split_name(record.name().bytes()).symbol.starts_with(b"_R")) {
        "build both with one compiler and cargo profile, and with -Csymbol-mangling-version=v0, \
         which -Cinstrument-coverage implies"
    } else {
        "the profile must be of the same source; for Rust, also of the same compiler, dependencies \
         and cargo profile"
    }
}
