//! From the GUIDs in a segment's records to the names in its table.

use std::cell::OnceCell;

use hashbrown::HashMap;

use crate::error::quoted;
use crate::guid::Guid;
use crate::names::{NameId, NameTable};
use crate::warning::Warning;

/// Records mostly follow the order of the names, so the next few are tried before any map.
const LOOKAHEAD: usize = 32;

pub(super) struct SegmentNames {
    names: Vec<(Guid, NameId)>,
    next: usize,
    positions: OnceCell<HashMap<Guid, usize>>,
}

impl SegmentNames {
    /// Where several of `names` share a GUID, the bytewise smallest stands for all.
    pub(super) fn new(
        mut names: Vec<(Guid, NameId)>,
        table: &NameTable,
        warnings: &mut Vec<Warning>,
    ) -> SegmentNames {
        let mut rivals: HashMap<Guid, Vec<NameId>> =
            table.collisions().map(|guid| (guid, Vec::new())).collect();
        if !rivals.is_empty() {
            for (guid, id) in &names {
                rivals.get_mut(guid).into_iter().for_each(|ids| ids.push(*id));
            }
            for guid in table.collisions() {
                let Some(ids) = rivals.get_mut(&guid) else { continue };
                ids.sort_unstable_by_key(|&id| table.bytes(id));
                ids.dedup();
                if let [first, second, ..] = ids[..] {
                    let [first, second] = [first, second].map(|id| quoted(table.bytes(id)));
                    warnings.push(Warning::new(format!(
                        "{first} and {second} have the same GUID {guid}; its records go to the first"
                    )));
                }
            }
            for (guid, id) in &mut names {
                *id = rivals.get(guid).map_or(*id, |ids| ids[0]);
            }
        }
        SegmentNames { names, next: 0, positions: OnceCell::new() }
    }

    #[inline]
    pub(super) fn find(&mut self, guid: Guid) -> Option<NameId> {
        let mut ahead = self.names[self.next..].iter().take(LOOKAHEAD);
        let position = match ahead.position(|name| name.0 == guid) {
            Some(distance) => self.next + distance,
            None => {
                let index = || self.names.iter().map(|name| name.0).zip(0..).collect();
                *self.positions.get_or_init(index).get(&guid)?
            }
        };
        self.next = position + 1;
        Some(self.names[position].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_guid_goes_to_the_smallest_name_of_this_segment() {
        let guid = Guid::from(7);
        let mut table = NameTable::default();
        let [_elsewhere, c, b] =
            [b"a", b"c", b"b"].map(|name| table.intern_hashed(name, guid).unwrap());
        let mut warnings = Vec::new();
        let mut names = SegmentNames::new(vec![(guid, c), (guid, b)], &table, &mut warnings);
        assert_eq!(
            [names.find(guid), names.find(guid), names.find(8.into())],
            [Some(b), Some(b), None]
        );
        assert!(warnings[0].to_string().starts_with("`b` and `c` have the same GUID"));
    }
}
