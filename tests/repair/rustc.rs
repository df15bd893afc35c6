//! rustc agrees with `check`, and takes what `rebase` writes.

use crate::common::{Run, Scratch};
use crate::{column, missing, sources, warned};

const V0: &str = "-Csymbol-mangling-version=v0";

impl Scratch {
    fn rustc(&self, arguments: &str) -> Run {
        self.words("rustc", &format!("src/main.rs --edition=2024 -O -Ccodegen-units=1 {arguments}"))
    }
}

/// Returns the directory, with `rebased.profdata` and `retrained.profdata` in it.
fn assert_repaired(old: &str, new: &str, cause: &str) -> Scratch {
    let scratch = sources();
    scratch.rustc(&format!("{old} -Cprofile-generate -o old")).ok();
    scratch.train("old", "old.profdata");
    scratch.rustc(&format!("{new} -Cprofile-generate -o new")).ok();
    let optimize = |profile: &str| {
        let flags = "-Cllvm-args=-pgo-warn-missing-function -Cremark=pgo-icall-prom --emit=obj";
        scratch.rustc(&format!("{new} -Cprofile-use={profile} {flags} -o optimized.o"))
    };
    let report = scratch.json("check old.profdata new");
    assert_eq!(column(&report["causes"], "cause"), [cause]);
    assert!(report["fit"].as_f64().unwrap() < 0.01 && missing(&report).len() >= 6);
    assert_eq!(warned(&optimize("old.profdata")), missing(&report));

    scratch.ours("rebase old.profdata --onto new --min-fit 100 -o rebased.profdata").ok();
    let compiler = optimize("rebased.profdata");
    assert!(warned(&compiler).is_empty(), "{}", compiler.stderr);
    let is_promotion =
        |line: &str| line.contains("Promote indirect call") && line.contains("Square");
    assert!(compiler.stderr.lines().any(is_promotion), "{}", compiler.stderr);
    scratch.train("new", "retrained.profdata");
    scratch
}

#[test]
#[ignore = "needs rustc's profiler runtime"]
fn new_metadata_under_the_default_mangling() {
    assert_repaired("", "-Cmetadata=next", "rust_hash");
}

#[test]
#[ignore = "needs rustc's profiler runtime"]
fn v0_mangling_loses_nothing() {
    let scratch = assert_repaired(V0, &format!("{V0} -Cmetadata=next"), "rust_hash");
    assert_eq!(scratch.listing("rebased.profdata"), scratch.listing("retrained.profdata"));
}

#[test]
fn one_mangling_is_rebased_onto_the_other() {
    let scratch = Scratch::new();
    let [legacy, v0] =
        ["pgo", "pgo-v0"].map(|case| crate::testdata(&format!("rust/{case}.profraw")));
    for (old, new) in [(&legacy, &v0), (&v0, &legacy)] {
        scratch.pgokit(&["rebase", old, "--onto", new, "--min-fit=99", "-o", "out"]).ok();
        let calls = |file| {
            let listing = scratch.listing(file);
            Vec::from_iter(listing.lines().filter(|line| line.contains("area")).map(String::from))
        };
        assert_eq!(calls("out"), calls(new));
    }
}
