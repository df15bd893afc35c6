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

#[test]
fn a_profile_that_hardly_fits_draws_a_warning() {
    let scratch = Scratch::new();
    let others: String = (0..40).map(|n| format!("other{n}\n1\n1\n5\n")).collect();
    scratch.write("profile", others + "main\n1\n1\n5\n");
    let arguments = ["layout", &case("app-x86_64.elf"), "--profile", "profile", "-o", "order"];
    scratch.pgokit(&arguments).warns(&["only 1 of the 41 functions that ran"]);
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
