//! The same command lines, given to pgokit and to llvm-profdata.

use crate::common::Scratch;
use crate::fixtures;
use crate::random::{self, Kind};

const FORMS: [&str; 7] = [
    "--text",
    "--binary",
    "--extbinary",
    "--extbinary --use-md5",
    "--extbinary --compress-all-sections --gen-partial-profile",
    "--extbinary --split-layout",
    "--extbinary --use-md5 --compress-all-sections --prof-sym-list=symbols",
];

/// Runs `check` on three profiles `a`, `b` and `c` of each kind, `rounds` times.
fn with_random_profiles(rounds: u64, check: impl Fn(&Scratch, Kind)) {
    for (round, kind) in (0..rounds).flat_map(|round| Kind::ALL.map(|kind| (round, kind))) {
        println!("{kind:?}, round {round}");
        let scratch = Scratch::new();
        for (name, seed) in ["a", "b", "c"].into_iter().zip(round * 3..) {
            scratch.write(name, random::profile(kind, seed));
        }
        check(&scratch, kind);
    }
}

/// LLVM lists what ties in the order of its hash table, so `tidy` may have to sort.
#[track_caller]
fn assert_same_output(scratch: &Scratch, arguments: &str, tidy: fn(&str) -> String) {
    let (ours, theirs) = (scratch.ours(arguments), scratch.llvm(arguments));
    assert_eq!(ours.status, theirs.status, "{arguments}\n{}{}", ours.stderr, theirs.stderr);
    let (ours, theirs) = (tidy(&ours.stdout), tidy(&theirs.stdout));
    let difference = ours.lines().zip(theirs.lines()).enumerate().find(|(_, (a, b))| a != b);
    assert!(ours == theirs, "{arguments}: {difference:?}\n{ours}\nLLVM:\n{theirs}");
}

fn sorted(text: &str) -> String {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines.join("\n")
}

/// Merges with both tools and has LLVM read both results. LLVM always goes on after a loss.
#[track_caller]
fn assert_same_merge(scratch: &Scratch, arguments: &str, extra_for_llvm: &str) {
    let ours = scratch.ours(&format!("merge --sample {arguments} --lossy -o ours"));
    let theirs = scratch.llvm(&format!("merge --sample {arguments} {extra_for_llvm} -o theirs"));
    assert_eq!(ours.status, theirs.status, "{arguments}\n{}{}", ours.stderr, theirs.stderr);
    if ours.status != Some(0) || scratch.read("ours") == scratch.read("theirs") {
        return;
    }
    let view = |file| {
        let sections = scratch.llvm(&format!("show --sample --show-sec-info-only {file}")).ok();
        let flags = sections.lines().filter_map(|line| line.split_once("Flags: "));
        let flags = String::from_iter(flags.map(|(_, flags)| flags));
        let symbols = if arguments.contains("prof-sym-list") { "--show-prof-sym-list" } else { "" };
        let shown = scratch.llvm(&format!("show --sample --detailed-summary {symbols} {file}"));
        [flags, shown.ok(), scratch.llvm(&format!("merge --sample --text {file}")).ok()]
    };
    let (our_view, their_view) = (view("ours"), view("theirs"));
    assert_eq!(our_view, their_view, "{arguments}");
    // Only zlib's streams, and LLVM's hash order in the metadata, may keep the bytes from agreeing.
    let may_differ = ["compressed", "probe", "attr"].iter().any(|flag| our_view[0].contains(flag));
    assert!(may_differ, "{arguments}: the bytes differ");
}

fn assert_every_conversion_agrees(scratch: &Scratch, source: &str, has_contexts: bool) {
    scratch.write("symbols", "main\nnever_sampled\nfoo\n");
    // LLVM cannot read back the contexts that it writes in the split layout.
    let forms = FORMS.into_iter().filter(|form| !(has_contexts && form.contains("split")));
    for from in forms.clone() {
        if scratch.llvm(&format!("merge --sample {source} {from} -o input")).status != Some(0) {
            assert_eq!(from, "--binary");
            continue;
        }
        assert_same_output(scratch, "show --sample input --detailed-summary", str::to_owned);
        assert_same_output(scratch, "show --sample input --show-sec-info-only", str::to_owned);
        for to in forms.clone() {
            // Unless told, LLVM turns GUIDs into names that no compiler matches.
            let keeps_guids = from.contains("md5") && to.contains("ext") && !to.contains("md5");
            let keeps_mark =
                from.contains("partial") && to.contains("ext") && !to.contains("partial");
            let extra = [(keeps_guids, "--use-md5 "), (keeps_mark, "--gen-partial-profile")];
            let extra = String::from_iter(extra.iter().filter(|it| it.0).map(|it| it.1));
            assert_same_merge(scratch, &format!("input {to}"), &extra);
        }
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn our_profiles_convert_alike_between_every_pair_of_formats() {
    let scratch = fixtures();
    assert_every_conversion_agrees(&scratch, "lines.txt", false);
    assert_every_conversion_agrees(&scratch, "contexts.txt", true);
    for to in FORMS {
        assert_same_merge(&scratch, &format!("small.gcov {to}"), "");
    }
    for arguments in ["vtables.txt", "vtables.extbinary vtables.txt"] {
        let flag = "--extbinary-write-vtable-type-prof";
        for (to, extra) in [("--text", ""), ("--binary", ""), ("--extbinary", flag), (flag, "")] {
            assert_same_merge(&scratch, &format!("{arguments} {to}"), extra);
        }
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn random_profiles_convert_alike_between_every_pair_of_formats() {
    with_random_profiles(1, |scratch, kind| {
        assert_every_conversion_agrees(scratch, "a", kind.has_contexts());
    });
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn merge_options_agree() {
    let cold = "--profile-summary-cold-count=2000";
    with_random_profiles(2, |scratch, kind| {
        let mut options = vec![
            String::new(),
            "--weighted-input=7,a --weighted-input=1000000000000,b --text".into(),
            "--function=^ba|mix --no-function=baz".into(),
            "--convert-sample-profile-layout=flat".into(),
            "--convert-sample-profile-layout=flat --text".into(),
            "--convert-sample-profile-layout=nest".into(),
            "--convert-sample-profile-layout=nest --text".into(),
            "--convert-sample-profile-layout=nest --generate-merged-base-profiles".into(),
            "--output-size-limit=3000".into(),
            "--output-size-limit=6000 --text".into(),
            "--output-size-limit=10".into(),
            "--profile-isfs".into(),
            "--profile-isfs --fs-discriminator-pass=Base".into(),
            "--profile-isfs --fs-discriminator-pass=Pass2".into(),
            "--fs-discriminator-pass=Base".into(),
            "--sample-trim-cold-context".into(),
            "--sample-trim-cold-context --profile-summary-cutoff-cold=990000".into(),
        ];
        // Without contexts, LLVM crashes.
        if kind.has_contexts() {
            let more =
                ["", "--sample-trim-cold-context", "--sample-frame-depth-for-cold-context=2"];
            options.extend(more.map(|more| format!("--sample-merge-cold-context {more} {cold}")));
        }
        // LLVM drops contexts and checksums when it remaps, and attributes after `!Flat`.
        if kind == Kind::Lines {
            scratch.write("map", "foo bar\nbaz qux\nmain foo\n");
            options.push("--remapping-file=map".into());
            options.push("--text --split-layout".into());
        }
        for options in options {
            assert_same_merge(scratch, &format!("a b c {options}"), "");
        }
    });
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn bad_and_unlike_inputs_end_alike() {
    let scratch = fixtures();
    scratch.write("bad", "main:1:1\n 1: x\n");
    scratch.write(
        "edited",
        "main:10:1\n 1: 10\n !CFGChecksum: 7\nnew:1:1\n !CFGChecksum: 8\n !Attributes: 2\n",
    );
    for arguments in [
        "lines.txt contexts.txt",
        "lines.txt nested.extbinary",
        "nested.extbinary contexts.txt",
        "nested.extbinary edited",
        "lines.txt bad",
        "lines.txt program.c --failure-mode=all",
        "program.c lines.txt --failure-mode=warn",
        "lines.txt missing",
        "lines.txt --gcc",
        "lines.extbinary lines.binary",
        "lines.extbinary --drop-profile-symbol-list",
        "lines.md5 --use-md5 --function=main",
    ] {
        assert_same_merge(&scratch, arguments, "");
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn show_prints_the_same() {
    with_random_profiles(2, |scratch, kind| {
        for options in ["", "--json", "--show-format=json", "--show-format=yaml", "--all-functions"]
        {
            assert_same_output(scratch, &format!("show --sample a {options}"), str::to_owned);
        }
        assert_same_output(scratch, "show --sample a --hot-func-list --detailed-summary", sorted);
        assert_same_output(scratch, "show --sample b --topn=1", str::to_owned);
        if !kind.has_contexts() {
            assert_same_output(scratch, "show --sample a --function=foo", str::to_owned);
        }
    });
    let scratch = fixtures();
    for arguments in [
        "vtables.txt",
        "vtables.extbinary --show-sec-info-only",
        "small.gcov --detailed-summary --hot-func-list",
        "lines.extbinary --show-prof-sym-list",
        "lines.md5 --function=main",
        "lines.md5 --json",
        "lines.txt --counts --ic-targets --memop-sizes --showcs --text --covered --value-cutoff=9000",
        "lines.txt --function=absent",
        "lines.txt --function=main --json",
        "lines.txt --function=main --all-functions",
        "lines.txt --profile-isfs --fs-discriminator-pass=Base --detailed-summary",
        "lines.compressed --fs-discriminator-pass=Pass1 --detailed-summary",
        "make.sh",
    ] {
        assert_same_output(&scratch, &format!("show --sample {arguments}"), str::to_owned);
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn overlap_prints_the_same() {
    with_random_profiles(3, |scratch, _| {
        scratch.llvm("merge --sample a b -o ab").ok();
        for arguments in ["a b", "a a", "ab b"] {
            assert_same_output(scratch, &format!("overlap --sample {arguments}"), str::to_owned);
        }
        for options in ["--value-cutoff=500", "--similarity-cutoff=800000", "--function=ba"] {
            assert_same_output(scratch, &format!("overlap --sample a ab {options}"), sorted);
        }
    });
    let scratch = fixtures();
    scratch.write("zero", "main:5:0\n 1: 0\n");
    for arguments in [
        "lines.txt lines.split --value-cutoff=1",
        "lines.txt zero",
        "zero zero",
        "lines.txt contexts.txt",
        "contexts.txt nested.extbinary",
    ] {
        assert_same_output(&scratch, &format!("overlap --sample {arguments}"), str::to_owned);
    }
}
