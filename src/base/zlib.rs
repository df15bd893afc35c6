//! Bounded inflate and level-9 deflate.

use std::cell::RefCell;
use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::error::{Error, Result};
use super::limits::reserve;

thread_local! {
    // A table has one small stream per object file, so setting up the state would dominate.
    static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(true));
}

/// Inflates one whole zlib stream to exactly `size` bytes. Check `size` against `Limits` first.
pub(crate) fn inflate(stream: &[u8], size: u64) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    reserve(&mut plain, usize::try_from(size).unwrap_or(usize::MAX), "inflated data")?;
    let status = INFLATER.with_borrow_mut(|inflater| {
        inflater.reset(true);
        inflater.decompress_vec(stream, &mut plain, FlushDecompress::Finish)
    });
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

pub(crate) fn deflate(plain: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(plain).and_then(|()| encoder.finish()).expect("writing to a Vec cannot fail")
}
