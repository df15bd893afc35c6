//! The 64-bit digest by which profiles refer to a name.
//!
//! Many names are hashed sixteen at a time, one per SIMD lane. A lane that finishes takes the next name.

use std::fmt;
use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x4, u32x16};

use crate::base::bytes::ones;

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
        let mut guids = vec![Guid(0); names.len()];
        Guid::fill(&mut guids, &|index| names[index].as_ref());
        guids
    }

    /// Sets each of `guids` to the GUID of the name at its position.
    pub(super) fn fill(guids: &mut [Guid], name_at: NameAt<'_, '_>) {
        if guids.len() < SMALLEST_BATCH {
            return (0..).zip(guids).for_each(|(index, guid)| *guid = Guid::of(name_at(index)));
        }
        fill_on(Level::new(), guids, name_at);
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

const LANES: usize = 16;
const BLOCK: usize = 64;
/// Below this many names, the idle lanes cost more than the busy ones save.
const SMALLEST_BATCH: usize = 4;

const INITIAL_STATE: [u32; 4] = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476];
/// floor(2^32 * |sin(step + 1)|), as RFC 1321 defines them.
const SINES: [u32; 64] = [
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391,
];

/// One `u32` per lane.
type Column = [u32; LANES];
type NameAt<'f, 'n> = &'f dyn Fn(usize) -> &'n [u8];

/// A name under way. Its blocks are picked with no branch, since none could be predicted.
struct Lane<'n> {
    index: usize,
    name: &'n [u8],
    consumed: usize,
    /// The name's last bytes up to `BLOCK`, and from there the padding and the length.
    ending: [u8; 3 * BLOCK],
}

impl<'n> Lane<'n> {
    #[inline(always)]
    fn start(&mut self, index: usize, name: &'n [u8]) {
        (self.index, self.name, self.consumed) = (index, name, 0);
        match name.last_chunk::<BLOCK>() {
            Some(last) => self.ending[..BLOCK].copy_from_slice(last),
            None => self.ending[BLOCK - name.len()..BLOCK].copy_from_slice(name),
        }
        self.ending[BLOCK..].fill(0);
        self.ending[BLOCK] = 0x80;
        let end = BLOCK + (name.len() + 9).next_multiple_of(BLOCK) - name.len();
        self.ending[end - 8..end].copy_from_slice(&(name.len() as u64 * 8).to_le_bytes());
    }

    /// Whether the last block given out held the length, which needs 9 bytes after the name.
    #[inline(always)]
    fn is_done(&self) -> bool {
        self.consumed >= self.name.len() + 9
    }

    #[inline(always)]
    fn next_block(&mut self) -> &[u8; BLOCK] {
        let (start, length) = (self.consumed, self.name.len());
        self.consumed += BLOCK;
        // A lane that has no name left to take goes on with any bytes.
        let in_ending = (BLOCK + start).wrapping_sub(length).min(2 * BLOCK);
        let (bytes, at) = select_unpredictable(
            self.consumed <= length,
            (self.name, start),
            (&self.ending[..], in_ending),
        );
        bytes[at..].first_chunk().expect("a block lies within the name or within its ending")
    }
}

fn fill_on(level: Level, guids: &mut [Guid], name_at: NameAt<'_, '_>) {
    dispatch!(level, simd => hash_all(simd, guids, name_at));
}

// These are inlined so that they are compiled once for each instruction set that `dispatch!` can choose.

#[inline(always)]
fn hash_all<S: Simd>(simd: S, guids: &mut [Guid], name_at: NameAt<'_, '_>) {
    let idle = |_| Lane { index: 0, name: &[], consumed: 0, ending: [0; 3 * BLOCK] };
    let mut lanes: [Lane; LANES] = std::array::from_fn(idle);
    let (mut state, mut words) = ([[0; LANES]; 4], [[0; LANES]; 16]);
    let mut waiting = 0..guids.len();
    // Both have a bit for each lane.
    let (mut busy, mut free) = (0, (1 << LANES) - 1);
    loop {
        for (at, index) in ones(free).zip(&mut waiting) {
            lanes[at].start(index, name_at(index));
            state.iter_mut().zip(INITIAL_STATE).for_each(|(column, word)| column[at] = word);
            busy |= 1 << at;
        }
        if busy == 0 {
            return;
        }
        for (first, [a, b, c, d]) in (0..).step_by(4).zip(lanes.as_chunks_mut().0) {
            let blocks = [a.next_block(), b.next_block(), c.next_block(), d.next_block()];
            transpose(simd, blocks, &mut words, first);
        }
        compress(simd, &mut state, &words);
        free = busy & (0..LANES).fold(0, |done, at| done | u64::from(lanes[at].is_done()) << at);
        busy ^= free;
        for at in ones(free) {
            guids[lanes[at].index] = Guid(u64::from(state[0][at]) | u64::from(state[1][at]) << 32);
        }
    }
}

/// Puts the words of four blocks in the lanes from `first` on.
#[inline(always)]
fn transpose<S: Simd>(simd: S, blocks: [&[u8; BLOCK]; 4], words: &mut [Column; 16], first: usize) {
    for (quarter, columns) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        let mut rows = [u32x4::splat(simd, 0); 4];
        for (row, block) in rows.iter_mut().zip(blocks) {
            let bytes = &block.as_chunks().0[4 * quarter..][..4];
            *row = u32x4::from_slice(simd, &[0, 1, 2, 3].map(|at| u32::from_le_bytes(bytes[at])));
        }
        for _ in 0..2 {
            let ((a, b), (c, d)) = (rows[0].interleave(rows[2]), rows[1].interleave(rows[3]));
            rows = [a, b, c, d];
        }
        for (row, column) in rows.iter().zip(columns) {
            row.store_slice(&mut column[first..first + 4]);
        }
    }
}

#[inline(always)]
fn compress<S: Simd>(simd: S, state: &mut [Column; 4], words: &[Column; 16]) {
    let mut a = u32x16::from_slice(simd, &state[0]);
    let mut b = u32x16::from_slice(simd, &state[1]);
    let mut c = u32x16::from_slice(simd, &state[2]);
    let mut d = u32x16::from_slice(simd, &state[3]);
    macro_rules! round {
        ($steps:expr, [$($shift:literal),*], |$step:ident| $word:expr, $mix:expr) => {
            for first in $steps.step_by(4) {
                let mut steps = first..;
                $(
                    let $step: usize = steps.next().unwrap_or_default();
                    let sum = a + u32x16::from_slice(simd, &words[$word % 16]) + SINES[$step] + $mix;
                    (a, d, c, b) = (d, c, b, b + (sum << $shift | sum >> (32 - $shift)));
                )*
            }
        };
    }
    round!(0..16, [7, 12, 17, 22], |step| step, d ^ (b & (c ^ d)));
    round!(16..32, [5, 9, 14, 20], |step| 5 * step + 1, c ^ (d & (b ^ c)));
    round!(32..48, [4, 11, 16, 23], |step| 3 * step + 5, b ^ c ^ d);
    round!(48..64, [6, 10, 15, 21], |step| 7 * step, c ^ (b | !d));
    for (column, sum) in state.iter_mut().zip([a, b, c, d]) {
        (u32x16::from_slice(simd, column) + sum).store_slice(column);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn assert_equals_plain_md5(names: &[Vec<u8>]) {
        let expected: Vec<Guid> = names.iter().map(|name| Guid::of(name)).collect();
        for level in [Level::new(), Level::baseline()] {
            let mut guids = vec![Guid(0); names.len()];
            fill_on(level, &mut guids, &|index| &names[index]);
            assert_eq!(guids, expected);
        }
    }

    #[test]
    fn every_length_around_the_padding_boundaries() {
        let names: Vec<Vec<u8>> = (0..=200).map(|length| (0..length).collect()).collect();
        assert_equals_plain_md5(&names);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(32))]
        #[test]
        fn batches_equal_plain_md5(names in vec(vec(any::<u8>(), 0..300), 0..50)) {
            assert_equals_plain_md5(&names);
        }
    }
}
