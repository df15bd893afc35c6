//! Two indexed files, read without the functions that never ran.
//!
//! Those are most of a large program. They count towards the number of functions and towards no sum,
//! so their GUIDs are all that is kept of them.

use std::io::{Read, Seek};

use hashbrown::HashSet;

use super::Comparison;
use crate::format::indexed;
use crate::guid::Guid;
use crate::limits::Limits;
use crate::parallel;
use crate::profile::{Profile, RecordData};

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
    pub(crate) fn add_to(self, program: &mut Comparison) {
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
        limits: &Limits,
    ) -> Option<Skimmed> {
        let (test, idle) = indexed::skim(test, limits, |_, records, guids| {
            let (ran, idle): (Vec<_>, Vec<_>) =
                (0..records.len()).partition(|&row| has_counts(records.get(row)));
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

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use fastrand::Rng;

    use super::super::{Scope, compare};
    use super::*;
    use crate::{WriteOptions, format};

    fn random_file(rng: &mut Rng) -> Vec<u8> {
        let mut text = String::from(":ir\n");
        for (name, hash) in (0..30).flat_map(|name| [(name, 1), (name, 2)]) {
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
        let note = |record: &crate::Record<'_>, comparison: &Comparison| {
            functions.push(format!("{record:?} {comparison:?}"));
            Ok::<(), ()>(())
        };
        let [base, test] = [base, test].map(|profile| (profile, scope.totals(profile)));
        let mut overlap = compare(base, test, scope, |_| true, note).unwrap();
        idle.add_to(&mut overlap.program);
        format!("{functions:?} {:?}", overlap.program)
    }

    #[test]
    fn gives_the_report_of_the_whole_files() {
        let (rng, limits) = (&mut Rng::with_seed(1), Limits::default());
        for _ in 0..200 {
            let files = [random_file(rng), random_file(rng)];
            let [base, test] = files.each_ref().map(|file| format::read(file, &limits).unwrap());
            let [base_file, test_file] = files.each_ref().map(Cursor::new);
            let skimmed = Skimmed::read(base_file, test_file, &limits).unwrap();
            assert_eq!(
                report(&skimmed.base, &skimmed.test, skimmed.idle),
                report(&base, &test, Idle::default())
            );
        }
    }
}
