//! Checks of the parts of an indexed file that compilers rely on and a merge never reads.

use hashbrown::HashSet;

use super::header::Header;
use super::read::{bucket_array, walk_items};
use crate::base::bytes::Cursor;
use crate::base::error::{Error, Result, quoted};
use crate::instr::model::summary::Summary;
use crate::instr::model::{FunctionHash, Profile};
use crate::instr::version::HashGroup;

/// Checks the hash table and the summaries of `bytes`, which `format::read` made `profile` of.
pub(crate) fn verify(bytes: &[u8], profile: &Profile) -> Result<()> {
    let mut file = Cursor::new(bytes);
    let header = Header::parse(&mut file)?;
    let summary_offset = file.offset();
    let stored = header.parse_summaries(&mut file)?;
    let outcome = verify_table(bytes, file, &header).and_then(|()| {
        let Some((stored, computed)) = wrong_summary(&stored, &header, profile) else {
            return Ok(());
        };
        let cause = format!(
            "the stored summary does not fit the records: it has {} functions and a total count of {} \
             where they have {} and {}, or other maxima or cutoffs",
            stored.records, stored.total_count, computed.records, computed.total_count
        );
        Err(Error::malformed(cause).at(summary_offset))
    });
    outcome.map_err(|error| {
        error.help("merging the file on its own rebuilds the table and the summary")
    })
}

/// A stored summary that does not fit the records, and what it should be.
fn wrong_summary<'s>(
    stored: &'s [Summary],
    header: &Header,
    profile: &Profile,
) -> Option<(&'s Summary, Summary)> {
    [false, true].into_iter().zip(stored).find_map(|(is_second, stored)| {
        // A summary names its own cutoffs, and early releases had others than today's.
        let cutoffs = Vec::from_iter(stored.cutoffs.iter().map(|entry| entry.cutoff as u32));
        let summary_of = |counts: &dyn Fn(FunctionHash) -> bool| {
            let records = profile.contents.records.iter().filter(|record| counts(record.hash));
            Summary::of(records.map(|record| record.counters), &cutoffs)
        };
        let computed = summary_of(&|hash| hash.is_context_sensitive() == is_second);
        // Until LLVM 9, bit 60 of a hash kept no record out of the summary.
        let may_count_all = header.spec.hash_group <= HashGroup::MoreStatements && !is_second;
        let fits = computed == *stored || may_count_all && summary_of(&|_| true) == *stored;
        (!fits).then_some((stored, computed))
    })
}

fn verify_table(bytes: &[u8], items: Cursor<'_>, header: &Header) -> Result<()> {
    let (buckets, _) = bucket_array(Cursor::new(bytes), header)?;
    let malformed = |cause: String, offset| Err(Error::malformed(cause).at(offset));
    if !buckets.len().is_power_of_two() {
        let cause = format!("the hash table has {} buckets, not a power of two", buckets.len());
        return malformed(cause, header.table as usize);
    }
    let mut is_used = vec![false; buckets.len()];
    let mut names = HashSet::new();
    walk_items(items, header.table, |offset, item| {
        let bucket = (u64::from(item.guid) % buckets.len() as u64) as usize;
        is_used[bucket] = true;
        if u64::from_le_bytes(buckets[bucket]) != offset as u64 || !names.insert(item.name) {
            return malformed(
                format!("the hash table does not lead to {}", quoted(item.name)),
                offset,
            );
        }
        Ok(())
    })?;
    match (0..buckets.len()).find(|&bucket| !is_used[bucket] && buckets[bucket] != [0; 8]) {
        Some(bucket) => malformed(
            format!("bucket {bucket} of the hash table has no names, but an offset"),
            header.table as usize + 16 + 8 * bucket,
        ),
        None => Ok(()),
    }
}
