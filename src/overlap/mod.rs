//! How alike two instrumentation profiles are.
//!
//! Each count is taken as a share of its profile's total, and the overlap is the sum of the
//! smaller shares. Sums run in llvm-profdata's order, so that they round as its do.

mod counterparts;
mod figures;
mod skimmed;

use std::cmp::Reverse;

use counterparts::{Counterpart, Counterparts};
pub(crate) use figures::{Figures, Measure};
pub(crate) use skimmed::{Idle, Skimmed};

use crate::profile::{Flags, Profile, Record, RecordData, ValueCount, ValueKind};

/// The overlap of two programs, or of two records of one function.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Comparison {
    /// Sums of counts.
    pub(crate) base: Figures,
    pub(crate) test: Figures,
    /// Of functions, or of one function's counters.
    pub(crate) shared: Group,
    /// Functions whose hash, counters or value sites differ.
    pub(crate) mismatched: Group,
    pub(crate) only_in_test: Group,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Group {
    pub(crate) members: usize,
    pub(crate) shares: Figures,
}

impl Group {
    fn add(&mut self, sums: Figures, totals: Figures) {
        self.members += 1;
        for measure in Measure::ALL.into_iter().filter(|&measure| totals[measure] >= 1.0) {
            self.shares[measure] += sums[measure] / totals[measure];
        }
    }
}

/// Which of an IR profile's two kinds of record make up the totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub(crate) is_context_sensitive: bool,
}

impl Scope {
    fn includes(self, profile: &Profile, record: &RecordData<'_>) -> bool {
        !profile.flags().has(Flags::IR)
            || record.hash.is_context_sensitive() == self.is_context_sensitive
    }

    pub(crate) fn totals(self, profile: &Profile) -> Figures {
        let mut totals = Figures::default();
        let records = profile.contents.records.iter();
        records.filter(|record| self.includes(profile, record)).for_each(|record| {
            totals += Figures::sums_of(&record);
        });
        totals
    }
}

pub(crate) struct Overlap {
    pub(crate) program: Comparison,
    /// llvm-profdata also scores the records outside the scope, against totals that lack them.
    /// This is their part of the edge overlap.
    pub(crate) out_of_scope: f64,
}

/// Compares `test` with `base`, in which no record may repeat. `detail` gets the comparison of
/// each function that both have and that `wants_detail`.
pub(crate) fn compare<E>(
    (base, base_totals): (&Profile, Figures),
    (test, test_totals): (&Profile, Figures),
    scope: Scope,
    wants_detail: impl Fn(&Record<'_>) -> bool,
    mut detail: impl FnMut(&Record<'_>, &Comparison) -> Result<(), E>,
) -> Result<Overlap, E> {
    let mut program = Comparison { base: base_totals, test: test_totals, ..Comparison::default() };
    let mut out_of_scope = 0.0;
    let mut scorer = Scorer::default();
    let counterparts = Counterparts::find(base, test);
    for (record, counterpart) in test.records().zip(counterparts) {
        let sums = Figures::sums_of(&record.data);
        let other = match counterpart {
            Counterpart::None => {
                program.only_in_test.add(sums, test_totals);
                continue;
            }
            // A function that never ran agrees with anything.
            _ if sums[Measure::Edges] < 1.0 => {
                program.shared.members += 1;
                continue;
            }
            Counterpart::Row(row) => Some(base.contents.records.get(row as usize)),
            Counterpart::OtherHash => None,
        };
        let Some(other) = other.filter(|other| have_one_shape(other, &record.data)) else {
            program.mismatched.add(sums, test_totals);
            continue;
        };
        let edges = scorer.add(&other, &record.data, &mut program);
        program.shared.members += 1;
        if !scope.includes(test, &record.data) {
            out_of_scope += edges;
        }
        if wants_detail(&record) {
            let mut function =
                Comparison { base: Figures::sums_of(&other), test: sums, ..Comparison::default() };
            scorer.add(&other, &record.data, &mut function);
            function.shared.members = record.counters().len();
            detail(&record, &function)?;
        }
    }
    Ok(Overlap { program, out_of_scope })
}

fn have_one_shape(a: &RecordData<'_>, b: &RecordData<'_>) -> bool {
    a.counters.len() == b.counters.len()
        && ValueKind::ALL.iter().all(|&kind| a.site_ids(kind).len() == b.site_ids(kind).len())
}

/// Room to sort two value sites in.
#[derive(Default)]
struct Scorer {
    base: Vec<ValueCount>,
    test: Vec<ValueCount>,
}

impl Scorer {
    /// Adds what two records share to `comparison`, and returns the part of their counters.
    fn add(
        &mut self,
        base: &RecordData<'_>,
        test: &RecordData<'_>,
        comparison: &mut Comparison,
    ) -> f64 {
        let Comparison { base: base_totals, test: test_totals, shared, .. } = comparison;
        let scorer = |measure: Measure| {
            let totals = (base_totals[measure], test_totals[measure]);
            move |sum: f64, (base, test): (u64, u64)| match totals.0 >= 1.0 && totals.1 >= 1.0 {
                true => sum + (base as f64 / totals.0).min(test as f64 / totals.1),
                false => sum,
            }
        };
        for kind in test.kinds() {
            let measure = Measure::Values(kind);
            for (base, test) in base.sites(kind).zip(test.sites(kind)) {
                shared.shares[measure] += self.pair_off(base, test).fold(0.0, scorer(measure));
            }
        }
        let counters = base.counters.iter().copied().zip(test.counters.iter().copied());
        let edges = counters.fold(0.0, scorer(Measure::Edges));
        shared.shares[Measure::Edges] += edges;
        edges
    }

    /// The counts of the values that both sites saw. Unknown targets repeat, and pair in turn.
    fn pair_off(
        &mut self,
        base: &[ValueCount],
        test: &[ValueCount],
    ) -> impl Iterator<Item = (u64, u64)> {
        base.clone_into(&mut self.base);
        test.clone_into(&mut self.test);
        self.base.sort_unstable_by_key(|entry| (entry.value, Reverse(entry.count)));
        self.test.sort_by_key(|entry| entry.value);
        let mut base = self.base.iter().peekable();
        self.test.iter().filter_map(move |test| {
            while base.next_if(|base| base.value < test.value).is_some() {}
            base.next_if(|base| base.value == test.value).map(|base| (base.count, test.count))
        })
    }
}
