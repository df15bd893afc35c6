//! Indexed profiles: what compilers and llvm-cov read.

mod buckets;
mod chains;
mod header;
mod item_names;
#[cfg(feature = "cli")]
mod lookup;
#[cfg(feature = "cli")]
mod piece;
#[cfg(feature = "cli")]
mod pieces;
mod read;
#[cfg(feature = "cli")]
mod skim;
#[cfg(feature = "cli")]
mod verify;
mod write;

#[cfg(feature = "cli")]
pub(crate) use lookup::Lookup;
#[cfg(feature = "cli")]
pub(crate) use piece::{BareItem, Piece, PlainEnding, PlainItem};
#[cfg(feature = "cli")]
pub(crate) use pieces::{BEST_PIECE, Pieces, Table};
pub(super) use read::read;
#[cfg(feature = "cli")]
pub(crate) use skim::skim;
#[cfg(feature = "cli")]
pub(crate) use verify::verify;
pub(super) use write::write;

pub(super) const MAGIC: u64 = 0x8169_666f_7270_6cff;
