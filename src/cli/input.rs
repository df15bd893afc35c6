//! Reading the files that the user names. `-` is standard input.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::report::{InFile, Result};

pub(super) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    read_into(path, &mut bytes).in_file(path)?;
    Ok(bytes)
}

/// Files are read, not mapped: live processes rewrite them, and a mapped file that shrinks kills
/// its reader. Into a reused buffer, reading is no slower.
pub(super) fn read_into(path: &Path, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.clear();
    if is_standard_stream(path) {
        super::progress::end();
        io::stdin().read_to_end(buffer)
    } else {
        File::open(path)?.read_to_end(buffer)
    }
    .map(drop)
}

/// The file, if it is one that can be read in any order and more than once.
pub(super) fn open_seekable(path: &Path) -> Option<File> {
    (!is_standard_stream(path) && path.is_file()).then(|| File::open(path).ok()).flatten()
}

/// The first bytes of a file, which tell its form.
pub(super) fn head(path: &Path) -> io::Result<Vec<u8>> {
    read_all(File::open(path)?.take(8))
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
