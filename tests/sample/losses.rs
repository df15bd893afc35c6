//! A merge keeps all that its inputs have, in any order, or fails unless it is `--lossy`.

use crate::common::Scratch;
use crate::fixtures;

fn sections(scratch: &Scratch, file: &str) -> String {
    scratch.ours(&format!("show --sample --show-sec-info-only {file}")).ok()
}

#[test]
fn the_partial_mark_of_any_input_is_kept() {
    let scratch = fixtures();
    scratch.ours("merge --sample lines.txt --gen-partial-profile -o partial").ok();
    for inputs in ["partial", "partial lines.txt", "lines.txt partial"] {
        scratch.ours(&format!("merge --sample {inputs} -o sum")).ok();
        assert!(sections(&scratch, "sum").contains("partial"), "{inputs}");
    }
}

#[test]
fn vtables_are_kept_and_only_they_need_the_new_layout() {
    let scratch = fixtures();
    scratch.ours("merge --sample vtables.txt -o sum").ok();
    assert_eq!(scratch.read("sum"), scratch.read("vtables.extbinary"));
    scratch.ours("merge --sample lines.txt --extbinary-write-vtable-type-prof -o roomy").ok();
    scratch.ours("merge --sample roomy -o again").ok();
    scratch.ours("merge --sample lines.txt -o plain").ok();
    assert_eq!(scratch.read("again"), scratch.read("plain"));
}

#[test]
fn attributes_are_kept_without_contexts() {
    let scratch = Scratch::new();
    let text = "f:9:1\n 1: g:9\n  1: 9\n  !Attributes: 4\n";
    scratch.write("in", text);
    scratch.ours("merge --sample in -o sum").ok();
    assert_eq!(scratch.ours("merge --sample --text sum").ok(), text);
}

#[test]
fn a_form_that_cannot_hold_a_part_needs_lossy() {
    let scratch = fixtures();
    scratch.write("symbols", "main\n");
    scratch.write("sum", "earlier");
    for (source, form, part) in [
        ("lines.txt --gen-partial-profile", "--text", "partial"),
        ("lines.txt --gen-partial-profile", "--binary", "partial"),
        ("lines.txt --profile-isfs", "--text", "flow-sensitive"),
        ("lines.txt --prof-sym-list=symbols", "--text", "symbol list"),
        ("lines.txt --use-md5", "--binary", "GUIDs"),
        ("vtables.txt", "--binary", "vtable counts"),
    ] {
        scratch.ours(&format!("merge --sample {source} -o in")).ok();
        scratch.ours(&format!("merge --sample in {form} -o sum")).fails(&[part, "--lossy"]);
        scratch.ours(&format!("merge --sample in {form} --lossy -o less")).warns(&[part]);
    }
    assert_eq!(scratch.read("sum"), b"earlier");
}

#[test]
fn the_two_kinds_of_discriminator_do_not_mix() {
    let scratch = fixtures();
    scratch.ours("merge --sample lines.txt --profile-isfs -o fs").ok();
    for inputs in ["fs lines.txt", "lines.txt fs"] {
        let merge = format!("merge --sample {inputs} -o sum");
        scratch.ours(&merge).fails(&["fs has flow-sensitive", "lines.txt", "--lossy"]);
        scratch.ours(&format!("{merge} --profile-isfs")).ok();
    }
}

#[test]
fn the_version_with_the_most_samples_in_all_is_kept_if_one_may_go() {
    let scratch = Scratch::new();
    let function = |n, checksum| format!("f:{n}:1\n 1: {n}\n !CFGChecksum: {checksum}\n");
    let inlinee = |n, checksum| {
        format!("main:0:0\n 1: f:{n}\n  1: {n}\n  !CFGChecksum: {checksum}\n !CFGChecksum: 9\n")
    };
    for text in [function, inlinee] {
        for (name, samples, checksum) in [("a", 60, 1), ("b", 40, 2), ("c", 30, 2)] {
            scratch.write(name, text(samples, checksum));
        }
        for inputs in ["a b c", "b a c", "c b a"] {
            let merge = format!("merge --sample --text {inputs}");
            scratch.ours(&merge).fails(&["several checksums: `f`", "--lossy"]);
            let sum = scratch.ours(&format!("{merge} --lossy")).warns(&["`f`"]);
            assert!(sum.contains(" 1: 70\n") && sum.contains("!CFGChecksum: 2\n"), "{sum}");
        }
    }
}

#[test]
fn remapping_moves_calls_inlinees_and_vtables() {
    let scratch = Scratch::new();
    let text =
        "main:9:1\n 1: 4 old:4\n 1: vtables _ZTV3Old:4 \n 2: old:5\n  1: 5 old:2\nold:3:3\n 1: 3\n";
    scratch.write("in", text);
    scratch.write("map", "old new\n_ZTV3Old _ZTV3New\n");
    let expected = text.replace("old", "new").replace("Old", "New");
    assert_eq!(scratch.ours("merge --sample --text in -r map").ok(), expected);

    scratch.write("renamed", expected);
    scratch.ours("merge --sample --use-md5 in -o hashed").ok();
    scratch.ours("merge --sample hashed -r map -o mapped").ok();
    let named = |inputs| scratch.ours(&format!("merge --sample --text {inputs} renamed")).ok();
    assert_eq!(named("mapped"), named("renamed"));
}

#[test]
fn remapping_two_versions_onto_one_name_needs_lossy() {
    let scratch = Scratch::new();
    scratch.write("in", "a:5:1\n 1: 5\n !CFGChecksum: 1\nb:9:1\n 1: 9\n !CFGChecksum: 2\n");
    scratch.write("map", "a b\n");
    scratch.ours("merge --sample --text in -r map").fails(&["several checksums: `b`", "--lossy"]);
}

#[test]
fn inlinees_that_are_also_counted_apart_do_not_mix_with_others() {
    let scratch = fixtures();
    let nest = "merge --sample contexts.txt --convert-sample-profile-layout=nest";
    scratch.ours(&format!("{nest} -o once")).ok();
    scratch.ours(&format!("{nest} --generate-merged-base-profiles -o twice")).ok();
    scratch.ours("merge --sample twice twice -o sum").ok();
    scratch.ours("merge --sample once twice -o sum").fails(&["only some inputs", "--lossy"]);
}

#[test]
fn the_attributes_of_all_inputs_are_kept() {
    let scratch = Scratch::new();
    scratch.write("a", "[f:1 @ g]:9:1\n 1: 9\n !Attributes: 1\n");
    scratch.write("b", "[f:1 @ g]:9:1\n 1: 9\n !Attributes: 2\n");
    for inputs in ["a b", "b a"] {
        let sum = scratch.ours(&format!("merge --sample --text {inputs}")).ok();
        assert!(sum.ends_with("!Attributes: 3\n"), "{sum}");
    }
}

#[test]
fn an_empty_result_does_not_replace_a_profile() {
    let scratch = fixtures();
    let earlier = scratch.read("lines.extbinary");
    scratch.ours("merge --sample lines.txt --function=absent -o empty").ok();
    let merge = "merge --sample empty empty -o lines.extbinary";
    scratch.ours(merge).fails(&["no function", "lines.extbinary has some", "--lossy"]);
    assert_eq!(scratch.read("lines.extbinary"), earlier);
    scratch.ours(&format!("{merge} --lossy")).warns(&["no function"]);
    assert_eq!(scratch.read("lines.extbinary"), scratch.read("empty"));
}
