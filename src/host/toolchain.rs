//! Running the user's own tools.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use super::message::{InFile, Result};
use crate::base::error::Error;

use crate::instr::version::LlvmRelease;

/// The release of the `clang` on the PATH, or else of the `llvm-cov`.
pub(crate) fn installed_release() -> Option<LlvmRelease> {
    ["clang", "llvm-cov"].into_iter().find_map(|tool| {
        release_in(&String::from_utf8_lossy(
            &Command::new(tool).arg("--version").output().ok()?.stdout,
        ))
    })
}

/// What the command line `words` prints when it is given `input`.
pub(crate) fn filter(words: &[OsString], input: &[u8]) -> Result<Vec<u8>> {
    let run = || {
        // From a file, the command can read and write at its own pace.
        let mut file = tempfile::tempfile()?;
        file.write_all(input).and_then(|()| file.rewind())?;
        Command::new(&words[0]).args(&words[1..]).stdin(file).stderr(Stdio::inherit()).output()
    };
    let output = run().in_file(&words[0])?;
    if !output.status.success() {
        return Err(Error::invalid_input(format!("it failed with {}", output.status)))
            .in_file(&words[0]);
    }
    Ok(output.stdout)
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
