//! The instructions that matter to a link: those that branch, and those that name an address.

mod aarch64;
mod x86;

pub(crate) use self::x86::longest_nop;
use super::{FunctionId, LinkedCode, Machine, Role, Slot};
use crate::base::parallel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Call(u64),
    Jump(u64),
    /// A conditional jump.
    Branch(u64),
    /// A call through the pointer at this address.
    CallThrough(u64),
    JumpThrough(u64),
    /// A jump through a register: a switch or a tail call.
    Dispatch,
    Return,
    Trap,
    /// Computes this address.
    Address(u64),
    /// Reads or writes at this address.
    Access(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub(crate) address: u64,
    pub(crate) effect: Effect,
}

impl Step {
    /// The address that the instruction is after, looking through a slot of the GOT.
    pub(crate) fn target(self, program: &LinkedCode) -> Option<u64> {
        match self.effect {
            Effect::Call(target) | Effect::Jump(target) | Effect::Branch(target) => Some(target),
            Effect::CallThrough(address)
            | Effect::JumpThrough(address)
            | Effect::Address(address)
            | Effect::Access(address) => match program.section_at(address)?.role {
                Role::Got => program.slot(address).address,
                _ => Some(address),
            },
            Effect::Dispatch | Effect::Return | Effect::Trap => None,
        }
    }
}

/// The steps of each function, in address order.
pub(crate) struct Code(Vec<Vec<Step>>);

impl Code {
    pub(crate) fn decode(program: &LinkedCode) -> Code {
        Code(parallel::map(program.functions.iter().collect(), |function| match program.machine {
            Machine::X86_64 => x86::steps(program, &function.range),
            Machine::Aarch64 => aarch64::steps(program, &function.range),
        }))
    }

    pub(crate) fn steps(&self, function: FunctionId) -> &[Step] {
        &self.0[function]
    }
}

/// The addresses at which the function's instructions start, in order.
pub(crate) fn instruction_starts(program: &LinkedCode, function: FunctionId) -> Vec<u64> {
    let range = &program.functions[function].range;
    match program.machine {
        Machine::X86_64 => x86::instruction_starts(program, range),
        Machine::Aarch64 => range.clone().step_by(4).filter(|&at| !program.is_island(at)).collect(),
    }
}

/// The slot that the PLT stub at `address` jumps through.
pub(crate) fn plt_slot<'a>(program: &LinkedCode<'a>, address: u64) -> Option<Slot<'a>> {
    program.section_at(address).filter(|section| section.role == Role::Plt)?;
    let stub = address..address + 16;
    let steps = match program.machine {
        Machine::X86_64 => x86::steps(program, &stub),
        Machine::Aarch64 => aarch64::steps(program, &stub),
    };
    match steps.first()?.effect {
        Effect::JumpThrough(slot) | Effect::Access(slot) => Some(program.slot(slot)),
        _ => None,
    }
}

/// Where the linker's veneer at `address` leads, if that is what is there.
pub(crate) fn veneer_target(program: &LinkedCode, address: u64) -> Option<u64> {
    match program.machine {
        Machine::X86_64 => None,
        Machine::Aarch64 => aarch64::veneer_target(program, address),
    }
}
