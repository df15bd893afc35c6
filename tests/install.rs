//! Installing pgokit as its users do.

#![cfg(target_os = "linux")]

mod common;

use common::{Scratch, testdata};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/install");

fn cargo(scratch: &Scratch, arguments: &[&str]) {
    scratch.run(env!("CARGO"), &[arguments, &["--locked", "--target-dir", TARGET]].concat()).ok();
}

fn install_and_merge(scratch: &Scratch, source: &[&str]) {
    cargo(scratch, &[&["install", "--debug", "--root", "."], source].concat());
    let program = scratch.path("bin/pgokit");
    scratch.write("runs/a.profraw", std::fs::read(testdata("llvm-22/fe.profraw")).unwrap());
    let text = scratch.run(&program, &["merge", "runs", "--text"]).ok();
    assert_eq!(text, std::fs::read_to_string(testdata("llvm-22/fe.proftext")).unwrap());
    let libraries = scratch.run("ldd", &[&program]).ok();
    assert!(!libraries.contains("LLVM") && !libraries.contains("libz"), "{libraries}");
}

#[test]
#[ignore = "builds the program again"]
fn from_the_package() {
    let scratch = Scratch::new();
    let manifest = format!("{ROOT}/Cargo.toml");
    cargo(&scratch, &["package", "--no-verify", "--allow-dirty", "--manifest-path", &manifest]);
    let name = concat!("pgokit-", env!("CARGO_PKG_VERSION"));
    scratch.run("tar", &["xf", &format!("{TARGET}/package/{name}.crate")]).ok();
    install_and_merge(&scratch, &["--path", name]);
}

#[test]
#[ignore = "builds the last commit again"]
fn from_git() {
    install_and_merge(&Scratch::new(), &["--git", &format!("file://{ROOT}"), "pgokit"]);
}
