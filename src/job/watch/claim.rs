//! Giving a file a hidden name that was never used before, so that no program can open it again.
//!
//! The name is `.pgokit-claim-WATCH-NUMBER-NAME`, in the file's own directory. So a claim needs no
//! room on the disk, works on any mount, and can be told again wherever its directory is moved.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use super::disk::Disk;
use crate::host::os::os_string;
use crate::host::{CLAIM_PREFIX, Trace};

/// This much of a name fits behind the prefix, in the 255 bytes that file systems allow.
const LONGEST_NAME: usize = 200;

#[derive(Clone)]
pub(super) struct Claim {
    pub(super) path: PathBuf,
    /// The id of the watch that made it.
    pub(super) watch: u64,
    pub(super) number: u64,
    name: OsString,
}

impl Claim {
    pub(super) fn make(disk: &dyn Disk, watch: u64, original: &Path) -> io::Result<Claim> {
        let name = original.file_name().unwrap_or_default();
        let number = RandomState::new().hash_one(original);
        let mut hidden = OsString::from(format!("{CLAIM_PREFIX}-{watch:016x}-{number:016x}-"));
        let bytes = name.as_encoded_bytes();
        let tail = bytes[bytes.len().saturating_sub(LONGEST_NAME)..].iter().copied();
        // Some systems refuse a name that starts inside a character.
        hidden.push(os_string(&Vec::from_iter(tail.skip_while(|byte| byte & 0xc0 == 0x80))));
        let path = original.with_file_name(hidden);
        disk.rename(original, &path)?;
        Ok(Claim { path, watch, number, name: name.into() })
    }

    pub(super) fn at(path: &Path) -> Option<Claim> {
        let rest = path.file_name()?.as_encoded_bytes().strip_prefix(CLAIM_PREFIX.as_bytes())?;
        let mut parts = rest.splitn(4, |&byte| byte == b'-').skip(1);
        let mut hex = || u64::from_str_radix(str::from_utf8(parts.next()?).ok()?, 16).ok();
        let (watch, number) = (hex()?, hex()?);
        Some(Claim { path: path.into(), watch, number, name: os_string(parts.next()?) })
    }

    /// The path that the user knows.
    pub(super) fn original(&self) -> PathBuf {
        self.path.with_file_name(&self.name)
    }

    pub(super) fn trace(&self) -> Trace {
        Trace::Claim(self.path.clone())
    }

    pub(super) fn give_back(&self, disk: &dyn Disk) -> io::Result<PathBuf> {
        move_to_free_name(disk, &self.path, &self.original())
    }
}

/// Moves a file to `wanted`, or to a name like it if another file has that one.
pub(super) fn move_to_free_name(
    disk: &dyn Disk,
    from: &Path,
    wanted: &Path,
) -> io::Result<PathBuf> {
    let name = wanted.file_name().unwrap_or_default();
    let (mut to, mut attempt) = (wanted.to_owned(), 0u64);
    loop {
        match disk.rename(from, &to) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            outcome => return outcome.map(|()| to),
        }
        to.set_file_name(OsString::from_iter([format!("{attempt}_").as_ref(), name]));
    }
}
