//! `merge --watch`: which files it takes, when, and what it leaves. Files are put in place by hand.
#![cfg(target_os = "linux")]

mod common;
#[path = "watch/processes.rs"]
mod processes;
#[path = "watch/programs.rs"]
mod programs;
#[path = "watch/resuming.rs"]
mod resuming;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use common::{PGOKIT, Run, Scratch, testdata};
use pgokit::{Guid, Profile};

const MODES: [&str; 2] = ["--delete", "--delete=false"];

/// How many runs of the corpus's C program `out` holds.
fn runs(scratch: &Scratch) -> u64 {
    count(scratch, "out", "net_step")
}

fn count(scratch: &Scratch, file: &str, function: &str) -> u64 {
    let profile = Profile::parse(&fs::read(scratch.path(file)).unwrap_or_default()).unwrap();
    profile.lookup(Guid::of(function.as_bytes())).map(|record| record.counters()[0]).sum()
}

fn raw() -> Vec<u8> {
    fs::read(testdata("llvm-22/ir.profraw")).unwrap()
}

/// In a script, `$RUN` is a raw profile, `$PGOKIT` the program, and `gone FILE` waits for a watch to
/// delete that file.
fn command(scratch: &Scratch, program: &str) -> Command {
    let mut command = scratch.command(program);
    command.env_remove("LLVM_PROFILE_FILE").env("PGOKIT", PGOKIT);
    command.env("RUN", testdata("llvm-22/ir.profraw"));
    command
}

const GONE: &str = r#"gone() {
    for try in $(seq 1500); do
        [ -z "$(find "${1%/*}" -maxdepth 1 -name "*${1##*/}")" ] && return; sleep 0.02
    done; exit 99
}"#;

fn watcher(scratch: &Scratch, flags: &str) -> Command {
    let mut command = command(scratch, PGOKIT);
    command.args(["merge", "--watch", "t", "-o", "out"]).args(flags.split_whitespace());
    command
}

fn watch(scratch: &Scratch, flags: &str, script: &str) -> Run {
    Run::of(watcher(scratch, flags).args(["--", "sh", "-c", &format!("{GONE}\n{script}")]))
}

fn start(scratch: &Scratch, flags: &str) -> Child {
    watcher(scratch, flags).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Ends a watch whose command is `cat`, by closing its input.
fn finish(watcher: Child) -> Run {
    Run::from_output("the watch".into(), watcher.wait_with_output())
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let has_held = (0..3000).any(|_| {
        sleep(Duration::from_millis(20));
        holds()
    });
    assert!(has_held, "gave up waiting");
}

/// All that is no directory, hidden or not, apart from `out`.
fn files_left(scratch: &Scratch) -> Vec<String> {
    let found = scratch.run("find", &[".", "!", "-type", "d", "!", "-name", "out"]).ok();
    let mut names = Vec::from_iter(found.lines().map(|line| line[2..].to_owned()));
    names.sort();
    names
}

fn write_old_run(scratch: &Scratch, name: &str) {
    scratch.write(name, raw());
    let then = SystemTime::now() - Duration::from_secs(3600);
    File::open(scratch.path(name)).unwrap().set_modified(then).unwrap();
}

#[test]
fn whole_files_are_taken_while_unfinished_ones_wait() {
    let (scratch, raw) = (Scratch::new(), raw());
    scratch.write("t/early.profraw", &raw);
    scratch.write("t/notes.txt", "not a profile");
    scratch.write("t/half.profraw", &raw[..900]);
    scratch.write("t/run.tmp", &raw);
    let mut open = File::create(scratch.path("t/open.profraw")).unwrap();
    open.write_all(&raw).unwrap();
    let watcher = start(&scratch, "--delete -- cat");
    wait_until(|| runs(&scratch) == 1);
    scratch.write("t/new/deep.profraw", &raw);
    wait_until(|| runs(&scratch) == 2);
    for name in ["t/half.profraw", "t/open.profraw", "t/run.tmp"] {
        assert!(scratch.path(name).exists(), "{name}");
    }

    open.write_all(&raw).unwrap();
    drop(open);
    let half = File::options().append(true).open(scratch.path("t/half.profraw"));
    half.unwrap().write_all(&raw[900..]).unwrap();
    wait_until(|| runs(&scratch) == 5);
    finish(watcher).ok();
    assert_eq!((runs(&scratch), files_left(&scratch)), (6, vec!["t/notes.txt".into()]));
}

#[test]
fn a_renamed_file_counts_once() {
    for mode in MODES {
        let scratch = Scratch::new();
        let script =
            "mkdir t/tmp; cp $RUN t/tmp/1.profraw; cp $RUN t/2.part; ln t/2.part t/2.profraw
            sleep 0.4; mv t/tmp t/done; rm t/2.part";
        watch(&scratch, mode, script).ok();
        assert_eq!(runs(&scratch), 2, "{mode}");
    }
}

#[test]
fn old_files_count_unless_the_command_clears_them() {
    for mode in MODES {
        for (clearing, expected) in [("rm t/*.profraw", 1), ("rm -r t; mkdir t", 1), (":", 2)] {
            let scratch = Scratch::new();
            write_old_run(&scratch, "t/old.profraw");
            watch(&scratch, mode, &format!("set -e; sleep 0.3; {clearing}; cp $RUN t/new.profraw"))
                .ok();
            assert_eq!(runs(&scratch), expected, "{mode} {clearing}");
        }
    }
}

#[test]
fn a_directory_that_is_made_anew_is_watched_and_locked() {
    let scratch = Scratch::new();
    let script = "set -e; rm -r t; sleep 0.2; mkdir t; cp $RUN t/1.profraw; gone t/1.profraw
        cp $RUN t/2.profraw; ! $PGOKIT merge --watch t -o other -- true";
    watch(&scratch, "--delete", script).warns(&["another pgokit is watching this directory"]);
    assert_eq!((runs(&scratch), files_left(&scratch)), (2, vec![]));
}

#[test]
fn the_same_command_twice_doubles_nothing() {
    let scratch = Scratch::new();
    for (flags, expected) in [("--delete", 1), ("--delete", 1), ("--delete --append", 2)] {
        watch(&scratch, flags, "cp $RUN t/$$.profraw").ok();
        assert_eq!((runs(&scratch), files_left(&scratch)), (expected, vec![]));
    }

    // Without --delete the first run's files are still there, unless the second overwrites them.
    for (script, is_refused) in [
        ("cp $RUN t/$$.profraw", true),
        ("cat $RUN >> t/1234567890_0.profraw", true),
        ("rm -f t/*; cp $RUN t/$$.profraw", false),
        ("sleep 0.05; cp $RUN t/same.profraw", false),
    ] {
        let scratch = Scratch::new();
        watch(&scratch, "", script).ok();
        let second = watch(&scratch, "", script);
        assert_eq!(runs(&scratch), 1, "{script}");
        if is_refused {
            second.fails(&["from before the earlier output", "--lossy"]);
            watch(&scratch, "--lossy", "true").ok();
            assert_eq!(runs(&scratch), 2, "{script}");
        } else {
            second.ok();
        }
    }
}

#[test]
fn a_watch_to_which_nothing_comes_fails_and_keeps_the_output() {
    for flags in ["", "--delete", "--delete --append", "--delete --failure-mode=warn"] {
        for script in ["true", ": > t/crashed.profraw"] {
            let scratch = Scratch::new();
            scratch.write("out", "net_step\n1\n1\n7\n");
            watch(&scratch, flags, script).fails(&["no run came", "--lossy"]);
            assert_eq!(scratch.read("out"), b"net_step\n1\n1\n7\n");
            assert!(files_left(&scratch).iter().all(|name| name == "t/crashed.profraw"));
        }
    }
    for mode in MODES {
        let scratch = Scratch::new();
        watch(&scratch, &format!("{mode} --lossy"), "true").ok();
        assert!(Profile::parse(&scratch.read("out")).unwrap().records().next().is_none());

        // A stale file must not hide that the command writes elsewhere.
        write_old_run(&scratch, "t/old.profraw");
        let mut watcher = watcher(&scratch, &format!("{mode} -- true"));
        Run::of(watcher.env("LLVM_PROFILE_FILE", "t/../u/%p.profraw")).fails(&["t/../u/%p"]);
        assert_eq!(files_left(&scratch), ["t/old.profraw"]);
    }
}

#[test]
fn nothing_is_deleted_through_a_link_or_counted_twice_by_one() {
    for mode in MODES {
        let scratch = Scratch::new();
        ["archive/a.profraw", "b.profraw", "t/c.profraw"]
            .iter()
            .for_each(|name| scratch.write(name, raw()));
        for (target, link) in [
            ("../archive", "t/archive"),
            ("../archive/a.profraw", "t/a.profraw"),
            ("../b.profraw", "t/b.profraw"),
            ("c.profraw", "t/latest.profraw"),
            (".", "t/loop"),
        ] {
            symlink(target, scratch.path(link)).unwrap();
        }
        watch(&scratch, mode, "sleep 0.3").ok();
        assert_eq!(runs(&scratch), 3, "{mode}");
        assert!(scratch.path("archive/a.profraw").exists() && scratch.path("b.profraw").exists());
        assert_eq!(scratch.path("t/c.profraw").exists(), mode != "--delete");
        watch(&scratch, "--delete --append", "true").fails(&["a.profraw", "before the earlier"]);
        assert_eq!(count(&scratch, "out", "net_step"), if mode == "--delete" { 3 } else { 4 });
    }
}

#[test]
fn bad_files_stay_where_they_are_and_are_named() {
    let (scratch, long) = (Scratch::new(), format!("t/{}.profraw", "é".repeat(123)));
    scratch.write("t/sub/cut.profraw", &raw()[..raw().len() - 8]);
    scratch.write(long, raw());
    watch(&scratch, "--delete", "true").fails(&["t/sub/cut.profraw", "truncated"]);
    assert_eq!(runs(&scratch), 1);
    assert_eq!(files_left(&scratch), [".pgokit-journal-out", "t/sub/cut.profraw"]);

    // Adding would double a repeated command, and replacing would lose a continued one.
    watch(&scratch, "--delete --salvage", "true").fails(&["last watch failed", "--append"]);
    watch(&scratch, "--delete --salvage --append", "true").warns(&["cut.profraw: salvage kept"]);
    assert_eq!((runs(&scratch), files_left(&scratch)), (2, vec![]));

    for mode in MODES {
        let script = "cp $RUN t/1.profraw; printf '\\037\\213packed' > t/2.profraw.gz";
        watch(&Scratch::new(), mode, script).fails(&["t/2.profraw.gz"]);
    }
}

#[test]
fn a_file_that_is_bad_only_for_a_while_fails_nothing() {
    let (scratch, mut bad) = (Scratch::new(), raw());
    // The first record's name is then unknown, though the file is whole.
    bad[160..168].fill(1);
    scratch.write("bad", bad);
    scratch.pgokit(&["merge", "bad", "-o", "out"]).fails(&["bad"]);
    let script = "cp bad t/a.profraw; cp $RUN t/b.profraw; gone t/b.profraw; cp $RUN t/a.profraw";
    watch(&scratch, "--delete", script).ok();
    assert_eq!(runs(&scratch), 2);
}

#[test]
fn no_file_is_deleted_whose_counts_the_output_cannot_hold() {
    let scratch = Scratch::new();
    scratch.write("t/mcdc.profraw", fs::read(testdata("llvm-22/mcdc.profraw")).unwrap());
    watch(&scratch, "--delete --llvm 14", "cp t/mcdc.profraw t/more.profraw; sleep 0.4")
        .fails(&["MC/DC"]);
    assert_eq!(files_left(&scratch), ["t/mcdc.profraw", "t/more.profraw"]);
}

#[test]
fn runs_that_cannot_be_combined_all_stay() {
    let scratch = Scratch::new();
    write_old_run(&scratch, "t/1.profraw");
    let script = format!("cp {} t/2.tmp", testdata("llvm-22/fe.profraw"));
    watch(&scratch, "--delete --failure-mode=warn", &script).fails(&["cannot be merged"]);
    assert_eq!(files_left(&scratch), ["t/1.profraw", "t/2.tmp"]);
    assert!(!scratch.path("out").exists());
}

#[test]
fn a_failed_save_is_tried_again() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("results")).unwrap();
    let script = "cp $RUN t/1.profraw; gone t/1.profraw; rm -r results; cp $RUN t/2.profraw
        until grep -q 'until a save succeeds' log; do sleep 0.02; done
        mkdir results; gone t/2.profraw; cp $RUN t/3.profraw; gone t/3.profraw";
    let mut watcher = watcher(&scratch, "--delete -o results/out -- sh -c");
    let log = File::create(scratch.path("log")).unwrap();
    Run::of(watcher.arg(format!("{GONE}\n{script}")).stderr(log)).ok();
    assert_eq!(count(&scratch, "results/out", "net_step"), 3);
}

#[test]
fn two_watches_share_neither_an_output_nor_any_files() {
    let scratch = Scratch::new();
    symlink("out", scratch.path("link")).unwrap();
    let second = |line: &str| scratch.pgokit(&Vec::from_iter(line.split(' ')));
    let watcher = start(&scratch, "--watch top/t --delete -- cat");
    wait_until(|| files_left(&scratch).iter().any(|name| name.starts_with("top/t/.pgokit")));
    second("merge --watch u -o link --delete -- true").fails(&["watching into this output"]);
    second("merge --watch u -o out -- true").fails(&["watching into this output"]);
    for directory in ["top/t", "top/t/below", "top"] {
        second(&format!("merge --watch {directory} -o other --delete -- true"))
            .fails(&["top/t: another pgokit is watching"]);
    }
    scratch.write("top/t/1.profraw", raw());
    finish(watcher).ok();
    assert_eq!((runs(&scratch), files_left(&scratch)), (1, vec!["link".into()]));
}

#[test]
fn the_output_keeps_its_mode_and_may_lie_among_the_runs() {
    let scratch = Scratch::new();
    scratch.write("t/all.profraw", "");
    fs::set_permissions(scratch.path("t/all.profraw"), PermissionsExt::from_mode(0o600)).unwrap();
    let script = "cp $RUN t/1.profraw; gone t/1.profraw; cp $RUN t/2.profraw";
    watch(&scratch, "--delete -o t/all.profraw", script).ok();
    assert_eq!(count(&scratch, "t/all.profraw", "net_step"), 2);
    let mode = scratch.path("t/all.profraw").metadata().unwrap().permissions().mode();
    assert_eq!((mode & 0o777, files_left(&scratch).len()), (0o600, 1));

    scratch.write("t/1.profraw", raw());
    watch(&scratch, "--delete -o t/1.profraw", "true").fails(&["would replace a raw profile"]);
    watch(&scratch, "--delete -o /dev/null", "true").fails(&["needs a file"]);
    assert!(watch(&scratch, "--text -o /dev/stdout", "true").ok().contains("\nnet_step\n"));
}

#[test]
fn a_command_that_reads_its_profiles_finds_them_all() {
    let scratch = Scratch::new();
    let script = "cp $RUN t/1.profraw; sleep 0.5; cp t/1.profraw seen # as llvm-profdata would";
    watch(&scratch, "--delete", script).warns(&["names llvm-profdata"]);
    assert_eq!((runs(&scratch), files_left(&scratch)), (1, vec!["seen".into()]));

    // cargo-llvm-cov may read them even after the command.
    let script = "mkdir t/target; : > t/target/.rustc_info.json; cp $RUN t/target/1.profraw
        cp $RUN t/2.profraw; gone t/2.profraw";
    watch(&scratch, "--delete", script).warns(&["counted but not deleted"]);
    assert!(runs(&scratch) == 2 && scratch.path("t/target/1.profraw").exists());
}
