//! Raw files whose records do not simply own one stretch of counters each, or that claim too much.

use std::num::NonZeroU64;

use fastrand::Rng;
use pgokit::{Compression, Limits, Merger, NameTable, Profile};

use crate::common::{Scratch, testdata};
use crate::programs::{Function, IR, Program, SINGLE_BYTE, guid};
use crate::{read, text_of, word};

const HEADER: usize = 128;
const RECORD: usize = 64;

/// A run in which each function has two counters, both 3.
fn run_of(functions: &[(&str, u64)], flags: u64) -> Vec<u8> {
    let function = |&(name, hash): &(&str, u64)| Function {
        name: name.into(),
        hash,
        counters: 2,
        bitmap: 0,
        sites: [0, 0],
        is_address_taken: false,
    };
    let functions = functions.iter().map(function).collect();
    let program = Program { version: 10, flags, is_big_endian: false, pointer_size: 8, functions };
    let mut counts = program.random_counts(&mut Rng::with_seed(1), 1);
    counts.iter_mut().for_each(|counts| counts.counters.fill(3));
    program.raw(&counts, 0x1000, 16)
}

fn put(raw: &mut [u8], at: usize, bytes: &[u8]) {
    raw[at..][..bytes.len()].copy_from_slice(bytes);
}

/// Points a record at the section's first counter.
fn point_at_start(raw: &mut [u8], record: usize) {
    let pointer = word(raw, 10).wrapping_sub((RECORD * record) as u64);
    put(raw, HEADER + RECORD * record + 16, &pointer.to_le_bytes());
}

/// The first counter of each record after five runs, of which the last three take the fast path.
fn five_times(raw: &[u8]) -> Vec<u64> {
    let mut merger = Merger::default();
    (0..5).for_each(|_| merger.add(raw, NonZeroU64::MIN).unwrap());
    merger.finish().0.records().map(|record| record.counters()[0]).collect()
}

#[test]
fn a_weak_function_that_is_defined_twice_counts_once() {
    for (hash, counters, expected) in [(1, 2u32, &[15, 15][..]), (2, 9, &[15, 0, 15])] {
        let mut raw = run_of(&[("hook", 1), ("main", 1), ("hook", hash)], IR);
        point_at_start(&mut raw, 2);
        put(&mut raw, HEADER + 2 * RECORD + 48, &counters.to_le_bytes());
        put(&mut raw, HEADER + 3 * RECORD + 32, &[0; 16]);
        assert_eq!(five_times(&raw), expected);
    }
}

#[test]
fn counters_that_ran_and_have_no_record_are_refused_also_after_many_good_runs() {
    for (flags, size, idle, ran) in
        [(IR, 8, [0; 2], [7, 0]), (IR | SINGLE_BYTE, 1, [0xff; 2], [0, 0xff])]
    {
        let mut raw = run_of(&[("a", 1), ("b", 1), ("c", 1)], flags);
        // Without its record, `b` is like a function whose record stayed in the program.
        point_at_start(&mut raw, 1);
        put(&mut raw, HEADER + RECORD, &guid("a").to_le_bytes());
        let scratch = Scratch::new();
        for (name, bytes) in [("idle", idle), ("ran", ran)] {
            put(&mut raw, HEADER + 3 * RECORD + 2 * size, &vec![0; 2 * size]);
            put(&mut raw, HEADER + 3 * RECORD + 2 * size, &bytes);
            scratch.write(name, &raw);
        }
        let merge = ["merge", "-j1", "-o", "out", "idle", "idle", "idle"];
        scratch.pgokit(&merge).ok();
        let with_run = [&merge[..], &["ran"]].concat();
        scratch.pgokit(&with_run).fails(&["ran: byte", "no record says whose", "--binary-file"]);
        scratch.pgokit(&[&with_run[..], &["--lossy"]].concat()).warns(&["left out"]);
    }
}

#[test]
fn under_failure_mode_warn_a_wild_counter_costs_only_its_record() {
    let (scratch, mut raw) = (Scratch::new(), run_of(&[("a", 1), ("b", 1)], IR));
    put(&mut raw, HEADER + 2 * RECORD + 8, &(-1000i64).to_le_bytes());
    scratch.write("wild", raw);
    let merge = |mode| scratch.pgokit(&["merge", "--text", mode, "wild"]);
    assert_eq!(
        merge("--failure-mode=warn").warns(&["function `a`"]),
        text_of(b":ir\nb\n1\n2\n3\n3\n")
    );
    merge("--failure-mode=all").fails(&["function `a`"]);
}

#[test]
fn verify_tells_a_negative_count_from_a_pseudo_count() {
    let scratch = Scratch::new();
    scratch.write("pseudo", format!(":ir\nf\n1\n2\n{}\n0\n", u64::MAX));
    scratch.write("negative", format!(":ir\nf\n1\n2\n5\n{}\n", u64::MAX - 999));
    scratch.pgokit(&["verify", "pseudo"]).ok();
    assert!(scratch.pgokit(&["verify", "negative"]).stdout.contains("no runs add up to"));
}

#[test]
fn all_segments_of_a_file_share_one_limit_on_inflation() {
    let raw = read(&testdata("llvm-22/ir.profraw"));
    let mut names = NameTable::default();
    Profile::parse(&raw).unwrap().records().for_each(|it| _ = names.push(it.name().bytes()));
    let limits =
        Limits::default().max_inflated_bytes(2 * names.encode(Compression::None).len() as u64);
    Profile::parse_with(&raw, &limits).unwrap();
    let refused = Profile::parse_with(&raw.repeat(3), &limits).unwrap_err();
    assert_eq!(refused.kind(), pgokit::ErrorKind::LimitExceeded);
}

#[test]
fn salvage_makes_no_more_empty_sites_than_the_file_could_have_had() {
    let names = Vec::from_iter((0..200).map(|number| format!("f{number}")));
    let mut raw = run_of(&Vec::from_iter(names.iter().map(|name| (&name[..], 1))), IR);
    for record in 0..names.len() {
        put(&mut raw, HEADER + RECORD * record + 52, &[0xff, 0x07].repeat(3));
    }
    let scratch = Scratch::new();
    scratch.write("in", &raw);
    scratch.pgokit(&["merge", "--salvage", "in", "-o", "out"]).warns(&["kept 200 records"]);
    assert!(scratch.read("out").len() < 6 * raw.len());
}

/// A run of one GPU kernel, with its counts and how much of each was made by whole waves.
fn kernel_run(counts: [u64; 3], uniform: [u64; 3]) -> Vec<u8> {
    let header =
        [0xff6c_7072_6f66_7281, 11 | IR, 0, 1, 0, 3, 0, 0, 0, 3, 0, 0, 8, 0, 0, 0, 0, 0, 2];
    let record = [guid("kernel"), 1, 0, 0, 0, 0, 0, 3, 64 << 16];
    let words = header.into_iter().chain(record).chain(counts).chain(uniform);
    words.flat_map(u64::to_le_bytes).chain(*b"\x06\0kernel").collect()
}

#[test]
fn uniformity_is_judged_on_the_sum_of_the_runs() {
    let scratch = Scratch::new();
    scratch.write("a", kernel_run([1000, 10, 50], [1000, 0, 50]));
    scratch.write("b", kernel_run([10, 1000, 50], [0, 500, 50]));
    for (inputs, bits) in [
        (&["a"][..], 0xfd),
        (&["b"], 0xfc),
        (&["b", "a"], 0xfd),
        (&["a", "-weighted-input=20,b"], 0xfc),
    ] {
        scratch.pgokit(&[&["merge", "-o", "out"], inputs].concat()).ok();
        let out = scratch.read("out");
        let name = out.windows(6).position(|bytes| bytes == b"kernel").unwrap();
        // After the name come the hash, the number of counters, three counters and two lengths.
        assert_eq!(out[name + 6 + 7 * 8], bits, "{inputs:?}");
    }
}
