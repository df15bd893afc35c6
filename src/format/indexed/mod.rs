//! Indexed profiles: what compilers and llvm-cov read.

mod buckets;
mod header;
mod item_names;
mod known_items;
#[cfg(feature = "cli")]
mod lookup;
#[cfg(feature = "cli")]
mod pieces;
mod read;
#[cfg(feature = "cli")]
mod skim;
#[cfg(feature = "cli")]
mod verify;
mod write;

pub(crate) use known_items::{ItemKey, KnownItems};
#[cfg(feature = "cli")]
pub(crate) use lookup::Lookup;
#[cfg(feature = "cli")]
pub(crate) use pieces::read_in_pieces;
pub(super) use read::read;
#[cfg(feature = "cli")]
pub(crate) use skim::skim;
#[cfg(feature = "cli")]
pub(crate) use verify::verify;
pub(super) use write::write;

pub(super) const MAGIC: u64 = 0x8169_666f_7270_6cff;
