//! From the GUIDs in a segment's records to the names in its table.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::error::quoted;
use crate::guid::Guid;
use crate::names::{ChunkNames, NameId, NameTable};
use crate::warning::Warning;

/// Records mostly follow the order of the names, so the next few are tried before any map.
const LOOKAHEAD: usize = 32;

/// A chunk, and a name in it.
type Position = (usize, usize);

pub(super) struct SegmentNames {
    /// None is empty.
    chunks: Vec<ChunkNames>,
    next: Position,
    positions: OnceCell<HashMap<Guid, Position>>,
    /// Where several names share a GUID, the bytewise smallest stands for all.
    winners: HashMap<Guid, NameId>,
}

impl SegmentNames {
    pub(super) fn new(
        mut chunks: Vec<ChunkNames>,
        table: &NameTable,
        warnings: &mut Vec<Warning>,
    ) -> SegmentNames {
        chunks.retain(|chunk| !chunk.is_empty());
        let mut rivals: BTreeMap<Guid, Vec<NameId>> =
            table.collisions().map(|guid| (guid, Vec::new())).collect();
        if !rivals.is_empty() {
            for name in chunks.iter().flat_map(|chunk| chunk.iter().copied()) {
                rivals.get_mut(&{ name.guid }).into_iter().for_each(|ids| ids.push(name.id));
            }
        }
        let mut winners = HashMap::new();
        for (guid, mut ids) in rivals {
            ids.sort_unstable_by_key(|&id| table.bytes(id));
            ids.dedup();
            if let [first, second, ..] = ids[..] {
                winners.insert(guid, first);
                let [first, second] = [first, second].map(|id| quoted(table.bytes(id)));
                warnings.push(Warning::new(format!(
                    "{first} and {second} have the same GUID {guid}; its records go to the first"
                )));
            }
        }
        SegmentNames { chunks, next: (0, 0), positions: OnceCell::new(), winners }
    }

    #[inline(always)]
    pub(super) fn find(&mut self, guid: Guid) -> Option<NameId> {
        let (chunk, at) = self.next;
        match self.chunks.get(chunk)?.get(at) {
            Some(&name) if { name.guid } == guid && self.winners.is_empty() => {
                self.next.1 += 1;
                Some(name.id)
            }
            _ => self.search(guid),
        }
    }

    fn search(&mut self, guid: Guid) -> Option<NameId> {
        let mut ahead = self.guids_from(self.next).take(LOOKAHEAD);
        let (chunk, at) = match ahead.find(|&(known, _)| known == guid) {
            Some((_, position)) => position,
            None => *self.positions.get_or_init(|| self.guids_from((0, 0)).collect()).get(&guid)?,
        };
        drop(ahead);
        self.next = (chunk, at + 1);
        Some(self.winners.get(&guid).copied().unwrap_or(self.chunks[chunk][at].id))
    }

    fn guids_from(&self, (first, skipped): Position) -> impl Iterator<Item = (Guid, Position)> {
        (first..self.chunks.len()).flat_map(move |chunk| {
            let names = &self.chunks[chunk];
            let start = if chunk == first { skipped } else { 0 };
            (start..names.len()).map(move |at| (names[at].guid, (chunk, at)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_guid_goes_to_the_smallest_name_of_this_segment() {
        let guid = Guid::from(7);
        let pool = crate::names::NamePool::default();
        let [_elsewhere, chunk] = [&[(guid, &b"a"[..])][..], &[(guid, b"c"), (guid, b"b")]]
            .map(|names| pool.intern_all(names).unwrap());
        let b = chunk[1].id;
        let mut warnings = Vec::new();
        let mut names = SegmentNames::new(vec![chunk.into()], &pool.into_table(), &mut warnings);
        assert_eq!(
            [names.find(guid), names.find(guid), names.find(8.into())],
            [Some(b), Some(b), None]
        );
        assert!(warnings[0].to_string().starts_with("`b` and `c` have the same GUID"));
    }
}
