//! `merge --supplement-instr-with-sample`.

use std::fmt::Write;

use crate::common::Scratch;
use crate::random::{self, Kind, Random};

fn record(name: &str, counters: &[usize]) -> String {
    let lines = String::from_iter(counters.iter().map(|count| format!("{count}\n")));
    format!("{name}\n7\n{}\n{lines}\n", counters.len())
}

#[test]
fn cold_functions_with_samples_are_scaled_or_marked() {
    let scratch = Scratch::new();
    let records = [
        record("busy", &[9_000_000, 1_000_000]),
        record("missed", &[0, 0]),
        record("a.c;local", &[1, 2]),
        record("a.c;twice", &[1, 1]),
        record("b.c;twice", &[1, 1]),
        record("idle", &[1, 1]),
    ];
    scratch.write("instr", format!(":ir\n{}", records.concat()));
    scratch
        .write("named", "missed:900:1\n 1: 500\n 2: local:400\n  1: 400\ntwice:500:1\n 1: 500\n");
    scratch.ours("merge --sample named --use-md5 -o hashed").ok();
    for samples in ["named", "hashed"] {
        let run = scratch.ours(&format!(
            "merge instr --supplement-instr-with-sample={samples} --suppl-min-size-threshold=2 \
             --instr-prof-cold-threshold=10 --text"
        ));
        let text = run.warns(&["2 of 6 records", "several files"]);
        let text = Vec::from_iter(text.lines().filter(|line| !line.starts_with('#'))).join("\n");
        for expected in [
            record("missed", &[usize::MAX, 0]),
            record("a.c;local", &[1_500_000, 3_000_000]),
            record("a.c;twice", &[1, 1]),
            record("idle", &[1, 1]),
        ] {
            assert!(text.contains(expected.trim_end()), "no {expected} in {text}");
        }
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn the_result_is_llvms() {
    // The suffix that clang gives the locals of `u.c`.
    const UNIQUE: &str = "Zed.__uniq.161155198394018592638118035658190273149";
    let names = ["main", "foo", "x.c;bar", "x.cpp;baz", "y.cc;baz", "u.c;Zed", "v.h;a.__uniq.5"];
    let mut changed = 0;
    for seed in 0..16 {
        let (scratch, mut random) = (Scratch::new(), Random(seed));
        let mut instr = format!(":ir\n{}", record("busy", &[90_000_000, 500_000, 9000, 400]));
        for name in names {
            let (length, bound) = (1 + random.below(14), [1, 2, 30, 3000][random.below(4)]);
            let counters = Vec::from_iter((0..length).map(|_| random.below(bound)));
            let sizes = format!("1\n1\n1\n2\n8:{}\n16:1\n", 2 + random.below(9));
            writeln!(instr, "{}\n{sizes}", record(name, &counters).trim_end()).unwrap();
        }
        scratch.write("instr", instr);
        let samples = random::profile(Kind::ALL[seed as usize % 4], seed);
        let unique = format!("{UNIQUE}:9:1\n");
        let has_suffixes = seed % 8 == 0;
        let samples = if has_suffixes { samples.replace("Zed", UNIQUE) + &unique } else { samples };
        scratch.write("samples", samples);
        for options in [
            "",
            "--suppl-min-size-threshold=0",
            "--suppl-min-size-threshold=3 --zero-counter-threshold=0.3 --instr-prof-cold-threshold=29",
        ] {
            let merge = format!("merge instr --supplement-instr-with-sample=samples {options}");
            scratch.ours(&format!("{merge} -o ours")).ok();
            scratch.llvm(&format!("{merge} -o theirs")).ok();
            let text = |file| scratch.llvm(&format!("merge --text {file}")).ok();
            assert_eq!(text("ours"), text("theirs"), "seed {seed}: {options}");
            changed += usize::from(text("ours") != text("instr"));
        }
    }
    assert!(changed > 24, "only {changed} merges changed anything");
}
