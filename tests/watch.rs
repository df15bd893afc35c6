//! `merge --watch`, with real instrumented processes and with files put in place by hand.
#![cfg(target_os = "linux")]

mod common;

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use common::{PGOKIT, Run, Scratch, testdata};
use pgokit::{Guid, Profile};

/// How many runs of the corpus's C program `out` holds.
fn runs(scratch: &Scratch) -> u64 {
    count(scratch, "net_step")
}

fn count(scratch: &Scratch, function: &str) -> u64 {
    let profile = Profile::parse(&fs::read(scratch.path("out")).unwrap_or_default()).unwrap();
    profile.lookup(Guid::of(function.as_bytes())).map(|record| record.counters()[0]).sum()
}

fn raw() -> Vec<u8> {
    fs::read(testdata("llvm-22/ir.profraw")).unwrap()
}

fn watch(scratch: &Scratch, flags: &[&str]) -> Child {
    let mut command = scratch.command(PGOKIT);
    command.args(["merge", "--watch", "t", "-o", "out"]).args(flags);
    command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Ends a watch whose command is `cat`, by closing its input.
fn finish(watcher: Child) -> Run {
    Run::from_output("the watch".into(), watcher.wait_with_output())
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    assert!(
        (0..3000).any(|_| holds() || {
            sleep(Duration::from_millis(20));
            false
        }),
        "gave up waiting"
    );
}

fn files_left(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path("t")).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn whole_files_are_taken_while_unfinished_ones_wait() {
    let (scratch, raw) = (Scratch::new(), raw());
    scratch.write("t/early.profraw", &raw);
    scratch.write("t/notes.txt", "not a profile");
    scratch.write("t/half.profraw", &raw[..900]);
    let mut open = File::create(scratch.path("t/open.profraw")).unwrap();
    open.write_all(&raw).unwrap();
    let watcher = watch(&scratch, &["--delete", "--", "cat"]);
    wait_until(|| runs(&scratch) == 1);
    scratch.write("t/new/deep.profraw", &raw);
    wait_until(|| runs(&scratch) == 2);
    assert!(scratch.path("t/half.profraw").exists() && scratch.path("t/open.profraw").exists());
    scratch
        .pgokit(&["merge", "--watch", "t", "-o", "other", "--", "true"])
        .fails(&["another pgokit"]);

    open.write_all(&raw).unwrap();
    drop(open);
    File::options()
        .append(true)
        .open(scratch.path("t/half.profraw"))
        .unwrap()
        .write_all(&raw[900..])
        .unwrap();
    wait_until(|| runs(&scratch) == 5);
    finish(watcher).ok();
    assert_eq!((runs(&scratch), files_left(&scratch)), (5, vec!["new".into(), "notes.txt".into()]));
}

#[test]
fn the_commands_status_is_passed_on_and_bad_files_stay() {
    let scratch = Scratch::new();
    scratch.write("t/good.profraw", raw());
    let watch =
        |flags: &[&str]| scratch.pgokit(&[&["merge", "--watch", "t", "-o", "out"], flags].concat());
    assert_eq!(watch(&["--", "sh", "-c", "exit 7"]).status, Some(7));
    assert_eq!(watch(&["--", "sh", "-c", "kill -9 $$"]).status, Some(137));
    assert_eq!((runs(&scratch), files_left(&scratch).len()), (1, 1));
    watch(&["--", "no-such-program"]).fails(&["no-such-program"]);

    fs::remove_file(scratch.path("out")).unwrap();
    scratch.write("t/cut.profraw", &raw()[..raw().len() - 8]);
    watch(&["--delete", "--", "true"]).fails(&["cut.profraw", "truncated"]);
    assert_eq!((runs(&scratch), files_left(&scratch)), (1, vec!["cut.profraw".into()]));
    watch(&["--delete", "--salvage", "--", "true"])
        .warns(&["adding to the counts", "salvage kept"]);
    assert_eq!((runs(&scratch), files_left(&scratch).len()), (2, 0));
}

#[test]
fn a_signal_ends_the_watch_and_its_command() {
    for (signal, command, status) in
        [("-INT", &[][..], 0), ("-TERM", &[], 0), ("-TERM", &["--", "sleep", "600"], 143)]
    {
        let scratch = Scratch::new();
        scratch.write("t/first.profraw", raw());
        let watcher = watch(&scratch, &[&["--delete"], command].concat());
        wait_until(|| runs(&scratch) == 1);
        scratch.write("t/last.profraw", raw());
        scratch.run("sh", &["-c", &format!("kill {signal} {}", watcher.id())]).ok();
        assert_eq!((finish(watcher).status, runs(&scratch)), (Some(status), 2));
    }
}

#[test]
fn kills_at_any_moment_lose_nothing_and_double_nothing() {
    let (scratch, rng) = (Scratch::new(), &mut fastrand::Rng::with_seed(1));
    let start = std::time::Instant::now();
    scratch.write("t/0.profraw", raw());
    finish(watch(&scratch, &["--delete", "--", "true"])).ok();
    let whole_run = start.elapsed();
    for _ in 0..40 {
        // The same few names come again, as process ids do.
        let free = (0..)
            .map(|number| format!("t/{number}.profraw"))
            .filter(|name| !scratch.path(name).exists());
        free.take(3).for_each(|name| scratch.write(name, raw()));
        let mut watcher = watch(&scratch, &["--delete", "--", "true"]);
        sleep(whole_run.mul_f64(1.5 * rng.f64()));
        watcher.kill().unwrap();
        finish(watcher).status.into_iter().for_each(|status| assert_eq!(status, 0));
    }
    finish(watch(&scratch, &["--delete", "--", "true"])).ok();
    assert_eq!((runs(&scratch), files_left(&scratch).len()), (121, 0));
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_each_step_of_a_commit() {
    for call in ["rename", "fsync", "unlink"] {
        let was_killed_at = |number: usize| {
            let scratch = Scratch::new();
            scratch.pgokit(&["merge", &testdata("llvm-22/ir.profraw"), "-o", "out"]).ok();
            ["a", "b"].iter().for_each(|name| scratch.write(format!("t/{name}.profraw"), raw()));
            let watch = [PGOKIT, "merge", "--watch", "t", "-o", "out", "--delete", "--", "true"];
            let inject = format!("--inject=/^{call}:signal=KILL:when={number}");
            let was_killed =
                scratch.run("strace", &[&["-o", "/dev/null", &inject], &watch[..]].concat()).status
                    != Some(0);
            scratch.pgokit(&watch[1..]).ok();
            assert_eq!((runs(&scratch), files_left(&scratch).len()), (3, 0), "{call} {number}");
            was_killed
        };
        assert!((1..50).take_while(|&number| was_killed_at(number)).count() >= 3, "{call}");
    }
}

/// Builds a program that calls `work` once, and once more for each byte of its standard input.
fn build(scratch: &Scratch, flags: &[&str]) {
    let source = "int getchar(void); void work(void) {} int main(void) { do work(); while (getchar() >= 0); }";
    scratch.write("app.c", source);
    scratch
        .run("clang-22", &[&["-fprofile-instr-generate", "app.c", "-o", "app"], flags].concat())
        .ok();
}

#[test]
#[ignore = "needs clang-22"]
fn real_processes_with_files_of_their_own_and_shared_ones() {
    for pattern in ["%p", "%m", "%3m"] {
        for delete in ["--delete", "--delete=false"] {
            let scratch = Scratch::new();
            build(&scratch, &[]);
            let script = format!(
                "export LLVM_PROFILE_FILE=t/{pattern}.profraw
                 for lane in 1 2 3; do for run in $(seq 20); do ./app < /dev/null; sleep 0.$((run % 5 / 4))$lane; done & done; wait"
            );
            finish(watch(&scratch, &[delete, "--", "sh", "-c", &script])).ok();
            assert_eq!(count(&scratch, "work"), 60, "{pattern} {delete}");
            assert_eq!(files_left(&scratch).is_empty(), delete == "--delete");
        }
    }
}

#[test]
#[ignore = "needs clang-22"]
fn a_continuous_profile_is_left_to_its_live_process() {
    let scratch = Scratch::new();
    build(&scratch, &["-mllvm", "-runtime-counter-relocation"]);
    let start = |pattern| {
        scratch
            .command(scratch.path("app"))
            .env("LLVM_PROFILE_FILE", pattern)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let watcher = watch(&scratch, &["--delete", "--", "cat"]);
    let mut live = start("t/live%c.profraw");
    wait_until(|| fs::metadata(scratch.path("t/live.profraw")).is_ok_and(|file| file.len() > 0));
    start("t/brief.profraw").wait().unwrap();
    wait_until(|| count(&scratch, "work") > 0);
    assert!(count(&scratch, "work") == 1 && scratch.path("t/live.profraw").exists());
    live.stdin.as_mut().unwrap().write_all(b"12345").unwrap();
    live.wait().unwrap();
    wait_until(|| count(&scratch, "work") == 7);
    finish(watcher).ok();
}
