//! What clang makes of our profiles. Unlike llvm-profdata, it goes by the offset table.

use crate::common::Scratch;
use crate::fixtures;

const FIRST_RUN: &str = "\
run:900000:100
 1: 100
 2: 90000
 4: 90000 mix:80000 helper:10000
 6: 100 helper:100
 3: mix:400000
  1: 90000
  2: 89000 often:89000
  4: 1000 rare:1000
  5: 90000
helper:30000:10000
 1: 10000
 2: 10 often:10
 4: 9990 rare:9990
 5: 10000
";
const SECOND_RUN: &str = "mix:240000:80000\n 1: 80000\n 2: 5 often:5\n 4: 79995\n 5: 80000\n";

/// The optimized IR, which shows every weight, and the machine code.
fn compile(scratch: &Scratch, flags: &str) -> String {
    let clang = |output| {
        let arguments = format!("-O2 -gline-tables-only {flags} {output} program.c -o -");
        scratch.line("clang-22", &arguments).ok()
    };
    clang("-S -emit-llvm") + &clang("-S")
}

/// Returns the code, having checked that both tools' profiles lead to it.
#[track_caller]
fn assert_same_code(scratch: &Scratch, merge: &str, flags: &str) -> String {
    let flags = format!("{flags} -fprofile-sample-use=merged");
    scratch.ours(&format!("merge --sample {merge} -o merged")).ok();
    let ours = compile(scratch, &flags);
    scratch.llvm(&format!("merge --sample {merge} -o merged")).ok();
    assert!(ours == compile(scratch, &flags), "{merge}: the code differs");
    ours
}

fn has_entry_count(code: &str, count: u64) -> bool {
    code.contains(&format!("\"function_entry_count\", i64 {count}}}"))
}

#[test]
#[ignore = "needs clang-22 and llvm-profdata-22"]
fn line_profiles_give_the_same_code() {
    let scratch = fixtures();
    scratch.write("first", FIRST_RUN);
    scratch.write("second", SECOND_RUN);
    scratch.write("symbols", "run\nmix\nhelper\nunused\n");
    assert!(!compile(&scratch, "").contains("branch_weights"));
    for form in [
        "--text",
        "--binary",
        "--extbinary",
        "--use-md5",
        "--compress-all-sections --prof-sym-list=symbols",
        "--split-layout --gen-partial-profile",
        "--convert-sample-profile-layout=flat",
    ] {
        let code =
            assert_same_code(&scratch, &format!("first --weighted-input=3,second {form}"), "");
        assert!(code.contains("branch_weights") && code.contains("function_entry_count"), "{form}");
    }
}

#[test]
#[ignore = "needs clang-22 and llvm-profdata-22"]
fn context_profiles_with_probes_give_the_same_code() {
    let scratch = fixtures();
    let flags = "-fpseudo-probe-for-profiling";
    let plain = compile(&scratch, flags);
    let checksum = |name: &str| {
        let descriptor = plain.lines().find(|line| line.ends_with(&format!(", !\"{name}\"}}")));
        descriptor.unwrap().split("i64 ").nth(2).unwrap().split(',').next().unwrap().to_owned()
    };
    let (run, mix) = (checksum("run"), checksum("mix"));
    scratch.write(
        "contexts",
        format!(
            "[run]:270100:100\n 1: 100\n 2: 90000\n 4: 90000\n 5: 90000 mix:90000\n \
             !CFGChecksum: {run}\n\
             [run:5 @ mix]:270000:90000\n 1: 90000\n 2: 89000\n 4: 1000\n 6: 90000\n \
             !CFGChecksum: {mix}\n !Attributes: 2\n\
             [mix]:1554:777\n 1: 777\n 4: 777\n !CFGChecksum: {mix}\n"
        ),
    );
    for form in ["--text", "--extbinary", "--use-md5", "--convert-sample-profile-layout=nest"] {
        let code = assert_same_code(&scratch, &format!("contexts contexts {form}"), flags);
        assert!(code.contains("branch_weights") && has_entry_count(&code, 1554), "{form}");
    }
}

#[test]
#[ignore = "needs clang-22 and llvm-profdata-22"]
fn md5_profiles_still_apply_where_llvms_would_not() {
    let scratch = fixtures();
    let flags = "-funique-internal-linkage-names";
    let plain = compile(&scratch, flags);
    let helper =
        plain.split(['@', '(']).find(|name| name.contains("helper") && name.contains("__uniq"));
    scratch.write("named", FIRST_RUN.replace("helper", helper.unwrap()));
    let expected = assert_same_code(&scratch, "named", flags);
    let applies = |profile: &str| {
        let code = compile(&scratch, &format!("{flags} -fprofile-sample-use={profile}"));
        has_entry_count(&code, 10000)
    };
    assert!(has_entry_count(&expected, 10000));

    scratch.ours("merge --sample named --use-md5 -o hashed").ok();
    scratch.ours("merge --sample hashed -o again").ok();
    assert!(applies("hashed") && applies("again"));

    scratch.llvm("merge --sample named --use-md5 -o without-suffixes").ok();
    scratch.llvm("merge --sample hashed -o decimal").ok();
    assert!(!applies("without-suffixes") && !applies("decimal"));
}
