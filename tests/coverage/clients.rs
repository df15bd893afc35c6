//! Real tools with only our two links in reach, and real readers of our files.

use crate::Lcov;
use crate::common::Scratch;

/// Puts the links in `bin`, and ahead of the `PATH` a failing stand-in for each of LLVM's own tools.
const ONLY_OURS: &str = r#"
    pgokit links bin; mkdir traps
    for name in llvm-cov llvm-profdata /usr/bin/llvm-cov-* /usr/bin/llvm-profdata-*; do
        ln -s /bin/false "traps/${name##*/}"
    done
    export PATH="$PWD/traps:$PATH" CARGO_TARGET_DIR="$PWD/target"
    export LLVM_COV="$PWD/bin/llvm-cov" LLVM_PROFDATA="$PWD/bin/llvm-profdata"
"#;

/// Two test programs each take one way through a generic function, and leave a third.
pub fn sign_crate() -> Scratch {
    let scratch = Scratch::new();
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
        #[test]
        fn positive() { (1..=7).for_each(|n| assert_eq!(sign(n), 1)); }",
    );
    scratch
        .write("tests/negative.rs", "#[test]\nfn negative() { assert_eq!(sign::sign(-0.5), -1); }");
    scratch
}

#[test]
#[ignore = "needs cargo-llvm-cov"]
fn cargo_llvm_cov() {
    let scratch = sign_crate();
    scratch.write("setup.sh", ONLY_OURS.replace("mkdir traps", "rm -rf traps; mkdir traps"));
    let run = |arguments: &str| {
        scratch.sh(&format!(". ./setup.sh; unset LLVM_PROFILE_FILE; cargo llvm-cov {arguments}"))
    };
    let report = Lcov::of(&run("--lcov").ok());
    assert_eq!(report.lines(report.paths()[0]), "8 8 7 1 1 - 0 - 8 - 7");
    for (format, part) in [
        ("", "87.50%"),
        ("--show-missing-lines", "lib.rs: 7"),
        ("--json", r#""lines":{"count":8,"covered":7"#),
        ("--cobertura", r#"hits="0" number="7""#),
        ("--codecov", r#""7":"0/1""#),
        ("--text", "    7|      0|"),
    ] {
        let text = run(&format!("report {format}")).ok();
        assert!(text.contains(part), "{format}: {text}");
    }
    run("report --fail-under-lines 87").ok();
    run("report --fail-under-lines 88").fails(&[]);
}

#[test]
#[ignore = "needs grcov"]
fn grcov() {
    let script = "RUSTFLAGS=-Cinstrument-coverage cargo test -q --tests >&2
        grcov runs -b target/debug/deps -s . -t lcov --llvm-path bin";
    let report = sign_crate().sh(&format!("{ONLY_OURS}{script}")).ok();
    assert!(
        ["DA:3,7", "DA:5,1", "DA:7,0"].iter().all(|line| report.lines().any(|it| it == *line)),
        "{report}"
    );
}

fn c_program() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "a.c",
        "int main(int count, char **words) {\n  if (count > 5)\n    return 1;\n  return 0;\n}\n",
    );
    scratch.sh("$CC a.c -o a; ./a; ./a").ok();
    scratch
}

#[test]
#[ignore = "needs clang-22 and gcovr"]
fn gcovr() {
    let script = "PGOKIT_LLVM=20 gcovr --llvm-profdata-executable $LLVM_PROFDATA --llvm-cov-binary a --lcov -";
    let report = c_program().sh(&format!("{ONLY_OURS}{script}")).ok();
    assert!(
        ["FNDA:2,main", "BRDA:2,0,1,2", "BRF:2\nBRH:1"].iter().all(|it| report.contains(it)),
        "{report}"
    );
}

#[test]
#[ignore = "needs clang-22, git, genhtml and diff-cover"]
fn genhtml_and_diff_cover() {
    let scratch = c_program();
    let script = "git init -q -b main; git config user.name tester; git config user.email tester@example.invalid
        git commit -q --allow-empty -m start; git add a.c
        pgokit cov export -format=lcov a -instr-profile runs >lcov.info
        pgokit cov export -format=cobertura a -instr-profile runs >cobertura.xml
        genhtml --branch-coverage lcov.info -o pages";
    let summary = scratch.sh(script).quiet();
    assert!(
        summary.contains("(4 of 5 lines)") && summary.contains("(1 of 2 branches)"),
        "{summary}"
    );
    for file in ["lcov.info", "cobertura.xml"] {
        let summary = scratch.sh(&format!("diff-cover {file} --compare-branch main")).ok();
        assert!(summary.contains("a.c (80.0%): Missing lines 3"), "{summary}");
    }
}
