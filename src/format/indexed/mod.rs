//! Indexed profiles: what compilers and llvm-cov read.

mod buckets;
mod header;
mod item_names;
mod known_items;
#[cfg(any(feature = "cli", fuzzing))]
mod lookup;
#[cfg(any(feature = "cli", fuzzing))]
mod pieces;
mod read;
#[cfg(any(feature = "cli", fuzzing))]
mod skim;
#[cfg(any(feature = "cli", fuzzing))]
mod verify;
mod write;

pub(crate) use known_items::{ItemKey, KnownItems};
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) use lookup::Lookup;
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) use pieces::read_in_pieces;
pub(super) use read::read;
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) use skim::skim;
#[cfg(any(feature = "cli", fuzzing))]
pub(crate) use verify::verify;
pub(super) use write::write;

pub(super) const MAGIC: u64 = 0x8169_666f_7270_6cff;
