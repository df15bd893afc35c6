//! Writing a raw file as a correlated program does: counters, but no records or names.

use super::{MAGICS, Machine};
use crate::base::bytes::{ByteOrder, padding};
use crate::instr::version::{Flags, HeaderField, RawSpec};

pub(crate) fn counters_only(
    spec: &RawSpec,
    flags: Flags,
    machine: Machine,
    build_id: Option<&[u8]>,
    counters: &[u8],
    bitmaps: &[u8],
) -> Vec<u8> {
    let word = |value: u64| match machine.order {
        ByteOrder::Little => value.to_le_bytes(),
        ByteOrder::Big => value.to_be_bytes(),
    };
    let size = |section: &[u8]| section.len() as u64;
    let has = |field| spec.header.contains(&field);
    let build_id = build_id.filter(|id| !id.is_empty() && has(HeaderField::BinaryIdBytes));
    let ids = build_id.map(|id| [&word(size(id)), id].concat()).unwrap_or_default();
    let bitmaps = if has(HeaderField::BitmapBytes) { bitmaps } else { &[] };
    let is_single_byte = flags.has(Flags::SINGLE_BYTE);

    let (magic, _) = MAGICS.iter().find(|row| row.1 == machine).expect("each machine has a magic");
    let mut file = [*magic, word(flags.word(spec.version.into()))].concat();
    for field in spec.header {
        file.extend(word(match field {
            HeaderField::BinaryIdBytes => size(&ids).next_multiple_of(8),
            HeaderField::Counters if is_single_byte => size(counters),
            HeaderField::Counters => size(counters).div_ceil(8),
            HeaderField::AfterCounters if is_single_byte => padding(size(counters)),
            HeaderField::BitmapBytes => size(bitmaps),
            HeaderField::AfterBitmaps => padding(size(bitmaps)),
            HeaderField::LastValueKind => spec.value_kinds as u64 - 1,
            _ => 0,
        }));
    }
    for section in [&ids, counters, bitmaps] {
        file.extend(section);
        file.resize(file.len().next_multiple_of(8), 0);
    }
    file
}
