//! The control-flow checksums of a build with pseudo probes.

use super::{Binary, Part};
use crate::error::Result;

const WHAT: &str = "a pseudo-probe descriptor";

impl<'a> Binary<'a> {
    /// Each function's symbol and checksum. Empty without `-fpseudo-probe-for-profiling`.
    pub(crate) fn probe_checksums(&self) -> Result<Vec<(&'a [u8], u64)>> {
        let mut functions = Vec::new();
        for mut section in self.contents(&[Part::ProbeDescriptors]) {
            while !section.is_empty() {
                let (_guid, checksum) = (section.u64(WHAT)?, section.u64(WHAT)?);
                let length = section.uleb128(WHAT)?;
                functions.push((section.take(length, WHAT)?, checksum));
            }
        }
        Ok(functions)
    }
}
