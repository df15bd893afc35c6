use std::collections::BTreeSet;

use crate::common::Scratch;
use crate::{case, rows, run, scratch_with};

const BUSY: [&str; 4] = ["main", "mix", "on_even", "scale"];

/// The report and the ordering file.
fn layout(program: &str, profile: &str, flags: &[&str]) -> (String, String) {
    let scratch = Scratch::new();
    let run = scratch
        .pgokit(&[&["layout", program, "--profile", profile, "-o", "order"], flags].concat());
    let report = run.stderr.clone() + &run.ok();
    (report, String::from_utf8(scratch.read("order")).unwrap())
}

#[test]
fn busy_functions_come_first_and_grouped_globals_lead_the_data() {
    for program in ["app-x86_64.elf", "app-aarch64.elf"] {
        for profile in ["app-ir.proftext", "app-fe.proftext"] {
            let (report, order) = layout(&case(program), &case(profile), &[]);
            let order: Vec<_> = order.lines().collect();
            assert_eq!(
                BTreeSet::from_iter(&order[..4]),
                BTreeSet::from_iter(&BUSY),
                "{program} {profile}"
            );
            let globals = order.iter().filter(|name| ["total", "steps", "handlers"].contains(name));
            assert_eq!(Vec::from_iter(globals), [&"total", &"steps", &"handlers"]);
            assert!(!order.iter().any(|name| name.starts_with("unused")), "{order:?}");
            assert_eq!(BTreeSet::from_iter(&order).len(), order.len(), "{order:?}");
            assert!(report.starts_with("4 of 4 executed functions have a symbol"), "{report}");
            assert!(report.contains("text pages, predicted: 2 before, 1 after\n"), "{report}");
            assert!(report.contains("data pages, predicted: 3 before, 1 after\n"), "{report}");
            assert!(!report.contains("nothing to gain"), "{report}");
        }
    }
}

#[test]
fn a_locals_file_chooses_among_namesakes() {
    let scratch = Scratch::new();
    // The two functions named `scale` use different globals.
    let globals_with = |hot: &str, cold: &str| {
        let records = format!("main\n1\n1\n1\nreport\n1\n1\n1\n{hot}\n1\n1\n9\n{cold}\n1\n1\n0\n");
        scratch.write("profile", records);
        scratch
            .pgokit(&["layout", &case("app-x86_64.elf"), "--profile", "profile", "--groups"])
            .ok()
    };
    assert_eq!(
        globals_with("src/app-main.c;scale", "src/app-util.c;scale"),
        ".data\ttotal@0\tsteps@8\n"
    );
    assert_eq!(globals_with("app-util.c:scale", "app-main.c:scale"), "");
    assert_eq!(
        globals_with("renamed.c;scale.llvm.5", "app-util.c;scale"),
        ".data\ttotal@0\tsteps@8\n"
    );
}

#[test]
fn objects_without_function_sections_are_recognised() {
    let (report, _) = layout(&case("app-one-section.elf"), &case("app-fe.proftext"), &[]);
    for part in ["lack function sections", "-ffunction-sections", "nothing to gain in text"] {
        assert!(report.contains(part), "{report}");
    }
}

#[test]
fn gold_gets_section_names() {
    let (_, order) =
        layout(&case("app-x86_64.elf"), &case("app-fe.proftext"), &["--format", "gold"]);
    for section in
        [".text.mix", ".text.hot.mix", ".text.unlikely.mix", ".text.startup.main", ".data.total"]
    {
        assert!(order.lines().any(|line| line == section), "{order}");
    }
}

/// From the lowest of these symbols to the highest, in bytes.
fn span(scratch: &Scratch, program: &str, names: &[&str]) -> u64 {
    let symbols = run(scratch, &format!("llvm-nm-22 --defined-only {program}"));
    let addresses: BTreeSet<_> = (symbols.lines())
        .filter(|line| names.contains(&line.rsplit(' ').next().unwrap()))
        .map(|line| u64::from_str_radix(&line[..16], 16).unwrap())
        .collect();
    assert!(addresses.len() >= names.len());
    addresses.last().unwrap() - addresses.first().unwrap()
}

#[test]
#[ignore = "needs clang-22, gcc, lld and gold"]
fn linkers_follow_the_file() {
    let scratch = scratch_with(&["app-main.c", "app-util.c", "app-fe.proftext"]);
    let globals = ["total", "steps", "handlers"];
    for compiler in ["clang-22", "gcc"] {
        run(
            &scratch,
            &format!(
                "{compiler} -c -O2 -fno-inline -ffunction-sections -fdata-sections app-main.c app-util.c"
            ),
        );
        for (linker, flag) in [("lld", "symbol"), ("gold", "section")] {
            let link = format!("clang-22 -fuse-ld={linker} app-main.o app-util.o");
            run(&scratch, &format!("{link} -o plain"));
            run(
                &scratch,
                &format!(
                    "pgokit layout plain --profile app-fe.proftext --format {linker} -o order"
                ),
            );
            run(
                &scratch,
                &format!("{link} -Wl,--fatal-warnings,--{flag}-ordering-file=order -o ordered"),
            );
            scratch.run(scratch.path("ordered"), &[""; 0]).ok();
            for names in [&BUSY[..], &globals] {
                assert!(span(&scratch, "plain", names) > 4096, "{compiler} {linker} {names:?}");
                assert!(span(&scratch, "ordered", names) < 1024, "{compiler} {linker} {names:?}");
            }
            let again = run(
                &scratch,
                &format!(
                    "pgokit layout ordered --profile app-fe.proftext --format {linker} -o again"
                ),
            );
            assert!(again.contains("nothing to gain"), "{compiler} {linker}: {again}");
        }
    }
}

#[test]
#[ignore = "needs llc-22 and lld"]
fn groups_of_linked_modules_are_global_merges() {
    let scratch = Scratch::new();
    let single = "--group-mode=ignore-single-use";
    for (module, flags, expected) in [
        ("tie", "", "b c"),
        ("tie-uselist", "", "a c"),
        ("repeat", "", "a b"),
        ("residue", "", ""),
        ("residue", single, "a b"),
        ("modes", "", "b d; a c"),
        ("modes", single, "a b c d"),
        ("modes", "--group-mode=merge-all", "a b c d e u"),
        ("modes", "--group-mode=merge-all --group-max-offset=16", "a b c d; e u"),
        ("kinds", single, "k1 k2; d1 d2 d4 e1 d8; s1 s2; z1 z2"),
        (
            "kinds",
            &format!("{single} --group-except=constant,external"),
            "d1 d2 d4 d8; s1 s2; z1 z2",
        ),
        ("kinds", &format!("{single} --group-min-size=4"), "k1 k2; d4 e1 d8; s1 s2; z1 z2"),
    ] {
        let source = case(&format!("gm-{module}.ll"));
        scratch
            .run("llc-22", &["-mtriple=x86_64-linux-gnu", "-filetype=obj", &source, "-o", "a.o"])
            .ok();
        run(&scratch, "ld.lld-22 -e f a.o -o a");
        let listing = run(&scratch, &format!("pgokit layout a --groups {flags}"));
        let names = |row: &Vec<&str>| {
            row[1..]
                .iter()
                .map(|member| member.split('@').next().unwrap())
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(
            rows(&listing).iter().map(names).collect::<Vec<_>>().join("; "),
            expected,
            "{module} {flags}"
        );
    }
}
