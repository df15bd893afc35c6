//! Which kinds of instrumentation may be merged, and which deserve a warning.

use crate::error::{Error, Result};
use crate::profile::Flags;
use crate::warning::Warning;

/// Modes that change what counters mean. LLVM merges inputs with and without them in silence.
const UNLIKE: [(Flags, &str); 4] = [
    (
        Flags::IR,
        "the first is an IR profile and the second a front-end one. The result is marked as IR, so clang will ignore its front-end part",
    ),
    (
        Flags::SINGLE_BYTE,
        "the first has single-byte coverage and the second has counts. The result is marked as coverage, and its sums are neither",
    ),
    (
        Flags::ENTRY_FIRST,
        "the first counts the entry block first and the second does not. The compiler will misread the second's counters",
    ),
    (
        Flags::LOOP_ENTRIES,
        "the first counts loop entries and the second does not. The compiler will misread the second's counters",
    ),
];

#[derive(Clone, Default)]
pub(super) struct Modes {
    flags: Flags,
    has_undeclared_input: bool,
    /// For each of `UNLIKE`, the first input without the mode and the first with it.
    examples: [[Option<usize>; 2]; UNLIKE.len()],
}

impl Modes {
    /// Refuses what LLVM refuses. Flags that were accepted once always are.
    pub(super) fn add(&mut self, flags: Flags, example: Option<usize>) -> Result<()> {
        let is_declared = flags.has(Flags::DECLARED_FRONT_END);
        let is_like_earlier = flags == Flags::NONE && self.has_undeclared_input;
        if self.flags != Flags::NONE
            && is_declared != self.flags.has(Flags::DECLARED_FRONT_END)
            && !is_like_earlier
        {
            let cause = "a text profile that says `:fe` can be merged only with others that do";
            return Err(Error::incompatible(cause)
                .help("if all inputs are front-end profiles, remove the `:fe` lines"));
        }
        let clash = |a: Flags, b: Flags| {
            a.has(Flags::FUNCTION_ENTRY_ONLY) && b.has(Flags::ENTRY_FIRST | Flags::LOOP_ENTRIES)
        };
        if clash(flags, self.flags) || clash(self.flags, flags) {
            let cause =
                "function-entry coverage cannot be merged with entry-first or loop-entry counters";
            return Err(Error::incompatible(cause).help("merge each build's profiles apart"));
        }
        self.flags |= flags;
        self.has_undeclared_input |= !is_declared;
        for ((mode, _), examples) in UNLIKE.iter().zip(&mut self.examples) {
            let first = &mut examples[usize::from(flags.has(*mode))];
            *first = first.or(example);
        }
        Ok(())
    }

    pub(super) fn finish(self, warnings: &mut Vec<Warning>) -> Flags {
        for ((_, difference), examples) in UNLIKE.iter().zip(self.examples) {
            if let [Some(without), Some(with)] = examples {
                let message = format!("{difference}; merge each kind apart");
                warnings.push(Warning::new(message).about(with).about(without));
            }
        }
        self.flags.without(Flags::DECLARED_FRONT_END)
    }
}
