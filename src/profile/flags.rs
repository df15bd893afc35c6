//! How a program was instrumented.

use std::ops::{BitOr, BitOrAssign};

/// The high half of a file's version word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Flags(u64);

impl Flags {
    pub(crate) const NONE: Flags = Flags(0);
    /// A text profile said `:fe`. No version word has this bit.
    pub(crate) const DECLARED_FRONT_END: Flags = Flags(1);
    pub(crate) const LOOP_ENTRIES: Flags = Flags(1 << 55);
    pub(crate) const IR: Flags = Flags(1 << 56);
    pub(crate) const CONTEXT_SENSITIVE: Flags = Flags(1 << 57);
    pub(crate) const ENTRY_FIRST: Flags = Flags(1 << 58);
    pub(crate) const NEEDS_DEBUG_INFO: Flags = Flags(1 << 59);
    pub(crate) const SINGLE_BYTE: Flags = Flags(1 << 60);
    pub(crate) const FUNCTION_ENTRY_ONLY: Flags = Flags(1 << 61);
    pub(crate) const MEMORY_PROFILE: Flags = Flags(1 << 62);
    pub(crate) const TEMPORAL: Flags = Flags(1 << 63);
    const KNOWN: u64 = u64::MAX << 55;

    /// The flags of a version word, or the lowest bit that means nothing to us.
    pub(crate) fn of_word(word: u64) -> Result<Flags, u32> {
        match word >> 32 << 32 & !Flags::KNOWN {
            0 => Ok(Flags(word & Flags::KNOWN)),
            unknown => Err(unknown.trailing_zeros()),
        }
    }

    pub(crate) fn word(self, version: u32) -> u64 {
        self.0 & Flags::KNOWN | u64::from(version)
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub(crate) fn has(self, flags: Flags) -> bool {
        self.0 & flags.0 != 0
    }

    pub(crate) fn without(self, flags: Flags) -> Flags {
        Flags(self.0 & !flags.0)
    }
}

impl BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Flags) {
        self.0 |= other.0;
    }
}
