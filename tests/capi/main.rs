//! The C interface, as C programs use it.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

use std::process::Command;
use std::sync::LazyLock;

use common::{PROFDATA, Run, Scratch};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The directory of libpgokit.a and libpgokit.so, built as the manual says.
static LIBRARIES: LazyLock<String> = LazyLock::new(|| {
    let target = format!("{}/capi", env!("CARGO_TARGET_TMPDIR"));
    let build = "rustc --lib --no-default-features --features capi --crate-type staticlib,cdylib";
    let mut cargo = Command::new(env!("CARGO"));
    Run::of(cargo.current_dir(ROOT).args(build.split(' ')).args(["--target-dir", &target])).ok();
    format!("{target}/debug")
});

fn compile(scratch: &Scratch, program: &str, flags: &[&str]) {
    let (source, include) = (format!("{ROOT}/tests/capi/{program}.c"), format!("-I{ROOT}/include"));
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
    let archive = format!("{}/libpgokit.a", *LIBRARIES);
    compile(&scratch, "count_calls", &["-finstrument-functions", &archive, "-lm"]);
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
    compile(&scratch, "contract", &[&search, &rpath, "-lpgokit"]);
    valgrind(&scratch, &["./contract"]).ok();
}

#[test]
#[ignore = "needs cbindgen"]
fn the_header_is_what_cbindgen_generates() {
    let arguments = ["--config", "src/capi/cbindgen.toml", "src/capi/mod.rs"];
    let generated = Run::of(Command::new("cbindgen").current_dir(ROOT).args(arguments)).ok();
    assert_eq!(generated, include_str!("../../include/pgokit.h"));
}
