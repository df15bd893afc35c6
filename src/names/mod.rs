//! Names of functions and vtables: how they are formed, stored, packed and found by GUID.

mod block;
pub(crate) mod codec;
mod index;
pub(crate) mod naming;
mod pool;
mod table;

#[cfg(feature = "cli")]
pub(crate) use block::NameBlock;
pub use codec::Compression;
pub use naming::{Delimiter, Linkage, Naming, canonical_name, name_variable, without_file_prefix};
pub(crate) use pool::{ChunkNames, NamePool};
pub(crate) use table::NameId;
pub use table::{Name, NameTable};
