//! x86-64.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::{Effect, Step};
use crate::program::code::{LinkedCode, Role};

fn instructions<'a>(
    program: &LinkedCode<'a>,
    range: &Range<u64>,
) -> impl Iterator<Item = Instruction> + 'a {
    Decoder::with_ip(64, program.bytes(range), range.start, DecoderOptions::NONE).into_iter()
}

pub(super) fn instruction_starts(program: &LinkedCode, range: &Range<u64>) -> Vec<u64> {
    instructions(program, range).map(|instruction| instruction.ip()).collect()
}

/// The length of the longest instruction in `range`, if all of them are no-ops.
pub(crate) fn longest_nop(program: &LinkedCode, range: &Range<u64>) -> Option<usize> {
    instructions(program, range).try_fold(0, |longest, instruction| {
        (instruction.mnemonic() == Mnemonic::Nop).then(|| instruction.len().max(longest))
    })
}

pub(super) fn steps(program: &LinkedCode, range: &Range<u64>) -> Vec<Step> {
    let mut steps = Vec::new();
    for instruction in instructions(program, range) {
        let mut push = |effect| steps.push(Step { address: instruction.ip(), effect });
        let relative =
            instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address());
        let is_direct = instruction.op0_kind() == OpKind::NearBranch64;
        let target = instruction.near_branch64();
        match (instruction.flow_control(), relative) {
            (FlowControl::Call, _) if is_direct => push(Effect::Call(target)),
            (FlowControl::UnconditionalBranch, _) if is_direct => push(Effect::Jump(target)),
            // Also `xbegin`.
            _ if is_direct => push(Effect::Branch(target)),
            (FlowControl::IndirectCall, Some(slot)) => push(Effect::CallThrough(slot)),
            (FlowControl::IndirectBranch, Some(slot)) => push(Effect::JumpThrough(slot)),
            (FlowControl::Return, _) => push(Effect::Return),
            (FlowControl::Exception, _) => push(Effect::Trap),
            (flow, _) => {
                match relative.or_else(|| absolute_operand(program, &instruction)) {
                    Some(at) if instruction.mnemonic() == Mnemonic::Lea => {
                        push(Effect::Address(at))
                    }
                    Some(at) => push(Effect::Access(at)),
                    None => {}
                }
                if let Some(address) = absolute_immediate(program, &instruction) {
                    push(Effect::Address(address));
                }
                if flow == FlowControl::IndirectBranch {
                    push(Effect::Dispatch);
                }
            }
        }
    }
    steps
}

/// Without relocations an absolute address looks like any number, so only a plausible one counts.
fn plausible(program: &LinkedCode, address: u64) -> Option<u64> {
    let is_data = matches!(program.section_at(address)?.role, Role::Data | Role::Constants);
    (is_data || program.function_starting_at(address).is_some()).then_some(address)
}

fn absolute_operand(program: &LinkedCode, instruction: &Instruction) -> Option<u64> {
    let is_candidate = program.is_fixed
        && instruction.memory_displ_size() >= 4
        && !matches!(instruction.segment_prefix(), Register::FS | Register::GS);
    is_candidate.then(|| plausible(program, instruction.memory_displacement64()))?
}

fn absolute_immediate(program: &LinkedCode, instruction: &Instruction) -> Option<u64> {
    if !program.is_fixed || !matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Push) {
        return None;
    }
    plausible(program, instruction.try_immediate(instruction.op_count().checked_sub(1)?).ok()?)
}
