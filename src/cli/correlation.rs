//! The flags that name the binaries behind correlated profiles.

use std::io::Write;
use std::sync::Arc;

use super::merge::Input;
use super::report::Result;
use super::show::Format;
use crate::format::raw::Correlator;
use crate::{Limits, NameTable};

/// Flattened into `merge`.
#[derive(clap::Args)]
#[group(id = "correlation")]
pub(super) struct MergeArgs {}

/// What the flags of `merge` led to.
#[derive(Default)]
pub(super) struct Binaries {
    pub(super) correlator: Option<Arc<dyn Correlator>>,
    /// The names in the binaries, for `--salvage`.
    pub(super) names: NameTable,
    /// Raw profiles made from bare counters. They are merged after the other inputs.
    pub(super) inputs: Vec<Input>,
}

impl MergeArgs {
    pub(super) fn open(&self, _limits: &Limits) -> Result<Binaries> {
        Ok(Binaries::default())
    }
}

/// Flattened into `show`.
#[derive(clap::Args)]
#[group(id = "correlation")]
pub(super) struct ShowArgs {}

impl ShowArgs {
    /// Whether `show` is to describe debug information rather than a profile.
    pub(super) fn is_asked_for(&self) -> bool {
        false
    }

    pub(super) fn run(&self, _format: Format, _out: &mut dyn Write) -> Result<()> {
        Ok(())
    }
}
