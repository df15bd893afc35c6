//! A number for the counters and one for each kind of value site.

use std::ops::{AddAssign, Index, IndexMut};

use crate::profile::{RecordData, ValueKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Edges,
    Values(ValueKind),
}

impl Measure {
    pub(crate) const ALL: [Measure; 4] = [
        Measure::Edges,
        Measure::Values(ValueKind::CallTarget),
        Measure::Values(ValueKind::MemorySize),
        Measure::Values(ValueKind::Vtable),
    ];

    fn position(self) -> usize {
        match self {
            Measure::Edges => 0,
            Measure::Values(kind) => 1 + kind as usize,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Figures([f64; Measure::ALL.len()]);

impl Figures {
    /// A record's sums wrap, as llvm-profdata's do. Only pseudo counts come near that.
    #[inline]
    pub(super) fn sums_of(record: &RecordData<'_>) -> Figures {
        let mut sums = Figures::default();
        sums[Measure::Edges] = record.counters.iter().copied().fold(0, u64::wrapping_add) as f64;
        for kind in record.kinds() {
            let counts = record.sites(kind).flatten().map(|entry| entry.count);
            sums[Measure::Values(kind)] = counts.fold(0, u64::wrapping_add) as f64;
        }
        sums
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Figures) {
        self.0.iter_mut().zip(other.0).for_each(|(total, figure)| *total += figure);
    }
}

impl Index<Measure> for Figures {
    type Output = f64;

    fn index(&self, measure: Measure) -> &f64 {
        &self.0[measure.position()]
    }
}

impl IndexMut<Measure> for Figures {
    fn index_mut(&mut self, measure: Measure) -> &mut f64 {
        &mut self.0[measure.position()]
    }
}
