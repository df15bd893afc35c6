//! A linked program: its sections, functions, globals and the pointers in its data.

pub(crate) mod decode;
mod elf;

use std::ops::Range;

use hashbrown::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Machine {
    X86_64,
    Aarch64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linker {
    Lld,
    Gold,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Code,
    Plt,
    Got,
    Data,
    Constants,
    /// What the loader or the unwinder reads: relocations, notes, `.eh_frame` and the like.
    Metadata,
}

/// A section that is loaded. No two overlap.
pub(crate) struct Section<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) range: Range<u64>,
    pub(crate) align: u64,
    pub(crate) role: Role,
    /// Empty for zeroed data.
    pub(crate) bytes: &'a [u8],
}

impl Section<'_> {
    pub(crate) fn is_executable(&self) -> bool {
        matches!(self.role, Role::Code | Role::Plt)
    }
}

/// One of the symbols at an address.
#[derive(Clone, Copy)]
pub(crate) struct Alias<'a> {
    pub(crate) name: &'a [u8],
    /// The source file of a symbol that was local to its object.
    pub(crate) file: Option<&'a [u8]>,
}

/// A function or a global. Neither overlaps another of its kind, or the end of its section.
pub(crate) struct Symbol<'a> {
    pub(crate) range: Range<u64>,
    /// At least one, the best known first.
    pub(crate) aliases: Vec<Alias<'a>>,
    pub(crate) section: usize,
}

impl<'a> Symbol<'a> {
    pub(crate) fn name(&self) -> &'a [u8] {
        self.aliases[0].name
    }

    pub(crate) fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// A position in `LinkedCode::functions`.
pub(crate) type FunctionId = usize;
/// A position in `LinkedCode::globals`.
pub(crate) type GlobalId = usize;

/// What the loader stores in a word.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slot<'a> {
    pub(crate) address: Option<u64>,
    pub(crate) symbol: Option<&'a [u8]>,
}

/// Sections, symbols and marks are in address order.
pub(crate) struct LinkedCode<'a> {
    pub(crate) machine: Machine,
    pub(crate) linker: Linker,
    /// Whether code may hold absolute addresses.
    pub(crate) is_fixed: bool,
    pub(crate) entry: u64,
    pub(crate) exports: Vec<u64>,
    pub(crate) sections: Vec<Section<'a>>,
    pub(crate) functions: Vec<Symbol<'a>>,
    pub(crate) globals: Vec<Symbol<'a>>,
    /// Symbols inside functions.
    pub(crate) labels: Vec<(u64, &'a [u8])>,
    /// AArch64's `$x` and `$d`: where code (true) or data (false) begins.
    pub(crate) marks: Vec<(u64, bool)>,
    pub(crate) slots: HashMap<u64, Slot<'a>>,
}

/// The position of the item that holds `address`, among sorted items that do not overlap.
pub(crate) fn containing<T>(
    items: &[T],
    address: u64,
    range: impl Fn(&T) -> &Range<u64>,
) -> Option<usize> {
    let index = items.partition_point(|item| range(item).start <= address).checked_sub(1)?;
    range(&items[index]).contains(&address).then_some(index)
}

impl<'a> LinkedCode<'a> {
    pub(crate) fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        containing(&self.sections, address, |section| &section.range).map(|at| &self.sections[at])
    }

    /// Each symbol of a function, with that function.
    pub(crate) fn function_aliases(&self) -> Vec<(Alias<'a>, FunctionId)> {
        let functions = self.functions.iter().zip(0..);
        functions
            .flat_map(|(function, id)| function.aliases.iter().map(move |&it| (it, id)))
            .collect()
    }

    pub(crate) fn section_of(&self, symbol: &Symbol) -> &Section<'a> {
        &self.sections[symbol.section]
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<FunctionId> {
        containing(&self.functions, address, |function| &function.range)
    }

    pub(crate) fn function_starting_at(&self, address: u64) -> Option<FunctionId> {
        self.function_at(address).filter(|&id| self.functions[id].range.start == address)
    }

    pub(crate) fn global_at(&self, address: u64) -> Option<GlobalId> {
        containing(&self.globals, address, |global| &global.range)
    }

    /// From the function's end to the next function, or to the end of the section.
    pub(crate) fn padding(&self, id: FunctionId) -> Range<u64> {
        let function = &self.functions[id];
        let next = self.functions.get(id + 1).map_or(u64::MAX, |next| next.range.start);
        function.range.end..next.min(self.section_of(function).range.end)
    }

    /// The file's bytes from `address` to the end of its section.
    pub(crate) fn bytes_from(&self, address: u64) -> &'a [u8] {
        let rest =
            |section: &Section<'a>| section.bytes.get((address - section.range.start) as _..);
        self.section_at(address).and_then(rest).unwrap_or_default()
    }

    pub(crate) fn bytes(&self, range: &Range<u64>) -> &'a [u8] {
        let bytes = self.bytes_from(range.start);
        bytes.get(..(range.end - range.start) as usize).unwrap_or(bytes)
    }

    /// The word at `address` once the program is loaded.
    pub(crate) fn slot(&self, address: u64) -> Slot<'a> {
        self.slots.get(&address).copied().unwrap_or_else(|| {
            let word = self.bytes_from(address).first_chunk().map(|word| u64::from_le_bytes(*word));
            Slot { address: word.filter(|&word| word != 0), symbol: None }
        })
    }

    /// Whether `address` lies in data that an AArch64 function keeps among its instructions.
    pub(crate) fn is_island(&self, address: u64) -> bool {
        let after = self.marks.partition_point(|&(start, _)| start <= address);
        let start_of_function =
            || self.function_at(address).map(|id| self.functions[id].range.start);
        matches!(self.marks[..after], [.., (start, false)] if start_of_function() <= Some(start))
    }

    /// Each word of data that holds an address in the program, with that address.
    pub(crate) fn pointers(&self) -> Vec<(u64, u64)> {
        let can_point = |section: &&Section| match section.role {
            Role::Data => true,
            // Unless addresses are fixed, the loader must be able to write them.
            Role::Constants => self.is_fixed,
            _ => false,
        };
        let words = self.sections.iter().filter(can_point).flat_map(|section| {
            let start = section.range.start;
            (start..start + section.bytes.len() as u64).filter(|address| address % 8 == 0)
        });
        words
            .filter_map(|word| Some((word, self.slot(word).address?)))
            .filter(|&(_, target)| self.section_at(target).is_some())
            .collect()
    }

    pub(crate) fn is_instrumented(&self) -> bool {
        self.sections.iter().any(|section| section.name == b"__llvm_prf_cnts")
    }
}

/// The function that `name` was split from, if it names a cold part: `f` for `f.cold.1`.
pub(crate) fn fragment_parent(name: &[u8]) -> Option<&[u8]> {
    let at = memchr::memmem::rfind(name, b".cold")?;
    matches!(name[at + 5..], [] | [b'.', ..]).then(|| &name[..at])
}
