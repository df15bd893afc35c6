//! What the targets share. Their checks are in `pgokit::fuzzing`, which reaches private parsers.

use std::alloc::{GlobalAlloc, Layout, System};

/// Makes a fuzz target of a function in `pgokit::fuzzing`.
#[macro_export]
macro_rules! target {
    ($check:ident) => {
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| pgokit::fuzzing::$check(bytes));
    };
}

/// No input of a few KiB has a reason to ask for more at once.
const MAX_ALLOCATION: usize = 16 << 20;

/// libFuzzer's own `-malloc_limit_mb` works only under a sanitizer.
struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: every request that returns is `System`'s, and none unwinds.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > MAX_ALLOCATION {
            std::alloc::handle_alloc_error(layout);
        }
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}
