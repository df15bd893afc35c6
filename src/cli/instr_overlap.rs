//! `pgokit overlap` for instrumentation profiles.

use super::overlap::Args;
use super::report::Result;
use crate::error::Error;
use crate::limits::Limits;

pub(super) fn run(_args: &Args, _limits: &Limits) -> Result<()> {
    Err(Error::unsupported("overlap does not handle instrumentation profiles").into())
}
