//! Which names go in which bucket, and in what order.
//!
//! Readers accept any order within a bucket. This is LLVM's, so that equal profiles are equal
//! files, and `show` lists them alike: its table starts at 64 buckets and doubles when three
//! quarters full, and both an insertion and a move to a new table put a name at a bucket's front.

use std::ops::Range;

use crate::prefetch;

const END: u32 = u32::MAX;

/// Chains of names, which are numbered in byte order.
pub(super) struct Buckets {
    heads: Vec<u32>,
    /// For each name, the low half of its GUID and the name after it.
    links: Vec<(u32, u32)>,
}

impl Buckets {
    pub(super) fn new(guids: impl ExactSizeIterator<Item = u64>) -> Buckets {
        let names = guids.len();
        let links = guids.map(|guid| (guid as u32, END)).collect();
        let mut table = Buckets { heads: vec![END; 64], links };
        for name in 0..names {
            if 4 * (name + 1) >= 3 * table.len() {
                table.resize(2 * table.len());
            }
            if let Some(&(later, _)) = table.links.get(name + 16) {
                prefetch::item(&table.heads, later as usize & (table.len() - 1));
            }
            table.push_front(name as u32);
        }
        let size = if names <= 2 { 1 } else { (4 * names / 3 + 1).next_power_of_two() };
        if size != table.len() {
            table.resize(size);
        }
        table
    }

    pub(super) fn len(&self) -> usize {
        self.heads.len()
    }

    pub(super) fn used(&self) -> usize {
        self.heads.iter().filter(|&&head| head != END).count()
    }

    /// Each name of these buckets in order, after its bucket.
    pub(super) fn names_in(&self, buckets: Range<usize>) -> Vec<(usize, u32)> {
        self.prefetch(&self.heads[buckets.clone()]);
        let mut names = Vec::with_capacity(buckets.len());
        for bucket in buckets {
            let mut name = self.heads[bucket];
            while name != END {
                names.push((bucket, name));
                name = self.links[name as usize].1;
            }
        }
        names
    }

    /// Fetches the first two links of many chains at once, with no branch to mispredict.
    fn prefetch(&self, heads: &[u32]) {
        let Some(last) = self.links.len().checked_sub(1) else { return };
        let link = |name: u32| last.min(name as usize);
        heads.iter().for_each(|&head| prefetch::item(&self.links, link(head)));
        heads.iter().for_each(|&head| prefetch::item(&self.links, link(self.links[link(head)].1)));
    }

    #[inline]
    fn push_front(&mut self, name: u32) {
        let (guid, next) = &mut self.links[name as usize];
        let bucket = *guid as usize & (self.heads.len() - 1);
        *next = std::mem::replace(&mut self.heads[bucket], name);
    }

    fn resize(&mut self, size: usize) {
        for heads in std::mem::replace(&mut self.heads, vec![END; size]).chunks(512) {
            self.prefetch(heads);
            for mut name in heads.iter().copied() {
                while name != END {
                    let next = self.links[name as usize].1;
                    self.push_front(name);
                    name = next;
                }
            }
        }
    }
}
