//! clang and llvm-cov agree with `check`, and take what `rename` and `rebase` write.

use crate::common::{Run, Scratch};
use crate::{column, group, missing, sources, warned};

const GENERATE: &str = "-fprofile-generate";
const COVERAGE: &str = "-fprofile-instr-generate -fcoverage-mapping";

fn c_files(root: &str) -> String {
    format!("{root}/main.c {root}/disk/util.c {root}/net/util.c")
}

impl Scratch {
    pub fn clang(&self, arguments: &str) -> Run {
        self.words("clang-22", &format!("-O2 -fuse-ld=lld {arguments}"))
    }

    /// Trains `old.profdata` on one build, and makes another, `new`.
    fn releases(&self, flags: &str, old: &str, new: &str) {
        self.clang(&format!("{flags} {old} -o old")).ok();
        self.train("old", "old.profdata");
        self.clang(&format!("{flags} {new} -o new")).ok();
    }

    fn optimize(&self, profile: &str, arguments: &str) -> Run {
        let flags =
            "-mllvm -pgo-warn-missing-function -mllvm -no-pgo-warn-mismatch-comdat-weak=false";
        let remarks = "-Rpass=pgo-icall-prom";
        self.clang(&format!("-fprofile-use={profile} {flags} {remarks} {arguments} -o optimized"))
    }
}

/// One file, so that the callees are there to be promoted to.
fn unity(scratch: &Scratch) {
    let parts = "#include \"main.c\"\n#define step disk\n#include \"disk/util.c\"\n#undef step\n\
                 #define step net\n#define seen heard\n#include \"net/util.c\"\n";
    scratch.write("src/all.c", parts);
}

fn promotions(compiler: &Run) -> Vec<&str> {
    compiler
        .stderr
        .lines()
        .filter_map(|line| line.split_once("Promote indirect call "))
        .map(|p| p.1)
        .collect()
}

#[test]
#[ignore = "needs clang-22"]
fn a_respelled_path_is_found_and_repaired() {
    let scratch = sources();
    unity(&scratch);
    scratch.releases(GENERATE, "src/all.c", "./src/all.c");
    let original = scratch.optimize("old.profdata", "src/all.c");
    assert_eq!(promotions(&original).len(), 2);

    let report = scratch.json("check old.profdata new");
    assert_eq!(missing(&report), ["disk", "net", "repeat"]);
    assert_eq!(warned(&scratch.optimize("old.profdata", "./src/all.c")), missing(&report));
    assert!(scratch.repair(&report, "path").starts_with("rename"));
    scratch.ours("rebase old.profdata --onto new -o rebased.profdata").ok();
    for profile in ["repaired.profdata", "rebased.profdata"] {
        let compiler = scratch.optimize(profile, "./src/all.c");
        assert!(warned(&compiler).is_empty(), "{}", compiler.stderr);
        assert_eq!(promotions(&compiler), promotions(&original));
    }

    scratch.ours("rename old.profdata --delimiter : -o colons.profdata").ok();
    assert!(missing(&scratch.json("check colons.profdata old")).is_empty());
    assert!(warned(&scratch.optimize("colons.profdata", "src/all.c")).is_empty());
}

#[test]
#[ignore = "needs clang-22"]
fn edits_are_told_from_moves() {
    let scratch = sources();
    let new = format!("-DEDITED {}", c_files("./src"));
    scratch.releases(GENERATE, &c_files("src"), &new);
    let report = scratch.json("check old.profdata new");
    assert_eq!(warned(&scratch.optimize("old.profdata", &new)), missing(&report));
    assert_eq!(column(&group(&report, "control_flow")["entries"], "name"), ["main"]);
    assert_eq!(column(&group(&report, "removed")["entries"], "name"), ["dropped"]);

    scratch.ours("rebase old.profdata --onto new -o rebased.profdata").ok();
    assert_eq!(warned(&scratch.optimize("rebased.profdata", &new)), ["added", "main"]);
    let steps = |profile| {
        let listing = scratch.listing(profile).replace("./src", "src");
        Vec::from_iter(listing.lines().filter(|line| line.contains(";step")).map(String::from))
    };
    assert_eq!(steps("rebased.profdata"), steps("old.profdata"));
}

#[test]
#[ignore = "needs clang-22"]
fn unique_suffixes_come_and_change() {
    let scratch = sources();
    let unique = |root| format!("-funique-internal-linkage-names {}", c_files(root));
    for old in [c_files("src"), unique("src")] {
        scratch.releases(GENERATE, &old, &unique("./src"));
        let report = scratch.json("check old.profdata new");
        assert_eq!(column(&report["causes"], "cause"), ["suffix"]);
        assert_eq!(warned(&scratch.optimize("old.profdata", &unique("./src"))), missing(&report));
        scratch.repair(&report, "suffix");
        scratch.train("new", "retrained.profdata");
        assert_eq!(scratch.listing("repaired.profdata"), scratch.listing("retrained.profdata"));
    }
}

#[test]
#[ignore = "needs clang-22"]
fn templates_and_nameless_vtables_are_rebased() {
    let scratch = sources();
    let flags = "--driver-mode=g++ -nostdlib++ -fno-rtti -mllvm -enable-vtable-value-profiling";
    let new = format!("{flags} -DEDITED ./src/shapes.cpp");
    scratch.releases(GENERATE, &format!("{flags} src/shapes.cpp"), &new);
    let report = scratch.json("check old.profdata new");
    assert_eq!(warned(&scratch.optimize("old.profdata", &new)), missing(&report));
    assert_eq!(column(&report["causes"], "cause"), ["renamed", "path"]);

    scratch.ours("rebase old.profdata --onto new -o rebased.profdata").ok();
    let compiler = scratch.optimize("rebased.profdata", &new);
    assert!(
        warned(&compiler).is_empty() && promotions(&compiler).len() == 2,
        "{}",
        compiler.stderr
    );

    scratch.train("new", "retrained.profdata");
    let retrained = scratch.listing("new.profraw");
    assert!(retrained.contains("./src/shapes.cpp;_ZTV"));
    scratch.ours("rename rebased.profdata --names-from new -o named.profdata").ok();
    assert_eq!(scratch.listing("named.profdata"), retrained);
    scratch.ours("rename old.profdata --names-from old --map-path =./ -o moved.profdata").ok();
    assert!(scratch.listing("moved.profdata").contains("./src/shapes.cpp;_ZTV"));
}

#[test]
#[ignore = "needs clang-22"]
fn of_a_plain_build_only_symbols_are_compared() {
    let scratch = sources();
    scratch.clang(&format!("{GENERATE} {} -o old", c_files("src"))).ok();
    scratch.train("old", "old.profdata");
    scratch.clang(&format!("-DEDITED {} -o plain", c_files("./src"))).ok();
    assert!(scratch.ours("check old.profdata plain").ok().contains("hashes were not checked"));
    let report = scratch.json("check old.profdata plain");
    assert_eq!(report["hashes_checked"], false);
    assert_eq!(column(&report["causes"], "cause"), ["removed"]);
    assert_eq!(column(&group(&report, "removed")["entries"], "name"), ["dropped"]);
    scratch.ours("rebase old.profdata --onto plain -o out").fails(&["not instrumented"]);
    scratch.ours("check old.profdata old plain").fails(&["only some of the binaries"]);
}

#[test]
#[ignore = "needs clang-22 and llvm-cov-22"]
fn mismatched_coverage_is_named() {
    let scratch = sources();
    let assert_agrees = |expected: &[&str]| {
        let report = scratch.json("check old.profdata new");
        assert_eq!(column(&report["coverage_mismatches"], "name"), expected);
        let dump = scratch.words("llvm-cov-22", "report new -instr-profile old.profdata -dump");
        let output = dump.stdout + &dump.stderr;
        assert!(
            output.contains(&format!("{} functions have mismatched data", expected.len())),
            "{output}"
        );
        assert!(expected.iter().all(|name| output.contains(&format!("'{name}' with hash"))));
        assert!(scratch.ours("check old.profdata new").ok().contains("Mismatched data"));
    };
    scratch.releases(COVERAGE, &c_files("src"), &format!("-DEDITED {}", c_files("src")));
    assert_agrees(&["main"]);

    // An inline function that one program calls and the other does not.
    let source = "inline int twice(int x) { return x ? 2 * x : 0; }\nint main() { return CALL; }";
    scratch.write("inline.cpp", source);
    let flags = format!("{COVERAGE} inline.cpp");
    scratch.releases(&flags, "-DCALL=twice(0)", "-DCALL=0");
    assert_agrees(&["_Z5twicei"]);
}
