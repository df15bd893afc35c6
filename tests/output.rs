//! Outputs that are no plain files, and writes that a signal cuts short.
#![cfg(target_os = "linux")]

mod common;

use std::fs;
use std::os::unix::process::ExitStatusExt;

use common::{PGOKIT, Run, Scratch, testdata};

fn shell(scratch: &Scratch, script: &str) -> std::process::Command {
    let mut shell = scratch.command("sh");
    shell.args(["-c", script, PGOKIT, &testdata("llvm-22/ir.profraw")]);
    shell
}

#[test]
fn a_file_that_the_shell_has_opened_is_written_where_it_stands() {
    let scratch = Scratch::new();
    let text = Run::of(&mut shell(&scratch, "$0 merge --text $1")).ok();
    std::os::unix::fs::symlink("/dev/stdout", scratch.path("link")).unwrap();
    let paths = [
        ("/dev/stdout", 1),
        ("link", 1),
        ("/dev/stderr", 2),
        ("/dev/fd/3", 3),
        ("/proc/self/fd/4", 4),
    ];
    for (path, number) in paths {
        for (redirection, kept) in [(">", ""), (">>", "old\n")] {
            scratch.write("log", "old\n");
            let script = format!(
                "{{ echo before >&{number}; $0 merge --text $1 -o {path}; echo after >&{number}; }} \
                 {number}{redirection} log"
            );
            Run::of(&mut shell(&scratch, &script)).ok();
            let log = String::from_utf8(scratch.read("log")).unwrap();
            assert_eq!(log, format!("{kept}before\n{text}after\n"), "{path} {redirection}");
        }
    }
}

/// The signal that ends `script`, which must leave the old output and nothing else.
fn end_of(script: &str) -> Option<i32> {
    let scratch = Scratch::new();
    scratch.write("out", "old");
    let status = shell(&scratch, script).output().unwrap().status;
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1, "{script}");
    assert_eq!(scratch.read("out") == b"old", !status.success(), "{script}");
    status.signal()
}

#[test]
fn a_limit_on_file_sizes_leaves_no_temporary_file() {
    assert!(end_of("ulimit -c 0; ulimit -f 1; exec $0 merge $1 -o out").is_some());
}

#[test]
#[ignore = "needs strace"]
fn a_signal_during_a_write_leaves_no_temporary_file() {
    for (name, number) in [("HUP", 1), ("INT", 2), ("TERM", 15)] {
        for command in ["merge $1", "show $1", "rename $1 --strip-dirs 1"] {
            for call in ["fchmod", "write"] {
                let line = format!(
                    "strace -o /dev/null --inject={call}:signal={name}:when=1 $0 {command} -o out"
                );
                assert_eq!(end_of(&format!("exec env --default-signal {line}")), Some(number));
                assert_eq!(end_of(&format!("exec env --ignore-signal={name} {line}")), None);
            }
        }
    }
}
