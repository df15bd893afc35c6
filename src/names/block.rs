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
        let (mut names, mut ranges) = (Vec::new(), Vec::new());
        let mut start = 0;
        for end in memchr::memchr_iter(SEPARATOR, &bytes).chain([bytes.len()]) {
            if start == end {
                return Err(Error::malformed("a name chunk holds an empty name"));
            }
            names.push(&bytes[start..end]);
            ranges.push(start as u32..end as u32);
            start = end + 1;
        }
        let guids = Guid::of_each(&names);
        Ok(NameBlock { bytes, ranges, guids })
    }

    pub(super) fn copy_of(names: &[(Guid, &[u8])]) -> Result<NameBlock> {
        let size = names.iter().map(|(_, name)| name.len()).sum();
        index32(size, "bytes in one name chunk")?;
        let mut bytes = Vec::new();
        reserve(&mut bytes, size, "names")?;
        let append = |&(_, name): &(Guid, &[u8])| {
            let start = bytes.len() as u32;
            bytes.extend_from_slice(name);
            start..bytes.len() as u32
        };
        let ranges = names.iter().map(append).collect();
        Ok(NameBlock { bytes, ranges, guids: names.iter().map(|name| name.0).collect() })
    }

    pub(crate) fn len(&self) -> usize {
        self.guids.len()
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (Guid, &[u8])> {
        let bytes = |range: &Range<u32>| &self.bytes[range.start as usize..range.end as usize];
        self.guids.iter().copied().zip(self.ranges.iter().map(bytes))
    }
}
