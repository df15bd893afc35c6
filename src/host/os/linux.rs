//! What only Linux offers.

use std::io;
use std::path::Path;

/// Call once before `has_writer`.
pub(crate) fn prepare_leases() -> io::Result<()> {
    // A writer that arrives during the instant of a lease raises this, and by default it kills.
    signal_hook::flag::register(signal_hook::consts::SIGIO, std::sync::Arc::default()).map(drop)
}

/// Whether any process has the file open or mapped for writing. `None` if the system will not
/// tell: for another user's file, or on some network file systems.
///
/// Linux refuses a read lease on a file that anyone may write through, which also catches a
/// continuous-mode process that has only a mapping left.
#[allow(unsafe_code)]
pub(crate) fn has_writer(path: &Path) -> Option<bool> {
    use std::os::fd::AsRawFd;

    let file = std::fs::File::open(path).ok()?;
    // SAFETY: the call takes only integers, and `file` keeps the descriptor open. Closing it ends
    // the lease.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) } == 0 {
        return Some(false);
    }
    (io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock).then_some(true)
}

/// The bytes that `ulimit -v` allows.
pub(crate) fn address_space_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

pub(crate) fn avoid_huge_pages() {
    // If the kernel refuses, the only cost is some memory.
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}
