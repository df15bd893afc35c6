//! Read, merge and write the profiles of LLVM's PGO and coverage instrumentation.

// Much of the core has only the program for a caller; the default build checks for dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod bytes;
mod error;
mod format;
mod guid;
mod limits;
mod lines;
mod merge;
mod names;
mod parallel;
mod profile;
mod warning;
mod zlib;

#[cfg(feature = "binary")]
mod binary;

#[cfg(feature = "cli")]
mod analysis;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod correlate;
#[cfg(feature = "cli")]
mod demangle;
#[cfg(feature = "cli")]
mod layout;
#[cfg(feature = "cli")]
mod overlap;
#[cfg(feature = "cli")]
mod sample;

#[cfg(test)]
mod testing;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::cli_main;
pub use error::{Error, ErrorKind};
pub use format::{IndexedVersion, LlvmRelease, WriteOptions};
pub use guid::Guid;
pub use limits::Limits;
pub use merge::{Instrumentation, Merger, ProfileBuilder};
pub use names::{
    Compression, Delimiter, Linkage, Name, NameTable, Naming, canonical_name, name_variable,
    without_file_prefix,
};
pub use profile::{FunctionHash, Profile, Record, ValueCount, ValueKind};
pub use warning::Warning;
