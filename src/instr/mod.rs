//! Instrumentation profiles. Each module uses only those before it.

pub(crate) mod version;

pub(crate) mod model;

pub(crate) mod format;

pub(crate) mod merge;

#[cfg(feature = "cli")]
pub(crate) mod edit;
