//! Unified diffs, and the lines that they add to a file.

mod change;
mod history;
mod parse;

pub(crate) use self::history::{History, Misfit};
pub(crate) use self::parse::Patch;
