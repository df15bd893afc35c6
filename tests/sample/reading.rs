//! Unusual files that LLVM reads, and listings of them.

use crate::common::Scratch;
use crate::fixtures;

/// Inputs, and what llvm-profdata 22 makes of them.
const ODD_TEXTS: [(&str, &str); 10] = [
    ("5:9:1\n 1: 9 7:3\n", "5:9:1\n 1: 9 7:3\n"),
    ("f:9:1\n 1: 9\n 1: vtables \n", "f:9:1\n 1: 9\n"),
    ("f:9:1\n 1: 9\n 1: vtables :3\n", "f:9:1\n 1: 9\n 1: vtables :3 \n"),
    ("[main:-1 @ f]:9:1\n 1: 9\n", "[main:4294967295 @ f]:9:1\n 1: 9\n"),
    ("[main:70000 @ f]:9:1\n 1: 9\n", "[main:70000 @ f]:9:1\n 1: 9\n"),
    ("[main @ f]:9:1\n 1: 9\n", "[main:0 @ f]:9:1\n 1: 9\n"),
    (":9:1\n 1: 9\n", ":9:1\n 1: 9\n"),
    ("f:9:1\n 1: :5\n  1: 5\n", "f:9:1\n 1: :5\n  1: 5\n"),
    ("[:1 @ f]:9:1\n 1: 9\n", "[:1 @ f]:9:1\n 1: 9\n"),
    (
        "f:9:1\n 1: 9\n !CFGChecksum: 1\nf:1:1\n 1: 1\n !CFGChecksum: 2\n",
        "f:10:2\n 1: 10\n !CFGChecksum: 2\n",
    ),
];

#[test]
fn odd_text_is_read() {
    let scratch = Scratch::new();
    for (text, expected) in ODD_TEXTS {
        scratch.write("in", text);
        assert_eq!(scratch.ours("merge --sample --text in").ok(), expected);
        scratch.ours("merge --sample in -o sum").ok();
        scratch.ours("verify sum").ok();
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn llvm_reads_the_odd_text_alike_and_the_binary_made_from_it() {
    let scratch = Scratch::new();
    for (text, expected) in ODD_TEXTS {
        scratch.write("in", text);
        assert_eq!(scratch.llvm("merge --sample --text in").ok(), expected);
        scratch.ours("merge --sample in -o sum").ok();
        let convert = "merge --sample --text sum";
        assert_eq!(scratch.llvm(convert).ok(), scratch.ours(&format!("{convert} --lossy")).ok());
    }
}

#[test]
fn version_104_is_read_and_105_is_not() {
    const VERSION_AT: usize = 9;
    let scratch = fixtures();
    for name in ["lines.binary", "lines.extbinary"] {
        let mut bytes = scratch.read(name);
        let mut show = |version| {
            bytes[VERSION_AT] = version;
            scratch.write("in", &bytes);
            scratch.ours("show --sample in")
        };
        assert_eq!(show(104).ok(), show(103).ok());
        show(105).fails(&["version 105"]);
    }
}

#[test]
fn a_merge_gives_a_file_its_missing_summary() {
    const TABLE_AT: usize = 10;
    let scratch = fixtures();
    for source in ["lines.txt", "contexts.txt"] {
        scratch.ours(&format!("merge --sample {source} -o whole")).ok();
        let mut bytes = scratch.read("whole");
        let (entries, end) = (TABLE_AT + 8, TABLE_AT + 8 + 32 * usize::from(bytes[TABLE_AT]));
        bytes[TABLE_AT] -= 1;
        bytes.copy_within(entries + 32..end, entries);
        scratch.write("in", bytes);
        scratch.ours("verify in").fails(&[]);
        scratch.ours("merge --sample in -o repaired").ok();
        scratch.ours("verify repaired").ok();
        let text = |file| scratch.ours(&format!("merge --sample --text {file}")).ok();
        assert_eq!(text("repaired"), text("whole"));
    }
}

#[test]
fn flags_for_details_leave_the_listing_as_it_is() {
    let scratch = fixtures();
    let show = |flags| scratch.ours(&format!("show --sample lines.txt {flags}"));
    assert_eq!(show("--counts --ic-targets --memop-sizes --showcs --text").ok(), show("").ok());
    assert_eq!(show("--covered --value-cutoff=9").warns(&["leave nothing out"]), show("").ok());
}

#[test]
fn json_grows_in_step_with_the_depth_of_inlining() {
    let scratch = Scratch::new();
    let [shallow, deep] = [64, 256].map(|depth| {
        let lines = (1..=depth).map(|indent| format!("{}1: f:1\n", " ".repeat(indent)));
        scratch.write("in", format!("f:1:1\n{}", String::from_iter(lines)));
        let json = scratch.ours("show --sample in --json").ok();
        assert_eq!(json.matches("callsites").count(), depth);
        json.len()
    });
    assert!(deep < 4 * shallow, "{shallow} and {deep} bytes");
}
