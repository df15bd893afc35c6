//! What the commands do, with no LLVM at hand.

use crate::common::testdata;
use crate::fixtures;
use crate::random::{self, Kind};

#[test]
fn every_format_merges_with_weights() {
    let scratch = fixtures();
    let inputs = "lines.txt lines.binary lines.md5 lines.split lines.compact lines.compressed";
    let sum = scratch
        .ours(&format!("merge --sample --text --lossy {inputs} --weighted-input=4,lines.txt"));
    let sum = sum.warns(&["partial profile", "flow-sensitive"]);
    assert!(sum.contains("_Z5parsePKc:77110:6100\n 1: 6100\n 3: 71010\n"), "{sum}");
    assert!(sum.contains(" 10: _Z4stepi:10000\n  1: 10000\n  2.1: _Z3mixii:400\n"), "{sum}");
}

#[test]
fn the_output_does_not_depend_on_threads() {
    let scratch = fixtures();
    for seed in 0..9 {
        let checksums = format!("Checksum: {seed}");
        let text = random::profile(Kind::ProbeContexts, seed).replace("Checksum: 1003", &checksums);
        scratch.write(format!("runs/{seed}"), text);
    }
    scratch.write("runs/README", "Nine runs.\n");
    let merge = |threads| {
        let run = scratch.ours(&format!("merge --sample runs -j {threads} --lossy -o sum"));
        let messages = run.stderr.clone();
        run.warns(&["several checksums: `baz`", "README: skipped"]);
        (scratch.read("sum"), messages)
    };
    assert!(merge(1) == merge(2) && merge(1) == merge(7));
}

#[test]
fn guids_stay_guids_unless_a_loss_is_allowed() {
    let scratch = fixtures();
    scratch.ours("merge --sample lines.md5 -o again").warns(&["--use-md5"]);
    assert!(scratch.ours("show --sample --show-sec-info-only again").ok().contains("fixlenmd5"));
    scratch.ours("merge --sample lines.md5 --text").fails(&["GUIDs without names", "--lossy"]);
    scratch.ours("merge --sample lines.md5 --text --lossy -o decimal").warns(&["GUIDs without"]);
    scratch.ours("merge --sample decimal -o restored").ok();
    assert_eq!(scratch.read("restored"), scratch.read("again"));
    let kept = scratch.ours("merge --sample lines.md5 --text --lossy --function=_Z3mixii").ok();
    assert!(kept.ends_with(":20301:1437\n 1: 1437\n 65535.4294967295: 3\n"), "{kept}");
    let overlap = scratch.ours("overlap --sample lines.md5 lines.txt").ok();
    assert!(overlap.contains("similarity: 100.000%"), "{overlap}");
}

#[test]
fn remapping_keeps_contexts_and_checksums() {
    let scratch = fixtures();
    scratch.write("map", "mix blend\n");
    let plain = scratch.ours("merge --sample contexts.txt --text").ok();
    let mapped = scratch.ours("merge --sample contexts.txt --text -r map").ok();
    assert_eq!(mapped, plain.replace("mix", "blend"));
}

#[test]
fn layouts_convert() {
    let scratch = fixtures();
    let convert = |options: &str| scratch.ours(&format!("merge --sample --text {options}")).ok();
    assert_eq!(
        convert("contexts.txt --convert-sample-profile-layout=nest"),
        convert("nested.extbinary")
    );
    assert!(
        convert("contexts.txt --convert-sample-profile-layout=flat").contains("mix:1302:651\n")
    );
    assert!(
        convert("lines.txt --convert-sample-profile-layout=flat").contains("_Z4stepi:1000:1000\n")
    );
    let cold = "contexts.txt --sample-merge-cold-context --profile-summary-cold-count=100";
    assert!(convert(cold).contains("[mix]:24:12\n"));
    assert!(!convert(&format!("{cold} --sample-trim-cold-context")).contains("[mix]"));
    let trimmed = convert("lines.txt --sample-trim-cold-context --sample-merge-cold-context");
    assert!(trimmed.contains("main:") && !trimmed.contains("idle"), "{trimmed}");
    let small = convert("lines.txt --output-size-limit=340");
    assert!(small.len() <= 340 && small.starts_with("main:") && !small.contains("idle"), "{small}");
}

#[test]
fn show_finds_every_context_of_a_function() {
    let scratch = fixtures();
    let shown = scratch.ours("show --sample contexts.extbinary --function=mix").ok();
    assert_eq!(shown.matches("Function: ").count(), 3, "{shown}");
    let symbols = scratch.ours("show --sample lines.txt --show-prof-sym-list --function=absent");
    assert!(symbols.warns(&["`absent`"]).ends_with("symbol list ========\n"));
}

#[test]
fn json_keeps_any_name_a_string() {
    let scratch = fixtures();
    scratch.write("odd", b"a\"\\\xff\x1b:5:1\n 1.2: 5\n");
    let json: serde_json::Value =
        serde_json::from_str(&scratch.ours("show --sample odd --json").ok()).unwrap();
    let body = serde_json::json!([{"line": 1, "discriminator": 2, "samples": 5}]);
    assert_eq!((&json[0]["name"], &json[0]["body"]), (&"a\"\\\u{fffd}\x1b".into(), &body));
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let scratch = fixtures();
    let clean = String::from_utf8(scratch.read("contexts.txt")).unwrap();
    let expected = scratch.ours("merge --sample --text contexts.txt").ok();
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let untidy = format!("\u{feff}\r\n{}", clean.replace('\n', "  \r\n\r\n").trim_end());
    for saved in [utf16, untidy.into_bytes()] {
        scratch.write("saved", saved);
        assert_eq!(scratch.ours("merge --sample --text saved").ok(), expected);
    }
}

#[test]
fn a_bad_input_is_named_and_the_output_is_spared() {
    let scratch = fixtures();
    scratch.write("sum", "earlier");
    scratch.write("cut", &scratch.read("lines.extbinary")[..400]);
    scratch.write("typo", "main:1:1\n 1: 1\n 2; 5\n");
    scratch.ours("merge --sample lines.txt cut -o sum").fails(&[
        "cut: byte 0x",
        "truncated",
        "help",
    ]);
    scratch.ours("merge --sample typo lines.txt -o sum").fails(&["typo: line 3", "`2; 5`"]);
    scratch.ours("merge --sample lines.txt contexts.txt lines.txt -o sum").fails(&["pseudo-probe"]);
    scratch.ours("merge --sample contexts.txt --binary -o sum").fails(&["--extbinary"]);
    scratch.ours("merge --sample contexts.txt --split-layout -o sum").fails(&["split layout"]);
    scratch.ours("merge --sample typo cut --failure-mode=all -o sum").fails(&["2 of 2"]);
    scratch.ours("merge --sample -o sum").fails(&["no input"]);
    assert_eq!(scratch.read("sum"), b"earlier");
    let partly = scratch.ours("merge --sample typo lines.txt --failure-mode=all --text");
    assert!(partly.warns(&["warning: typo"]).starts_with("main:184019:0\n"));
}

#[test]
fn the_deepest_profile_goes_through_every_command() {
    let scratch = fixtures();
    let lines = (1..=256).map(|depth| format!("{0}1: 1\n{0}2: f:1\n", " ".repeat(depth)));
    scratch.write("deep", format!("f:1:1\n{}", String::from_iter(lines)));
    scratch.ours("merge --sample deep deep -o sum").ok();
    for command in ["show sum", "show sum --json", "overlap sum deep", "merge sum sum --text"] {
        assert!(!scratch.ours(&format!("{command} --sample")).ok().is_empty());
    }
}

#[test]
fn the_kind_of_profile_and_the_flags_have_to_agree() {
    let scratch = fixtures();
    scratch.write("instr", std::fs::read(testdata("llvm-22/ir.profdata")).unwrap());
    scratch.ours("show lines.md5").fails(&["--sample"]);
    scratch.ours("merge lines.txt -o sum").fails(&["--sample"]);
    scratch.ours("show --sample instr").fails(&["without --sample"]);
    for (command, flag) in [
        ("merge instr -o sum", "--use-md5"),
        ("merge instr -o sum --sparse", "--use-md5"),
        ("merge instr -o sum --llvm=19", "--profile-isfs"),
        ("merge instr -o sum", "--zero-counter-threshold=1"),
        ("merge --sample lines.txt -o sum", "--sparse"),
        ("merge --sample lines.txt -o sum", "--llvm=19"),
        ("merge --sample lines.txt -o sum", "--instr"),
        ("merge --sample lines.txt -o sum", "--supplement-instr-with-sample=lines.txt"),
        ("merge --sample lines.txt -o sum", "--profile-summary-cold-count=1"),
        ("show instr", "--show-sec-info-only"),
        ("show --sample lines.txt", "--binary-ids"),
        ("overlap instr instr", "--similarity-cutoff=1"),
        ("overlap --sample lines.txt lines.txt", "--cs"),
    ] {
        scratch.ours(&format!("{command} {flag}")).fails(&[flag.split('=').next().unwrap()]);
    }
    scratch.ours("merge --sample lines.txt --text --use-md5").warns(&["--use-md5 has no effect"]);
}
