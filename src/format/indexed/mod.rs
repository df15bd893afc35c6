//! Indexed profiles: what compilers and llvm-cov read.

mod buckets;
mod header;
#[cfg(feature = "cli")]
mod lookup;
mod read;
#[cfg(feature = "cli")]
mod verify;
mod write;

#[cfg(feature = "cli")]
pub(crate) use lookup::Lookup;
pub(super) use read::read;
#[cfg(feature = "cli")]
pub(crate) use verify::verify;
pub(super) use write::write;

pub(super) const MAGIC: u64 = 0x8169_666f_7270_6cff;
