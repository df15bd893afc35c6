//! How profiles compare with each other and with a build.

mod any_profile;
mod arithmetic;
mod build;
mod diff;
mod fit;
mod function;
pub(crate) mod matching;
pub(crate) mod overlap;
pub(crate) mod sample_overlap;

pub(crate) use any_profile::AnyProfile;
pub(crate) use arithmetic::{Operation, combine};
pub(crate) use build::{Build, Evidence};
pub(crate) use diff::{Diff, Row, RowStatus};
pub(crate) use fit::{Cause, Fate, Fit};
pub(crate) use function::{Function, Tally, percent, share};
