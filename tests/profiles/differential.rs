//! The same command lines through pgokit and llvm-profdata-22.

use fastrand::Rng;

use crate::common::{PROFDATA, Scratch, corpus, testdata};
use crate::programs::{IR, Program};
use crate::versions::ancient_index;
use crate::{raw_corpus, text_of, word};

/// Compares standard output and exit status, and returns the status.
#[track_caller]
fn assert_same(scratch: &Scratch, flags: &str, files: &[&str]) -> i32 {
    let arguments: Vec<_> = flags.split(' ').chain(files.iter().copied()).collect();
    let (ours, theirs) = (scratch.pgokit(&arguments), scratch.run(PROFDATA, &arguments));
    assert_eq!(
        (ours.status, &ours.stdout),
        (theirs.status, &theirs.stdout),
        "{arguments:?}\n{}{}",
        ours.stderr,
        theirs.stderr
    );
    ours.status.unwrap()
}

/// The files that LLVM 22 reads. Of those that differ little, one release's stand for all.
fn readable_corpus() -> Vec<String> {
    let is_current = |path: &String| {
        path.contains("llvm-22") || path.contains("/rust/") || path.contains("/be-")
    };
    let is_old_index = |path: &String| {
        !path.contains("llvm-23")
            && (path.ends_with("/fe.profdata") || path.ends_with("/ir.profdata"))
    };
    let files = raw_corpus().chain(corpus("profdata")).chain(corpus("proftext"));
    files.filter(|path| is_current(path) || is_old_index(path)).collect()
}

const SHOW: [&str; 10] = [
    "show",
    "show --all-functions --counts --ic-targets --memop-sizes --show-vtables",
    "show -function=helper -counts -topn 3 -detailed-summary -binary-ids -profile-version -temporal-profile-traces",
    "show --showcs --all-functions --ic-targets --hot-func-list",
    "show --covered",
    "show --text --all-functions",
    "show --text --covered --function=main --list-below-cutoff --value-cutoff=5",
    "show --value-cutoff=50 --all-functions --topn=100 --memop-sizes",
    "show --value-cutoff=50 --list-below-cutoff --topn=2",
    "show --instr --detailed-summary --detailed-summary-cutoffs=999999,1,800000 --counts=false --function=nothing",
];

fn without_rankings(flags: &str) -> String {
    let flags = flags.replace("-topn 3", "-topn=3");
    let is_kept = |flag: &&str| !flag.contains("-topn") && *flag != "--hot-func-list";
    flags.split(' ').filter(is_kept).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn show_over_the_corpus() {
    let scratch = Scratch::new();
    scratch.write(
        "pseudo",
        format!(":ir\nhot\n1\n2\n{}\n0\nwarm\n1\n1\n{}\nf\n1\n2\n0\n0\n", u64::MAX, u64::MAX - 1),
    );
    let mut files = readable_corpus();
    files.push("pseudo".into());
    for version in 1..=4 {
        files.push(format!("version-{version}"));
        scratch.write(&files[files.len() - 1], ancient_index(version));
    }
    for file in &files {
        // In a ranking, llvm-profdata prints freed memory for the names of all but a file's last profile.
        let has_several = file.ends_with("/shared.profraw");
        // From text, it prints one function's bitmap again for the following ones that have none.
        let has_text_bitmaps = file.ends_with(".proftext") && crate::read(file).contains(&b'$');
        for flags in
            SHOW.into_iter().filter(|flags| !(has_text_bitmaps && flags.contains("--text")))
        {
            let flags = if has_several { &without_rankings(flags) } else { flags };
            assert_eq!(assert_same(&scratch, flags, &[file]), 0);
        }
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn merge_over_the_corpus() {
    let scratch = Scratch::new();
    scratch.write("rules", "main renamed\n");
    let flags = [
        "merge --text -j 1 -sparse=true",
        "merge -text --num-threads=1 -r rules",
        "merge --text -j=1 --temporal-profile-max-trace-length=3",
        "merge --text -j 1 --instr --sparse=0 --temporal-profile-trace-reservoir-size=0",
    ];
    let loses_in_text =
        |file: &str| file.contains("/function-entry.") || file.ends_with("nameless.profdata");
    // The runs pooled in that file left a site many unknown targets, which we pair off by rank.
    for file in readable_corpus()
        .into_iter()
        .filter(|file| !file.contains("/online.") && !loses_in_text(file))
    {
        // In a trace, LLVM would leave the old name.
        for flags in
            flags.into_iter().filter(|flags| !(file.contains("temporal") && flags.contains("-r ")))
        {
            assert_eq!(
                assert_same(
                    &scratch,
                    &format!("{flags} --keep-vtable-symbols"),
                    &[&file, &format!("--weighted-input=1,{file}")]
                ),
                0
            );
        }
        // In text, LLVM would forget the names of the call targets that are filtered out.
        let filter = [
            "merge",
            "--function=^(main|disk_.*)$|helper",
            "--no-function=classify",
            "--keep-vtable-symbols",
            &file,
        ];
        scratch.pgokit(&[&filter[..], &["--llvm=22", "--lossy", "-o=ours"]].concat()).ok();
        scratch.run(PROFDATA, &[&filter[..], &["-o=theirs"]].concat()).ok();
        assert_eq!(text_of(&scratch.read("ours")), text_of(&scratch.read("theirs")), "{file}");
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn exit_statuses() {
    let (scratch, good) = (Scratch::new(), testdata("llvm-22/ir.profraw"));
    scratch.write("cut.profraw", &crate::read(&good)[..200]);
    scratch.write("empty.profraw", "");
    scratch.write("fe", ":fe\nf\n1\n1\n1\n");
    scratch.write("plain", "f\n1\n2\n1\n1\n");
    scratch.write("rules", "just-one-name\n");
    let cases = [
        ("merge -o out cut.profraw", 1),
        ("merge -o out -failure-mode=all cut.profraw", 0),
        ("merge -o out empty.profraw", 0),
        ("merge -o out missing", 1),
        ("merge -o out -failure-mode=all missing", 1),
        ("merge -o out fe", 1),
        ("merge -o out --weighted-input=0,plain", 1),
        ("merge -o out -r rules", 1),
        ("merge -o out --function=(", 1),
        ("merge -o out --gcc", 1),
        ("merge -o out --binary", 0),
        ("merge -o out --extbinary", 0),
        ("merge -o out --no-such-flag", 1),
        ("merge -o no/such/directory", 1),
        ("merge --weighted-input=2,fe --dump-input-file-list", 0),
        ("show --show-format=yaml", 1),
        ("show plain", 1),
    ];
    for (flags, status) in cases {
        assert_eq!(assert_same(&scratch, flags, &[&good]), status, "{flags}");
    }
    for (flags, status) in
        [("merge -o out plain fe", 0), ("show empty.profraw", 1), ("show", 1), ("merge -o out", 1)]
    {
        assert_eq!(assert_same(&scratch, flags, &[]), status, "{flags}");
    }
}

#[test]
#[ignore = "needs llvm-profdata-22"]
fn seeded_random_merges() {
    for seed in 0..80 {
        let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(seed));
        let mut programs = [(); 3].map(|()| Program::random(rng, 10, IR));
        let mut arguments =
            vec!["merge".to_owned(), "-j=1".into(), format!("--sparse={}", rng.bool())];
        // We depart from LLVM on weighted values and on repeated values, so a merge has either
        // weights, or sites with at most one unknown target.
        let is_weighted = seed % 2 == 0;
        for program in &mut programs {
            let mut seen = std::collections::HashSet::new();
            program.functions.retain(|function| is_weighted || seen.insert(function.name.clone()));
            for function in &mut program.functions {
                function.sites = if is_weighted { [0, 0] } else { function.sites };
                function.is_address_taken = true;
                // Of records that disagree on their counters, LLVM keeps only the first.
                function.hash += 10 * function.counters as u64;
            }
        }
        for input in 0..12 {
            let program = &programs[rng.usize(..3)];
            let mut counts = program.random_counts(rng, if seed % 8 == 0 { 1 << 56 } else { 20 });
            for site in counts.iter_mut().flat_map(|counts| &mut counts.sites[0]) {
                site.retain(|&(target, _)| target <= program.functions.len() as u64);
            }
            scratch.write(format!("{input}"), program.raw(&counts, 0x1000 * rng.u64(1..99), 16));
            arguments.push(format!(
                "--weighted-input={},{input}",
                if is_weighted { rng.u64(1..200) } else { 1 }
            ));
        }
        scratch.pgokit(&[&arguments[..], &["--llvm=22".into(), "-o=ours".into()]].concat()).ok();
        scratch.run(PROFDATA, &[&arguments[..], &["-o=theirs".into()]].concat()).ok();
        let [ours, theirs] = ["ours", "theirs"].map(|file| scratch.read(file));
        assert_eq!(text_of(&ours), text_of(&theirs), "seed {seed}");
        assert!(
            (0..9 + 56).all(|index| word(&ours, index) == word(&theirs, index)),
            "seed {seed}: header or summary"
        );
    }
}
