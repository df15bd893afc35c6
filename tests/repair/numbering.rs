//! Lambdas and closures, whose names shift when one is added or removed.

use crate::common::Scratch;
use crate::rebase::{assert_rebases, rust};
use crate::{column, pair, proftext};

/// Each way to name the first, second and third of a function's lambdas.
const FAMILIES: [[&str; 3]; 5] = [
    ["a.cc;_ZZ4mainENK3$_0clEi", "a.cc;_ZZ4mainENK3$_1clEi", "a.cc;_ZZ4mainENK3$_2clEi"],
    ["a.cc;_Z1fIZ4mainE3$_8EvT_", "a.cc;_Z1fIZ4mainE3$_9EvT_", "a.cc;_Z1fIZ4mainE4$_10EvT_"],
    ["_ZZ1fvENKUliE_clEi", "_ZZ1fvENKUliE0_clEi", "_ZZ1fvENKUliE1_clEi"],
    ["a.c;__f_block_invoke", "a.c;__f_block_invoke_2", "a.c;__f_block_invoke_3"],
    ["_RNCNvCs1_3app4main0", "_RNCNvCs1_3app4mains_0", "_RNCNvCs1_3app4mains0_0"],
];

#[test]
fn counts_follow_a_lambda_that_its_hash_tells_apart() {
    for [a, b, c] in FAMILIES {
        let (two, three) = (
            format!("main 9 1 > {a}:90 {b}:5\n{a} 1 90\n{b} 2 5"),
            format!("main 9 1 > {b}:90 {c}:5\n{b} 1 90\n{c} 2 5"),
        );
        assert_rebases(&two, &format!("{three}\n{a} 3 0"), &three);
        assert_rebases(&format!("{three}\n{a} 3 7"), &two, &two);
    }
}

#[test]
fn look_alikes_get_nothing_once_one_has_come_or_gone() {
    for [a, b, c] in FAMILIES {
        let two = format!("main 9 1 > {a}:90\n{a} 1 90\n{b} 1 5");
        let three = format!("{two}\n{c} 1 4");
        assert_rebases(&two, &three, "main 9 1 > ?:90");
        assert_rebases(&three, &two, "main 9 1 > ?:90");
        let report = pair(&two, &three).json("check old new");
        assert_eq!(column(&report["causes"], "cause"), ["renumbered"]);
        assert_eq!(report["counts"]["applied"], 1);
    }
}

#[test]
fn an_edit_within_one_lambda_disturbs_no_other() {
    for [a, b, c] in FAMILIES {
        let kept = format!("{a} 1 90\n{c} 1 4");
        assert_rebases(&format!("{kept}\n{b} 1 5"), &format!("{kept}\n{b} 2 0"), &kept);
    }
}

#[test]
fn a_sparse_profile_lacks_lambdas_that_were_always_there() {
    let ([a, b, _], scratch) = (FAMILIES[0], Scratch::new());
    scratch.write("old", proftext(&format!("{b} 1 5")).replace(":ir\n", ""));
    scratch.write("new", proftext(&format!("{a} 1 0\n{b} 1 0")).replace(":ir\n", ""));
    let report = scratch.json("check old new");
    assert!(report["fit"] == 1.0 && report["notes"][0].as_str().unwrap().contains("--sparse"));
}

#[test]
fn legacy_rust_closures_are_told_from_instances_of_a_generic() {
    let closure = |n: u8| format!("_ZN3app1f28_$u7b$$u7b$closure$u7d$$u7d$17h{n:016}E");
    let [a, b, c] = [1, 2, 3].map(closure);
    let owner = rust("app::f#1 9 1", 'a');
    let old = format!("{owner}\n{a} 1 90\n{b} 2 5");
    let moved = format!("{owner}\n{c} 2 5");
    assert_rebases(&old, &format!("{moved}\n{a} 1 0\n{b} 1 0"), &moved);
    let second_instance = rust("app::f#2 9 0", 'a');
    assert_rebases(&old, &format!("{old}\n{second_instance}\n{c} 1 0"), &old);
}
