//! Stand-ins for what a system lacks.

use std::io;
use std::path::Path;

#[cfg(not(unix))]
pub(crate) use without_unix::*;

pub(crate) fn prepare_leases() -> io::Result<()> {
    Ok(())
}

pub(crate) fn has_writer(_: &Path) -> Option<bool> {
    None
}

pub(crate) fn address_space_limit() -> Option<u64> {
    None
}

pub(crate) fn avoid_huge_pages() {}

#[cfg(not(unix))]
mod without_unix {
    use std::ffi::OsString;
    use std::fs::{File, Metadata};
    use std::io;
    use std::path::Path;

    use crate::instr::merge::FileId;
    use crate::names::Guid;

    pub(crate) fn os_string(bytes: &[u8]) -> OsString {
        String::from_utf8_lossy(bytes).into_owned().into()
    }

    /// A digest of the canonical path, so two hard links pass for two files.
    pub(crate) fn identity(path: &Path, _: &Metadata) -> FileId {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        FileId { device: 0, number: Guid::of(path.as_os_str().as_encoded_bytes()).into() }
    }

    pub(crate) fn file_behind<T>(_: T) -> Option<FileId> {
        None
    }

    pub(crate) fn is_stdout(_: &Path) -> bool {
        false
    }

    pub(crate) fn read_exact_at(_: &File, _: &mut [u8], _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) const CAN_WATCH: bool = false;

    pub(crate) enum Command {}

    impl Command {
        pub(crate) fn start(_: &[OsString]) -> io::Result<Command> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub(crate) fn poll(&mut self) -> io::Result<Option<u8>> {
            match *self {}
        }
    }
}
