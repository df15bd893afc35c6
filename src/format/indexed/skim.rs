//! Going over a large indexed file in parallel pieces, keeping only a few of its records.

use std::io::{Read, Seek};
use std::sync::Mutex;

use super::pieces::{BEST_PIECE, Table};
use crate::guid::Guid;
use crate::limits::Limits;
use crate::names::{NameId, NamePool};
use crate::parallel::{self, Unpoisoned};
use crate::profile::{Flags, Order, Profile, Records};

/// Gives `choose` the nameless records of each piece, and their GUIDs. It returns what it learnt,
/// and which rows are to be in the profile, ascending. Only those rows' names are checked against
/// their GUIDs.
///
/// `None` if this is not a sound indexed file; `format::read` can then say why.
pub(crate) fn skim<T: Send>(
    mut file: impl Read + Seek + Send,
    limits: &Limits,
    choose: impl Fn(Flags, &Records, &[Guid]) -> (T, Vec<usize>) + Sync,
) -> Option<(Profile, Vec<T>)> {
    let (table, mut contents) = Table::of(&mut file, limits)?;
    let cut = table.cut(&mut file, BEST_PIECE)?;
    let (file, pool) = (Mutex::new(file), NamePool::default());
    let pieces = parallel::map((0..cut.count()).collect(), |number| {
        let mut buffer = Vec::new();
        let piece = cut.read(&mut *file.lock().unpoisoned(), number, &mut buffer)?;
        let (mut records, mut names) = (Records::default(), Vec::new());
        records.reserve(piece.bytes.len() / 64, piece.bytes.len() / 8).ok()?;
        let mut items = 0;
        piece.walk(|item| {
            piece.decode(&item, &mut records)?;
            items += 1;
            names.resize(records.len(), (item.guid, item.name()));
            Some(())
        })?;
        let (learnt, rows) =
            choose(contents.flags, &records, &names.iter().map(|name| name.0).collect::<Vec<_>>());
        let chosen: Vec<_> = rows.iter().map(|&row| names[row]).collect();
        let guids = Guid::of_each(&chosen.iter().map(|name| name.1).collect::<Vec<_>>());
        let mut kept = Records::default();
        for (&row, guid) in rows.iter().zip(guids) {
            kept.push_copy(NameId::PENDING, records.get(row))
                .ok()
                .filter(|()| guid == names[row].0)?;
        }
        Some((items, learnt, kept, pool.intern_all(&chosen).ok()?))
    });

    let (mut found, mut all_learnt) = (0, Vec::new());
    for piece in pieces {
        let (items, learnt, kept, names) = piece?;
        found += items;
        all_learnt.push(learnt);
        for (record, name) in kept.iter().zip(names) {
            contents.records.push_copy(name.id, record).ok()?;
        }
    }
    let profile = Profile { names: pool.into_table(), contents, order: Order::OfFile };
    (found == cut.table.items).then_some((profile, all_learnt))
}

#[cfg(test)]
mod tests {
    use std::io;

    use fastrand::Rng;

    use super::*;
    use crate::testing::programs::{IR, Program};
    use crate::{WriteOptions, format};

    fn listing(profile: &Profile) -> String {
        format!("{:?}", profile.records().collect::<Vec<_>>())
    }

    #[test]
    fn keeping_every_row_gives_what_the_plain_reader_does() {
        let (rng, limits) = (&mut Rng::with_seed(1), Limits::default());
        let keep_all = |_, records: &Records, _: &[Guid]| ((), (0..records.len()).collect());
        for case in 0..2000 {
            let profile = Profile::parse(&Program::random(rng, 10, IR).random_run(rng, 9)).unwrap();
            let mut file = Vec::new();
            profile.write(&mut file, &WriteOptions::indexed()).unwrap();
            let at = rng.usize(..file.len());
            match case % 3 {
                0 => {}
                1 => file[at] ^= 1 << rng.u8(..8),
                _ => file.truncate(at),
            }
            match skim(io::Cursor::new(&file), &limits, keep_all) {
                Some((skimmed, _)) => {
                    assert_eq!(listing(&skimmed), listing(&format::read(&file, &limits).unwrap()));
                }
                None => assert_ne!(case % 3, 0, "a sound file was refused"),
            }
        }
    }
}
