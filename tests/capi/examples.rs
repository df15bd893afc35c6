//! The two tools in tests/examples, and what clang makes of their files.

use std::process::Command;

use crate::common::{Run, Scratch, testdata};
use crate::{ROOT, TARGET, archive, compile, valgrind};

const DROPPED: [&str; 2] = ["twice", "never_called"];

/// Runs both tools, which must agree. Leaves `pruned.profdata`, and returns the listing.
fn prune(scratch: &Scratch, input: &str, dropped: &[&str]) -> String {
    let in_rust = format!("{TARGET}/debug/examples/prune");
    let listing = scratch.run(in_rust, &[&[input, "pruned.profdata"], dropped].concat()).ok();
    assert_eq!(
        scratch.run("./prune", &[&[input, "by-c.profdata"], dropped].concat()).ok(),
        listing
    );
    assert_eq!(scratch.read("by-c.profdata"), scratch.read("pruned.profdata"));
    listing
}

fn with_both_tools() -> Scratch {
    let scratch = Scratch::new();
    compile(&scratch, "examples/prune", &[&archive(), "-lm"]);
    let build = ["build", "--example", "prune", "--no-default-features", "--target-dir", TARGET];
    Run::of(Command::new(env!("CARGO")).current_dir(ROOT).args(build)).ok();
    std::os::unix::fs::symlink(testdata("src"), scratch.path("src")).unwrap();
    scratch
}

#[test]
#[ignore = "needs valgrind"]
fn both_list_the_hot_functions_with_their_call_targets() {
    let (scratch, input) = (with_both_tools(), testdata("llvm-22/ir.profraw"));
    let listing = prune(&scratch, &input, &DROPPED);
    let main = "main: 35\n  calls src/c/main.c;helper: 35\n  calls src/c/net/util.c;helper: 28\n  \
        calls src/c/disk/util.c;helper: 19\n  calls twice: 12\n  calls an unknown function: 6\n";
    assert!(listing.contains(main) && !listing.contains("never_called"), "{listing}");
    assert_eq!(valgrind(&scratch, &["./prune", &input, "out", "twice"]).ok(), listing);
    for tool in ["./prune".to_owned(), format!("{TARGET}/debug/examples/prune")] {
        scratch.run(&tool, &[&input, "out", "absent"]).fails(&["no function absent"]);
        scratch.run(&tool, &["src/c/app.h", "out"]).fails(&["app.h: line"]);
    }
}

/// The lines of each function in LLVM IR that have weights, with the weights put in.
fn weights(code: &str) -> Vec<(String, Vec<String>)> {
    let weights_of = |line: &str| {
        let id = line.split_once("!prof ")?.1.split([' ', ',']).next()?;
        let node = code.split_once(&format!("\n{id} = "))?.1;
        node.lines().next().map(str::to_owned)
    };
    let function = |text: &str| {
        let name = text.split_once('@').unwrap().1.split('(').next().unwrap().to_owned();
        (name, text.lines().filter_map(weights_of).collect())
    };
    code.split("\ndefine ").skip(1).map(function).collect()
}

#[test]
#[ignore = "needs clang 14, 16, 19 and 22"]
fn clang_gives_the_other_functions_the_same_weights_as_before() {
    let scratch = with_both_tools();
    let ir = ["-fprofile-use=app.profdata"];
    let front_end = ["-fprofile-instr-use=app.profdata"];
    // Without inlining, no function's weights depend on those of a dropped one.
    let optimised = ["-O2", "-fno-inline", "-fprofile-use=app.profdata"];
    let cases: [(u32, &str, &str, &[&str]); 9] = [
        (14, "ir", "profraw", &ir),
        (14, "fe", "profraw", &front_end),
        (16, "entry-first", "profraw", &ir),
        (19, "fe", "profraw", &front_end),
        (22, "fe", "profraw", &front_end),
        (22, "ir", "profdata", &ir),
        (22, "entry-first", "profraw", &ir),
        (22, "loop-entries", "profraw", &ir),
        (22, "merged-cs", "profdata", &optimised),
    ];
    for (release, case, form, flags) in cases {
        let file = |form: &str| testdata(&format!("llvm-{release}/{case}.{form}"));
        prune(&scratch, &file(form), &DROPPED);
        let [before, after] =
            [file("profdata").into(), scratch.path("pruned.profdata")].map(|path| {
                scratch.write("app.profdata", std::fs::read::<std::path::PathBuf>(path).unwrap());
                let output = ["-S", "-emit-llvm", "-o", "-", "src/c/main.c"];
                weights(&scratch.run(format!("clang-{release}"), &[flags, &output].concat()).ok())
            });
        assert_eq!(before.len(), after.len());
        for ((name, before), (_, after)) in before.iter().zip(&after) {
            let expected = if DROPPED.contains(&&name[..]) { &[][..] } else { before };
            assert_eq!(after, expected, "{name} with clang {release}, {case}");
        }
        let weighed = |wanted| before.iter().any(|(name, all)| name == wanted && !all.is_empty());
        assert!(weighed("main") && weighed("twice"), "clang {release}, {case}: {before:?}");
    }
}
