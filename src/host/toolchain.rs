//! Asking the machine which LLVM its user works with.

use std::process::Command;

use crate::instr::version::LlvmRelease;

/// The release of the `clang` on the PATH, or else of the `llvm-cov`.
pub(crate) fn installed_release() -> Option<LlvmRelease> {
    ["clang", "llvm-cov"].into_iter().find_map(|tool| {
        release_in(&String::from_utf8_lossy(
            &Command::new(tool).arg("--version").output().ok()?.stdout,
        ))
    })
}

fn release_in(version: &str) -> Option<LlvmRelease> {
    let major = version.split_once(" version ")?.1.split('.').next()?;
    LlvmRelease::new(major.parse().ok()?).ok()
}

#[test]
fn vendors_put_their_names_first() {
    for (version, release) in [
        ("Debian clang version 19.1.7 (3~deb12u1)\nTarget: x86_64", Some(19)),
        ("LLVM (http://llvm.org/):\n  LLVM version 22.1.0-rust-1.95.0-stable", Some(22)),
        ("gcc (Debian 12.2.0) 12.2.0", None),
    ] {
        assert_eq!(release_in(version).map(u32::from), release);
    }
}
