//! References that leave their function, in the classes that BOLT tells apart.

use hashbrown::HashMap;

use crate::program::code::decode::{
    Code, Effect, Step, instruction_starts, plt_slot, veneer_target,
};
use crate::program::code::{FunctionId, GlobalId, LinkedCode, Role, fragment_parent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Entry,
    SecondaryEntry,
    Plt,
    Veneer,
    Padding,
    PastEnd,
    Invalid,
    NonCode,
    Unmapped,
}

impl Class {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Class::Entry => "entry",
            Class::SecondaryEntry => "secondary-entry",
            Class::Plt => "plt",
            Class::Veneer => "veneer",
            Class::Padding => "padding",
            Class::PastEnd => "past-end",
            Class::Invalid => "invalid",
            Class::NonCode => "non-code",
            Class::Unmapped => "unmapped",
        }
    }

    /// Whether a tool that moves code could break the program over such a reference.
    pub(crate) fn is_suspect(self) -> bool {
        matches!(self, Class::Padding | Class::Invalid | Class::Unmapped)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Call,
    Jump,
    /// The address of code is computed, or fetched from the GOT.
    Address,
    /// No instruction, but a symbol inside the function.
    Symbol,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Kind::Call => "call",
            Kind::Jump => "jump",
            Kind::Address => "address",
            Kind::Symbol => "symbol",
        }
    }
}

/// An address as an offset from a symbol, or failing that from a section.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) offset: u64,
    /// Whether this is the stub that leads to `name`.
    pub(crate) is_stub: bool,
}

/// The bytes after a function, and how many of them come before the first that is referred to.
#[derive(Clone, Copy)]
pub(crate) struct Padding {
    pub(crate) owner: FunctionId,
    pub(crate) size: u64,
    pub(crate) reduced_size: u64,
}

pub(crate) struct Reference<'a> {
    pub(crate) source: FunctionId,
    pub(crate) address: u64,
    pub(crate) kind: Kind,
    pub(crate) class: Class,
    /// Past any veneer.
    pub(crate) target: u64,
    pub(crate) place: Option<Place<'a>>,
    pub(crate) veneer: Option<u64>,
    pub(crate) padding: Option<Padding>,
    /// Whether the target is the cold part of some other function.
    pub(crate) is_unrelated_fragment: bool,
}

/// Every reference, in address order.
pub(crate) fn references<'a>(program: &LinkedCode<'a>, code: &Code) -> Vec<Reference<'a>> {
    let mut classifier = Classifier { program, instruction_starts: HashMap::new() };
    let mut references = Vec::new();
    for source in 0..program.functions.len() {
        let steps = code.steps(source).iter();
        references.extend(steps.filter_map(|&step| classifier.reference(source, step)));
    }
    references.extend(program.labels.iter().filter_map(|&(address, name)| {
        Some(Reference {
            source: program.function_at(address).filter(|_| !program.is_island(address))?,
            address,
            kind: Kind::Symbol,
            class: Class::SecondaryEntry,
            target: address,
            place: Some(Place { name, offset: 0, is_stub: false }),
            veneer: None,
            padding: None,
            is_unrelated_fragment: false,
        })
    }));
    references.sort_by_key(|reference| reference.address);

    let mut reduced = HashMap::new();
    for padding in references.iter().filter_map(|reference| reference.padding) {
        let least = reduced.entry(padding.owner).or_insert(u64::MAX);
        *least = padding.reduced_size.min(*least);
    }
    for padding in references.iter_mut().filter_map(|reference| reference.padding.as_mut()) {
        padding.reduced_size = reduced[&padding.owner];
    }
    references
}

/// The global that each of the function's instructions names, in order.
pub(super) fn global_uses<'s>(
    program: &'s LinkedCode,
    code: &'s Code,
    function: FunctionId,
) -> impl Iterator<Item = GlobalId> + 's {
    let is_direct =
        |effect| matches!(effect, Effect::Call(_) | Effect::Jump(_) | Effect::Branch(_));
    let steps = code.steps(function).iter().filter(move |step| !is_direct(step.effect));
    steps.filter_map(|step| program.global_at(step.target(program)?))
}

/// The globals that the function uses, in address order, and how many instructions use each.
pub(crate) fn globals_of(
    program: &LinkedCode,
    code: &Code,
    id: FunctionId,
) -> Vec<(GlobalId, usize)> {
    let mut uses: Vec<_> = global_uses(program, code, id).collect();
    uses.sort_unstable();
    uses.chunk_by(PartialEq::eq).map(|same| (same[0], same.len())).collect()
}

/// Where a branch to `address` ends up after any veneers.
pub(super) fn past_veneers(program: &LinkedCode, address: u64) -> u64 {
    // A chain is two or three long; the bound is for veneers that lead to each other.
    let chain = std::iter::successors(Some(address), |&at| veneer_target(program, at));
    chain.take(8).last().unwrap_or(address)
}

struct Classifier<'p, 'a> {
    program: &'p LinkedCode<'a>,
    /// Only for the few functions that are entered in the middle.
    instruction_starts: HashMap<FunctionId, Vec<u64>>,
}

impl<'a> Classifier<'_, 'a> {
    fn reference(&mut self, source: FunctionId, step: Step) -> Option<Reference<'a>> {
        let program = self.program;
        let first = step.target(program)?;
        let kind = match step.effect {
            Effect::Call(_) => Kind::Call,
            Effect::Jump(_) | Effect::Branch(_) => Kind::Jump,
            _ if self.is_code(first) => Kind::Address,
            _ => return None,
        };
        if program.functions[source].range.contains(&first) {
            return None;
        }
        let class = self.class(source, first);
        let target = if class == Class::Veneer { past_veneers(program, first) } else { first };
        let padding = self.padding_owner(target).filter(|_| class == Class::Padding).map(|owner| {
            let range = program.padding(owner);
            Padding { owner, size: range.end - range.start, reduced_size: target - range.start }
        });
        Some(Reference {
            source,
            address: step.address,
            kind,
            class,
            target,
            place: self.place(target),
            veneer: (class == Class::Veneer).then_some(first),
            padding,
            is_unrelated_fragment: self.is_unrelated_fragment(source, target),
        })
    }

    /// Tables that are marked as data may lie in an executable section.
    fn is_code(&self, address: u64) -> bool {
        let program = self.program;
        program.section_at(address).is_some_and(|section| section.is_executable())
            && program.global_at(address).is_none()
            && !program.is_island(address)
    }

    fn class(&mut self, source: FunctionId, target: u64) -> Class {
        let program = self.program;
        if veneer_target(program, target).is_some() {
            return Class::Veneer;
        }
        let own_padding = program.padding(source);
        if target == own_padding.start && !own_padding.is_empty() {
            return Class::PastEnd;
        }
        if let Some(id) = program.function_at(target) {
            if program.functions[id].range.start == target {
                return Class::Entry;
            }
            let starts = self
                .instruction_starts
                .entry(id)
                .or_insert_with(|| instruction_starts(program, id));
            let is_instruction = starts.binary_search(&target).is_ok();
            return if is_instruction { Class::SecondaryEntry } else { Class::Invalid };
        }
        match program.section_at(target).map(|section| section.role) {
            None => Class::Unmapped,
            Some(Role::Plt) => Class::Plt,
            Some(Role::Code) => Class::Padding,
            Some(_) => Class::NonCode,
        }
    }

    fn padding_owner(&self, address: u64) -> Option<FunctionId> {
        let before = self.program.functions.partition_point(|f| f.range.start <= address);
        before.checked_sub(1).filter(|&id| self.program.padding(id).contains(&address))
    }

    fn place(&self, address: u64) -> Option<Place<'a>> {
        let program = self.program;
        let stub_name = plt_slot(program, address).and_then(|slot| {
            slot.symbol.or_else(|| {
                // A static program's stubs lead to what an IFUNC's resolver returns.
                Some(program.functions[program.function_starting_at(slot.address?)?].name())
            })
        });
        if let Some(name) = stub_name {
            return Some(Place { name, offset: 0, is_stub: true });
        }
        let symbol = (program.function_at(address).map(|id| &program.functions[id]))
            .or_else(|| program.global_at(address).map(|id| &program.globals[id]))
            .or_else(|| self.padding_owner(address).map(|id| &program.functions[id]));
        let (name, start) = match symbol {
            Some(symbol) => (symbol.name(), symbol.range.start),
            None => {
                program.section_at(address).map(|section| (section.name, section.range.start))?
            }
        };
        Some(Place { name, offset: address - start, is_stub: false })
    }

    fn is_unrelated_fragment(&self, source: FunctionId, target: u64) -> bool {
        let functions = &self.program.functions;
        let parent =
            self.program.function_at(target).and_then(|id| fragment_parent(functions[id].name()));
        parent.is_some_and(|parent| {
            let mut names = functions[source].aliases.iter().map(|alias| alias.name);
            !names.any(|name| fragment_parent(name).unwrap_or(name) == parent)
        })
    }
}
