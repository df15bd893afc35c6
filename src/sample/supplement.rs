//! Warming up the functions that a training run missed but that production samples show in use.

use hashbrown::HashMap;

use super::{COLD_CUTOFF, SampleProfile, Samples};
use crate::instr::model::summary::{DEFAULT_CUTOFFS, HOT_CUTOFF, Summary};
use crate::instr::model::{MAX_COUNT, Profile, ValueKind};
use crate::names::Guid;
use crate::names::naming::split_name;

const UNIQUE_SUFFIX: &str = ".__uniq.";
/// How far past its new threshold a function's largest count is put.
const MARGIN: u64 = 3;

pub(crate) struct Supplement {
    /// Smaller functions are left alone, since they were probably inlined before instrumentation.
    pub(crate) min_counters: usize,
    /// A function with a greater share of zero counters is marked hot or warm, not scaled.
    pub(crate) max_zero_share: f32,
    /// Replaces the instrumentation profile's own threshold.
    pub(crate) cold_count: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) adjusted: usize,
    /// Sampled functions that could be any of several local ones.
    pub(crate) ambiguous: Vec<Guid>,
}

/// Where the samples of a name belong.
#[derive(Clone, Copy)]
enum Owner {
    Row(usize),
    Ambiguous,
}

/// What the samples say of an instrumented function.
#[derive(Clone, Copy, Default)]
struct Use {
    entries: u64,
    max_count: u64,
}

impl Supplement {
    pub(crate) fn apply(&self, profile: &mut Profile, sampled: &SampleProfile) -> Outcome {
        let owners = owners(profile, sampled);
        let mut uses = vec![None; profile.records().len()];
        let mut outcome = Outcome::default();
        for function in sampled.functions() {
            let name = function.context.name;
            if let Some(Owner::Ambiguous) = owners.get(&name) {
                outcome.ambiguous.push(name);
            }
            credit(name, &function.samples, sampled.entries(function), None, &owners, &mut uses);
        }

        let counted =
            Summary::of(profile.records().map(|record| record.counters()), &DEFAULT_CUTOFFS);
        let cold_count = self.cold_count.unwrap_or(counted.min_count_at(COLD_CUTOFF));
        let samples = sampled.summary();
        let records = &mut profile.contents.records;
        let mut site_ratios = HashMap::new();
        for (row, used) in uses.into_iter().enumerate() {
            let Some(Use { entries, max_count }) = used else { continue };
            let heat = entries.max(max_count);
            let counters = records.counters_mut(row);
            let max = counters.iter().copied().max().unwrap_or(0);
            if heat < samples.min_count_at(COLD_CUTOFF)
                || max > cold_count
                || counters.len() < self.min_counters
            {
                continue;
            }
            let is_hot = heat >= samples.min_count_at(HOT_CUTOFF);
            let threshold = if is_hot { counted.min_count_at(HOT_CUTOFF) } else { cold_count };
            let ratio = Ratio { new: threshold.saturating_mul(MARGIN), old: max };
            let zeros = counters.iter().filter(|&&count| count == 0).count();
            if max == 0 || zeros as f32 / counters.len() as f32 > self.max_zero_share {
                // The pseudo counts for hot and warm.
                counters[0] = if is_hot { u64::MAX } else { u64::MAX - 1 };
            } else if ratio.new > ratio.old {
                counters.iter_mut().for_each(|count| ratio.scale(count));
                let sites = ValueKind::ALL.map(|kind| records.get(row).site_ids(kind));
                site_ratios.extend(sites.into_iter().flatten().map(|site| (site, ratio)));
            } else {
                continue;
            }
            outcome.adjusted += 1;
        }
        records.edit_sites(|site, values| {
            if let Some(ratio) = site_ratios.get(&site) {
                values.iter_mut().for_each(|value| ratio.scale(&mut value.count));
            }
        });
        outcome
    }
}

#[derive(Clone, Copy)]
struct Ratio {
    new: u64,
    old: u64,
}

impl Ratio {
    fn scale(self, count: &mut u64) {
        let scaled = u128::from(*count) * u128::from(self.new) / u128::from(self.old);
        *count = scaled.min(MAX_COUNT.into()) as u64;
    }
}

/// The records by the names that a sample profile has for them, which lack the file of a local.
fn owners(profile: &Profile, sampled: &SampleProfile) -> HashMap<Guid, Owner> {
    let suffix = memchr::memmem::Finder::new(UNIQUE_SUFFIX);
    let samples_have_suffixes = sampled.traits.has_unique_suffixes
        || sampled.name_table().iter().any(|name| suffix.find(name.bytes()).is_some());
    let names = Vec::from_iter(profile.records().map(|record| record.name()).enumerate());
    // Samples do not say which of several versions of a function they are from.
    let single = names.chunk_by(|a, b| a.1 == b.1).filter(|versions| versions.len() == 1).flatten();
    let mut owners = HashMap::new();
    for &(row, name) in single.clone() {
        let parts = split_name(name.bytes());
        let Some((file, _)) = parts.file else { continue };
        let symbol = match (suffix.find(parts.symbol), samples_have_suffixes) {
            (Some(end), false) => parts.symbol[..end].to_vec(),
            (None, true) => {
                let digest = u128::from_be_bytes(md5::compute(file).0);
                [parts.symbol, format!("{UNIQUE_SUFFIX}{digest}").as_bytes()].concat()
            }
            _ => parts.symbol.to_vec(),
        };
        let owner = owners.entry(Guid::of(&symbol));
        owner.and_modify(|owner| *owner = Owner::Ambiguous).or_insert(Owner::Row(row));
    }
    owners.extend(single.map(|&(row, name)| (name.guid(), Owner::Row(row))));
    owners
}

/// An inlinee without a record was inlined before instrumentation too, so it is part of `caller`.
fn credit(
    name: Guid,
    samples: &Samples,
    entries: u64,
    caller: Option<usize>,
    owners: &HashMap<Guid, Owner>,
    uses: &mut [Option<Use>],
) {
    let (row, entries) = match owners.get(&name) {
        Some(&Owner::Row(row)) => (Some(row), entries),
        Some(Owner::Ambiguous) => (caller, entries),
        None => (caller, 0),
    };
    if let Some(row) = row {
        let used = uses[row].get_or_insert_default();
        used.entries = used.entries.saturating_add(entries);
        used.max_count = samples.lines.iter().map(|line| line.count).fold(used.max_count, u64::max);
    }
    for inlinee in &samples.inlinees {
        credit(inlinee.name, &inlinee.samples, inlinee.samples.entry_estimate(), row, owners, uses);
    }
}
