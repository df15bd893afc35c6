//! Reading the files that the user names. `-` is standard input.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memmap2::Mmap;

use super::report::{InFile, Result};

pub(super) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    if is_standard_stream(path) { read_all(io::stdin()) } else { fs::read(path) }.in_file(path)
}

/// Reads a file that people write, for `lines::lines`. Bytes that are not UTF-8 stay as they are.
pub(super) fn read_text(path: &Path) -> Result<Vec<u8>> {
    decode_text(&read(path)?).in_file(path)
}

pub(super) fn decode_text(bytes: &[u8]) -> io::Result<Vec<u8>> {
    read_all(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A path or argument that was read from a file.
pub(super) fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec());
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// The contents of a file that is large and read sparsely, such as a program.
pub(super) enum Contents {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Contents::Mapped(map) => map,
            Contents::Read(bytes) => bytes,
        }
    }
}

#[allow(unsafe_code)]
pub(super) fn map(path: &Path) -> Result<Contents> {
    if is_standard_stream(path) || !path.is_file() {
        return read(path).map(Contents::Read);
    }
    let file = File::open(path).in_file(path)?;
    // SAFETY: linkers replace their output rather than rewrite it, so the bytes do not change.
    unsafe { Mmap::map(&file) }.map(Contents::Mapped).in_file(path)
}
