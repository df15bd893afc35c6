//! Going over a large indexed file in parallel pieces, keeping only a few of its records.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Mutex;

use super::MAGIC;
use super::header::Header;
use super::read::{bucket_array, read_records, read_trailers, walk_items};
use crate::bytes::Cursor;
use crate::guid::Guid;
use crate::limits::Limits;
use crate::names::{NameId, NamePool};
use crate::parallel::{self, Unpoisoned};
use crate::profile::{Contents, Flags, Origin, Profile, Records};

/// Few enough for a piece of usual records to stay in the processor's cache.
const BUCKETS_IN_A_PIECE: usize = if cfg!(test) { 2 } else { 4096 };
/// The header and the summaries, as any LLVM writes them, fit in this.
const FRONT: u64 = 4096;

/// Gives `choose` the nameless records of each piece, and their GUIDs. It returns what it learnt, and which rows
/// are to be in the profile, ascending. Only those rows' names are checked against their GUIDs.
///
/// `None` if this is not a sound indexed file; `format::read` can then say why.
pub(crate) fn skim<T: Send>(
    mut file: impl Read + Seek + Send,
    limits: &Limits,
    choose: impl Fn(Flags, &Records, &[Guid]) -> (T, Vec<usize>) + Sync,
) -> Option<(Profile, Vec<T>)> {
    let size = file.seek(SeekFrom::End(0)).ok()?;
    let file = Mutex::new(file);
    let read = |range: Range<u64>| {
        let (mut bytes, mut file) = (Vec::new(), file.lock().unpoisoned());
        let length = range.end.min(size).checked_sub(range.start)?;
        bytes.try_reserve_exact(length.try_into().ok()?).ok()?;
        file.seek(SeekFrom::Start(range.start)).ok()?;
        file.by_ref().take(length).read_to_end(&mut bytes).ok().map(|_| bytes)
    };
    let front = read(0..FRONT).filter(|front| front.starts_with(&MAGIC.to_le_bytes()))?;
    let mut front = Cursor::new(&front);
    let header = Header::parse(&mut front).ok()?;
    header.parse_summaries(&mut front).ok()?;
    let back = read(header.table..size)?;
    let back = Cursor::starting_at(&back, header.table.try_into().ok()?);
    let (buckets, stated) = bucket_array(back, &header).ok()?;

    let first_used = |slots: &[[u8; 8]]| {
        slots.iter().map(|&slot| u64::from_le_bytes(slot)).find(|&offset| offset != 0)
    };
    let mut bounds = vec![front.offset() as u64];
    bounds.extend(buckets.chunks(BUCKETS_IN_A_PIECE).skip(1).filter_map(first_used));
    bounds.push(header.table);
    let ranges = bounds.is_sorted().then(|| bounds.windows(2).map(|pair| pair[0]..pair[1]))?;
    let pool = NamePool::default();
    let pieces = parallel::map(ranges.collect(), |range| {
        let bytes = read(range.clone())?;
        let (mut records, mut names) = (Records::default(), Vec::new());
        records.reserve(bytes.len() / 64, bytes.len() / 8).ok()?;
        let piece = Cursor::starting_at(&bytes, range.start as usize);
        let (items, _) = walk_items(piece, range.end, |_, item| {
            read_records(&item, header.spec, &mut records)?;
            names.resize(records.len(), (item.guid, item.name));
            Ok(())
        })
        .ok()
        .filter(|&(_, end)| end as u64 == range.end || range.end == header.table)?;
        let (learnt, rows) =
            choose(header.flags, &records, &names.iter().map(|name| name.0).collect::<Vec<_>>());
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

    let mut contents = Contents { flags: header.flags, ..Contents::default() };
    contents.origins.insert(Origin::Indexed(header.spec.version));
    read_trailers(back, &header, limits, &mut contents).ok()?;
    let (mut found, mut all_learnt) = (0, Vec::new());
    for piece in pieces {
        let (items, learnt, kept, names) = piece?;
        found += items;
        all_learnt.push(learnt);
        for (record, name) in kept.iter().zip(names) {
            contents.records.push_copy(name.id, record).ok()?;
        }
    }
    let profile = Profile { names: pool.into_table(), contents, in_file_order: true };
    (found == stated).then_some((profile, all_learnt))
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
