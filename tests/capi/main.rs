//! The C interface, as C programs use it.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod examples;

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use common::{PROFDATA, Run, Scratch, testdata};

const HEADER: &str = include_str!("../../include/pgokit.h");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/capi");

/// The directory of libpgokit.a and libpgokit.so, built as the manual says.
static LIBRARIES: LazyLock<String> = LazyLock::new(|| {
    let mut build = Command::new(format!("{ROOT}/src/capi/build.sh"));
    build.env("CARGO", env!("CARGO")).args(["--release", "--target-dir", TARGET]);
    Run::of(&mut build).ok().trim_end().to_owned()
});

fn archive() -> String {
    format!("{}/libpgokit.a", *LIBRARIES)
}

/// Compiles `tests/SOURCE.c` into a program with the last part of that name.
fn compile(scratch: &Scratch, source: &str, flags: &[&str]) {
    let program = source.rsplit('/').next().unwrap();
    let (source, include) = (format!("{ROOT}/tests/{source}.c"), format!("-I{ROOT}/include"));
    let strict = ["-std=c11", "-Wall", "-Wextra", "-Werror", &include, &source, "-o", program];
    scratch.run("cc", &[&strict, flags].concat()).ok();
}

fn valgrind(scratch: &Scratch, command: &[&str]) -> Run {
    let checks = ["--quiet", "--error-exitcode=9", "--leak-check=full"];
    let leaks = ["--errors-for-leak-kinds=definite,indirect"];
    scratch.run("valgrind", &[&checks[..], &leaks, command].concat())
}

#[test]
#[ignore = "needs valgrind and llvm-profdata-22"]
fn a_tool_in_c_counts_its_calls_into_a_profile_that_llvm_reads() {
    let scratch = Scratch::new();
    compile(&scratch, "capi/count_calls", &["-finstrument-functions", &archive(), "-lm"]);
    for _ in 0..2 {
        assert_eq!(valgrind(&scratch, &["./count_calls", "calls.profdata"]).ok(), "111 steps\n");
    }
    let show = ["show", "--all-functions", "--counts", "--ic-targets", "calls.profdata"];
    let listing = scratch.run(PROFDATA, &show).ok();
    // From 27, the sequence halves 70 times and triples 41 times.
    for line in ["[140]", "[82]", "[2]", "count_calls.c;halve,        140 ] (63.06%)"] {
        assert!(listing.contains(line), "no {line:?} in:\n{listing}");
    }

    scratch.write("calls.profdata", &scratch.read("calls.profdata")[..100]);
    scratch.run("./count_calls", &["calls.profdata"]).fails(&["truncated"]);
}

#[test]
#[ignore = "needs valgrind"]
fn the_shared_library_keeps_the_promises_of_its_header() {
    let scratch = Scratch::new();
    let (search, rpath) = (format!("-L{}", *LIBRARIES), format!("-Wl,-rpath,{}", *LIBRARIES));
    compile(&scratch, "capi/contract", &[&search, &rpath, "-lpgokit"]);
    valgrind(&scratch, &["./contract"]).ok();
    compile(&scratch, "capi/reading", &[&search, &rpath, "-lpgokit"]);
    valgrind(&scratch, &["./reading", &testdata("")]).ok();
}

#[test]
#[ignore = "needs binutils"]
fn both_libraries_export_what_the_header_declares_and_no_more() {
    let code = HEADER.lines().filter(|line| !line.trim_start().starts_with("//"));
    let declared = code.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next());
    let declared = BTreeSet::from_iter(declared.filter(|name| name.starts_with("pgokit_")));
    assert!(declared.contains("pgokit_profile_retain"));
    for (table, library) in [("--extern-only", "a"), ("--dynamic", "so")] {
        let library = format!("{}/libpgokit.{library}", *LIBRARIES);
        let symbols = Scratch::new().run("nm", &[table, "--defined-only", &library]).ok();
        let exported = symbols.lines().filter_map(|line| line.split(' ').nth(2));
        assert_eq!(BTreeSet::from_iter(exported), declared, "{library}");
    }
}

#[test]
#[ignore = "needs binutils and lld-22"]
fn the_host_keeps_its_libm_and_other_rust_and_can_save_anywhere() {
    let scratch = Scratch::new();
    let other = r#"#[no_mangle] pub extern "C" fn other_catches_a_panic() -> bool {
        std::panic::catch_unwind(|| panic!()).is_err()
    }"#;
    scratch.write("other.rs", other);
    scratch.run("rustc", &["-O", "--crate-type", "staticlib", "other.rs", "-o", "other.a"]).ok();
    let ours = archive();
    // The other library has a `sqrt` of its own, so libm must come before that one.
    for libraries in [[&ours[..], "-lm", "other.a"], ["-lm", "other.a", &ours]] {
        for linker in ["-fuse-ld=bfd", "-B/usr/lib/llvm-22/bin -fuse-ld=lld"] {
            let linker = Vec::from_iter(linker.split(' '));
            compile(&scratch, "capi/guest", &[&linker[..], &libraries].concat());
            let places = "main\nthread\nthread's end\nchild\natexit\ndestructor\n";
            assert_eq!(scratch.run("./guest", &[""; 0]).ok(), places);
        }
    }
}

#[test]
#[ignore = "needs cbindgen"]
fn the_header_is_what_cbindgen_generates() {
    let arguments = ["--config", "src/capi/cbindgen.toml", "src/capi/mod.rs"];
    let generated = Run::of(Command::new("cbindgen").current_dir(ROOT).args(arguments)).ok();
    assert_eq!(generated, HEADER);
}
