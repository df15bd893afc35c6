//! How alike two instrumentation profiles are.
//!
//! Each count is taken as a share of its profile's total, and the overlap is the sum of the
//! smaller shares. Sums run in llvm-profdata's order, so that they round as its do.

use std::cmp::Reverse;
use std::io::{Read, Seek};
use std::ops::{AddAssign, Index, IndexMut};

use hashbrown::{HashMap, HashSet};
use memchr::memmem::Finder;

use crate::base::limits::Limits;
use crate::base::parallel;
use crate::instr::format::indexed;
use crate::instr::model::{
    FunctionHash, Profile, Pseudo, Record, RecordData, ValueCount, ValueKind,
};
use crate::instr::version::Flags;
use crate::names::{Guid, NameId};

/// The overlap of two programs, or of two records of one function.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OverlapSums {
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

/// Which of an IR profile's two kinds of record are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub(crate) is_context_sensitive: bool,
}

impl Scope {
    fn includes(self, flags: Flags, record: &RecordData<'_>) -> bool {
        !flags.has(Flags::IR) || record.hash.is_context_sensitive() == self.is_context_sensitive
    }

    pub(crate) fn totals(self, profile: &Profile) -> Figures {
        let mut totals = Figures::default();
        let records = profile.contents.records.iter();
        records.filter(|record| self.includes(profile.flags(), record)).for_each(|record| {
            totals += Figures::sums_of(&record);
        });
        totals
    }
}

/// Compares `test` with `base`, in neither of which a record may repeat. `detail` gets the comparison of
/// each function that both have and that `wants_detail`.
fn compare<E>(
    (base, base_totals): (&Profile, Figures),
    (test, test_totals): (&Profile, Figures),
    scope: Scope,
    wants_detail: impl Fn(&Record<'_>) -> bool,
    mut detail: impl FnMut(&Record<'_>, &OverlapSums) -> Result<(), E>,
) -> Result<OverlapSums, E> {
    let mut program =
        OverlapSums { base: base_totals, test: test_totals, ..OverlapSums::default() };
    let mut scorer = Scorer::default();
    let counterparts = Counterparts::find(base, test);
    for (record, counterpart) in test.records().zip(counterparts) {
        if !scope.includes(test.flags(), &record.data) {
            continue;
        }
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
        let Some(other) = other.filter(|other| have_like_counters_and_sites(other, &record.data))
        else {
            program.mismatched.add(sums, test_totals);
            continue;
        };
        scorer.add(&other, &record.data, &mut program);
        program.shared.members += 1;
        if wants_detail(&record) {
            let mut function = OverlapSums {
                base: Figures::sums_of(&other),
                test: sums,
                ..OverlapSums::default()
            };
            scorer.add(&other, &record.data, &mut function);
            function.shared.members = record.counters().len();
            detail(&record, &function)?;
        }
    }
    Ok(program)
}

/// A pseudo count is none.
fn counts<'a>(record: &RecordData<'a>) -> &'a [u64] {
    if Pseudo::of(record.counters).is_some() { &[] } else { record.counters }
}

fn have_like_counters_and_sites(a: &RecordData<'_>, b: &RecordData<'_>) -> bool {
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
    /// Adds what two records share to `overlap`.
    fn add(&mut self, base: &RecordData<'_>, test: &RecordData<'_>, overlap: &mut OverlapSums) {
        let OverlapSums { base: base_totals, test: test_totals, shared, .. } = overlap;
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
        let counters = counts(base).iter().copied().zip(counts(test).iter().copied());
        shared.shares[Measure::Edges] += counters.fold(0.0, scorer(Measure::Edges));
    }

    /// The counts of the values that both sites saw. Unknown targets repeat, and pair by size.
    fn pair_off(
        &mut self,
        base: &[ValueCount],
        test: &[ValueCount],
    ) -> impl Iterator<Item = (u64, u64)> {
        base.clone_into(&mut self.base);
        test.clone_into(&mut self.test);
        self.base.sort_unstable_by_key(|entry| (entry.value, Reverse(entry.count)));
        self.test.sort_unstable_by_key(|entry| (entry.value, Reverse(entry.count)));
        let mut base = self.base.iter().peekable();
        self.test.iter().filter_map(move |test| {
            while base.next_if(|base| base.value < test.value).is_some() {}
            base.next_if(|base| base.value == test.value).map(|base| (base.count, test.count))
        })
    }
}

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
    #[inline]
    fn sums_of(record: &RecordData<'_>) -> Figures {
        let mut sums = Figures::default();
        sums[Measure::Edges] = sum(counts(record).iter().copied());
        for kind in record.kinds() {
            let counts = record.sites(kind).flatten().map(|entry| entry.count);
            sums[Measure::Values(kind)] = sum(counts);
        }
        sums
    }
}

#[inline]
fn sum(counts: impl Iterator<Item = u64>) -> f64 {
    let sum: u128 = counts.map(u128::from).sum();
    // Converting the narrower type is far quicker.
    u64::try_from(sum).map_or_else(|_| sum as f64, |sum| sum as f64)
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

/// Names whose lookups wait for memory together.
const BATCH: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Counterpart {
    None,
    OtherHash,
    Row(u32),
}

struct Counterparts<'p> {
    base: &'p Profile,
    /// By name. Few names have a second record.
    first_rows: Vec<Option<u32>>,
    other_rows: HashMap<(NameId, FunctionHash, usize), u32>,
}

impl Counterparts<'_> {
    /// What `base` has for each record of `test`.
    fn find(base: &Profile, test: &Profile) -> impl Iterator<Item = Counterpart> {
        let mut index = Counterparts {
            base,
            first_rows: vec![None; base.names.len()],
            other_rows: HashMap::new(),
        };
        for row in 0..base.contents.records.len() {
            let (name, hash) = base.contents.records.key(row);
            match &mut index.first_rows[name.index()] {
                first @ None => *first = Some(row as u32),
                Some(_) => {
                    let counters = base.contents.records.get(row).counters.len();
                    index.other_rows.entry((name, hash, counters)).or_insert(row as u32);
                }
            }
        }
        let records = &test.contents.records;
        let find_batch = |start: usize| {
            let batch = (start..records.len().min(start + BATCH)).map(|row| records.get(row));
            let names =
                batch.clone().map(|it| (test.names.guid(it.name), test.names.bytes(it.name)));
            let names = base.names.find_each(&names.collect::<Vec<_>>());
            batch.zip(names).map(|(record, name)| index.get(name, &record)).collect::<Vec<_>>()
        };
        parallel::map((0..records.len()).step_by(BATCH).collect(), find_batch).into_iter().flatten()
    }

    fn get(&self, name: Option<NameId>, record: &RecordData<'_>) -> Counterpart {
        let Some((name, first)) =
            name.and_then(|name| Some((name, self.first_rows[name.index()]?)))
        else {
            return Counterpart::None;
        };
        let (hash, counters) = (record.hash, record.counters.len());
        let candidate = self.base.contents.records.get(first as usize);
        if (candidate.hash, candidate.counters.len()) == (hash, counters) {
            return Counterpart::Row(first);
        }
        self.other_rows
            .get(&(name, hash, counters))
            .map_or(Counterpart::OtherHash, |&row| Counterpart::Row(row))
    }
}

/// Two indexed files, read without the functions that never ran. Those are most of a large program.
/// They add to the number of functions and to no sum, so only their GUIDs are kept.
pub(crate) struct Skimmed {
    pub(crate) base: Profile,
    pub(crate) test: Profile,
    pub(crate) idle: Idle,
}

/// How many records were left out of the test profile.
#[derive(Clone, Copy, Default)]
pub(crate) struct Idle {
    shared: usize,
    only_in_test: usize,
}

impl Idle {
    fn add_to(self, program: &mut OverlapSums) {
        program.shared.members += self.shared;
        program.only_in_test.members += self.only_in_test;
    }
}

fn has_counts(record: RecordData<'_>) -> bool {
    record.has_extra() || record.counters.iter().any(|&count| count != 0)
}

impl Skimmed {
    /// `None` unless both are sound indexed files.
    pub(crate) fn read<F: Read + Seek + Send>(
        base: F,
        test: F,
        scope: Scope,
        limits: &Limits,
    ) -> Option<Skimmed> {
        let (test, idle) = indexed::skim(test, limits, |flags, records, guids| {
            let rows = (0..records.len()).filter(|&row| scope.includes(flags, &records.get(row)));
            let (ran, idle): (Vec<_>, Vec<_>) = rows.partition(|&row| has_counts(records.get(row)));
            (idle.into_iter().map(|row| guids[row]).collect::<Vec<_>>(), ran)
        })?;
        let in_test: HashSet<Guid> = test.names.iter().map(|name| name.guid()).collect();
        let (base, known) = indexed::skim(base, limits, |_, records, guids| {
            let matters =
                |&row: &usize| has_counts(records.get(row)) || in_test.contains(&guids[row]);
            (guids.to_vec(), (0..records.len()).filter(matters).collect())
        })?;

        let sorted = |pieces: Vec<Vec<Guid>>| {
            let mut guids = pieces.concat();
            guids.sort_unstable();
            guids
        };
        let (idle, known) = parallel::join(|| sorted(idle), || sorted(known));
        let mut known = known.into_iter().peekable();
        let is_known = |&&guid: &&Guid| {
            while known.next_if(|&other| other < guid).is_some() {}
            known.peek() == Some(&guid)
        };
        let shared = idle.iter().filter(is_known).count();
        Some(Skimmed { base, test, idle: Idle { shared, only_in_test: idle.len() - shared } })
    }
}

/// Whether a function has several records that a merge would sum.
pub(crate) fn has_repeats(profile: &Profile) -> bool {
    let mut seen = HashSet::with_capacity(profile.contents.records.len());
    profile.contents.records.iter().any(|it| !seen.insert((it.name, it.hash, it.counters.len())))
}

/// A profile beside the sums of its counts.
pub(crate) type Totalled = (Profile, Figures);

/// Two profiles that are ready to be compared. No record repeats in either.
pub(crate) struct Operands {
    pub(crate) base: Totalled,
    pub(crate) test: Totalled,
    pub(crate) idle: Idle,
    pub(crate) scope: Scope,
}

/// Which functions get figures of their own.
pub(crate) struct Details<'a> {
    pub(crate) name_part: Option<&'a [u8]>,
    /// A function qualifies if its largest count in the test profile reaches this.
    pub(crate) min_count: Option<u64>,
}

impl Operands {
    /// `detail` gets the sums of each function that both profiles have and that `details` picks.
    pub(crate) fn compare<E>(
        &self,
        details: &Details<'_>,
        detail: impl FnMut(&Record<'_>, &OverlapSums) -> Result<(), E>,
    ) -> Result<OverlapSums, E> {
        let name_part = details.name_part.map(Finder::new);
        let min_count = details.min_count.unwrap_or(u64::MAX);
        let wants_detail = |record: &Record<'_>| {
            record.counters().iter().any(|&count| count >= min_count)
                || name_part.as_ref().is_some_and(|part| part.find(record.name().bytes()).is_some())
        };
        let [base, test] = [&self.base, &self.test].map(|(profile, totals)| (profile, *totals));
        let mut overlap = compare(base, test, self.scope, wants_detail, detail)?;
        self.idle.add_to(&mut overlap);
        Ok(overlap)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use fastrand::Rng;

    use super::*;
    use crate::WriteOptions;
    use crate::instr::format;

    fn random_file(rng: &mut Rng) -> Vec<u8> {
        let mut text = String::from(":ir\n:csir\n");
        for (name, hash) in (0..30).flat_map(|name| [(name, 1), (name, 2), (name, 1u64 << 60)]) {
            let (counters, count) =
                (rng.choice([1, 2, 2, 2]).unwrap(), rng.u64(..2) * rng.u64(..99));
            if rng.bool() {
                text += &format!(
                    "f{name}\n{hash}\n{counters}\n{}\n",
                    format!("{count}\n").repeat(counters)
                );
            }
        }
        let mut file = Vec::new();
        Profile::parse(text.as_bytes())
            .unwrap()
            .write(&mut file, &WriteOptions::indexed())
            .unwrap();
        file
    }

    fn report(base: &Profile, test: &Profile, idle: Idle) -> String {
        let scope = Scope { is_context_sensitive: false };
        let mut functions = Vec::new();
        let note = |record: &crate::Record<'_>, overlap: &OverlapSums| {
            functions.push(format!("{record:?} {overlap:?}"));
            Ok::<(), ()>(())
        };
        let [base, test] = [base, test].map(|profile| (profile, scope.totals(profile)));
        let mut overlap = compare(base, test, scope, |_| true, note).unwrap();
        idle.add_to(&mut overlap);
        format!("{functions:?} {overlap:?}")
    }

    #[test]
    fn gives_the_report_of_the_whole_files() {
        let (rng, limits) = (&mut Rng::with_seed(1), Limits::default());
        for _ in 0..200 {
            let files = [random_file(rng), random_file(rng)];
            let [base, test] = files.each_ref().map(|file| format::read(file, &limits).unwrap());
            let [base_file, test_file] = files.each_ref().map(Cursor::new);
            let skimmed =
                Skimmed::read(base_file, test_file, Scope { is_context_sensitive: false }, &limits)
                    .unwrap();
            assert_eq!(
                report(&skimmed.base, &skimmed.test, skimmed.idle),
                report(&base, &test, Idle::default())
            );
        }
    }
}
