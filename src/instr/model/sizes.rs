//! The sizes of a record's parts. Records of one name and hash add up part by part where these agree.

use std::cmp::{Ordering, Reverse};
use std::iter::{empty, repeat_n};

use super::records::{Pseudo, RecordData, Records, ValueKind};
use crate::base::error::Result;
use crate::names::NameId;

/// What a record may have besides counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Bitmap,
    Uniformity,
    DivergentCounts,
    Sites(ValueKind),
}

impl Part {
    pub(crate) const ALL: [Part; 6] = [
        Part::Bitmap,
        Part::Uniformity,
        Part::DivergentCounts,
        Part::Sites(ValueKind::CallTarget),
        Part::Sites(ValueKind::MemorySize),
        Part::Sites(ValueKind::Vtable),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Sizes {
    pub(crate) counters: usize,
    /// In the order of `Part::ALL`.
    pub(crate) parts: [usize; Part::ALL.len()],
}

impl RecordData<'_> {
    #[inline(always)]
    pub(crate) fn size_of(&self, part: Part) -> usize {
        match part {
            Part::Bitmap => self.bitmap().len(),
            Part::Uniformity => self.uniformity().len(),
            Part::DivergentCounts => self.divergent_counts().len(),
            Part::Sites(kind) => self.site_ids(kind).len(),
        }
    }

    #[inline]
    pub(crate) fn sizes(&self) -> Sizes {
        Sizes { counters: self.counters.len(), parts: Part::ALL.map(|part| self.size_of(part)) }
    }

    /// The order of one name's records: by hash, and then the hottest first, since LLVM's tools
    /// take the first with the hash that they look for.
    pub(crate) fn precedence(&self, other: &RecordData<'_>) -> Ordering {
        let rank = |record: &RecordData<'_>| {
            let counts = if Pseudo::of(record.counters).is_none() { record.counters } else { &[] };
            let total: u128 = counts.iter().map(|&count| u128::from(count)).sum();
            (Reverse(total), Reverse(record.sizes()))
        };
        self.hash.cmp(&other.hash).then_with(|| rank(self).cmp(&rank(other)))
    }
}

impl Records {
    /// Gives the record that was started last a part that changes nothing when it is added.
    pub(crate) fn attach_blank(&mut self, part: Part, size: usize) -> Result<()> {
        match part {
            Part::Bitmap => self.attach_bitmap(repeat_n(0, size)),
            Part::Uniformity => self.attach_uniformity(&vec![0xff; size]),
            Part::DivergentCounts => self.attach_divergent_counts(&vec![0; size]),
            Part::Sites(kind) => (0..size).try_for_each(|_| self.attach_site(kind, empty())),
        }
    }

    /// Gives the record that was started last a part of `record`.
    #[inline(always)]
    pub(crate) fn attach_copy(&mut self, part: Part, record: RecordData<'_>) -> Result<()> {
        match part {
            Part::Bitmap => self.attach_bitmap(record.bitmap().iter().copied()),
            Part::Uniformity => self.attach_uniformity(record.uniformity()),
            Part::DivergentCounts => self.attach_divergent_counts(record.divergent_counts()),
            Part::Sites(kind) => {
                record.sites(kind).try_for_each(|site| self.attach_site(kind, site.iter().copied()))
            }
        }
    }

    /// Appends a record of another store under `name`.
    #[inline]
    pub(crate) fn push_copy(&mut self, name: NameId, record: RecordData<'_>) -> Result<()> {
        self.push(name, record.hash, record.counters.iter().copied())?;
        if record.has_extra() {
            Part::ALL.into_iter().try_for_each(|part| self.attach_copy(part, record))?;
        }
        Ok(())
    }
}
