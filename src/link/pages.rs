//! Predicting how many pages a run touches, before and after a link in a new order.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ordering_file::Format;
use crate::program::code::{LinkedCode, Section, Symbol, containing};

const PAGE: u64 = 4096;
/// Of a huge symbol, only so many pages count.
const MOST_PAGES_OF_ONE: u64 = 64;

/// Expected numbers of 4 KiB pages.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pages {
    pub(crate) before: f64,
    pub(crate) after: f64,
}

impl Pages {
    /// Whether the saving is larger than the error of a prediction.
    pub(crate) fn is_gain(self) -> bool {
        self.before - self.after >= (self.before * 0.1).max(1.0)
    }
}

/// Bytes of one section, and the chance that a run touches them.
pub(super) struct Touch {
    pub(super) range: Range<u64>,
    pub(super) chance: f64,
}

/// The largest alignment that the symbol may have asked for.
pub(super) fn alignment(program: &LinkedCode, symbol: &Symbol) -> u64 {
    let by_address = 1 << symbol.range.start.trailing_zeros().min(4);
    let section = program.section_of(symbol);
    let by_size = if section.is_executable() { 16 } else { symbol.size().next_power_of_two() };
    section.align.min(by_address).min(by_size)
}

/// An input section, which a linker moves whole.
pub(super) struct InputSection {
    pub(super) range: Range<u64>,
    pub(super) align: u64,
}

/// `input_sections`, which do not overlap, go in this order to the front of their sections, or with gold
/// to the back.
pub(super) fn predict(
    program: &LinkedCode,
    touches: &[Touch],
    input_sections: &[InputSection],
    format: Format,
) -> Pages {
    let section_start =
        |address| program.section_at(address).map_or(0, |section| section.range.start);
    let mut ends = BTreeMap::new();
    // The old range and the new start of each piece.
    let mut moves: Vec<(Range<u64>, u64)> = Vec::new();
    for InputSection { range, align } in input_sections {
        let section = section_start(range.start);
        let end: &mut u64 = ends.entry(section).or_insert(section);
        let start = end.next_multiple_of(*align);
        *end = start + (range.end - range.start);
        moves.push((range.clone(), start));
    }
    moves.sort_by_key(|(range, _)| range.start);
    let mut moved_bytes = vec![0];
    for (index, (range, _)) in moves.iter().enumerate() {
        moved_bytes.push(moved_bytes[index] + (range.end - range.start));
    }
    let moved_below =
        |address| moved_bytes[moves.partition_point(|(range, _)| range.start < address)];
    let new_address = |address: u64| {
        let Some(Section { range: section, .. }) = program.section_at(address) else {
            return address;
        };
        let moved_before = |address| moved_below(address) - moved_below(section.start);
        let ordered_size = ends.get(&section.start).map_or(0, |end| end - section.start);
        let (ordered_shift, rest_shift) = match format {
            Format::Lld => (0, ordered_size),
            Format::Gold => (section.end - section.start - moved_before(section.end), 0),
        };
        match containing(&moves, address, |(range, _)| range) {
            Some(index) => moves[index].1 + (address - moves[index].0.start) + ordered_shift,
            None => address - moved_before(address) + rest_shift,
        }
    };
    Pages { before: expected(touches, |address| address), after: expected(touches, new_address) }
}

fn expected(touches: &[Touch], address: impl Fn(u64) -> u64) -> f64 {
    let mut untouched = BTreeMap::<u64, f64>::new();
    for Touch { range, chance } in touches {
        let start = address(range.start);
        let last = start + (range.end - range.start - 1).min(MOST_PAGES_OF_ONE * PAGE);
        for page in start / PAGE..=last / PAGE {
            *untouched.entry(page).or_insert(1.0) *= 1.0 - chance;
        }
    }
    untouched.values().fold(0.0, |sum, untouched| sum + 1.0 - untouched)
}
