//! `--llvm-figures` beside llvm-cov 22, on what real compilers make.

use std::fs;

use crate::common::{Scratch, testdata};
use crate::{INSTRUMENT, Lcov};

const COMMANDS: [&str; 12] = [
    "export -format=lcov",
    "export -format=lcov -unify-instantiations=false",
    "export -format=lcov -summary-only -skip-branches",
    "export",
    "export -summary-only -ignore-filename-regex=[.]h$",
    "export -skip-expansions -skip-functions",
    "report -show-mcdc-summary -show-instantiation-summary -use-color",
    "report -show-functions -show-region-summary=false -sources .",
    "show",
    "show -show-line-counts-or-regions -show-expansions -show-branches=count -show-mcdc -use-color",
    "show -show-regions -show-expansions -show-branches=percent -show-instantiations=false",
    "show -name=a -line-coverage-gt=0 -show-branches=count -show-mcdc -Xdemangler llvm-cxxfilt-22",
];

/// We read the raw files in `runs`, and llvm-cov reads `sum`.
#[track_caller]
fn assert_agrees(scratch: &Scratch, objects: &str) {
    for command in COMMANDS {
        let (command, flags) = command.split_once(' ').unwrap_or((command, ""));
        let theirs = scratch
            .sh(&format!("set -f; llvm-cov-22 {command} {objects} -instr-profile sum {flags}"))
            .ok();
        let ours = scratch
            .sh(&format!(
                "set -f; pgokit cov {command} {objects} -instr-profile runs --llvm-figures {flags}"
            ))
            .ok();
        assert!(theirs.len() > 50);
        let difference =
            ours.split(['\n', '[']).zip(theirs.split(['\n', '['])).find(|(a, b)| a != b);
        assert!(ours == theirs, "{command} {objects} {flags}: {difference:?}");
    }
    Lcov::of(&scratch.lcov(&format!("{objects} -instr-profile runs")).ok());
}

fn sources() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(&format!("cp -r {}/* {}/basic.[ch]* .", testdata("src"), testdata("coverage"))).ok();
    scratch
}

#[test]
#[ignore = "needs clang-14, -16, -19 and -22, and llvm-22"]
fn programs_of_each_clang() {
    for (release, flags) in [
        (14, ""),
        (16, "-O2"),
        (19, "-fcoverage-mcdc"),
        (22, "-fcoverage-mcdc -mllvm -system-headers-coverage"),
        (19, "-mllvm -enable-single-byte-coverage"),
        (22, "-mllvm -enable-single-byte-coverage"),
    ] {
        let (scratch, cc) = (sources(), format!("clang-{release} {INSTRUMENT} {flags}"));
        let script = format!(
            "{cc} c/main.c c/*/*.c -o program; ./program; ./program again
            {cc} --driver-mode=g++ cpp/*.cpp -o shapes; ./shapes
            {cc} -c basic.cc; ar rc basic.a basic.o; {cc} basic.o -o basic; ./basic
            llvm-profdata-{release} merge runs -o sum"
        );
        scratch.sh(&script).ok();
        assert_agrees(&scratch, "program -object shapes -object basic");
        let [linked, archive] = ["basic", "basic.a"]
            .map(|it| scratch.lcov(&format!("{it} -instr-profile sum --llvm-figures")).ok());
        assert_eq!(linked, archive);
    }
}

#[test]
#[ignore = "needs clang-22 and llvm-22"]
fn correlated_profiles_need_no_flag() {
    for place in ["binary", "debug-info"] {
        let scratch = sources();
        let script = format!("$CC -g -mllvm -profile-correlate={place} basic.cc -o basic; ./basic");
        scratch.sh(&script).ok();
        Lcov::of(&scratch.lcov("basic -instr-profile runs").quiet())
            .has("basic.cc", "FNDA:1238,_Z6decideii");
        if place == "binary" {
            scratch.sh("llvm-profdata-22 merge -binary-file=basic runs -o sum").ok();
            assert_agrees(&scratch, "basic");
        }
    }
}

#[test]
#[ignore = "needs llvm-22"]
fn programs_of_rustc() {
    for flags in ["", "-Zcoverage-options=branch -O"] {
        let scratch = sources();
        let script = format!(
            "RUSTC_BOOTSTRAP=1 rustc --edition 2021 -Cinstrument-coverage {flags} rust/main.rs; ./main; pgokit merge runs -o sum"
        );
        scratch.sh(&script).ok();
        assert_agrees(&scratch, "main");
    }
}

#[test]
#[ignore = "needs llvm-22"]
fn llvm_cov_reports_on_the_example_interpreter() {
    let scratch = Scratch::new();
    scratch.write(
        "count.toy",
        "repeat 3\n  say hello\n  repeat 0\n    say never\n  end\nend\nsay done\n",
    );
    let manifest = fs::canonicalize(testdata("../Cargo.toml")).unwrap();
    let script = format!(
        "{} run -q --manifest-path {} --example toy -- count.toy toy.o sum",
        env!("CARGO"),
        manifest.display()
    );
    assert_eq!(scratch.sh(&script).ok(), "hello\nhello\nhello\ndone\n");
    for tool in ["llvm-cov-22", "pgokit cov"] {
        let report = Lcov::of(
            &scratch.sh(&format!("{tool} export -format=lcov toy.o -instr-profile sum")).quiet(),
        );
        assert_eq!(report.lines(report.paths()[0]), "1 3 3 0 3 1 1");
    }
}

#[test]
#[ignore = "needs llvm-22"]
fn each_flag_in_llvms_help_is_known_or_listed_as_refused() {
    let scratch = Scratch::new();
    let refused = include_str!("../../docs/compatibility.md").split_once("### Flags").unwrap().1;
    let flags_of = |command: &str| {
        let help = scratch.run("llvm-cov-22", &[command, "--help"]).ok();
        let words = help.lines().filter_map(|line| line.trim().split([' ', '=']).next());
        Vec::from_iter(words.filter(|word| word.starts_with('-')).map(String::from))
    };
    // The help also lists the options of LLVM's library, which do nothing to a report.
    let of_the_library = flags_of("convert-for-testing");
    for command in ["report", "export", "show"] {
        let mut flags = flags_of(command);
        flags.retain(|flag| !of_the_library.contains(flag));
        assert!(flags.len() > 20);
        for flag in &flags {
            let is_unknown =
                scratch.pgokit(&["cov", command, flag]).stderr.contains("unexpected argument");
            assert!(!is_unknown || refused.contains(&format!("`{flag}`")), "{command} {flag}");
        }
    }
}
