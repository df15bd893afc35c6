//! Real instrumented programs, on real file systems.

use super::*;

/// Each mounts a file system on `top`.
const MOUNTS: [&str; 4] = [
    "truncate -s 16M disk; mkfs.ext4 -q -m 0 disk; mount -o loop disk top",
    "mount -t tmpfs -o size=8m none top",
    "mkdir -p l u w; mount -t overlay -o lowerdir=l,upperdir=u,workdir=w none top",
    "mkdir -p l base; mount -t tmpfs -o size=8m none base; mkdir base/u base/w
     mount -t overlay -o lowerdir=l,upperdir=base/u,workdir=base/w none top",
];

/// Builds a program that calls `work` once, and once more for each byte of its standard input.
/// With an argument, it leaves that to a child.
fn build(scratch: &Scratch, name: &str, flags: &[&str]) {
    let source = "int getchar(void), fork(void); void _exit(int); void work(void) {}
        int main(int n, char **v) { if (n > 1 && fork()) _exit(0); do work(); while (getchar() >= 0); }";
    scratch.write("app.c", source);
    scratch
        .run("clang-22", &[&["-fprofile-instr-generate", "app.c", "-o", name], flags].concat())
        .ok();
}

/// Runs `script` under a watch of `top/t`, after `mount` and `setup`.
fn watch_on(scratch: &Scratch, mount: &str, setup: &str, flags: &str, script: &str) -> Run {
    scratch.write("script", format!("set -e\n{GONE}\n{script}"));
    let outer = format!(
        "set -e; rm -rf out disk u w; mkdir -p top; {mount}; mkdir top/t; {setup}
         $PGOKIT merge --watch top/t -o out {flags} -- sh script; ls -A top/t"
    );
    Run::of(command(scratch, "unshare").args(["-m", "sh", "-c", &outer]))
}

#[test]
#[ignore = "needs clang-22, and root to mount"]
fn every_pattern_on_every_file_system() {
    let scratch = Scratch::new();
    build(&scratch, "app", &["-fprofile-continuous"]);
    for mount in MOUNTS {
        for pattern in ["%p", "%m", "%3m", "%c%p", "%c%m"] {
            for mode in MODES {
                let script = format!(
                    "export LLVM_PROFILE_FILE=top/t/{pattern}.profraw
                     for lane in 1 2 3; do
                       for run in $(seq 10); do ./app < /dev/null; sleep 0.$((run % 5 / 4 * 3))0$lane; done &
                     done; wait"
                );
                let left = watch_on(&scratch, mount, ":", mode, &script).ok();
                assert_eq!(count(&scratch, "out", "work"), 30, "{mount} {pattern} {mode}");
                assert_eq!(left.is_empty(), mode == "--delete");
            }
        }
    }
}

#[test]
#[ignore = "needs clang-22, and root to mount"]
fn a_continuous_profile_is_left_to_its_live_process_while_others_go() {
    let scratch = Scratch::new();
    build(&scratch, "app", &["-fprofile-continuous"]);
    for mount in MOUNTS {
        for forks in ["", "forking"] {
            let script = format!(
                "export LLVM_PROFILE_FILE=top/t/live%c.profraw
                 {{ until [ -s top/t/live.profraw ]; do sleep 0.02; done; sleep 0.2
                   LLVM_PROFILE_FILE=top/t/brief.profraw ./app < /dev/null; gone top/t/brief.profraw
                   mv top/t/live.profraw top/t/moved.profraw; sleep 0.4; printf 12345
                 }} | ./app {forks}
                 gone top/t/moved.profraw"
            );
            watch_on(&scratch, mount, ":", "--delete", &script).ok();
            assert_eq!(count(&scratch, "out", "work"), 7, "{mount} {forks}");
        }
    }
}

#[test]
#[ignore = "needs clang-22"]
fn a_server_that_outlives_the_command_is_waited_for_or_fails_it() {
    let scratch = Scratch::new();
    build(&scratch, "app", &[]);
    for mode in MODES {
        let clear = "rm -f t/*; mkdir -p sub; cd sub; ../app < /dev/null";
        watch(&scratch, mode, &format!("{clear}; sleep 0.7 | ../app >&- 2>&- &")).ok();
        assert_eq!(count(&scratch, "out", "work"), 2, "{mode}");

        // It has no file yet, and only its code shows that it will write one.
        let (reader, writer) = std::io::pipe().unwrap();
        let mut watcher =
            watcher(&scratch, &format!("{mode} --watch u -o other --linger 0.3 -- sh -c"));
        Run::of(watcher.arg("./app serve >&- 2>&-").stdin(reader)).fails(&[
            "app (process",
            "is instrumented",
            "--linger",
        ]);
        drop(writer);
        wait_until(|| files_left(&scratch).iter().any(|name| name.starts_with("u/")));
        fs::remove_dir_all(scratch.path("u")).unwrap();
    }
}

#[test]
#[ignore = "needs root, to mount"]
fn a_full_disk_is_emptied_before_the_command_starts() {
    let fill = "for run in $(seq 40); do cp $RUN top/t/$run.profraw; done
        touch -d yesterday top/t/*; cat /dev/zero > top/ballast || :; sync -f top
        while cat $RUN > top/more$((i += 1)); do :; done";
    for mount in [MOUNTS[0], MOUNTS[1], MOUNTS[3]] {
        let scratch = Scratch::new();
        let left = watch_on(&scratch, mount, fill, "--delete", "cp $RUN top/t/new.profraw").ok();
        assert_eq!((runs(&scratch), &*left), (41, ""), "{mount}");
    }
}

#[test]
#[ignore = "needs root, to mount"]
fn a_full_disk_under_the_output_loses_nothing() {
    let scratch = Scratch::new();
    let script =
        "mkdir top; mount -t tmpfs -o size=64k none top; cd top; mkdir t; cp $RUN t/1.profraw
        cat /dev/zero > ballast; $PGOKIT merge --watch t -o out --delete -- true && exit 9
        ls -A . t; rm ballast; $PGOKIT merge --watch t -o out --delete -- true && cp out ..";
    let run = Run::of(command(&scratch, "unshare").args(["-m", "sh", "-c", script]));
    assert_eq!(run.warns(&["no count is lost"]), ".:\nballast\nt\n\nt:\n1.profraw\n");
    assert_eq!(runs(&scratch), 1);
}

#[test]
#[ignore = "needs root, to mount"]
fn mounts_below_the_directory_are_emptied_or_only_counted() {
    let scratch = Scratch::new();
    let setup =
        "mkdir top/t/rw top/t/ro; mount -t tmpfs none top/t/rw; mount -t tmpfs none top/t/ro
        cp $RUN top/t/ro/1.profraw; mount -o remount,ro top/t/ro";
    let script = "cp $RUN top/t/rw/2.profraw; gone top/t/rw/2.profraw";
    watch_on(&scratch, MOUNTS[1], setup, "--delete", script)
        .warns(&["1.profraw: it cannot be deleted"]);
    assert_eq!(runs(&scratch), 2);
}

#[test]
#[ignore = "needs root, to become another user"]
fn another_users_file_waits_for_the_end() {
    let scratch = Scratch::new();
    scratch.write("run", raw());
    let script = "cp $PGOKIT pgokit; mkdir t; chmod -R a+rwX .
        setpriv --reuid 65534 ./pgokit merge --watch t -o out --delete -- \
          sh -c 'until [ -e enough ]; do sleep 0.02; done' 2> log &
        cp run t/1.profraw; until grep -q 'cannot prove' log; do kill -0 $! || exit; sleep 0.02; done
        ls t; : > enough; wait $! && ls t";
    assert_eq!(Run::of(command(&scratch, "sh").args(["-c", script])).ok(), "1.profraw\n");
    assert_eq!(runs(&scratch), 1);
}

#[test]
#[ignore = "needs root, to mount"]
fn an_output_that_cannot_be_replaced_is_saved_and_resumed() {
    for mode in ["rw", "ro"] {
        let scratch = Scratch::new();
        ["out", "inside/out"].iter().for_each(|name| scratch.write(name, ""));
        scratch.write("script", format!("{GONE}\ncp $RUN t/1.profraw; gone t/1.profraw; eval $1"));
        let script = format!(
            "mount --bind -o {mode} inside inside && mount --bind out inside/out || exit
             for ending in 'kill -9 $PPID' true; do
               $PGOKIT merge --watch t -o inside/out --delete -- sh script \"$ending\"
             done"
        );
        Run::of(command(&scratch, "unshare").args(["-m", "sh", "-c", &script])).ok();
        assert_eq!((runs(&scratch), files_left(&scratch)), (2, vec!["script".into()]), "{mode}");
    }
}
