//! Limits on what an input may expand to.

use crate::Limits;

/// How far compressed data in one input may expand. By default, to 16 MiB plus 256 times its
/// compressed size, and never past 2 GiB. A function that takes limits takes null for that default.
pub struct pgokit_limits(Limits);

pub(super) fn limits_of(limits: Option<&pgokit_limits>) -> Limits {
    limits.map(|limits| limits.0.clone()).unwrap_or_default()
}

/// The default limits, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_limits_new() -> Box<pgokit_limits> {
    Box::new(pgokit_limits(Limits::default()))
}

/// Replaces the default rule with a fixed number of bytes. Borrows `limits`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_limits_set_max_inflated_bytes(
    limits: Option<&mut pgokit_limits>,
    bytes: u64,
) {
    if let Some(pgokit_limits(limits)) = limits {
        *limits = limits.clone().max_inflated_bytes(bytes);
    }
}

/// Takes `limits` and releases them.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_limits_free(limits: Option<Box<pgokit_limits>>) {
    drop(limits);
}
