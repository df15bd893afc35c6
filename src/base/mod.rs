//! What every layer needs: errors, limits, checked reading and threads.

pub(crate) mod bytes;
pub(crate) mod error;
pub(crate) mod limits;
pub(crate) mod lines;
pub(crate) mod parallel;
pub(crate) mod prefetch;
pub(crate) mod zlib;
