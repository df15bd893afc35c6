//! The value sites of one kind in the listing of `show`, and the statistics about them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::instr::line;
use crate::profile::{Profile, Record, ValueKind};

pub(super) struct SiteStatistics {
    kind: ValueKind,
    sites: usize,
    /// How many of the sites shown have each number of entries, other than none.
    histogram: BTreeMap<usize, usize>,
}

impl SiteStatistics {
    pub(super) fn new(kind: ValueKind) -> SiteStatistics {
        SiteStatistics { kind, sites: 0, histogram: BTreeMap::new() }
    }

    /// The labels of the site count, the sites and the statistics.
    fn labels(&self) -> [&'static str; 3] {
        match self.kind {
            ValueKind::CallTarget => {
                ["Indirect Call Site Count", "Indirect Target Results", "indirect call sites"]
            }
            ValueKind::Vtable => ["Number of instrumented vtables", "VTable Results", "vtable"],
            ValueKind::MemorySize => [
                "Number of Memory Intrinsics Calls",
                "Memory Intrinsic Size Results",
                "memory intrinsic calls sizes",
            ],
        }
    }

    fn is_shown_for(&self, record: Record<'_>) -> bool {
        self.kind.holds_guids() || record.value_sites(self.kind).len() > 0
    }

    pub(super) fn print_site_count(
        &self,
        record: Record<'_>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if self.is_shown_for(record) {
            writeln!(out, "    {}: {}", self.labels()[0], record.value_sites(self.kind).len())?;
        }
        Ok(())
    }

    pub(super) fn print_sites(
        &mut self,
        record: Record<'_>,
        profile: &Profile,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if !self.is_shown_for(record) {
            return Ok(());
        }
        writeln!(out, "    {}:", self.labels()[1])?;
        self.sites += record.value_sites(self.kind).len();
        for (number, site) in
            record.value_sites(self.kind).enumerate().filter(|(_, site)| !site.is_empty())
        {
            *self.histogram.entry(site.len()).or_default() += 1;
            let total = site.iter().fold(0u64, |sum, entry| sum.wrapping_add(entry.count)).max(1);
            for entry in site {
                let size = format!("{:4}", entry.value);
                let value = match self.kind.holds_guids() {
                    true => {
                        profile.name_of(entry.value.into()).map_or(&b""[..], |name| name.bytes())
                    }
                    false => size.as_bytes(),
                };
                let (count, share) =
                    (entry.count as i64, entry.count as f64 * 100.0 / total as f64);
                line(
                    out,
                    &format!("\t[ {number:2}, "),
                    value,
                    format_args!(", {count:10} ] ({share:.2}%)"),
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let values: usize = self.histogram.iter().map(|(entries, sites)| entries * sites).sum();
        writeln!(out, "Statistics for {} profile:", self.labels()[2])?;
        writeln!(out, "  Total number of sites: {}", self.sites)?;
        writeln!(
            out,
            "  Total number of sites with values: {}",
            self.histogram.values().sum::<usize>()
        )?;
        writeln!(out, "  Total number of profiled values: {values}")?;
        writeln!(out, "  Value sites histogram:\n\tNumTargets, SiteCount")?;
        self.histogram.iter().try_for_each(|(entries, sites)| writeln!(out, "\t{entries}, {sites}"))
    }
}
