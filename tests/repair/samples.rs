//! The same commands on sample profiles.

use crate::common::{Scratch, testdata};
use crate::{column, group, pair};

const PROFILE: &str = "\
run:1000:10
 1: 100
 2: 500 HELPER:500
 3: mix:400
  1: 400
HELPER:3000:500
 1: 500
 2: 2500
";

/// A directory with testdata's program, at two paths.
fn program() -> Scratch {
    let scratch = Scratch::new();
    let source = std::fs::read_to_string(testdata("sample/program.c")).unwrap();
    // Then only debug information knows of `mix`.
    let source =
        source.replace("int mix(", "static inline __attribute__((always_inline)) int mix(");
    scratch.write("program.c", source);
    scratch
}

fn text(scratch: &Scratch, file: &str) -> String {
    scratch.ours(&format!("merge --sample --text --lossy {file} -o -")).ok()
}

/// Shows a GUID where the file has no name.
fn listed(scratch: &Scratch, file: &str) -> String {
    scratch.ours(&format!("show --sample {file}")).ok()
}

#[test]
fn rename_reaches_every_name_and_keeps_the_form() {
    let scratch = Scratch::new();
    for file in
        ["lines.txt", "lines.binary", "lines.compressed", "contexts.extbinary", "small.gcov"]
    {
        scratch.write(file, std::fs::read(testdata(&format!("sample/{file}"))).unwrap());
        scratch.ours(&format!("rename {file} --regex mix=mux -o out")).ok();
        assert_eq!(text(&scratch, "out"), text(&scratch, file).replace("mix", "mux"));
        assert!(
            file == "small.gcov"
                || scratch.read("out")[..8] == scratch.read(file)[..8]
                || file == "lines.txt"
        );
    }
    let renamed = scratch.ours("rename lines.binary --regex mix=mux --text -o -").ok();
    assert!(renamed.starts_with("main:184019:0\n"));
    scratch.ours("rename lines.txt --regex a=b --llvm 19 -o out").fails(&["not for sample"]);
    let hashed = testdata("sample/lines.md5");
    scratch.pgokit(&["rename", &hashed, "--regex=a=b", "-o", "out"]).warns(&["--names-from"]);
}

#[test]
fn diff_counts_inlinees_and_sees_through_guids() {
    let scratch = Scratch::new();
    scratch.write("a", PROFILE);
    scratch.write("b", PROFILE.replace("mix", "mux").replace("HELPER:3000", "HELPER:1000"));
    scratch.ours("merge --sample --use-md5 a -o hashed").ok();
    let report = scratch.json("diff hashed b");
    assert_eq!(column(&report["added"], "name"), ["mux"]);
    assert_eq!(report["removed"][0]["share_a"], 0.1);
    assert_eq!(column(&report["shifts"], "name"), ["HELPER", "run"]);

    let probes = std::fs::read_to_string(testdata("sample/contexts.txt")).unwrap();
    scratch.write("a", &probes);
    scratch.write("b", probes.replace("72617220756", "5"));
    assert_eq!(column(&scratch.json("diff a b")["changed"], "name"), ["mix"]);
}

#[test]
fn rust_hashes_are_followed_but_never_guessed() {
    let name = |name: &str, hash: u8| format!("_ZN3app1{name}17h{hash:016}E");
    let build = format!("{} 1 0\n{} 1 0\n{} 1 0", name("f", 2), name("g", 2), name("g", 3));
    let scratch = pair("", &build);
    let profile = |f, g| format!("{f}:90:1\n 1: 90 {f}:5\n{g}:10:1\n 1: 10\n");
    scratch.write("old", profile(name("f", 1), name("g", 1)));
    assert_eq!(scratch.json("check old new")["fit_after_rebase"], 0.9);
    scratch.ours("rebase old --onto new -o out").ok();
    assert_eq!(scratch.read("out"), profile(name("f", 2), name("g", 1)).as_bytes());
}

#[test]
fn an_edit_that_loses_samples_takes_a_flag() {
    let scratch = Scratch::new();
    scratch.write("two", "f:9:1\n 1: 9\n !CFGChecksum: 1\ng:5:1\n 1: 5\n !CFGChecksum: 2\n");
    scratch.ours("rename two --regex g=f -o out").fails(&["checksums", "--lossy"]);
    scratch.ours("rename two --regex g=f --lossy -o out").warns(&["checksums"]);
    assert!(text(&scratch, "out").starts_with("f:9:1"));
    scratch.ours("merge --sample --use-md5 two -o hashed").ok();
    scratch.ours("rename hashed --regex a=b --text -o out").fails(&["GUIDs", "--lossy"]);
}

#[test]
fn an_md5_profile_stays_one_until_it_has_all_names() {
    let scratch = pair("", "run 1 0\nHELPER 1 0");
    scratch.write("named", PROFILE);
    scratch.ours("merge --sample --use-md5 named -o hashed").ok();
    scratch.ours("rename hashed --names-from new --regex HELPER=aide -o out").warns(&["1 of 3"]);
    scratch.write("named", PROFILE.replace("HELPER", "aide"));
    scratch.ours("merge --sample --use-md5 named -o expected").ok();
    assert_eq!(listed(&scratch, "out"), listed(&scratch, "expected"));
}

#[test]
#[ignore = "needs clang-22"]
fn an_md5_profile_gets_its_names_back() {
    let scratch = program();
    scratch.clang("-g -c program.c -o program.o").ok();
    scratch.write("named", PROFILE.replace("HELPER", "helper"));
    scratch.ours("merge --sample --use-md5 named -o hashed").ok();
    assert_eq!(scratch.json("check hashed program.o")["fit"], 1.0);
    scratch.ours("rename hashed --names-from program.o -o out").ok();
    assert_eq!(text(&scratch, "out").as_bytes(), text(&scratch, "named").as_bytes());

    scratch.clang("-c program.c -o bare.o").ok();
    scratch.ours("rename hashed --names-from bare.o -o partly").warns(&["1 of 3 names"]);
    assert_eq!(listed(&scratch, "partly"), listed(&scratch, "hashed"));
    scratch.ours("rename partly --names-from program.o -o out").ok();
    assert_eq!(text(&scratch, "out"), text(&scratch, "named"));
}

#[test]
#[ignore = "needs clang-22"]
fn clang_takes_a_rebased_sample_profile() {
    let scratch = program();
    let flags = "-g -funique-internal-linkage-names";
    let code =
        |arguments: &str| scratch.clang(&format!("{flags} -S -emit-llvm {arguments} -o -")).ok();
    let before = code("program.c");
    let symbol =
        |name| before.split('"').find(|s| s.starts_with("_ZL") && s.contains(name)).unwrap();
    scratch.write("old", PROFILE.replace("HELPER", symbol("helper")).replace("mix", symbol("mix")));
    let applies = |arguments| code(arguments).contains("\"function_entry_count\", i64 500}");
    assert!(applies("-fprofile-sample-use=old program.c"));
    assert!(!applies("-fprofile-sample-use=old ./program.c"));

    scratch.clang(&format!("{flags} -c ./program.c -o new.o")).ok();
    let report = scratch.json("check old new.o");
    assert_eq!([&report["fit"], &group(&report, "suffix")["share"]], [0.15, 0.85]);
    scratch.repair(&report, "suffix");
    assert!(applies("-fprofile-sample-use=repaired.prof ./program.c"));
    assert_eq!(scratch.json("check repaired.prof new.o")["fit"], 1.0);

    // The compiler drops its own suffixes only for an extended binary profile that has none.
    scratch.write("plain", PROFILE.replace("HELPER", "_ZL6helperi").replace("mix", "_ZL3mixi"));
    scratch.ours("merge --sample --extbinary plain -o extended").ok();
    assert!(applies("-fprofile-sample-use=extended ./program.c"));
    assert_eq!(scratch.json("check extended new.o")["fit"], 1.0);
    assert!(!applies("-fprofile-sample-use=plain ./program.c"));
    assert_eq!(scratch.json("check plain new.o")["fit"], 0.15);
}

#[test]
#[ignore = "needs clang-22"]
fn the_checksums_of_probes_are_checked() {
    let scratch = program();
    let flags = "-g -fpseudo-probe-for-profiling program.c";
    scratch.clang(&format!("{flags} -c -o program.o")).ok();
    let code = scratch.clang(&format!("{flags} -S -emit-llvm -o -")).ok();
    let descriptor = code.lines().find(|line| line.ends_with(", !\"run\"}")).unwrap();
    let checksum = descriptor.split("i64 ").nth(2).unwrap().split(',').next().unwrap();
    let function =
        |name, total| format!("{name}:{total}:1\n 1: {total}\n !CFGChecksum: {checksum}\n");
    scratch.write("probes", function("run", 75) + &function("unused", 25));
    let report = scratch.json("check probes program.o");
    assert!(report["fit"] == 0.75 && report["hashes_checked"] == true);
    assert_eq!(column(&group(&report, "control_flow")["entries"], "name"), ["unused"]);
}
