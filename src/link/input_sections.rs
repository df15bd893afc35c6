//! Which functions came from one section of an object, and so cannot be parted by a linker.
//!
//! A linked program does not record that, but it shows in what lies between the functions.

use crate::program::code::decode::{Code, Effect, longest_nop};
use crate::program::code::{FunctionId, LinkedCode, Linker, Machine};

/// GNU ld pads with no-ops of up to this length; assemblers also use longer ones.
const LONGEST_NOP_OF_LD: usize = 10;
/// How many boundaries without evidence may lie between two inside one section.
const LONGEST_SILENCE: usize = 8;

/// For each function, whether it shares its input section with the next.
pub(super) fn is_tied_to_next(program: &LinkedCode, code: &Code) -> Vec<bool> {
    let count = program.functions.len();
    let mut is_tied = vec![false; count];
    let mut last_tied = None;
    for id in 0..count - 1 {
        match evidence(program, code, id) {
            Some(true) => {
                let first = last_tied.filter(|last| id - last <= LONGEST_SILENCE).unwrap_or(id);
                is_tied[first..=id].fill(true);
                last_tied = Some(id);
            }
            Some(false) => last_tied = None,
            None => {}
        }
    }
    is_tied
}

fn evidence(program: &LinkedCode, code: &Code, id: FunctionId) -> Option<bool> {
    let (function, next) = (&program.functions[id], &program.functions[id + 1]);
    if function.section != next.section {
        return Some(false);
    }
    if program.machine == Machine::Aarch64 {
        // Each section of code starts with a mapping symbol, unless all were discarded.
        let is_marked = program.marks.binary_search(&(next.range.start, true)).is_ok();
        return (!program.marks.is_empty()).then_some(!is_marked);
    }
    let padding = program.padding(id);
    match (program.linker, longest_nop(program, &padding)) {
        // lld fills gaps with traps.
        (Linker::Lld, Some(1..)) => return Some(true),
        (Linker::Lld, None) => return Some(false),
        (Linker::Other, Some(length)) if length > LONGEST_NOP_OF_LD => return Some(true),
        _ => {}
    }
    // Only an assembler, which must see both ends, makes a jump short.
    let has_short_jump = |from: FunctionId, to: FunctionId| {
        code.steps(from).iter().any(|step| {
            matches!(step.effect, Effect::Jump(target) if program.functions[to].range.contains(&target))
                && program.bytes_from(step.address).starts_with(&[0xeb])
        })
    };
    (has_short_jump(id, id + 1) || has_short_jump(id + 1, id)).then_some(true)
}
