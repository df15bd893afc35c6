//! What all Unix systems offer.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use crate::instr::merge::FileId;

/// A path or argument that was read from a file.
pub(crate) fn os_string(bytes: &[u8]) -> OsString {
    OsString::from_vec(bytes.to_vec())
}

pub(crate) fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub(crate) fn identity(_: &Path, metadata: &Metadata) -> FileId {
    FileId { device: metadata.dev(), number: metadata.ino() }
}

fn metadata_of(stream: impl AsFd) -> Option<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()
}

/// The regular file that a standard stream was redirected to or from.
pub(crate) fn file_behind(stream: impl AsFd) -> Option<FileId> {
    metadata_of(stream).filter(Metadata::is_file).map(|metadata| identity(Path::new(""), &metadata))
}

/// Whether `path` leads to the same file, pipe or terminal as standard output. Outputs that are
/// thrown away cannot get mixed, so /dev/null does not count.
pub(crate) fn is_stdout(path: &Path) -> bool {
    let both = metadata_of(io::stdout()).zip(path.metadata().ok());
    path != Path::new("/dev/null")
        && both.is_some_and(|(stdout, other)| identity(path, &stdout) == identity(path, &other))
}

pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// The open file that `path` itself stands for, as /dev/fd/3 does. Opening the path would give
/// another position in the file, and fails for a socket.
#[allow(unsafe_code)]
pub(crate) fn descriptor_at(path: &Path) -> Option<File> {
    let number = path.file_name()?.to_str()?.parse().ok().filter(|&number| number >= 0)?;
    let directory = path.parent()?.canonicalize().ok()?;
    let is_it = |own: &str| Path::new(own).canonicalize().is_ok_and(|own| own == directory);
    if !["/dev/fd", "/proc/self/fd"].into_iter().any(is_it) || !path.exists() {
        return None;
    }
    // SAFETY: the path exists only while the descriptor is open, and it is only copied.
    unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned().ok().map(File::from)
}

/// The number of names that a file has.
pub(crate) fn name_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// The bytes that new files in `directory` may take.
pub(crate) fn room_in(directory: &Path) -> Option<u64> {
    let system = rustix::fs::statvfs(directory).ok().filter(|system| system.f_blocks > 0)?;
    let has_no_inode = system.f_files > 0 && system.f_favail == 0;
    Some(if has_no_inode { 0 } else { system.f_bavail.saturating_mul(system.f_frsize) })
}

pub(crate) const CAN_WATCH: bool = true;

pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o111 != 0
}

pub(crate) fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))
}
