//! Which kinds of instrumentation can share a profile.

use crate::base::error::{Error, Result, Warning};
use crate::instr::version::Flags;

/// The modes that change what counters mean, each with the words for data with and without it.
/// A profile states them once for all its records.
const UNLIKE: [(Flags, &str, &str); 5] = [
    (Flags::IR, "IR counters", "front-end counters"),
    (Flags::FUNCTION_ENTRY_ONLY, "function-entry coverage", "data for every block"),
    (Flags::SINGLE_BYTE, "single-byte coverage", "counts"),
    (Flags::ENTRY_FIRST, "counters that start with the entry block", "counters that need not"),
    (Flags::LOOP_ENTRIES, "counters on loop entries", "counters that leave loop entries out"),
];

/// The flags of several inputs, or of the segments of one.
#[derive(Clone, Default)]
pub(crate) struct Modes {
    of_first: Option<Flags>,
    with_records: Flags,
    /// These have no counters to misread, so they count only if there are no others.
    without_records: Flags,
}

impl Modes {
    /// Refuses records that a compiler would misread beside the earlier ones, or the earlier ones
    /// beside them. If `is_lossy`, that is only a warning.
    pub(crate) fn add(
        &mut self,
        flags: Flags,
        has_records: bool,
        is_lossy: bool,
    ) -> Result<Option<Warning>> {
        if !has_records {
            self.without_records |= flags;
            return Ok(None);
        }
        let first = *self.of_first.get_or_insert(flags);
        let unlike = UNLIKE.into_iter().find(|&(mode, ..)| flags.has(mode) != first.has(mode));
        let clash = unlike.map(|(mode, with, without)| {
            let (later, earlier) = if flags.has(mode) { (with, without) } else { (without, with) };
            format!("it adds {later} to {earlier}, and a compiler can read only one kind")
        });
        match clash {
            Some(cause) if !is_lossy => Err(Error::incompatible(cause).help_each(
                "build all parts with the same instrumentation, or merge each kind apart",
                "build all parts with the same instrumentation, or merge each kind apart; \
                 `merge --lossy` mixes them",
            )),
            clash => {
                self.with_records |= flags;
                Ok(clash.map(Warning::new))
            }
        }
    }

    pub(crate) fn flags(&self) -> Flags {
        let lends = |mode| if self.without_records.has(mode) { mode } else { Flags::NONE };
        match self.of_first {
            None => self.without_records,
            Some(_) if self.with_records.has(Flags::IR) => {
                self.with_records | lends(Flags::TEMPORAL) | lends(Flags::CONTEXT_SENSITIVE)
            }
            Some(_) => self.with_records | lends(Flags::TEMPORAL),
        }
    }
}
