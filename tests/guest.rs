//! The library inside someone else's process: short of memory, long-lived, forked and exiting.

#![cfg(target_os = "linux")]
// An allocator and `fork` have no safe interface.
#![allow(unsafe_code)]

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::num::NonZeroU64;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use common::{Run, testdata};
use pgokit::{
    Compression, Error, ErrorKind, Guid, Instrumentation, Merger, NameTable, Profile,
    ProfileBuilder, WriteOptions,
};

/// Counts the bytes in use, and refuses any past `BUDGET`, as a process's limit would.
struct Budgeted;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static BUDGET: AtomicUsize = AtomicUsize::new(usize::MAX);

#[global_allocator]
static ALLOCATOR: Budgeted = Budgeted;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Budgeted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if IN_USE.load(Relaxed) + layout.size() > BUDGET.load(Relaxed) {
            return std::ptr::null_mut();
        }
        IN_USE.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(block, layout) }
    }
}

/// Runs the current test again as a process's only one, and there calls `test`. Returns what that
/// process printed, or `None` inside it.
fn alone(test: impl FnOnce()) -> Option<String> {
    const MARK: &str = "PGOKIT_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        test();
        return None;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]).env(MARK, "1");
    // With more threads, the peak of memory would vary.
    again.env("RAYON_NUM_THREADS", "1");
    Some(Run::of(&mut again).ok()).inspect(|said| assert!(said.contains("1 passed"), "{said}"))
}

fn raw_file() -> Vec<u8> {
    std::fs::read(testdata("llvm-22/ir.profraw")).unwrap()
}

fn save() {
    let mut file = Vec::new();
    Profile::parse(&raw_file()).unwrap().write(&mut file, &WriteOptions::indexed()).unwrap();
    assert_eq!(Profile::parse(&file).unwrap().records().len(), 15);
}

#[test]
fn saves_at_exit_and_at_a_threads_end() {
    struct SavesOnDrop;
    impl Drop for SavesOnDrop {
        fn drop(&mut self) {
            save();
        }
    }
    thread_local!(static LAST: SavesOnDrop = const { SavesOnDrop });
    extern "C" fn at_exit() {
        save();
        std::io::stdout().write_all(b"saved at exit\n").unwrap();
    }
    let said = alone(|| {
        // Destructors run in reverse, so the library's own state goes before `LAST`.
        std::thread::spawn(|| LAST.with(|_| save())).join().unwrap();
        // SAFETY: the handler is a plain function.
        assert_eq!(unsafe { libc::atexit(at_exit) }, 0);
    });
    said.inspect(|said| assert!(said.ends_with("saved at exit\n"), "{said}"));
}

#[test]
fn saves_in_the_child_of_a_fork() {
    alone(|| {
        save();
        let mut status = -1;
        // SAFETY: no other thread is at work, and the child leaves by `_exit`.
        unsafe {
            if libc::fork() == 0 {
                libc::alarm(20);
                libc::_exit(std::panic::catch_unwind(save).is_err().into());
            }
            libc::wait(&mut status);
        }
        assert_eq!(status, 0);
    });
}

/// A raw file of version 10 with these two tables and no records.
fn raw_with(names: &[u8], vtable_names: &[u8]) -> Vec<u8> {
    let mut header = [0; 16];
    header[..2].copy_from_slice(&[0xff6c_7072_6f66_7281, 1 << 56 | 10]);
    (header[9], header[14], header[15]) = (names.len() as u64, vtable_names.len() as u64, 2);
    let mut file = header.map(u64::to_le_bytes).concat();
    for table in [names, vtable_names] {
        file.extend(table);
        file.resize(file.len().next_multiple_of(8), 0);
    }
    file
}

/// Under each budget, `read` succeeds or says that memory is short. An abort fails the test.
fn assert_never_aborts(read: impl Fn() -> Result<(), Error>) {
    const LEAST: usize = 200 << 10;
    let mut budgets = std::iter::successors(Some(LEAST), |budget| Some(budget + (200 << 10)));
    let needed = budgets.find(|budget| {
        BUDGET.store(IN_USE.load(Relaxed) + budget, Relaxed);
        let outcome = read();
        BUDGET.store(usize::MAX, Relaxed);
        outcome.inspect_err(|it| assert_eq!(it.kind(), ErrorKind::LimitExceeded, "{it}")).is_ok()
    });
    assert!(needed > Some(LEAST), "the input is too small to tell");
}

#[test]
fn a_small_input_that_needs_much_memory_is_an_error() {
    alone(|| {
        let packed = |name: &[u8], times| {
            let mut table = NameTable::default();
            (0..times).for_each(|_| drop(table.push(name)));
            table.encode(Compression::Zlib)
        };
        let many_names = packed(b"a", 10_000);
        let tables = [
            many_names.clone(),
            [packed(b"a", 1), many_names].concat(),
            packed(&[b'a'; 1 << 19], 1),
            (400..430).flat_map(|times| packed(b"a", times)).collect(),
        ];
        for table in tables {
            assert_never_aborts(|| {
                NameTable::decode(&table).map(|it| assert!(it.lookup(Guid::from(0)).count() == 0))
            });
            let (functions, vtables) = (raw_with(&table, &[]), raw_with(&[], &table));
            assert_never_aborts(|| Merger::new().add(&functions, NonZeroU64::MIN));
            assert_never_aborts(|| Profile::parse(&vtables).map(drop));
        }
    });
}

#[test]
fn refused_inputs_take_no_memory() {
    let names = |input: usize| (0..20).map(move |at| format!("function_number_{input}_{at}"));
    let text = |input| String::from_iter(names(input).map(|name| format!("{name}\n1\n1\n1\n")));
    let cut_text = |input| format!(":ir\n{}cut\n1\n", text(input)).into_bytes();
    let of_another_kind = |input| format!(":fe\n{}", text(input)).into_bytes();
    let cut_raw = |input| {
        let mut table = NameTable::default();
        names(input).for_each(|name| drop(table.push(name.as_bytes())));
        let whole = raw_with(&table.encode(Compression::None), &[]);
        [&whole[..], &whole[..40]].concat()
    };
    let cut_indexed = |input| {
        let mut builder = ProfileBuilder::new(Instrumentation::Ir);
        names(input).for_each(|it| builder.add_function(it.as_bytes(), 1.into(), &[1]).unwrap());
        let mut file = Vec::new();
        builder.finish().0.write(&mut file, &WriteOptions::indexed()).unwrap();
        file[..file.len() - 4].to_vec()
    };
    alone(|| {
        let kinds: [&dyn Fn(usize) -> Vec<u8>; 4] =
            [&cut_text, &of_another_kind, &cut_raw, &cut_indexed];
        let mut merger = Merger::new();
        merger.add(&raw_file(), NonZeroU64::MIN).unwrap();
        for (kind, file) in kinds.iter().enumerate() {
            let [early, late] = [0..100, 100..400].map(|inputs| {
                inputs.for_each(|at| drop(merger.add(&file(at), NonZeroU64::MIN).unwrap_err()));
                IN_USE.load(Relaxed)
            });
            assert!(late < early + 20_000, "kind {kind}: from {early} bytes to {late}");
        }
        merger.add(&raw_file(), NonZeroU64::MIN).unwrap();
        let (sum, _) = merger.finish();
        assert_eq!(sum.records().len(), 15);
        assert_eq!(sum.lookup_name(b"twice").next().unwrap().counters(), [24]);
    });
}
