//! Records that take no more additions, and what went wrong in adding to them.

use crate::error::quoted;
use crate::names::{NameId, NameTable};
use crate::profile::{FunctionHash, Records};
use crate::warning::Warning;

const MAX_WARNINGS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trouble {
    Counters,
    Pseudo,
    Bitmap,
    Sites,
    Overflow,
}

impl Trouble {
    fn describe(self) -> &'static str {
        match self {
            Trouble::Counters => {
                "has the same hash as an earlier record but another number of counters (counter mismatch), and is dropped; do the inputs come from different builds?"
            }
            Trouble::Pseudo => {
                "has real counts in one input and a pseudo count in another; the earlier is kept"
            }
            Trouble::Bitmap => {
                "has another bitmap size than an earlier record; only its counters are added"
            }
            Trouble::Sites => {
                "has another number of value sites than an earlier record; those values are dropped"
            }
            Trouble::Overflow => "has a counter overflow; the sum stops at 2^64-3",
        }
    }
}

#[derive(Default)]
pub(super) struct Folded {
    pub(super) records: Records,
    /// Each with its record, and the first input that caused it.
    pub(super) troubles: Vec<((NameId, FunctionHash), Trouble, Option<usize>)>,
}

impl Folded {
    /// Appends records of other names, whose own table was appended at `first_name`.
    #[cfg(feature = "cli")]
    pub(super) fn append(&mut self, other: Folded, first_name: usize) -> crate::error::Result<()> {
        let moved = |name: NameId| NameId::at(first_name + name.index());
        for ((name, hash), trouble, input) in other.troubles {
            self.troubles.push(((moved(name), hash), trouble, input));
        }
        other
            .records
            .iter()
            .try_for_each(|record| self.records.push_copy(moved(record.name), record))
    }

    /// Gives the warnings by name, since rows depend on the path that a merge took.
    pub(super) fn into_records(
        mut self,
        names: &NameTable,
        warnings: &mut Vec<Warning>,
    ) -> Records {
        self.troubles
            .sort_unstable_by_key(|&((name, hash), trouble, _)| (names.bytes(name), hash, trouble));
        for &((name, _), trouble, input) in self.troubles.iter().take(MAX_WARNINGS) {
            let name = quoted(names.bytes(name));
            let warning = Warning::new(format!("function {name} {}", trouble.describe()));
            warnings.push(input.into_iter().fold(warning, Warning::about));
        }
        if let Some(more @ 1..) = self.troubles.len().checked_sub(MAX_WARNINGS) {
            warnings.push(Warning::new(format!("and {more} more mismatches or overflows")));
        }
        self.records
    }
}
