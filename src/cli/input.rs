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
        let mut file = File::open(path)?;
        #[cfg(unix)]
        read_large_start(&mut file, buffer)?;
        file.read_to_end(buffer)
    }
    .map(drop)
}

/// Reads as much as a large file has now, on all threads: touching new memory takes longer than the
/// copy. Leaves `buffer` empty if that would not pay or does not work out.
#[cfg(unix)]
fn read_large_start(file: &mut File, buffer: &mut Vec<u8>) -> io::Result<()> {
    use std::io::Seek;
    use std::os::unix::fs::FileExt;
    const PIECE: usize = 8 << 20;

    let size = usize::try_from(file.metadata()?.len()).unwrap_or(0);
    if size < buffer.capacity().max(4 * PIECE) {
        return Ok(());
    }
    *buffer = Vec::new();
    // `vec!` gives untouched zeros, but aborts if there is no memory.
    Vec::<u8>::new().try_reserve_exact(size)?;
    *buffer = vec![0; size];
    let pieces = buffer.chunks_mut(PIECE).zip((0..).step_by(PIECE)).collect();
    let outcomes =
        crate::parallel::map(pieces, |(piece, offset)| file.read_exact_at(piece, offset));
    if outcomes.iter().any(Result::is_err) {
        buffer.clear();
    }
    file.seek(io::SeekFrom::Start(buffer.len() as u64)).map(drop)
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

#[test]
fn a_large_file_is_read_as_a_small_one_is() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let contents = Vec::from_iter(0..251).repeat(140_000);
    std::fs::write(&file, &contents).unwrap();
    let mut buffer = vec![1];
    read_into(file.path(), &mut buffer).unwrap();
    assert!(buffer == contents);
}
