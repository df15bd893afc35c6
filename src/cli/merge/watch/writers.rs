//! Whether any process has a file open or mapped for writing.

use std::io;
use std::path::Path;

/// Call once before `has_writer`.
pub(super) fn prepare() -> io::Result<()> {
    // A writer that arrives during the instant of a lease raises this, and by default it kills.
    signal_hook::flag::register(signal_hook::consts::SIGIO, std::sync::Arc::default()).map(drop)
}

/// `None` if the system will not tell: for another user's file, or on some network file systems.
///
/// Linux refuses a read lease on a file that anyone may write through, which also catches a
/// continuous-mode process that has only a mapping left.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(super) fn has_writer(path: &Path) -> Option<bool> {
    use std::os::fd::AsRawFd;

    let file = std::fs::File::open(path).ok()?;
    // SAFETY: the call takes only integers, and `file` keeps the descriptor open. Closing it ends
    // the lease.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) } == 0 {
        return Some(false);
    }
    (io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock).then_some(true)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn has_writer(_: &Path) -> Option<bool> {
    None
}
