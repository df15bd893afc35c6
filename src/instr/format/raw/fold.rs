//! Adding one run of a program to another, so that the sum is still a raw file of that program.

use super::segment::{Segment, segments};
use crate::base::bytes::{ByteOrder, Cursor};
use crate::instr::version::Flags;

/// The file's only segment, if all its data is counters and bitmaps.
fn plain_segment(bytes: &[u8]) -> Option<Segment<'_>> {
    let [segment] = <[Segment<'_>; 1]>::try_from(segments(bytes).ok()?).ok()?;
    let has_more = segment.flags.has(Flags::TEMPORAL)
        || !segment.uniform_counters.is_empty()
        || segment.records().any(|record| record.has_sites());
    (!has_more).then_some(segment)
}

fn are_of_one_program(a: &Segment<'_>, b: &Segment<'_>) -> bool {
    let place = |section: &Cursor<'_>| (section.offset(), section.rest().len());
    let layout = |it: &Segment<'_>| {
        (
            it.spec.version,
            it.flags,
            it.fields,
            [it.records, it.counters, it.bitmaps].each_ref().map(place),
        )
    };
    // The extent of a missing bitmap is what remains of a null pointer, and differs from run to run.
    let key = |it: super::RawRecord| {
        (it.guid, it.hash, it.counters, (it.bitmap.count > 0).then_some(it.bitmap))
    };
    (!a.binary_ids.is_empty() || !a.records.is_empty())
        && a.binary_ids.rest() == b.binary_ids.rest()
        && layout(a) == layout(b)
        && a.names.rest() == b.names.rest()
        && a.records().map(key).eq(b.records().map(key))
}

/// Adds `run` to `sum` and returns true, if both are plain runs of one program.
pub(crate) fn fold(sum: &mut [u8], run: &[u8]) -> bool {
    let same = |(own, other): &(Segment<'_>, Segment<'_>)| are_of_one_program(own, other);
    let both = (sum.len() == run.len()).then(|| plain_segment(sum).zip(plain_segment(run)));
    let Some((_, run)) = both.flatten().filter(same) else { return false };
    let (order, counters) = (run.fields.machine.order, run.counters.rest());
    let own = &mut sum[run.counters.offset()..];
    if run.counter_size() == 1 {
        // A byte is cleared when its block runs.
        own.iter_mut().zip(counters).for_each(|(own, &byte)| *own = byte.min(*own));
    } else {
        for (own, word) in own.as_chunks_mut::<8>().0.iter_mut().zip(counters.as_chunks::<8>().0) {
            let count = order.uint(own).saturating_add(order.uint(word));
            *own = if order == ByteOrder::Big { count.to_be_bytes() } else { count.to_le_bytes() };
        }
    }
    sum[run.bitmaps.offset()..]
        .iter_mut()
        .zip(run.bitmaps.rest())
        .for_each(|(own, byte)| *own |= byte);
    true
}

#[test]
fn a_fold_reads_as_the_merge_of_its_runs() {
    use std::num::NonZeroU64;
    let text = |files: &[&[u8]]| {
        let (mut merger, mut text) = (crate::Merger::new(), Vec::new());
        files.iter().for_each(|file| merger.add(file, NonZeroU64::MIN).unwrap());
        merger.finish().0.write(&mut text, &crate::WriteOptions::text().lossy(true)).unwrap();
        text
    };
    let read = |case: &str| {
        std::fs::read(format!("{}/testdata/{case}.profraw", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let rng = &mut fastrand::Rng::with_seed(1);
    for case in [
        "llvm-9/fe",
        "llvm-18/mcdc",
        "llvm-19/be-mcdc",
        "llvm-22/m32-mcdc",
        "llvm-22/single-byte",
        "rust/coverage",
    ] {
        let first = read(case);
        let (mut second, segment) = (first.clone(), plain_segment(&first).unwrap());
        let (size, is_big) =
            (segment.counter_size(), segment.fields.machine.order == ByteOrder::Big);
        for record in segment.records() {
            let counters = record.counters.within(segment.counters.rest().len(), size).unwrap();
            let low_byte =
                segment.counters.offset() + counters.start + if is_big { size - 1 } else { 0 };
            second[low_byte] = [0, 0xff][rng.usize(..2)];
        }
        second[segment.bitmaps.offset()..][..segment.bitmaps.rest().len()].fill_with(|| rng.u8(..));
        let mut sum = first.clone();
        assert!(fold(&mut sum, &second), "{case}");
        let [folded, mut merged] =
            [text(&[&sum]), text(&[&first, &second])].map(|it| String::from_utf8(it).unwrap());
        if size == 1 {
            merged = merged.replace("Values:\n2", "Values:\n1");
        }
        let firsts = |text: &str| {
            Vec::from_iter(text.split("Values:\n").map(|it| it.lines().next().map(String::from)))
        };
        assert!(
            if size == 1 { firsts(&folded) == firsts(&merged) } else { folded == merged },
            "{case}"
        );

        second[segment.records.offset() + 8] ^= 1;
        assert!(!fold(&mut sum, &second), "{case}");
    }
    assert!(!fold(&mut read("llvm-22/ir"), &read("llvm-22/ir-second-run")));
}
