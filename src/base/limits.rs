//! Caps on sizes that an input declares.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};

use super::error::{Error, ErrorKind, Result};

/// The remedy for an input past a limit, for the library and for the program.
pub(crate) const RAISE_LIMIT: [&str; 2] = [
    "the file is probably damaged; if it is not, raise the limit on inflated bytes",
    "the file is probably damaged; if it is not, raise --max-inflated-bytes",
];

/// How many times compressed data may expand by default, past a first allowance.
pub(super) const MAX_RATIO: u64 = 256;

/// How far compressed data in one input may expand.
///
/// By default, to 16 MiB plus 256 times its compressed size, and never past 2 GiB. Real name
/// tables expand 4 to 50 times; a zlib bomb expands about a thousand times.
///
/// ```
/// use pgokit::{Compression, ErrorKind, Limits, NameTable};
/// let mut table = NameTable::default();
/// table.push(b"a_name_of_some_length")?;
/// let limits = Limits::default().max_inflated_bytes(8);
/// let refused = NameTable::decode_with(&table.encode(Compression::Zlib), &limits);
/// assert_eq!(refused.unwrap_err().kind(), ErrorKind::LimitExceeded);
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Limits {
    max_inflated_bytes: Option<u64>,
}

impl Limits {
    /// Replaces the default rule with a fixed number of bytes. A raw file's records may then also
    /// share counters until their copies take that much.
    #[must_use]
    pub fn max_inflated_bytes(mut self, bytes: u64) -> Limits {
        self.max_inflated_bytes = Some(bytes);
        self
    }

    /// What the user lets an input expand to in other ways than by inflating.
    pub(crate) fn granted_bytes(&self) -> u64 {
        self.max_inflated_bytes.unwrap_or(0)
    }

    /// For one file, whose compressed parts all count together.
    pub(crate) fn allowance(&self) -> Allowance {
        Allowance { max_inflated_bytes: self.max_inflated_bytes, compressed: 0, inflated: 0 }
    }
}

/// How far the compressed data of one file has expanded so far.
pub(crate) struct Allowance {
    max_inflated_bytes: Option<u64>,
    compressed: u64,
    inflated: u64,
}

impl Allowance {
    /// Call this before inflating.
    pub(crate) fn spend(&mut self, compressed: u64, inflated: u64) -> Result<()> {
        let (compressed, inflated) =
            (self.compressed + compressed, self.inflated.saturating_add(inflated));
        let by_ratio = compressed.saturating_mul(MAX_RATIO).saturating_add(16 << 20);
        let limit = self.max_inflated_bytes.unwrap_or(by_ratio.min(2 << 30));
        if inflated <= limit {
            (self.compressed, self.inflated) = (compressed, inflated);
            return Ok(());
        }
        Err(Error::too_large(format!(
            "{compressed} compressed bytes claim to inflate to {inflated}, past the limit of {limit}"
        ))
        .help_each(RAISE_LIMIT[0], RAISE_LIMIT[1]))
    }
}

/// Narrows a count or position to the width of the in-memory columns.
#[inline]
pub(crate) fn index32(value: usize, what: &str) -> Result<u32> {
    #[cold]
    fn too_many(what: &str) -> Error {
        Error::too_large(format!("more than {} {what}", u32::MAX - 1))
    }
    u32::try_from(value).ok().filter(|&index| index < u32::MAX).ok_or_else(|| too_many(what))
}

/// What an input must leave of memory for the small allocations that abort if they fail.
const MARGIN: usize = 1 << 20;

/// Whether `allocate` succeeds while the margin is set aside.
pub(crate) fn with_margin(allocate: impl FnOnce() -> bool) -> bool {
    let mut margin = Vec::<u8>::new();
    let has_succeeded = margin.try_reserve_exact(MARGIN).is_ok() && allocate();
    // Unused, the allocation would be optimised away.
    black_box(margin);
    has_succeeded
}

/// Stops a row of tasks once memory is short, since even their errors would then use it up.
#[derive(Default)]
pub(crate) struct Shortage(AtomicBool);

impl Shortage {
    /// `None` if an earlier task exceeded a limit.
    pub(crate) fn attempt<T>(&self, task: impl FnOnce() -> Result<T>) -> Option<Result<T>> {
        let outcome = (!self.0.load(Ordering::Relaxed)).then(task)?;
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::LimitExceeded) {
            self.0.store(true, Ordering::Relaxed);
        }
        Some(outcome)
    }
}

/// An empty vector with room for as many items as an input chose.
pub(crate) fn with_room<T>(items: usize, what: &str) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, items, what).map(|()| vector)
}

/// Reserves space for something whose size an input chose, without aborting if memory is short.
#[inline]
pub(crate) fn reserve<T>(vector: &mut Vec<T>, additional: usize, what: &str) -> Result<()> {
    #[cold]
    fn grow<T>(vector: &mut Vec<T>, additional: usize, what: &str) -> Result<()> {
        let bytes = additional.saturating_mul(size_of::<T>());
        let is_large = bytes.max(size_of_val(&vector[..])) >= MARGIN / 8;
        let mut grow = || vector.try_reserve(additional).is_ok();
        let has_grown = if is_large { with_margin(grow) } else { grow() };
        let refusal = || Error::too_large(format!("not enough memory for {bytes} bytes of {what}"));
        has_grown.then_some(()).ok_or_else(refusal)
    }
    if vector.capacity() - vector.len() >= additional {
        Ok(())
    } else {
        grow(vector, additional, what)
    }
}
