//! Bounded inflate and level-9 deflate.

use std::cell::Cell;
use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::error::{Error, Result};
use super::limits::{MAX_RATIO, reserve};

thread_local! {
    // A table has one small stream per object file, so setting up the state would dominate.
    static INFLATER: Cell<Option<Decompress>> = const { Cell::new(None) };
}

/// Inflates one whole zlib stream to exactly `size` bytes. Check `size` against `Limits` first.
pub(crate) fn inflate(stream: &[u8], size: u64) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    reserve(&mut plain, usize::try_from(size).unwrap_or(usize::MAX), "inflated data")?;
    // In a thread's destructors and in `atexit` handlers, the thread's own state is gone.
    let mut inflater =
        INFLATER.try_with(Cell::take).ok().flatten().unwrap_or_else(|| Decompress::new(true));
    inflater.reset(true);
    let status = inflater.decompress_vec(stream, &mut plain, FlushDecompress::Finish);
    let _ = INFLATER.try_with(|kept| kept.set(Some(inflater)));
    let fault = match status {
        Ok(Status::StreamEnd) if plain.len() as u64 == size => return Ok(plain),
        Ok(Status::StreamEnd) => {
            format!("inflates to {} bytes, not the stated {size}", plain.len())
        }
        Ok(_) if plain.len() as u64 >= size => format!("does not end at the stated {size} bytes"),
        Ok(_) => format!("stops after {} of the stated {size} bytes", plain.len()),
        Err(error) => format!("is damaged ({error})"),
    };
    Err(Error::malformed(format!("compressed data {fault}")))
}

/// Whether `stream` starts with the two bytes of a zlib header.
pub(crate) fn has_header(stream: &[u8]) -> bool {
    let is_header = |header: u16| header & 0x8f20 == 0x0800 && header.is_multiple_of(31);
    stream.first_chunk().is_some_and(|&header| is_header(u16::from_be_bytes(header)))
}

/// Compresses no further than the default `Limits` let a reader inflate.
pub(crate) fn deflate(plain: &[u8]) -> Vec<u8> {
    let stream = deflate_in_pieces(plain, usize::MAX);
    if plain.len() as u64 <= stream.len() as u64 * MAX_RATIO {
        return stream;
    }
    deflate_in_pieces(plain, 4 * MAX_RATIO as usize)
}

/// Puts a flush, which takes at least four bytes, between each two pieces.
pub(crate) fn deflate_in_pieces(plain: &[u8], piece_size: usize) -> Vec<u8> {
    const INFALLIBLE: &str = "writing to a Vec cannot fail";
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
    for (index, piece) in plain.chunks(piece_size).enumerate() {
        if index > 0 {
            encoder.flush().expect(INFALLIBLE);
        }
        encoder.write_all(piece).expect(INFALLIBLE);
    }
    encoder.finish().expect(INFALLIBLE)
}
