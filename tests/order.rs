//! `order`, beside llvm-profdata's.

mod common;

use std::collections::{BTreeSet, HashMap};

use common::{PROFDATA, Scratch, testdata};

/// A text profile with these traces.
fn profile(traces: &[Vec<String>]) -> String {
    let mut text = format!(":ir\n:temporal_prof_traces\n{0}\n{0}\n", traces.len());
    for trace in traces {
        text += &format!("1\n{}\n", trace.join(","));
    }
    for name in BTreeSet::from_iter(traces.iter().flatten()) {
        text += &format!("\n{name}\n1\n1\n1\n");
    }
    text
}

/// A seeded source of numbers below a bound.
fn dice(mut state: u64) -> impl FnMut(usize) -> usize {
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    }
}

/// Runs of an imagined program. After a common start, a run uses some of the program's features,
/// mostly those of its kind of user. Features share helpers, and skip some of their functions.
fn traces(seed: u64, features: usize, runs: usize) -> Vec<Vec<String>> {
    let mut roll = dice(seed);
    let mut feature = |id: usize| -> Vec<String> {
        let name = |n| {
            if roll(6) == 0 {
                format!("helper{}", roll(features * 3))
            } else {
                format!("f{id}_{n}")
            }
        };
        (0..5 + id * 37 % 60).map(name).collect()
    };
    let features: Vec<_> = (0..features).map(&mut feature).collect();
    let kinds = 1 + roll(5);
    let mut run = |_| {
        let kind = roll(kinds);
        let mut used: Vec<_> = (1..features.len())
            .filter(|id| roll(100) < if id % kinds == kind { 80 } else { 12 })
            .collect();
        used.sort_by_cached_key(|id| id + roll(features.len() / 2));
        let mut seen = BTreeSet::new();
        let calls = [0].iter().chain(&used).flat_map(|&id| &features[id]);
        calls.filter(|name| roll(10) > 0 && seen.insert(*name)).cloned().collect()
    };
    (0..runs).map(&mut run).collect()
}

fn names(output: &str) -> Vec<&str> {
    output.lines().filter(|line| !line.starts_with('#')).collect()
}

fn printed_area(output: &str) -> f64 {
    output
        .lines()
        .nth(1)
        .unwrap()
        .strip_prefix("# Total area under the page fault curve: ")
        .unwrap()
        .parse()
        .unwrap()
}

/// The area by its definition, with 32 functions a page.
fn area(order: &[&str], traces: &[Vec<String>]) -> f64 {
    let pages: HashMap<_, _> =
        order.iter().enumerate().map(|(index, name)| (*name, index / 32)).collect();
    let of_trace = |trace: &Vec<String>| {
        let mut touched = BTreeSet::new();
        let known = trace.iter().filter_map(|name| pages.get(name.as_str()));
        known.map(|page| (touched.insert(page), touched.len()).1).sum::<usize>()
    };
    traces.iter().map(of_trace).sum::<usize>() as f64
}

#[test]
fn one_trace_is_its_own_best_order() {
    let scratch = Scratch::new();
    let trace: Vec<_> = (0..300).map(|n| format!("f{}", n * 7 % 300)).collect();
    scratch.write("p", profile(std::slice::from_ref(&trace)));
    assert_eq!(names(&scratch.pgokit(&["order", "p"]).ok()), trace);
}

#[test]
fn the_order_beats_first_appearance_on_traces_that_it_has_not_seen() {
    let scratch = Scratch::new();
    let traces = traces(1, 30, 40);
    let (training, tests) = traces.split_at(30);
    scratch.write("p", profile(&traces));
    scratch.pgokit(&["order", "p", "-num-test-traces=10", "-o", "order"]).ok();
    let output = String::from_utf8(scratch.read("order")).unwrap();

    let mut seen = BTreeSet::new();
    let naive: Vec<_> =
        training.iter().flatten().map(String::as_str).filter(|name| seen.insert(*name)).collect();
    assert_eq!(names(&output).len(), naive.len());
    assert_eq!(BTreeSet::from_iter(names(&output)), seen);
    assert!(output.starts_with(&format!("# Ordered {} functions\n", naive.len())));
    assert_eq!(printed_area(&output), area(&names(&output), tests));
    assert!(printed_area(&output) < 0.9 * area(&naive, tests));
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn page_faults_are_no_worse_than_llvms() {
    let scratch = Scratch::new();
    let mut ratios = Vec::new();
    for seed in 0..36 {
        let (features, runs) = ([8, 30, 100][seed % 3], [4, 12, 40, 100][seed % 4]);
        let traces = traces(seed as u64, features, runs);
        scratch.write("p", profile(&traces));
        let arguments = ["order", "p", &format!("--num-test-traces={}", runs / 4)];
        let (ours, theirs) =
            (scratch.pgokit(&arguments).ok(), scratch.run(PROFDATA, &arguments).ok());
        assert_eq!(
            printed_area(&theirs),
            area(&names(&theirs), &traces[runs - runs / 4..]) as f32 as f64,
            "{seed}"
        );
        let ratio = printed_area(&ours) / printed_area(&theirs);
        println!("{features} features, {runs} runs: {ratio:.3}");
        // With a few pages and a few traces, luck decides where the unseen traces fall.
        let is_luck = features == 8 && runs <= 12;
        assert!(ratio <= 1.0 || is_luck, "seed {seed}: {ratio}");
        ratios.push(ratio);
    }
    assert!(ratios.iter().sum::<f64>() / ratios.len() as f64 <= 0.9, "{ratios:?}");
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn the_output_has_llvms_form() {
    let scratch = Scratch::new();
    let trace: Vec<_> = ["main", "a b.c;f", "old.c:g", "x;y;z"].map(String::from).into();
    scratch.write("two", profile(&[trace.clone(), trace]));
    let files = [
        "llvm-22/temporal.profraw",
        "llvm-22/temporal.profdata",
        "llvm-17/temporal.proftext",
        "llvm-22/ir.profdata",
    ];
    for file in files.map(testdata).iter().map(String::as_str).chain(["two"]) {
        for flag in ["--num-test-traces=0", "--num-test-traces=1"] {
            let (ours, theirs) = (
                scratch.pgokit(&["order", file, flag]),
                scratch.run(PROFDATA, &["order", file, flag]),
            );
            assert_eq!((ours.status, ours.stdout), (theirs.status, theirs.stdout), "{file} {flag}");
        }
    }
}

#[test]
fn missing_traces_are_explained() {
    let scratch = Scratch::new();
    let output =
        scratch.pgokit(&["order", &testdata("llvm-22/ir.profdata")]).warns(&["no temporal traces"]);
    assert!(output.starts_with("# Ordered 0 functions\n"));
    scratch.write("order", "old");
    let arguments = ["order", &testdata("llvm-22/ir.profdata"), "-o", "order"];
    scratch.pgokit(&arguments).fails(&["no temporal traces", "--lossy"]);
    assert_eq!(scratch.read("order"), b"old");
    let arguments = ["order", &testdata("llvm-22/temporal.profdata"), "--num-test-traces", "1"];
    scratch.pgokit(&arguments).fails(&["must be smaller than the total number of traces"]);
    assert!(scratch.pgokit(&["order", "--help"]).ok().contains("--num-test-traces"));
}

#[test]
fn a_binary_gives_its_own_symbols() {
    let scratch = Scratch::new();
    let binary = testdata("layout/app-x86_64.elf");
    let trace = ["main", "src/app-main.c;scale", "inlined", "mix.llvm.7", "app-util.c:scale"];
    scratch.write("p", profile(&[trace.map(String::from).into()]));
    let output = scratch
        .pgokit(&["order", "p", "--binary", &binary])
        .warns(&["found 4 of 5 traced functions"]);
    assert_eq!(names(&output), ["main", "scale", "mix"]);

    scratch.write("p", profile(&[vec!["other".into()]]));
    scratch.pgokit(&["order", "p", "--binary", &binary]).fails(&["found 0 of 1"]);
}
