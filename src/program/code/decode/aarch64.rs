//! AArch64.

use std::ops::Range;

use super::{Effect, Step};
use crate::program::code::LinkedCode;

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    fn field(self, low: u32, width: u32) -> u64 {
        u64::from(self.0 >> low) & ((1 << width) - 1)
    }

    fn signed_field(self, low: u32, width: u32) -> i64 {
        (self.field(low, width) << (64 - width)) as i64 >> (64 - width)
    }

    fn register(self, low: u32) -> usize {
        self.field(low, 5) as usize
    }

    /// The target of a field that counts instructions from `address`.
    fn relative(self, address: u64, low: u32, width: u32) -> u64 {
        address.wrapping_add_signed(self.signed_field(low, width) * 4)
    }

    /// The offset of `adr`, in bytes, or of `adrp`, in pages.
    fn adr_offset(self) -> i64 {
        self.signed_field(5, 19) << 2 | self.field(29, 2) as i64
    }

    fn adrp(self, address: u64) -> Option<u64> {
        self.is(0x9f00_0000, 0x9000_0000)
            .then(|| (address & !0xfff).wrapping_add_signed(self.adr_offset() << 12))
    }

    /// The operand of a 64-bit `add` with an unshifted immediate.
    fn add_immediate(self) -> Option<u64> {
        self.is(0xffc0_0000, 0x9100_0000).then(|| self.field(10, 12))
    }

    /// The offset of a load or store with an unsigned immediate.
    fn access_offset(self) -> Option<u64> {
        let is_quad = self.is(0x0480_0000, 0x0480_0000);
        let scale = if is_quad { 4 } else { self.field(30, 2) };
        self.is(0x3b00_0000, 0x3900_0000).then(|| self.field(10, 12) << scale)
    }

    fn branch(self, address: u64) -> Option<Effect> {
        Some(match self.0 {
            _ if self.is(0xfc00_0000, 0x9400_0000) => Effect::Call(self.relative(address, 0, 26)),
            _ if self.is(0xfc00_0000, 0x1400_0000) => Effect::Jump(self.relative(address, 0, 26)),
            // b.cond, cbz and cbnz
            _ if self.is(0xff00_0000, 0x5400_0000) || self.is(0x7e00_0000, 0x3400_0000) => {
                Effect::Branch(self.relative(address, 5, 19))
            }
            // tbz and tbnz
            _ if self.is(0x7e00_0000, 0x3600_0000) => Effect::Branch(self.relative(address, 5, 14)),
            // These two with or without pointer authentication.
            _ if self.is(0xffff_f000, 0xd65f_0000) => Effect::Return,
            _ if self.is(0xfeff_f000, 0xd61f_0000) => Effect::Dispatch,
            // brk and udf
            _ if self.is(0xffe0_001f, 0xd420_0000) || self.is(0xffff_0000, 0) => Effect::Trap,
            _ => return None,
        })
    }

    /// The general registers that the instruction overwrites, as a bit set.
    fn written(self) -> u32 {
        const CALLER_SAVED: u32 = 0x4007_ffff;
        let first = 1 << self.register(0);
        if self.is(0xfc00_0000, 0x9400_0000) || self.is(0xfeff_f000, 0xd63f_0000) {
            CALLER_SAVED
        } else if self.is(0x1fe0_0000, 0x1a40_0000) {
            // ccmp keeps its flags where others name a register.
            0
        } else if self.is(0x1c00_0000, 0x1000_0000) || self.is(0x0e00_0000, 0x0a00_0000) {
            first
        } else if self.is(0x3e00_0000, 0x2800_0000) {
            let is_load = self.field(22, 1) == 1;
            if is_load { first | 1 << self.register(10) } else { 0 }
        } else if self.is(0x0e00_0000, 0x0800_0000) {
            let is_load = self.field(22, 2) != 0 || self.is(0x3b00_0000, 0x1800_0000);
            if is_load { first } else { 0 }
        } else {
            0
        }
    }
}

fn words<'a>(bytes: &'a [u8]) -> impl Iterator<Item = Word> + 'a {
    bytes.as_chunks().0.iter().map(|&bytes| Word(u32::from_le_bytes(bytes)))
}

/// The page that `adrp` left in each register.
type Pages = [Option<u64>; 32];

pub(super) fn steps(program: &LinkedCode, range: &Range<u64>) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut pages = Pages::default();
    // What the registers held at the first branch to each address ahead.
    let mut ahead = hashbrown::HashMap::<u64, Pages>::new();
    let mut falls_through = true;
    for (address, word) in range.clone().step_by(4).zip(words(program.bytes(range))) {
        if program.is_island(address) {
            continue;
        }
        if let Some(at_branch) = ahead.remove(&address).filter(|_| !falls_through) {
            pages = at_branch;
        }
        let paired = |offset| Some(pages[word.register(5)]?.wrapping_add(offset));
        let effect = if word.is(0x9f00_0000, 0x1000_0000) {
            Some(Effect::Address(address.wrapping_add_signed(word.adr_offset())))
        } else if word.is(0x3b00_0000, 0x1800_0000) {
            Some(Effect::Access(word.relative(address, 5, 19)))
        } else if let Some(offset) = word.add_immediate() {
            paired(offset).map(Effect::Address)
        } else if let Some(offset) = word.access_offset() {
            paired(offset).map(Effect::Access)
        } else {
            word.branch(address)
        };
        steps.extend(effect.map(|effect| Step { address, effect }));

        if let Some(Effect::Jump(target) | Effect::Branch(target)) = effect
            && (address + 1..range.end).contains(&target)
        {
            ahead.entry(target).or_insert(pages);
        }
        falls_through = !matches!(
            effect,
            Some(Effect::Jump(_) | Effect::Return | Effect::Dispatch | Effect::Trap)
        );
        let mut written = word.written();
        while written != 0 {
            pages[written.trailing_zeros() as usize] = None;
            written &= written - 1;
        }
        // Register 31 is the zero register here, but the stack pointer as a base.
        if let Some(page) = word.adrp(address).filter(|_| word.register(0) != 31) {
            pages[word.register(0)] = Some(page);
        }
    }
    steps
}

pub(super) fn veneer_target(program: &LinkedCode, address: u64) -> Option<u64> {
    const BR_X16: u32 = 0xd61f_0200;
    const LDR_X16_PLUS_8: u32 = 0x5800_0050;
    const LDR_X16_PLUS_16: u32 = 0x5800_0090;
    const ADR_X17_HERE: u32 = 0x1000_0011;
    const ADD_X16_X17: u32 = 0x8b11_0210;
    const BTI_C: u32 = 0xd503_245f;

    program.section_at(address).filter(|section| section.is_executable())?;
    let mut code = words(program.bytes_from(address));
    match std::array::from_fn(|_| code.next().unwrap_or(Word(0))) {
        [page, add, Word(BR_X16), _] if page.register(0) == 16 && add.is(0x3ff, 16 << 5 | 16) => {
            Some(page.adrp(address)?.wrapping_add(add.add_immediate()?))
        }
        [Word(LDR_X16_PLUS_8), Word(BR_X16), ..] => program.slot(address + 8).address,
        // GNU ld's form for the longest distances.
        [Word(LDR_X16_PLUS_16), Word(ADR_X17_HERE), Word(ADD_X16_X17), Word(BR_X16)] => {
            Some((address + 4).wrapping_add(program.slot(address + 16).address?))
        }
        // lld shortens a thunk to one jump where that reaches. Only its name tells it from a
        // function that ends in a tail call.
        [first, second, ..] => {
            let name = program.functions[program.function_starting_at(address)?].name();
            name.strip_prefix(b"__AArch64")?;
            let jump =
                if first.0 == BTI_C { second.branch(address + 4) } else { first.branch(address) };
            if let Some(Effect::Jump(target)) = jump { Some(target) } else { None }
        }
    }
}
