//! Names, formats, merging and showing, through the program and the public API.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../src/testing/programs.rs"]
mod programs;

#[cfg(unix)]
mod compilers;
mod corpus;
mod counters;
mod damage;
mod differential;
mod edit;
mod files;
mod merge;
mod names;
mod questions;
mod round_trip;
mod salvage;
mod shards;
mod versions;

use pgokit::{Profile, WriteOptions};

fn read(path: &str) -> Vec<u8> {
    std::fs::read(path).unwrap()
}

fn written(profile: &Profile, options: &WriteOptions) -> Vec<u8> {
    let mut bytes = Vec::new();
    profile.write(&mut bytes, options).unwrap();
    bytes
}

/// The text form of a profile's bytes, with only the marks that its own LLVM writes there.
fn text_of(bytes: &[u8]) -> String {
    let options = WriteOptions::text().lossy(true);
    String::from_utf8(written(&Profile::parse(bytes).unwrap(), &options)).unwrap()
}

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(bytes.as_chunks().0[index])
}

/// The version of an indexed file.
fn version_of(bytes: &[u8]) -> u32 {
    word(bytes, 1) as u32
}

/// The raw files of the corpus that need no binary.
fn raw_corpus() -> impl Iterator<Item = String> {
    common::corpus("profraw").into_iter().filter(|path| !path.contains("/correlate-"))
}
