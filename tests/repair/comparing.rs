//! `diff`, `subtract` and `intersect`.

use pgokit::Profile;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use crate::common::{Scratch, seeded, testdata};
use crate::{column, pair};

#[test]
fn diff_lists_what_came_went_changed_and_shifted() {
    let scratch = pair(
        "same 1 10\n_Z2upi 1 10\nedited 1 50\ngone 1 30",
        "same 1 20\n_Z2upi 1 120\nedited 2 40\nadded 1 20",
    );
    let expected = "\
A: 4 functions, 100 counts
B: 4 functions, 200 counts

Added: 1 function, 0% of A and 10.00% of B
       0% ->  10.00%  added

Removed: 1 function, 30.00% of A and 0% of B
   30.00% ->      0%  gone

Control flow changed: 1 function, 50.00% of A and 20.00% of B
   50.00% ->  20.00%  edited

Share of heat shifted: 2 functions, 60.00% of A and 80.00% of B
   10.00% ->  60.00%  up(int)
  and 1 more
";
    assert_eq!(scratch.ours("diff old new --top 1").ok(), expected);
    let report = scratch.json("diff old new");
    assert_eq!(column(&report["shifts"], "name"), ["_Z2upi", "edited"]);
    assert_eq!([&report["shifts"][0]["counts_b"], &report["b"]["counts"]], [120, 200]);
    assert_eq!(column(&scratch.json("diff old new --top 1")["shifts"], "name"), ["_Z2upi"]);
    assert!(scratch.ours("diff old old").ok().contains("The same functions"));
}

#[test]
fn diff_follows_renames_if_asked() {
    let scratch = pair("a.c;f 1 10\na.c;g 1 30", "./a.c;f 1 30\n./a.c;g 2 10");
    assert_eq!(column(&scratch.json("diff old new")["added"], "name"), ["./a.c;f", "./a.c;g"]);
    let report = scratch.json("diff old new --follow-renames");
    assert!(column(&report["added"], "name").is_empty());
    assert_eq!(column(&report["changed"], "name"), ["./a.c;g"]);
    assert_eq!([&report["shifts"][0]["share_a"], &report["shifts"][0]["share_b"]], [0.25, 0.75]);
}

#[test]
fn counters_and_values_are_combined_one_by_one() {
    let hot = u64::MAX;
    let scratch = pair(
        &format!("f 1 5 5 5 > f:9 g:2\ng 1 4\nedited 1 6\nhot 1 {hot}"),
        "f 1 0 3 9 > g:7 f:1\nh 1 1\nedited 2 6\nhot 1 8",
    );
    scratch.ours("subtract old new --lossy -o out").warns(&["other control flow", "`edited`"]);
    scratch.assert_holds("out", &format!("f 1 5 2 0 > f:8\ng 1 4\nedited 1 6\nhot 1 {hot}"));
    scratch.ours("subtract old new --exclusive --lossy -o out").ok();
    scratch.assert_holds("out", &format!("f 1 5 0 0 >\ng 1 4\nedited 1 6\nhot 1 {hot}"));
    scratch.ours("intersect old new --lossy -o out").ok();
    scratch.assert_holds("out", "f 1 0 3 5 > ?:2 f:1\nhot 1 8");
}

#[test]
fn a_result_whose_derived_counts_may_be_wrong_is_refused() {
    // The counters are the calls and the `if`. The `else` is their difference.
    let scratch = Scratch::new();
    let run = |mode: &str, verb: &str, a: [u8; 2], b: [u8; 2]| {
        for (file, [calls, taken]) in [("a", a), ("b", b)] {
            scratch.write(file, format!("{mode}f\n1\n2\n{calls}\n{taken}\n"));
        }
        scratch.ours(&format!("{verb} a b -o out"))
    };
    for (verb, a, b) in [
        ("subtract", [3, 3], [2, 0]),
        ("subtract --exclusive", [1, 0], [1, 1]),
        ("intersect", [1, 1], [1, 0]),
    ] {
        run("", verb, a, b).fails(&["derived", "`f`", "single-byte", "--lossy"]);
    }
    assert!(!scratch.path("out").exists());
    for (mode, verb, a, b, expected) in [
        ("", "subtract", [6, 3], [2, 1], "f 1 4 2"),
        ("", "subtract --exclusive", [6, 3], [0, 0], "f 1 6 3"),
        ("", "intersect", [6, 3], [2, 1], "f 1 2 1"),
        (":ir\n", "subtract", [6, 3], [1, 2], "f 1 5 1"),
        (":single_byte_coverage\n", "intersect", [1, 1], [1, 0], "f 1 1 0"),
    ] {
        run(mode, verb, a, b).ok();
        scratch.assert_holds("out", expected);
    }
}

#[test]
fn a_function_that_ran_in_another_build_is_not_taken_for_absent() {
    let hashed = |n: u8| format!("_ZN3app1f17h{n:016}E 1 5");
    for (a, b) in [("f 1 5", "f 2 9 3"), ("a.c;f 1 5", "./a.c;f 1 5"), (&hashed(1), &hashed(2))] {
        for verb in ["subtract --exclusive", "intersect"] {
            pair(a, b).ours(&format!("{verb} old new -o out")).fails(&["both ran", "--lossy"]);
        }
    }
    let scratch = pair("f 1 5\na.c;g 1 5\nh 1 2", "f 2 0\nb.c;g 2 5\nh 1 2\nh 2 9");
    scratch.ours("subtract old new -o out").ok();
    scratch.assert_holds("out", "f 1 5\na.c;g 1 5\nh 1 0");
}

#[test]
fn diff_takes_no_second_round_and_no_top_bits_for_an_edit() {
    let late = 1u64 << 60;
    let scratch = pair(&format!("f 1 5\ng 2 5\nf {late} 70"), "f 1 5\ng 2 5");
    assert!(scratch.ours("diff old new").ok().contains("The same functions"));
    let scratch = pair(&format!("f 1 5\nf {late} 70"), &format!("f 1 5\nf {} 7", late + 1));
    assert!(column(&scratch.json("diff old new")["changed"], "name").is_empty());
    pair(&format!("f {late} 1"), "f 1 1").ours("diff old new").fails(&["context-sensitive"]);
    scratch.write("old", format!("f\n{}\n1\n1\n", u64::MAX));
    scratch.write("new", format!("f\n{}\n1\n1\n", u64::MAX >> 4));
    assert!(scratch.ours("diff old new").ok().contains("The same functions"));
}

#[test]
fn bitmaps_are_combined_bit_by_bit() {
    let scratch = Scratch::new();
    scratch.write("a", "f\n1\n1\n1\n$1\n0x3\n");
    scratch.write("b", "f\n1\n1\n1\n$1\n0x6\n");
    for (verb, byte) in [("subtract", 1), ("intersect", 2)] {
        scratch.ours(&format!("{verb} a b -o out")).ok();
        let profile = Profile::parse(&scratch.read("out")).unwrap();
        assert_eq!(profile.records().next().unwrap().bitmap(), [byte]);
    }
}

#[test]
fn subtracting_undoes_a_merge() {
    let scratch = Scratch::new();
    let [first, second] =
        ["ir", "ir-second-run"].map(|run| testdata(&format!("llvm-22/{run}.profraw")));
    scratch.pgokit(&["merge", &first, &second, "-o", "both"]).ok();
    scratch.pgokit(&["subtract", "both", &second, "-o", "out"]).ok();
    assert_eq!(scratch.listing("out"), scratch.listing(&first));
}

#[test]
fn unlike_profiles_are_refused() {
    let scratch = pair("f 1 1", "g 1 1");
    scratch.write("front-end", "f\n1\n1\n1\n");
    scratch.write("samples", "f:10:1\n 1: 10\n");
    scratch.ours("subtract old front-end -o out").fails(&["only the first", "IR profile"]);
    scratch.ours("intersect samples old -o out").fails(&["sample profile"]);
    scratch.ours("diff old front-end").fails(&["front-end"]);
    scratch.ours("diff old samples").fails(&["sample profile"]);
    scratch.ours("subtract old new -o out").warns(&["no function in common"]);
}

fn records() -> impl Strategy<Value = String> {
    btree_map("[a-d] [12]", vec(0..4u8, 2), 1..8).prop_map(|records| {
        records.iter().map(|(key, counts)| format!("{key} {} {}\n", counts[0], counts[1])).collect()
    })
}

proptest! {
    #![proptest_config(seeded(24))]
    #[test]
    fn difference_and_intersection_add_up_to_the_first(a in records(), b in records()) {
        let scratch = pair(&a, &b);
        scratch.ours("subtract old new --lossy -o difference").ok();
        scratch.ours("intersect old new --lossy -o common").ok();
        scratch.ours("merge difference common -o sum").ok();
        prop_assert_eq!(scratch.listing("sum"), a);
    }
}
