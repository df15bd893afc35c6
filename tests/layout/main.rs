//! `refs` and `layout`, on linked programs.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod ordering;
mod refs;

fn case(name: &str) -> String {
    common::testdata(&format!("layout/{name}"))
}

/// The fields of each line.
fn rows(text: &str) -> Vec<Vec<&str>> {
    text.lines().map(|line| line.split('\t').collect()).collect()
}

/// Runs a command whose words hold no spaces, and returns its output.
#[track_caller]
fn run(scratch: &common::Scratch, command: &str) -> String {
    let words: Vec<_> = command.split_whitespace().collect();
    let program = if words[0] == "pgokit" { common::PGOKIT } else { words[0] };
    scratch.run(program, &words[1..]).ok()
}

/// A scratch directory with copies of these cases.
fn scratch_with(names: &[&str]) -> common::Scratch {
    let scratch = common::Scratch::new();
    names.iter().for_each(|name| scratch.write(name, std::fs::read(case(name)).unwrap()));
    scratch
}
