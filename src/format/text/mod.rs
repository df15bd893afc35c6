//! Text profiles: one item a line.

mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;
pub(crate) use write::write_record;

/// Stands for a call target or vtable whose name the profile lacks.
const UNKNOWN_TARGET: &[u8] = b"** External Symbol **";
/// Follows each name, and so tells a name such as `42` or `$1` from the end of the record before.
const HASH_COMMENT: &str = "# Func Hash:";
