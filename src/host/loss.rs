//! Results that lack or distort data, which only `--lossy` lets through.

use super::message::{self, Result};
use crate::base::error::{Error, Warning};

/// Warns of `losses` if `is_lossy`, and otherwise fails with them.
pub(crate) fn allow_losses(losses: &[Warning], is_lossy: bool) -> Result<()> {
    if is_lossy || losses.is_empty() {
        losses.iter().for_each(message::warn);
        return Ok(());
    }
    Err(refusal(losses).into())
}

pub(super) fn refusal(losses: &[Warning]) -> Error {
    let causes = Vec::from_iter(losses.iter().map(Warning::to_string));
    let mut remedies = Vec::from_iter(losses.iter().filter_map(Warning::remedy));
    remedies.dedup();
    remedies.push("--lossy goes on regardless");
    Error::incompatible(causes.join("; ")).help(remedies.join("; "))
}
