//! Which LLVM compiled a program, by the notes that compilers leave in ELF files.

use std::sync::LazyLock;

use object::{Object, ObjectSection};
use regex::bytes::Regex;

use super::Program;
use crate::instr::version::LlvmRelease;

/// The first minor version of rustc with each LLVM release.
const RUSTC: [(u32, u32); 14] = [
    (38, 9),
    (45, 10),
    (47, 11),
    (52, 12),
    (56, 13),
    (60, 14),
    (65, 15),
    (70, 16),
    (73, 17),
    (78, 18),
    (82, 19),
    (87, 20),
    (91, 21),
    (95, 22),
];

static NOTE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(Apple clang version |clang version |rustc version 1\.)([0-9]+)")
        .expect("is valid")
});

impl Program<'_> {
    /// Empty if there are no notes, or if one is from a compiler whose LLVM is not known.
    pub(crate) fn compiler_releases(&self) -> Vec<LlvmRelease> {
        let sections =
            self.images.iter().filter_map(|image| image.file.section_by_name(".comment"));
        let texts = sections.filter_map(|section| section.data().ok());
        texts.flat_map(releases_in).collect::<Option<_>>().unwrap_or_default()
    }
}

fn releases_in(text: &[u8]) -> impl Iterator<Item = Option<LlvmRelease>> {
    NOTE.captures_iter(text).map(|note| {
        let number: u32 = std::str::from_utf8(&note[2]).ok()?.parse().ok()?;
        let major = match &note[1] {
            b"clang version " => number,
            b"rustc version 1." if number <= RUSTC[RUSTC.len() - 1].0 => {
                RUSTC.iter().rfind(|row| row.0 <= number)?.1
            }
            // Apple numbers its releases in its own way.
            _ => return None,
        };
        LlvmRelease::new(major).ok()
    })
}

#[test]
fn notes_name_their_llvm_or_none() {
    let notes = b"GCC: (Debian 12.2.0-14) 12.2.0\0Debian clang version 19.1.7 (3)\0\
        rustc version 1.90.0 (1159e78c4)\0rustc version 1.300.0\0Apple clang version 15.0.0\0\
        clang version 99.0.0git\0Linker: LLD 22.1.2\0";
    let releases = Vec::from_iter(releases_in(notes).map(|release| release.map(u32::from)));
    assert_eq!(releases, [Some(19), Some(20), None, None, None]);
}
