//! What `show` prints of an instrumentation profile, and the options of all its listings.

mod instr;
mod json;
mod selection;

use std::borrow::Cow;

pub(crate) use self::instr::{print_cutoffs, print_totals, text};
pub(super) use self::json::SummaryJson;
pub(crate) use self::json::json;
pub(crate) use self::selection::{Selection, skim};
use crate::names::demangle::demangle_name;

/// Most fields have the name of the flag that sets them, and that flag's help describes them.
pub(crate) struct Options {
    pub(crate) is_json: bool,
    /// The picked functions are printed as a text profile.
    pub(crate) is_text_form: bool,
    /// Which of an IR profile's two sets of records is shown.
    pub(crate) is_context_sensitive: bool,
    pub(crate) demangles: bool,
    pub(crate) lists_symbols: bool,
    pub(crate) function: Option<Vec<u8>>,
    pub(crate) topn: usize,
    pub(crate) value_cutoff: u64,
    pub(crate) detailed_summary_cutoffs: Vec<u32>,
    pub(crate) all_functions: bool,
    pub(crate) hot_func_list: bool,
    pub(crate) detailed_summary: bool,
    pub(crate) counts: bool,
    pub(crate) ic_targets: bool,
    pub(crate) memop_sizes: bool,
    pub(crate) show_vtables: bool,
    pub(crate) covered: bool,
    pub(crate) list_below_cutoff: bool,
    pub(crate) binary_ids: bool,
    pub(crate) profile_version: bool,
    pub(crate) temporal_profile_traces: bool,
}

impl Options {
    pub(super) fn demangled(&self, name: &[u8]) -> Option<String> {
        self.demangles.then(|| demangle_name(name))
    }

    /// A name as a text listing shows it.
    pub(super) fn spell<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        self.demangled(name).map_or(name.into(), |name| name.into_bytes().into())
    }
}
