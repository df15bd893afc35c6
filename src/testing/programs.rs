//! Random instrumented programs and the raw files of their runs, for unit and integration tests.
//!
//! The layout is spelled out here a second time, so that a slip in the version tables shows.

use fastrand::Rng;

pub const IR: u64 = 1 << 56;
pub const SINGLE_BYTE: u64 = 1 << 60;

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub hash: u64,
    pub counters: usize,
    pub bitmap: usize,
    /// Indirect calls and memory operations.
    pub sites: [usize; 2],
    pub is_address_taken: bool,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub version: u64,
    pub flags: u64,
    pub is_big_endian: bool,
    pub pointer_size: usize,
    pub functions: Vec<Function>,
}

/// One function's data in one run. Call targets are positions in `Program::functions`; any other
/// number is a target that is not instrumented.
#[derive(Clone, Debug)]
pub struct Counts {
    pub counters: Vec<u64>,
    pub bitmap: Vec<u8>,
    pub sites: [Vec<Vec<(u64, u64)>>; 2],
}

pub fn guid(name: &str) -> u64 {
    u128::from_le_bytes(md5::compute(name).0) as u64
}

impl Program {
    /// Programs draw on one small stock of functions, so they share some, and a few disagree on
    /// their counters.
    pub fn random(rng: &mut Rng, version: u64, flags: u64) -> Program {
        let function = |rng: &mut Rng| {
            let (number, hash) = (rng.usize(..12), rng.u64(1..3));
            Function {
                name: format!("src/a.c{}f{number}", if version >= 9 { ';' } else { ':' }),
                hash,
                counters: 1 + number % 4 + usize::from(rng.u8(..16) == 0),
                bitmap: if version >= 9 { number % 3 } else { 0 },
                sites: [number % 3, number % 2],
                is_address_taken: number % 4 != 0,
            }
        };
        Program {
            version,
            flags,
            is_big_endian: rng.u8(..4) == 0,
            pointer_size: if rng.u8(..4) == 0 { 4 } else { 8 },
            functions: (0..rng.usize(1..10)).map(|_| function(rng)).collect(),
        }
    }

    pub fn random_counts(&self, rng: &mut Rng, max_count: u64) -> Vec<Counts> {
        let site = |rng: &mut Rng| {
            let choices = self.functions.len() as u64 + 3;
            let first = rng.u64(..choices);
            let values = first..first + rng.u64(..=3);
            values.map(|value| (value % choices, rng.u64(1..=max_count))).collect()
        };
        let counts = |function: &Function| Counts {
            counters: (0..function.counters)
                .map(|_| rng.u64(..=max_count) * rng.u64(..2))
                .collect(),
            bitmap: (0..function.bitmap).map(|_| 1 << rng.u8(..8)).collect(),
            sites: function.sites.map(|sites| (0..sites).map(|_| site(rng)).collect()),
        };
        self.functions.iter().map(counts).collect()
    }

    /// A run at a random address. Now and then its functions do not keep their distances.
    pub fn random_run(&self, rng: &mut Rng, max_count: u64) -> Vec<u8> {
        let spacing = if rng.u8(..5) == 0 { 32 } else { 16 };
        self.raw(&self.random_counts(rng, max_count), 0x1000 * rng.u64(1..1000), spacing)
    }

    pub fn raw(&self, counts: &[Counts], base: u64, spacing: u64) -> Vec<u8> {
        let section = || Section { bytes: Vec::new(), is_big_endian: self.is_big_endian };
        let [mut records, mut counters, mut bitmaps, mut values, mut file] =
            [(); 5].map(|()| section());
        let (version, pointer) = (self.version, self.pointer_size);
        let counters_delta = if version >= 8 {
            0x10_0000u64.wrapping_neg() & u64::MAX >> (64 - 8 * pointer)
        } else {
            base + 0x10_0000
        };
        let address = |function: u64| base + spacing * function;
        for ((function, counts), number) in self.functions.iter().zip(counts).zip(0..) {
            let from = if version >= 8 { records.len() } else { 0 };
            records.put(8, [guid(&function.name), function.hash]);
            records.put(pointer, [counters_delta.wrapping_add(counters.len()).wrapping_sub(from)]);
            records.put(pointer, (version >= 11).then_some(0));
            records.put(
                pointer,
                (version >= 9)
                    .then(|| counters_delta.wrapping_add(bitmaps.len()).wrapping_sub(from)),
            );
            records.put(pointer, [address(number) * u64::from(function.is_address_taken), base]);
            records.put(4, [function.counters as u64]);
            records.put(2, function.sites.map(|sites| sites as u64));
            records.put(4, (version >= 10).then_some(0));
            records.put(4, (version >= 9).then_some(function.bitmap as u64));
            records.pad();
            match self.flags & SINGLE_BYTE {
                0 => counters.put(8, counts.counters.iter().copied()),
                _ => counters.put(1, counts.counters.iter().map(|&count| u64::from(count == 0))),
            }
            bitmaps.bytes.extend(&counts.bitmap);
            let mut block = section();
            let kinds: Vec<_> =
                (0..).zip(&counts.sites).filter(|(_, sites)| !sites.is_empty()).collect();
            for &(kind, sites) in &kinds {
                block.put(4, [kind, sites.len() as u64]);
                block.put(1, sites.iter().map(|site| site.len() as u64));
                block.pad();
                for &(value, count) in sites.iter().flatten() {
                    block.put(8, [if kind == 0 { address(value) } else { value }, count]);
                }
            }
            if !kinds.is_empty() {
                values.put(4, [8 + block.len(), kinds.len() as u64]);
                values.bytes.extend(block.bytes);
            }
        }
        let plain = self
            .functions
            .iter()
            .map(|function| &function.name[..])
            .collect::<Vec<_>>()
            .join("\x01");
        let mut names = Vec::new();
        leb128::write::unsigned(&mut names, plain.len() as u64).unwrap();
        names.extend([&[0], plain.as_bytes()].concat());

        let padding = |section: &Section| section.len().wrapping_neg() % 8;
        let counter_count = self.functions.iter().map(|function| function.counters as u64).sum();
        let magic = if pointer == 8 { 0xff6c_7072_6f66_7281 } else { 0xff6c_7072_6f66_5281 };
        #[rustfmt::skip]
        let header = [
            (4, magic), (4, version | self.flags), (7, 0), (4, self.functions.len() as u64), (5, 0),
            (4, counter_count), (5, padding(&counters)), (9, bitmaps.len()), (9, padding(&bitmaps)),
            (11, 0), (11, 0), (11, 0), (4, names.len() as u64), (4, counters_delta), (9, counters_delta), (4, 0),
            (10, 0), (10, 0), (4, if version >= 10 { 2 } else { 1 }),
        ];
        file.put(
            8,
            header.into_iter().filter(|&(since, _)| version >= since).map(|(_, field)| field),
        );
        for part in [records.bytes, counters.bytes, bitmaps.bytes, names, values.bytes] {
            file.bytes.extend(part);
            file.pad();
        }
        file.bytes
    }
}

struct Section {
    bytes: Vec<u8>,
    is_big_endian: bool,
}

impl Section {
    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn put(&mut self, size: usize, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            match self.is_big_endian {
                true => self.bytes.extend(&number.to_be_bytes()[8 - size..]),
                false => self.bytes.extend(&number.to_le_bytes()[..size]),
            }
        }
    }

    fn pad(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
    }
}
