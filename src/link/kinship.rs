//! Whether a profile is of the program that is to be ordered.

use hashbrown::HashSet;

use super::name_match::NameMatch;
use crate::base::error::Warning;
use crate::instr::model::Profile;
use crate::names::naming::split_name;
use crate::names::symbol::{is_rust, outermost_scope};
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
            let is_found = name_match.match_of(row).is_some();
            if is_found && proves_kinship(record.name().bytes()) {
                return None;
            }
            found += usize::from(is_found);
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

/// A Rust symbol has a hash of its crate's build. Only the standard library's are in any program.
fn proves_kinship(name: &[u8]) -> bool {
    let is_own = |scope: String| !["core", "alloc", "std", "hashbrown"].contains(&&*scope);
    let symbol = split_name(name).symbol;
    is_rust(symbol) && outermost_scope(symbol).is_some_and(is_own)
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
    let is_v0 = |symbol: &[u8]| symbol.starts_with(b"_R") && is_rust(symbol);
    if profile.records().any(|record| is_v0(split_name(record.name().bytes()).symbol)) {
        "build both with one compiler and cargo profile, and with -Csymbol-mangling-version=v0, \
         which -Cinstrument-coverage implies"
    } else {
        "the profile must be of the same source; for Rust, also of the same compiler, dependencies \
         and cargo profile"
    }
}

#[test]
fn one_symbol_of_a_rust_crate_shows_that_the_rest_was_inlined() {
    let is_foreign = |shared: &str| {
        let names = (0..30).map(|n| format!("inlined{n}")).chain([shared.to_owned()]);
        let text = String::from_iter(names.map(|name| format!("{name}\n1\n1\n5\n")));
        let symbols = [shared, "not", "instrumented"];
        let functions = symbols.map(|name| Alias { name: name.as_bytes(), file: None });
        let functions = Vec::from_iter(functions.into_iter().zip(0..));
        foreign_profile(&functions, &Profile::parse(text.as_bytes()).unwrap(), "app").is_some()
    };
    assert!(!is_foreign("_RNvCs1_3app4main") && !is_foreign("_ZN3app4main17h0123456789abcdefE"));
    assert!(is_foreign("_ZN4core3fmt5write17h0123456789abcdefE") && is_foreign("_ZN3app3runEv"));
}
