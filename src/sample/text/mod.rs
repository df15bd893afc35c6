//! The text format: a header for each function, then its lines, indented by inline depth.

mod read;
mod write;

pub(super) use read::{is_text_profile, read};
pub(super) use write::write;

const VTABLES: &str = "vtables ";
const CHECKSUM: &str = "!CFGChecksum:";
const ATTRIBUTES: &str = "!Attributes:";
const FLAT: &str = "!Flat";
const FRAME_SEPARATOR: &str = " @ ";
