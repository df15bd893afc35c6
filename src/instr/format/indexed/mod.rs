//! Indexed profiles: what compilers and llvm-cov read.

mod buckets;
mod header;
#[cfg(feature = "cli")]
mod lookup;
#[cfg(feature = "cli")]
mod pieces;
mod read;
#[cfg(feature = "cli")]
mod verify;
mod write;

#[cfg(feature = "cli")]
pub(crate) use self::lookup::Lookup;
#[cfg(feature = "cli")]
pub(crate) use self::pieces::{
    BEST_PIECE, BareItem, Piece, Pieces, PlainEnding, PlainItem, Table, skim,
};
pub(super) use self::read::read;
#[cfg(feature = "cli")]
pub(crate) use self::verify::verify;
pub(super) use self::write::write;

pub(super) const MAGIC: u64 = 0x8169_666f_7270_6cff;
