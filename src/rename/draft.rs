//! A copy of one record that can be edited on its way into another profile.

use super::Successors;
use crate::error::Result;
use crate::guid::Guid;
use crate::merge::ProfileBuilder;
use crate::profile::{FunctionHash, Pseudo, Record, ValueCount, ValueKind};

pub(crate) struct Draft<'a> {
    hash: FunctionHash,
    pub(crate) counters: Vec<u64>,
    pub(crate) bitmap: Vec<u8>,
    uniformity: &'a [u8],
    /// By kind, and then in the function's order.
    pub(crate) sites: Vec<(ValueKind, Vec<ValueCount>)>,
}

impl<'a> Draft<'a> {
    pub(crate) fn of(record: Record<'a>) -> Draft<'a> {
        let sites_of = |kind| record.value_sites(kind).map(move |site| (kind, site.to_vec()));
        Draft {
            hash: record.function_hash(),
            counters: record.counters().to_vec(),
            bitmap: record.bitmap().to_vec(),
            uniformity: record.data.uniformity(),
            sites: record.data.kinds().flat_map(sites_of).collect(),
        }
    }

    /// One of so many even parts. Counts are rounded up, so that what ran still did.
    pub(crate) fn divided(mut self, parts: usize) -> Draft<'a> {
        if Pseudo::of(&self.counters).is_none() {
            let values = self.sites.iter_mut().flat_map(|(_, site)| site);
            for count in self.counters.iter_mut().chain(values.map(|entry| &mut entry.count)) {
                *count = count.div_ceil(parts as u64);
            }
        }
        self
    }

    /// Splits each call target's and vtable's count among its successors.
    pub(crate) fn following(mut self, successors: &Successors) -> Draft<'a> {
        for (_, site) in self.sites.iter_mut().filter(|(kind, _)| kind.holds_guids()) {
            for entry in std::mem::take(site) {
                let old = Guid::from(entry.value);
                let new = successors.of(&old);
                for &guid in new {
                    add_entry(site, guid.into(), entry.count.div_ceil(new.len() as u64));
                }
            }
        }
        self
    }

    pub(crate) fn add_to(&self, builder: &mut ProfileBuilder, name: &[u8]) -> Result<()> {
        builder.add_function(name, self.hash, &self.counters)?;
        builder.set_bitmap(&self.bitmap)?;
        builder.contents.records.attach_uniformity(self.uniformity)?;
        self.sites.iter().try_for_each(|(kind, site)| builder.add_value_site(*kind, site))
    }
}

/// Unknown targets, which are all 0, stay apart: added up, they would outrank the known ones.
fn add_entry(site: &mut Vec<ValueCount>, value: u64, count: u64) {
    match site.iter_mut().find(|entry| entry.value == value && value != 0) {
        Some(entry) => entry.count = entry.count.saturating_add(count),
        None => site.push(ValueCount { value, count }),
    }
}
