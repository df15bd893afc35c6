//! Telling why a profile does not fit a build, and making it fit.

pub(crate) mod check;
pub(crate) mod rebase;
pub(crate) mod remedy;
pub(crate) mod rename;
