//! pgokit in llvm-profdata's place: the command lines of build tools, and two of those tools.
#![cfg(all(feature = "cli", unix))]

mod common;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;

use common::{PGOKIT, PROFDATA, Run, Scratch, testdata};

const LLVM_BIN: &str = "/usr/lib/llvm-22/bin";

/// Each merges `raw/a.profraw` and `raw/b c.profraw` into `out`, with the list on standard input.
const MERGES: [(&str, &[&str]); 19] = [
    ("cargo-llvm-cov", &["-sparse", "-f", "list", "-o", "out"]),
    ("cargo-llvm-cov", &["-sparse", "-f", "list", "-o", "out", "-failure-mode=any"]),
    ("cargo-llvm-cov", &["-sparse", "-f", "list", "-o", "out", "-failure-mode=all"]),
    ("cargo-pgo, Firefox, clang", &["-o", "out", A, B]),
    ("grcov", &["-f", "-", "-sparse", "-o", "out"]),
    ("grcov", &["-f", "mixed", "-sparse", "-o", "out"]),
    ("cargo-fuzz", &["-sparse", "raw", "-o", "out"]),
    ("CPython", &["-output=out", "a.profclangr", B]),
    ("Chromium", &["-o", "out", "--sparse", A, B]),
    ("Chromium", &["-o", "out", "-sparse=true", "-f", "list"]),
    (
        "Chromium",
        &["-o", "out", "--temporal-profile-max-trace-length", "100", "indexed.profraw", B],
    ),
    ("Bazel", &["-output", "out", A, B]),
    ("Bazel", &["--sparse", A, B, "--output", "out"]),
    ("opt-dist", &["-o", "out", "raw"]),
    ("OSS-Fuzz", &["-j=1", "-sparse", A, B, "-o", "out"]),
    ("SwiftPM", &["-sparse", A, B, "-o", "out"]),
    (
        "Fuchsia",
        &["--sparse", "--output", "out", "--failure-mode=any", "--num-threads", "2", "@rsp"],
    ),
    (
        "Fuchsia",
        &[
            "--output",
            "out",
            "--debug-file-directory",
            ".",
            "--correlate=binary",
            "--failure-mode=all",
            "@rsp",
        ],
    ),
    ("FuzzBench", &["-sparse", B, "out", "-o", "out"]),
];
const A: &str = "raw/a.profraw";
const B: &str = "raw/b c.profraw";

/// The inputs of `MERGES`, and a link to pgokit as `bin/llvm-profdata`.
fn workshop() -> Scratch {
    let scratch = Scratch::new();
    for (name, source) in [
        (A, "ir.profraw"),
        (B, "ir-second-run.profraw"),
        ("a.profclangr", "ir.profraw"),
        ("indexed.profraw", "ir.profdata"),
    ] {
        scratch.write(name, fs::read(testdata(&format!("llvm-22/{source}"))).unwrap());
    }
    scratch.write("list", format!("{A}\n{B}\n"));
    scratch.write("mixed", format!("indexed.profraw\n{B}\n"));
    scratch.write("rsp", format!("{A}\n\"{B}\"\n"));
    fs::create_dir(scratch.path("bin")).unwrap();
    symlink(PGOKIT, scratch.path("bin/llvm-profdata")).unwrap();
    scratch
}

fn link(scratch: &Scratch) -> String {
    scratch.path("bin/llvm-profdata").display().to_string()
}

fn merge(scratch: &Scratch, tool: &str, arguments: &[&str]) -> Run {
    scratch.write("out", scratch.read("indexed.profraw"));
    let list = File::open(scratch.path("list")).unwrap();
    Run::of(scratch.command(tool).arg("merge").args(arguments).stdin(list))
}

#[test]
fn every_spelling_of_merge_gives_the_same_sum() {
    let scratch = workshop();
    let text =
        |arguments: &[&str]| scratch.pgokit(&[&["merge", "--text"], arguments].concat()).ok();
    let (whole, sparse) = (text(&[A, B]), text(&["--sparse", A, B]));
    assert_ne!(whole, sparse);
    for tool in [PGOKIT, &link(&scratch)] {
        for (client, arguments) in MERGES {
            assert_eq!(merge(&scratch, tool, arguments).ok(), "");
            let is_sparse = arguments.iter().any(|argument| argument.contains("sparse"));
            assert_eq!(
                &text(&["out"]),
                if is_sparse { &sparse } else { &whole },
                "{client} {arguments:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn llvm_reads_each_result_as_it_reads_its_own() {
    let scratch = workshop();
    // llvm-profdata cannot correlate and take ordinary inputs at once.
    for (client, arguments) in MERGES.iter().filter(|row| !row.1.contains(&"--correlate=binary")) {
        let [ours, theirs] = [&link(&scratch), PROFDATA].map(|tool| {
            merge(&scratch, tool, arguments).ok();
            scratch.run(PROFDATA, &["merge", "--text", "out"]).ok()
        });
        assert_eq!(ours, theirs, "{client} {arguments:?}");
    }
}

#[test]
fn the_output_that_clients_parse() {
    let scratch = workshop();
    let run = |arguments: &[&str]| scratch.run(link(&scratch), arguments);

    run(&["merge", "-sparse", A, "--text", "-o", "text"]).ok();
    assert_eq!(scratch.read("text"), fs::read(testdata("llvm-22/merged-sparse.proftext")).unwrap());
    let top = run(&["show", "-topn", "1000", "indexed.profraw"]).ok();
    assert!(top.lines().any(|line| line == "Maximum internal block count: 91"), "{top}");

    for profile in [A, &testdata("llvm-22/correlate-binary.profraw")] {
        let shown = run(&["show", "--binary-ids", profile]);
        assert_eq!(shown.stderr, "");
        let shown = shown.ok();
        let id = shown.split_once("Binary IDs:").unwrap().1.trim();
        assert!(id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()), "{shown}");
    }

    scratch.write("sampled", "main:10:1\n 1: 10\n");
    run(&["merge", "-o", "sum", "--sample", "sampled", "sampled"]).ok();
    assert!(run(&["show", "--sample", "sum"]).ok().contains("main: 20, 2"));

    run(&["order", "--help"]).ok();
    run(&["order", &testdata("llvm-22/temporal.profdata"), "-o", "order"]).ok();
    assert!(String::from_utf8(scratch.read("order")).unwrap().lines().any(|line| line == "main"));
}

#[test]
fn the_statuses_that_clients_rely_on() {
    let scratch = workshop();
    let merge =
        |inputs: &[&str]| scratch.run(link(&scratch), &[&["merge", "-o", "sum"], inputs].concat());
    scratch.write("cut", &scratch.read(A)[..500]);
    merge(&["cut", A]).fails(&["cut"]);
    assert!(!scratch.path("sum").exists());

    scratch.write("empty", "");
    scratch.write("huge", "f\n1\n1\n18446744073709551000\n");
    scratch.write("longer", "f\n1\n2\n1\n1\n");
    merge(&["empty"]).warns(&["empty"]);
    merge(&["huge", "huge"]).warns(&["overflow"]);
    merge(&["huge", "longer"]).warns(&["mismatch"]);
    merge(&["cut", A, "-failure-mode=all"]).warns(&["cut"]);
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn each_flag_in_llvms_help_is_known_or_listed_as_refused() {
    let scratch = Scratch::new();
    let manual = include_str!("../docs/compatibility.md");
    let refused = manual.split_once("### Flags").unwrap().1;
    for command in ["merge", "show", "overlap"] {
        let help = scratch.run(PROFDATA, &[command, "--help-hidden"]).ok();
        let flags = help.lines().filter_map(|line| line.trim().split([' ', '=']).next());
        let flags: Vec<_> = flags.filter(|word| word.starts_with('-')).collect();
        assert!(flags.len() > 12);
        for flag in flags {
            let is_unknown =
                scratch.pgokit(&[command, flag]).stderr.contains("unexpected argument");
            assert!(!is_unknown || refused.contains(&format!("`{flag}`")), "{command} {flag}");
        }
    }
}

/// A crate with a unit test and an integration test, which between them leave lines uncovered.
fn write_crate(scratch: &Scratch) {
    scratch.write(
        "Cargo.toml",
        "[package]\nname = \"sign\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
    );
    scratch.write(
        "src/lib.rs",
        "pub fn sign<T: PartialOrd + Default>(n: T) -> i8 {
            if n > T::default() {
                1
            } else if n < T::default() {
                -1
            } else {
                0
            }
        }
        pub fn unused() {}
        #[test]
        fn positive() {
            (1..=7).for_each(|n| assert_eq!(sign(n), 1));
        }",
    );
    scratch
        .write("tests/negative.rs", "#[test]\nfn negative() { assert_eq!(sign::sign(-0.5), -1); }");
}

fn cargo(scratch: &Scratch) -> Command {
    let mut cargo = scratch.command(env!("CARGO"));
    cargo.env("CARGO_TARGET_DIR", scratch.path("target"));
    cargo
}

/// Both lines ran, one in each test program, and the third did not.
#[track_caller]
fn assert_is_the_report(lcov: &str) {
    for line in ["DA:3,7", "DA:5,1", "DA:7,0"] {
        assert!(lcov.lines().any(|found| found == line), "no {line} in {lcov}");
    }
}

#[test]
#[ignore = "needs cargo-llvm-cov and llvm-22"]
fn cargo_llvm_cov_gives_the_same_report() {
    let scratch = workshop();
    write_crate(&scratch);
    let run = |profdata: &str, arguments: &[&str]| {
        let mut cargo = cargo(&scratch);
        cargo.env("LLVM_PROFDATA", profdata).env("LLVM_COV", format!("{LLVM_BIN}/llvm-cov"));
        Run::of(cargo.arg("llvm-cov").args(arguments))
    };
    let ours = run(PGOKIT, &["--lcov"]).ok();
    assert_is_the_report(&ours);
    for format in ["--lcov", "--json", "--text"] {
        assert_eq!(run(PGOKIT, &["report", format]).ok(), run(PROFDATA, &["report", format]).ok());
    }
    // So the variable is heeded, and no earlier merge is reused.
    run("false", &["report"]).fails(&["failed to merge"]);
}

#[test]
#[ignore = "needs cargo-llvm-cov and llvm-22"]
fn a_watch_takes_no_file_from_under_cargo_llvm_cov() {
    let scratch = workshop();
    write_crate(&scratch);
    // A slow last test gives a watch the time to take the others' files.
    scratch.write(
        "tests/slow.rs",
        "#[test]\nfn slow() { std::thread::sleep(std::time::Duration::from_secs(1)); }",
    );
    scratch.write("whole.sh", "$CARGO llvm-cov --lcov");
    scratch.write("moved.sh", "CARGO_LLVM_COV_TARGET_DIR=$PWD/moved $CARGO llvm-cov --lcov");
    scratch.write("tests.sh", "$CARGO llvm-cov --no-report");
    scratch.write("plain.sh", "eval \"$($CARGO llvm-cov show-env --export-prefix)\"\n$CARGO test >&2; $CARGO llvm-cov report --lcov");
    let watch = "$0 merge -o sum --delete --watch";
    for script in [
        format!("{watch} target/llvm-cov-target -- $CARGO llvm-cov --lcov"),
        format!("{watch} target -- sh whole.sh"),
        format!("{watch} moved -- sh moved.sh"),
        format!("{watch} target -- sh tests.sh && $CARGO llvm-cov report --lcov"),
        format!("{watch} target -- sh plain.sh"),
    ] {
        let mut shell = scratch.command("sh");
        shell.args(["-c", &format!("rm -rf target sum; {script}"), PGOKIT]);
        shell.env("CARGO", env!("CARGO")).env("CARGO_TARGET_DIR", scratch.path("target"));
        shell.env("LLVM_PROFDATA", PGOKIT).env("LLVM_COV", format!("{LLVM_BIN}/llvm-cov"));
        assert_is_the_report(&Run::of(&mut shell).warns(&["counted but not deleted"]));
        let shown = scratch.pgokit(&["show", "--function=positive", "sum"]).ok();
        assert!(shown.contains("Function count: 7"), "{script}: {shown}");
    }
}

#[test]
#[ignore = "needs grcov and llvm-22"]
fn grcov_gives_the_same_report() {
    let scratch = workshop();
    write_crate(&scratch);
    symlink(format!("{LLVM_BIN}/llvm-cov"), scratch.path("bin/llvm-cov")).unwrap();
    let mut tests = cargo(&scratch);
    tests.args(["test", "--tests"]).env("RUSTFLAGS", "-Cinstrument-coverage");
    Run::of(tests.env("LLVM_PROFILE_FILE", scratch.path("runs/%p.profraw"))).ok();
    let [ours, theirs] = ["bin", LLVM_BIN].map(|tools| {
        let arguments =
            ["runs", "-b", "target/debug/deps", "-s", ".", "-t", "lcov", "--llvm-path", tools];
        scratch.run("grcov", &arguments).ok()
    });
    assert_is_the_report(&ours);
    // grcov lists files and functions in no fixed order.
    let sorted = |report: &str| {
        let mut lines: Vec<_> = report.lines().map(String::from).collect();
        lines.sort();
        lines
    };
    assert_eq!(sorted(&ours), sorted(&theirs));
}
