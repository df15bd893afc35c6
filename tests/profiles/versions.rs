//! Which versions are read, and which is written.

use crate::common::{PGOKIT, Run, Scratch, testdata};
use crate::programs::guid;
use crate::{raw_corpus, read, text_of, version_of};

/// The version that `merge` writes for a corpus file, and its warnings.
fn merged(case: &str, flags: &[&str]) -> (u32, String) {
    let scratch = Scratch::new();
    let run = scratch.pgokit(&[&["merge", &testdata(case), "-o", "out"], flags].concat());
    let warnings = run.stderr.clone();
    run.ok();
    (version_of(&scratch.read("out")), warnings)
}

#[test]
fn by_default_the_inputs_own_compiler_can_read_the_output() {
    for path in raw_corpus() {
        let own = version_of(&read(&path.replace(".profraw", ".profdata")));
        let profile = pgokit::Profile::parse(&read(&path)).unwrap();
        let ours = crate::written(&profile, &pgokit::WriteOptions::indexed().vtable_names(true));
        assert!(version_of(&ours) <= own, "{path}");
        assert_eq!(text_of(&ours), text_of(&read(&path)), "{path}");
    }
}

#[test]
fn front_end_profiles_get_their_compilers_hash_group() {
    for (release, version) in [(9, 5), (13, 7), (16, 7), (18, 11), (19, 12), (23, 14)] {
        assert_eq!(merged(&format!("llvm-{release}/fe.profraw"), &[]), (version, String::new()));
    }
    for (case, version) in
        [("llvm-12/fe.profraw", 7), ("llvm-22/fe.profraw", 13), ("llvm-19/fe.proftext", 12)]
    {
        let (written, warnings) = merged(case, &[]);
        assert_eq!(written, version);
        assert!(
            warnings.contains("do not tell for sure") && warnings.contains("--llvm"),
            "{warnings}"
        );
    }
    assert_eq!(merged("llvm-22/fe.profraw", &["--llvm", "22"]), (13, String::new()));
    assert_eq!(merged("llvm-22/fe.profdata", &[]), (13, String::new()));
    assert_eq!(merged("rust/coverage.profraw", &[]), (12, String::new()));
    assert_eq!(merged("rust/coverage.profraw", &["--llvm", "22"]), (13, String::new()));
}

#[test]
fn crossing_hash_groups_warns_for_front_end_profiles_only() {
    for (case, release) in
        [("llvm-19/fe.profraw", "22"), ("llvm-22/fe.profraw", "19"), ("llvm-9/fe.profdata", "14")]
    {
        assert!(merged(case, &["--llvm", release]).1.contains("silently ignore"), "{case}");
    }
    assert_eq!(merged("llvm-22/ir.profraw", &["--llvm", "14"]), (7, String::new()));
    assert!(merged("llvm-19/fe.profraw", &[&testdata("llvm-22/fe.profraw")]).1.contains("--llvm"));
    assert!(merged("llvm-16/fe.profraw", &[&testdata("llvm-23/fe.profraw")]).1.contains("--llvm"));
}

#[test]
fn data_that_a_version_cannot_hold_is_refused_unless_lossy() {
    let cases = [
        ("mcdc", "17", "MC/DC bitmaps"),
        ("vtable", "18", "vtable"),
        ("temporal", "16", "traces"),
        ("loop-entries", "19", "loop-entry"),
    ];
    for (case, release, data) in cases {
        let (scratch, raw) = (Scratch::new(), testdata(&format!("llvm-22/{case}.profraw")));
        scratch.pgokit(&["merge", &raw, "--llvm", release, "-o", "out"]).fails(&[data, "--lossy"]);
        assert!(!scratch.path("out").exists());
        scratch
            .pgokit(&["merge", &raw, "--llvm", release, "--lossy", "-o", "out"])
            .warns(&[data, "dropped"]);
        scratch.pgokit(&["verify", "out"]).ok();
    }
}

#[test]
fn flags_outrank_the_environment() {
    let (scratch, raw) = (Scratch::new(), testdata("llvm-22/ir.profraw"));
    let merge = |value: &str, flags: &[&str]| {
        Run::of(
            scratch
                .command(PGOKIT)
                .env("PGOKIT_LLVM", value)
                .args(["merge", &raw, "-o", "out"])
                .args(flags),
        )
    };
    for (flags, version) in [
        (&[][..], 9),
        (&["--llvm=23"], 14),
        (&["--indexed-version=6"], 6),
        (&["-write-prev-version"], 11),
    ] {
        merge("16", flags).ok();
        assert_eq!(version_of(&scratch.read("out")), version);
    }
    merge("99", &[]).fails(&["PGOKIT_LLVM", "9 to 23"]);
    merge("", &["--indexed-version=4"]).fails(&["5 to 14"]);
}

#[test]
fn unknown_versions_and_flags_say_what_is_read() {
    let scratch = Scratch::new();
    let cases = [
        ("profraw", 8, 6, "4, 5, 7, 8, 9, 10, 11"),
        ("profraw", 8, 12, "raw version 12"),
        ("profdata", 8, 15, "1 to 14"),
        ("profraw", 14, 1, "flag bit 48"),
        ("profdata", 15, 0x41, "MemProf"),
    ];
    for (extension, offset, byte, message) in cases {
        let mut bytes = read(&testdata(&format!("llvm-22/ir.{extension}")));
        bytes[offset] = byte;
        scratch.write("odd", bytes);
        scratch.pgokit(&["merge", "odd", "-o", "out"]).fails(&["odd: byte 0x8", message]);
    }
}

/// One function, `f`, with hash 5 and the counters 7 and 8.
pub fn ancient_index(version: u64) -> Vec<u8> {
    let words =
        |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let data = words(match version {
        1 => &[5, 7, 8],
        2 => &[5, 2, 7, 8],
        _ => &[5, 2, 7, 8, 8],
    });
    let summary = words(if version == 4 { &[6, 0, 1, 2, 7, 8, 8, 15] } else { &[] });
    let bucket = 40 + summary.len() as u64;
    let mut body =
        [summary, vec![1, 0], words(&[guid("f"), 1, data.len() as u64]), b"f".into(), data]
            .concat();
    body.resize(body.len().next_multiple_of(8), 0);
    [
        words(&[0x8169_666f_7270_6cff, version, 7, 0, 40 + body.len() as u64]),
        body,
        words(&[1, 1, bucket]),
    ]
    .concat()
}

#[test]
fn indexed_versions_1_to_4() {
    for version in 1..=4 {
        assert_eq!(text_of(&ancient_index(version)), text_of(b"f\n5\n2\n7\n8\n"), "{version}");
    }
}

#[test]
fn all_versions_widths_and_byte_orders_in_one_merge() {
    let cases = ["9/ir", "12/ir", "13/m32", "16/ir", "18/ir", "19/be-ir", "22/m32", "23/ir"];
    let files = cases.map(|case| testdata(&format!("llvm-{case}.profraw")));
    let scratch = Scratch::new();
    let texts = files.clone().map(|file| file.replace(".profraw", ".proftext"));
    let [from_raw, from_text] = [files, texts].map(|files| {
        scratch.pgokit(&[&["merge".into(), "--text".into()], &files[..]].concat()).ok()
    });
    assert_eq!(from_raw, from_text);
}
