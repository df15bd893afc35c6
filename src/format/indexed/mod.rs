//! Indexed profiles: what compilers and llvm-cov read.

mod buckets;
mod header;
mod item_names;
mod known_items;
#[cfg(any(feature = "cli", fuzzing))]
mod lookup;
mod read;
#[cfg(any(feature = "cli", fuzzing))]
mod skim;
#[cfg(any(feature = "cli", fuzzing))]
mod verify;
mod write;

pub(crate) use known_items::{ItemKey, KnownItems};
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) use lookup::Lookup;
pub(super) use read::read;
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) use skim::skim;
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) use verify::verify;
pub(super) use write::write;

pub(super) const MAGIC: u64 = 0x8169_666f_7270_6cff;
