//! Names that are hashed and lie end to end, ready to move into a table without a copy.

use std::ops::Range;

use super::codec::SEPARATOR;
use crate::error::{Error, Result};
use crate::guid::Guid;
use crate::limits::{index32, reserve};

#[derive(Debug)]
pub(crate) struct NameBlock {
    pub(super) bytes: Vec<u8>,
    pub(super) ranges: Vec<Range<u32>>,
    pub(super) guids: Vec<Guid>,
}

impl NameBlock {
    /// From the plain payload of a chunk.
    pub(super) fn split(bytes: Vec<u8>) -> Result<NameBlock> {
        index32(bytes.len(), "bytes in one name chunk")?;
        let mut ranges = Vec::with_capacity(bytes.len() / 64);
        let mut start = 0;
        for end in memchr::memchr_iter(SEPARATOR, &bytes).chain([bytes.len()]) {
            if start == end {
                return Err(Error::malformed("a name chunk holds an empty name"));
            }
            ranges.push(start as u32..end as u32);
            start = end + 1;
        }
        let block = NameBlock { bytes, ranges, guids: Vec::new() };
        Ok(NameBlock { guids: block.hash(), ..block })
    }

    fn hash(&self) -> Vec<Guid> {
        Guid::tabulate(self.ranges.len(), &|at| self.name(at))
    }

    #[inline]
    fn name(&self, at: usize) -> &[u8] {
        &self.bytes[self.ranges[at].start as usize..self.ranges[at].end as usize]
    }

    pub(crate) fn copy_of<'n>(
        names: impl Iterator<Item = (Guid, &'n [u8])> + Clone,
    ) -> Result<NameBlock> {
        let (count, size) =
            names.clone().fold((0, 0), |(count, size), (_, name)| (count + 1, size + name.len()));
        index32(size, "bytes in one name chunk")?;
        let (ranges, guids) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut block = NameBlock { bytes: Vec::new(), ranges, guids };
        reserve(&mut block.bytes, size, "names")?;
        for (guid, name) in names {
            let start = block.bytes.len() as u32;
            block.bytes.extend_from_slice(name);
            block.ranges.push(start..block.bytes.len() as u32);
            block.guids.push(guid);
        }
        Ok(block)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn are_guids_right(&self) -> bool {
        self.hash() == self.guids
    }

    pub(crate) fn len(&self) -> usize {
        self.guids.len()
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (Guid, &[u8])> {
        (0..self.len()).map(|at| (self.guids[at], self.name(at)))
    }
}
