//! The functions behind llvm-cov's "N functions have mismatched data".

use super::build::Build;
use super::function::Function;
use crate::profile::Profile;

/// For each such function, a record that the profile has under its name. Gives `None` for a build
/// without a coverage mapping.
pub(crate) fn coverage_mismatches<'a>(
    profile: &'a Profile,
    build: &Build,
) -> Option<Vec<Function<'a>>> {
    if build.coverage.is_empty() {
        return None;
    }
    let mut found = Vec::from_iter(
        build
            .coverage
            .iter()
            .filter_map(|mapped| {
                let records = || profile.lookup(mapped.guid);
                if records().any(|record| record.function_hash() == mapped.hash) {
                    return None;
                }
                // LLVM reads bit 60 as the context-sensitive mark in any hash. If that differs too, the
                // function passes for one that never ran.
                let mark = mapped.hash.is_context_sensitive();
                records().find(|record| record.function_hash().is_context_sensitive() == mark)
            })
            .map(Function::of_record),
    );
    found.sort_by_key(|function| (std::cmp::Reverse(function.heat), function.name));
    Some(found)
}
