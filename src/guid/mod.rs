//! The 64-bit digest by which profiles refer to a name.

mod batch;

use std::fmt;

/// The first 8 bytes of a name's MD5 digest, read little-endian.
///
/// ```
/// let guid = pgokit::Guid::of(b"main");
/// assert_eq!(u64::from(guid), 0xdb956436e78dd5fa);
/// assert_eq!(guid.to_string(), "0xdb956436e78dd5fa");
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(u64);

impl Guid {
    /// The GUID of a function's or vtable's PGO name.
    pub fn of(name: &[u8]) -> Guid {
        let digest = u128::from_le_bytes(md5::compute(name).0);
        Guid(digest as u64)
    }

    /// The GUIDs of many names, in order, using the widest SIMD that the processor has.
    ///
    /// ```
    /// use pgokit::Guid;
    /// assert_eq!(Guid::of_each(&["a", "b"]), [Guid::of(b"a"), Guid::of(b"b")]);
    /// ```
    pub fn of_each<N: AsRef<[u8]>>(names: &[N]) -> Vec<Guid> {
        Guid::tabulate(names.len(), &|index| names[index].as_ref())
    }

    /// The GUIDs of the names `name_at(0..count)`.
    pub(crate) fn tabulate<'n>(count: usize, name_at: &dyn Fn(usize) -> &'n [u8]) -> Vec<Guid> {
        batch::guids(count, name_at)
    }
}

impl From<u64> for Guid {
    fn from(value: u64) -> Guid {
        Guid(value)
    }
}

impl From<Guid> for u64 {
    fn from(guid: Guid) -> u64 {
        guid.0
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl fmt::Debug for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
