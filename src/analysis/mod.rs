//! How profiles compare with each other and with a program, and how to repair them.

mod arithmetic;
mod build;
mod cause;
mod comparison;
mod coverage;
mod diff;
mod function;
mod matching;
mod rebase;
mod remedy;
mod symbol;

pub(crate) use arithmetic::{Operation, combine};
pub(crate) use build::{Build, Evidence};
pub(crate) use cause::Cause;
pub(crate) use comparison::{Comparison, Fate};
pub(crate) use coverage::coverage_mismatches;
pub(crate) use diff::{Diff, Row, Status};
pub(crate) use function::{Function, Tally, share};
pub(crate) use rebase::{rebase, sample_changes};
pub(crate) use remedy::rename_flags;
pub(crate) use symbol::{one_line, outermost_scope, scope, short_title, title};
