//! What only Linux offers.

use std::io;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// Renames unless `to` exists.
pub(crate) fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(Errno::INVAL | Errno::NOSYS) => super::rename_unless_found(from, to),
        outcome => Ok(outcome?),
    }
}

/// Swaps two directories in one step.
pub(crate) fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

/// The bytes that `ulimit -v` allows.
pub(crate) fn address_space_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

pub(crate) fn avoid_huge_pages() {
    // If the kernel refuses, the only cost is some memory.
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}
