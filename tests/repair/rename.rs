//! `rename` on instrumentation profiles.

use crate::common::{Scratch, testdata};
use crate::pair;

const PROFILE: &str = "
    main 1 5 > /ci/a/m.c;f:30 /ci/b/m.c;f:20 g:40
    /ci/a/m.c;f 2 30 1
    /ci/b/m.c;f 2 20 2
    g 3 40";

#[test]
fn each_edit_changes_its_part_of_a_name() {
    let scratch = pair(PROFILE, "");
    for (flags, a, b) in [
        ("--map-path /ci/=./", "./a/m.c;f", "./b/m.c;f"),
        ("--map-path /ci/a=x --map-path /ci/=", "x/m.c;f", "b/m.c;f"),
        ("--map-path =/mnt", "/mnt/ci/a/m.c;f", "/mnt/ci/b/m.c;f"),
        ("--strip-dirs 2", "a/m.c;f", "b/m.c;f"),
        ("--delimiter :", "/ci/a/m.c:f", "/ci/b/m.c:f"),
        (r"--regex ^/ci/(.)/m\.c;=${1}_ --regex _f=_h", "a_h", "b_h"),
        ("--regex :f=:h --delimiter : --strip-dirs 1 --map-path /ci=ci", "a/m.c:h", "b/m.c:h"),
    ] {
        scratch.ours(&format!("rename old {flags} -o out")).ok();
        let expected = format!("main 1 5 > g:40 {a}:30 {b}:20\n{a} 2 30 1\n{b} 2 20 2\ng 3 40");
        scratch.assert_holds("out", &expected);
    }
}

#[test]
fn records_and_call_targets_that_meet_are_summed() {
    let scratch = pair(PROFILE, "a/m.c;f 2 1\nb/m.c;f 2 1 1\nc/m.c;f 3 9");
    scratch.ours("rename old --strip-dirs 9 -o out").ok();
    scratch.assert_holds("out", "main 1 5 > m.c;f:50 g:40\nm.c;f 2 50 3\ng 3 40");
    scratch.ours("rename new --strip-dirs 9 -o out").warns(&["`m.c;f`", "counter mismatch"]);
    scratch.assert_holds("out", "m.c;f 2 1 1\nm.c;f 2 1\nm.c;f 3 9");
}

#[test]
fn a_dry_run_lists_changes_and_writes_nothing() {
    let scratch = pair(PROFILE, "");
    let listed = scratch.ours("rename old --map-path /ci/b=b --dry-run -o out").ok();
    assert_eq!(listed, "/ci/b/m.c;f -> b/m.c;f\n");
    assert!(!scratch.path("out").exists());
}

#[test]
fn vtables_traces_and_all_else_come_through() {
    let scratch = Scratch::new();
    let text = |file: &str| {
        scratch.pgokit(&["merge", file, "--text", "--keep-vtable-symbols", "-o", "-"]).ok()
    };
    for case in ["vtable", "temporal", "mcdc", "merged-cs", "online", "block-coverage"] {
        let profile = testdata(&format!("llvm-22/{case}.profdata"));
        scratch.pgokit(&["rename", &profile, "--regex", "^=new.", "-o", "out"]).ok();
        let (before, after) = (text(&profile), text("out"));
        assert!(after.contains("new.") && !before.contains("new."));
        assert_eq!(after.replace("new.", ""), before, "{case}");
    }
}

#[test]
fn mistakes_are_named() {
    let scratch = pair(PROFILE, "");
    scratch.ours("rename old -o out").fails(&["--map-path"]);
    scratch.ours("rename old --strip-dirs 1").fails(&["--output"]);
    scratch.ours("rename old --map-path a -o out").fails(&["OLD=NEW"]);
    scratch.ours("rename old --regex (=x -o out").fails(&["unclosed group"]);
    scratch.ours("rename old --regex (g)=$1_new -o out").fails(&["no group `1_new`", "${1}"]);
    scratch.ours("rename old --regex ^g$= -o out").fails(&["nothing is left of `g`"]);
    assert!(!scratch.path("out").exists());
    scratch.ours("rename old --map-path /typo=x -o out").warns(&["no name changes"]);
    let nameless = testdata("llvm-22/vtable-nameless.profdata");
    let renamed = scratch.pgokit(&["rename", &nameless, "--strip-dirs=1", "-o", "out"]);
    renamed.warns(&["only a GUID", "--names-from"]);
}
