//! Which versions are read, and which is written.

use crate::common::{PGOKIT, Run, Scratch, testdata};
use crate::programs::guid;
use crate::{raw_corpus, read, text_of, version_of};

/// The version that `merge` writes for a corpus file, and its warnings.
fn merged(case: &str, flags: &[&str]) -> (u32, String) {
    let scratch = Scratch::new();
    let mut merge = scratch.command(PGOKIT);
    let run =
        Run::of(merge.env("PATH", "").args(["merge", &testdata(case), "-o", "out"]).args(flags));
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
        [("llvm-12/fe.profraw", 7), ("llvm-22/fe.profraw", 13), ("llvm-22/fe.proftext", 13)]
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
    assert_eq!(merged("llvm-19/fe.proftext", &[]), (12, String::new()));
    assert_eq!(merged("rust/coverage.profraw", &[]), (12, String::new()));
    assert_eq!(merged("rust/coverage.profraw", &["--llvm", "22"]), (13, String::new()));
}

fn refused(case: &str, flags: &[&str], cause: &str) {
    let (scratch, path) = (Scratch::new(), testdata(case));
    let merge = [&["merge", &path, "-o", "out"], flags].concat();
    scratch.pgokit(&merge).fails(&[cause, "--lossy"]);
    scratch.pgokit(&[&merge[..], &["--lossy"]].concat()).warns(&[cause]);
}

#[test]
fn a_newer_clang_gets_the_version_of_the_datas_own_hashes() {
    for (case, release, version) in [
        ("llvm-19/fe.profraw", "22", 12),
        ("llvm-16/fe.profraw", "23", 12),
        ("llvm-9/fe.profdata", "14", 5),
        ("llvm-19/fe.profraw", "16", 9),
    ] {
        assert_eq!(merged(case, &["--llvm", release]), (version, String::new()), "{case}");
    }
    let scratch = Scratch::new();
    scratch.write("early", ancient_index(3));
    scratch.pgokit(&["merge", "early", "-o", "out"]).ok();
    assert_eq!(version_of(&scratch.read("out")), 4);
    assert_eq!(text_of(&scratch.read("out")), text_of(&ancient_index(3)));
}

#[test]
fn a_version_from_which_functions_would_not_apply_is_refused() {
    refused("llvm-22/fe.profdata", &["--llvm", "19"], "would ignore some functions");
    refused("llvm-19/fe.profraw", &["--llvm", "10"], "would ignore some functions");
    refused("llvm-19/fe.profraw", &["--indexed-version", "13"], "would ignore some functions");
    refused("llvm-9/ir.profraw", &["--llvm", "22"], "would use none");
    refused("llvm-22/ir.profraw", &["--llvm", "11"], "would use none");
    for (old, new) in [(19, 22), (16, 23), (9, 16)] {
        let new = testdata(&format!("llvm-{new}/fe.profraw"));
        let old = format!("llvm-{old}/fe.profraw");
        refused(&old, &[&new], "hash functions in different ways");
        assert!(merged(&old, &[&new, "--sparse"]).1.contains("suits llvm-cov"));
    }
}

#[test]
fn two_clangs_runs_are_summed_for_the_newer() {
    let [old, new] = [19, 22].map(|release| testdata(&format!("llvm-{release}/fe.profraw")));
    let scratch = Scratch::new();
    scratch.pgokit(&["merge", "--llvm=22", &old, &new, "-o", "both"]).warns(&["converted"]);
    let large = |file: &[u8]| {
        let profile = pgokit::Profile::parse(file).unwrap();
        let records = profile.lookup_name(b"main");
        Vec::from_iter(records.map(|record| (record.function_hash(), record.counters()[0])))
    };
    let [(hash, count)] = large(&read(&new))[..] else { panic!() };
    assert_ne!(large(&read(&old))[0].0, hash);
    assert_eq!(large(&scratch.read("both")), [(hash, 2 * count)]);
}

#[test]
fn a_c_name_may_start_like_a_rust_symbol() {
    let scratch = Scratch::new();
    scratch.write("in", "_Reset\n0\n1\n1\nlarge\n0x0fc0000000000000\n1\n1\n");
    Run::of(scratch.command(PGOKIT).env("PATH", "").args(["merge", "in", "-o", "out"])).ok();
    assert_eq!(version_of(&scratch.read("out")), 13);
}

#[test]
#[cfg(unix)]
fn the_tools_on_the_path_settle_a_doubt() {
    for (tool, release, version) in
        [("clang", 19, 12), ("llvm-cov", 21, 12), ("clang", 22, 13), ("clang", 14, 13)]
    {
        let scratch = Scratch::new();
        // A shell writes the script, since a file that a thread here holds open cannot be run.
        let script = format!(
            "printf '#!/bin/sh\\necho LLVM version {release}.1.0' >{tool}; chmod +x {tool}"
        );
        scratch.run("sh", &["-c", &script]).ok();
        let arguments = ["merge", &testdata("llvm-22/fe.profraw"), "-o", "out"];
        Run::of(scratch.command(PGOKIT).env("PATH", scratch.path("")).args(arguments)).ok();
        assert_eq!(version_of(&scratch.read("out")), version, "{tool} {release}");
    }
}

#[test]
fn local_functions_get_the_names_that_an_older_compiler_looks_for() {
    let [old, new] = ["llvm-16/ir.profraw", "llvm-22/temporal.profraw"].map(testdata);
    let scratch = Scratch::new();
    for raw in [&new, &testdata("llvm-22/ir.profraw")] {
        scratch.pgokit(&["merge", "--llvm=17", raw, "-o", "out"]).ok();
        let expected = text_of(&read(raw)).replace(".c;", ".c:");
        assert_eq!(text_of(&scratch.read("out")), text_of(expected.as_bytes()));
    }
    for flags in [&[][..], &["--llvm=22"]] {
        scratch.pgokit(&[&["merge", &old, &new, "-o", "out"], flags].concat()).ok();
        assert!(!text_of(&scratch.read("out")).contains(".c;"));
    }
}

#[test]
#[cfg(unix)]
fn under_llvms_name_the_version_has_llvms_words() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(PGOKIT, scratch.path("llvm-profdata")).unwrap();
    let mut version = scratch.command(scratch.path("llvm-profdata"));
    assert!(Run::of(version.arg("--version")).ok().starts_with("LLVM version 22.0.0"));
    assert!(Run::of(version.env("PGOKIT_LLVM", "19")).ok().starts_with("LLVM version 19.0.0"));
    assert!(scratch.pgokit(&["--version"]).ok().starts_with("pgokit "));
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

#[test]
fn bitmaps_get_a_version_under_which_llvm_cov_reads_them_rightly() {
    assert_eq!(merged("llvm-18/mcdc.profraw", &["--llvm=22"]).0, 11);
    assert_eq!(merged("llvm-19/mcdc.profraw", &["--llvm=19"]).0, 12);
    refused("llvm-19/mcdc.profraw", &["--llvm=18"], "changed the meaning of MC/DC bitmaps");
}
