//! The distribution of counts, from which compilers decide what is hot.

use super::records::Pseudo;
use crate::base::parallel;

/// Shares of the total count, in parts per million.
pub(crate) const DEFAULT_CUTOFFS: [u32; 16] = [
    10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000,
    950_000, 990_000, 999_000, 999_900, 999_990, 999_999,
];
/// The cutoff whose minimum count is the threshold for "hot".
pub(crate) const HOT_CUTOFF: u32 = 990_000;

/// The largest counters of a profile that together reach some share of its total count.
///
/// ```
/// let summary = pgokit::Profile::parse(b":ir\nf\n1\n3\n60\n30\n10\n")?.summary();
/// let cutoff = summary.cutoffs().iter().find(|it| it.parts_per_million() == 900_000).unwrap();
/// assert_eq!((cutoff.counters(), cutoff.min_count()), (2, 30));
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cutoff {
    pub(crate) cutoff: u64,
    pub(crate) min_count: u64,
    pub(crate) counters: u64,
}

impl Cutoff {
    /// The share of the total count.
    pub fn parts_per_million(&self) -> u64 {
        self.cutoff
    }

    /// The least count among those counters.
    pub fn min_count(&self) -> u64 {
        self.min_count
    }

    /// How many counters it takes.
    pub fn counters(&self) -> u64 {
        self.counters
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    pub(crate) records: u64,
    pub(crate) counters: u64,
    pub(crate) max_first_count: u64,
    pub(crate) max_count: u64,
    pub(crate) max_internal_count: u64,
    pub(crate) total_count: u64,
    pub(crate) cutoffs: Vec<Cutoff>,
}

impl Summary {
    /// The summary of records given by their counters.
    pub(crate) fn of<'a>(records: impl Iterator<Item = &'a [u64]>, cutoffs: &[u32]) -> Summary {
        let mut builder = SummaryBuilder::default();
        for counters in records {
            builder.add(counters);
        }
        builder.finish(cutoffs)
    }
}

/// Counts below this are tallied rather than sorted. One more slot takes all others.
const TALLIED: usize = (1 << 12) - 1;

pub(crate) struct SummaryBuilder {
    summary: Summary,
    tally: Vec<u64>,
    /// The other counts, and then spare room.
    large: Vec<u64>,
    large_count: usize,
}

impl Default for SummaryBuilder {
    fn default() -> SummaryBuilder {
        SummaryBuilder {
            summary: Summary::default(),
            tally: vec![0; TALLIED + 1],
            large: Vec::new(),
            large_count: 0,
        }
    }
}

impl SummaryBuilder {
    /// Returns the largest of the counts. A pseudo count is none.
    #[inline]
    pub(crate) fn add(&mut self, counters: &[u64]) -> u64 {
        let (Some((&first, internal)), None) = (counters.split_first(), Pseudo::of(counters))
        else {
            return 0;
        };
        let summary = &mut self.summary;
        summary.records += 1;
        summary.counters += counters.len() as u64;
        if counters.iter().fold(0, |bits, count| bits | count) == 0 {
            return 0;
        }
        // Whether a count is large cannot be predicted, so each is stored as if it were.
        let (mut end, mut max_internal) = (self.large_count, 0);
        if self.large.len() < end + counters.len() {
            self.large.resize(end + counters.len() + 64, 0);
        }
        let mut note = |count: u64| {
            summary.total_count = summary.total_count.wrapping_add(count);
            self.tally[count.min(TALLIED as u64) as usize] += 1;
            self.large[end] = count;
            end += usize::from(count >= TALLIED as u64);
        };
        note(first);
        for &count in internal {
            note(count);
            max_internal = max_internal.max(count);
        }
        self.large_count = end;
        summary.max_first_count = summary.max_first_count.max(first);
        summary.max_internal_count = summary.max_internal_count.max(max_internal);
        first.max(max_internal)
    }

    pub(crate) fn absorb(&mut self, other: SummaryBuilder) {
        let (sum, part) = (&mut self.summary, other.summary);
        sum.records += part.records;
        sum.counters += part.counters;
        sum.max_first_count = sum.max_first_count.max(part.max_first_count);
        sum.max_internal_count = sum.max_internal_count.max(part.max_internal_count);
        sum.total_count = sum.total_count.wrapping_add(part.total_count);
        self.tally.iter_mut().zip(other.tally).for_each(|(sum, part)| *sum += part);
        self.large.truncate(self.large_count);
        self.large.extend(&other.large[..other.large_count]);
        self.large_count = self.large.len();
    }

    pub(crate) fn finish(mut self, cutoffs: &[u32]) -> Summary {
        let mut summary = self.summary;
        summary.max_count = summary.max_first_count.max(summary.max_internal_count);
        if cutoffs.is_empty() {
            return summary;
        }
        self.large.truncate(self.large_count);
        parallel::sort_by_key(&mut self.large, |&count| count);
        let large = self.large.chunk_by(u64::eq).map(|equal| (equal[0], equal.len() as u64));
        let small = (1..TALLIED).map(|count| (count as u64, self.tally[count]));
        let descending = small.filter(|&(_, times)| times > 0).chain(large).rev();
        summary.cutoffs = cutoff_counts(descending, summary.total_count, cutoffs);
        summary
    }
}

/// `descending` gives each distinct count, largest first, and how many counters have it.
pub(crate) fn cutoff_counts(
    mut descending: impl Iterator<Item = (u64, u64)>,
    total: u64,
    cutoffs: &[u32],
) -> Vec<Cutoff> {
    let mut cutoffs = cutoffs.to_vec();
    cutoffs.sort_unstable();
    let (mut sum, mut min_count, mut counters) = (0u64, 0, 0);
    let reach = |cutoff: u32| {
        let wanted = u128::from(total) * u128::from(cutoff) / 1_000_000;
        while u128::from(sum) < wanted
            && let Some((count, times)) = descending.next()
        {
            sum = sum.wrapping_add(count.wrapping_mul(times));
            min_count = count;
            counters += times;
        }
        Cutoff { cutoff: cutoff.into(), min_count, counters }
    };
    cutoffs.into_iter().map(reach).collect()
}
