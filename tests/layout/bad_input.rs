use proptest::prelude::*;

use crate::common::{Scratch, seeded, testdata};
use crate::{case, run, scratch_with};

fn refs_of(bytes: &[u8]) -> crate::common::Run {
    let scratch = Scratch::new();
    scratch.write("app", bytes);
    scratch.pgokit(&["refs", "app"])
}

#[test]
fn other_files_and_architectures_are_named() {
    let program = std::fs::read(case("x86-entry.elf")).unwrap();
    let with = |offset: usize, value: u8| {
        let mut bytes = program.clone();
        bytes[offset] = value;
        refs_of(&bytes)
    };
    let (file_type, machine) = (16, 18);
    with(machine, 243).fails(&["app: the architecture is Riscv64", "x86-64 and AArch64"]);
    with(file_type, 1).fails(&["not a linked program", "not an object file"]);
    refs_of(b"").fails(&["not an ELF file"]);
    refs_of(&program[..200]).fails(&["damaged ELF file"]);
}

#[test]
#[ignore = "needs llvm-objcopy-22"]
fn stripped_programs_and_debug_files_are_refused() {
    let scratch = scratch_with(&["app-x86_64.elf"]);
    run(&scratch, "llvm-objcopy-22 --strip-all app-x86_64.elf stripped");
    scratch.pgokit(&["refs", "stripped"]).fails(&["is stripped", "before `strip`"]);
    run(&scratch, "llvm-objcopy-22 --only-keep-debug app-x86_64.elf debug");
    scratch.pgokit(&["refs", "debug"]).fails(&["not its debug file"]);
}

#[test]
fn useless_profiles_leave_the_output_alone() {
    let scratch = scratch_with(&["app-x86_64.elf"]);
    scratch.write("order", "old");
    let layout = |profile: &str| {
        scratch.write("profile", profile);
        scratch.pgokit(&["layout", "app-x86_64.elf", "--profile", "profile", "-o", "order"])
    };
    layout("main\n1\n1\n0\n").fails(&["profile: no function ran"]);
    layout("other\n1\n1\n5\n").fails(&["none of the 1 functions that ran is in the program"]);
    layout("_RNvC1a1f\n1\n1\n5\n").fails(&["-Csymbol-mangling-version=v0"]);
    assert_eq!(scratch.read("order"), b"old");
}

/// A profile in which `main`, these functions and some that the program lacks ran.
fn with_strangers(shared: &[&str], strangers: usize) -> String {
    let strangers = (0..strangers).map(|n| format!("other{n}"));
    let names = ["main"].iter().chain(shared).map(|&name| name.to_owned()).chain(strangers);
    names.map(|name| format!("{name}\n1\n1\n5\n")).collect()
}

#[test]
fn a_profile_of_another_program_needs_lossy() {
    let scratch = scratch_with(&["app-x86_64.elf"]);
    for (shared, strangers) in [(&[][..], 1), (&[], 40), (&["report"], 20)] {
        scratch.write("order", "old");
        let trace = ":ir\n:temporal_prof_traces\n1\n1\n1\nmain,other0,\n";
        scratch.write("profile", format!("{trace}{}", with_strangers(shared, strangers)));
        let layout = ["layout", "app-x86_64.elf", "--profile", "profile", "-o", "order"];
        let order = ["order", "profile", "--binary", "app-x86_64.elf", "-o", "order"];
        for command in [layout, order] {
            scratch.pgokit(&command).fails(&["profile: ", "another program", "--lossy"]);
        }
        assert_eq!(scratch.read("order"), b"old");
        for command in [layout, order] {
            scratch.pgokit(&[&command[..], &["--lossy"]].concat()).warns(&["another program"]);
        }
    }
}

#[test]
fn a_profile_that_knows_the_program_may_have_many_more_functions() {
    let scratch = scratch_with(&["app-x86_64.elf", "app-ir.proftext"]);
    scratch.write("more", format!(":ir\n{}", with_strangers(&[], 200)));
    run(&scratch, "pgokit merge --text app-ir.proftext more -o profile");
    let report = run(&scratch, "pgokit layout app-x86_64.elf --profile profile -o order");
    assert!(report.contains("; 200 are inlined or not in this program"), "{report}");
}

#[test]
fn an_instrumented_program_draws_a_warning() {
    let (program, profile) =
        (testdata("llvm-22/correlate-binary.elf"), testdata("llvm-22/correlate-binary.profdata"));
    Scratch::new()
        .pgokit(&["layout", &program, "--profile", &profile, "-o", "order"])
        .warns(&["is instrumented"]);
}

#[test]
fn the_output_does_not_replace_an_input() {
    let scratch = scratch_with(&["app-x86_64.elf", "app-ir.proftext"]);
    let arguments =
        ["layout", "app-x86_64.elf", "--profile", "app-ir.proftext", "-o", "./app-x86_64.elf"];
    scratch.pgokit(&arguments).fails(&["would replace an input"]);
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn damaged_programs_cause_no_panic(
        name in prop::sample::select(&["x86-pltgot.elf", "a64-plt.elf", "a64-thunk-abs.elf", "app-aarch64.elf", "app-x86_64.elf"]),
        edits in prop::collection::vec((0..2000_usize, prop_oneof![Just(0_u8), Just(0xff), any::<u8>()]), 1..12),
    ) {
        let mut bytes = std::fs::read(case(name)).unwrap();
        // The symbols and the section headers are at the end.
        let last = bytes.len() - 1;
        edits.iter().for_each(|&(offset, value)| bytes[last - offset.min(last)] = value);
        let scratch = Scratch::new();
        scratch.write("app", bytes);
        scratch.write("profile", "main\n1\n1\n5\ncaller\n1\n1\n5\n");
        for arguments in [&["refs", "app"][..], &["layout", "app", "--profile", "profile", "-o", "-"]] {
            let run = scratch.pgokit(arguments);
            prop_assert!(matches!(run.status, Some(0 | 1)), "{}", run.stderr);
        }
    }
}
