//! `show --show-format=json` for instrumentation profiles.

use std::borrow::Cow;
use std::io::Write;

use serde::Serialize;

use super::Args;
use super::selection::{Selection, max_count};
use crate::bytes::hex;
use crate::cli::output;
use crate::cli::report::Result;
use crate::error::Error;
use crate::guid::Guid;
use crate::profile::{Flags, Origin, Profile, Pseudo, Record, ValueKind};

#[derive(Serialize)]
struct Listing<'a> {
    format: &'static str,
    version: Option<u32>,
    instrumentation: &'static str,
    modes: Vec<&'static str>,
    summary: Summary,
    binary_ids: Vec<String>,
    functions: Vec<Function<'a>>,
    traces: Vec<Trace<'a>>,
    traces_seen: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    top: Option<Vec<Ranked<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hot: Option<Vec<Ranked<'a>>>,
}

#[derive(Serialize)]
struct Summary {
    functions: u64,
    counters: u64,
    max_function_count: u64,
    max_internal_count: u64,
    total_count: u64,
    cutoffs: Vec<Cutoff>,
}

#[derive(Serialize)]
struct Cutoff {
    parts_per_million: u64,
    min_count: u64,
    counters: u64,
}

#[derive(Serialize)]
struct Function<'a> {
    #[serde(flatten)]
    id: Reference<'a>,
    hash: String,
    counters: &'a [u64],
    #[serde(skip_serializing_if = "Option::is_none")]
    pseudo: Option<&'static str>,
    bitmap: &'a [u8],
    call_targets: Vec<Vec<Target<'a>>>,
    vtables: Vec<Vec<Target<'a>>>,
    memory_sizes: Vec<Vec<Size>>,
}

#[derive(Serialize)]
struct Reference<'a> {
    name: Option<Cow<'a, str>>,
    guid: String,
}

#[derive(Serialize)]
struct Target<'a> {
    #[serde(flatten)]
    id: Reference<'a>,
    count: u64,
}

#[derive(Serialize)]
struct Size {
    size: u64,
    count: u64,
}

#[derive(Serialize)]
struct Trace<'a> {
    weight: u64,
    functions: Vec<Reference<'a>>,
}

#[derive(Serialize)]
struct Ranked<'a> {
    #[serde(flatten)]
    id: Reference<'a>,
    max_count: u64,
}

const MODES: [(Flags, &str); 6] = [
    (Flags::CONTEXT_SENSITIVE, "context_sensitive"),
    (Flags::ENTRY_FIRST, "entry_first"),
    (Flags::LOOP_ENTRIES, "loop_entries"),
    (Flags::SINGLE_BYTE, "single_byte"),
    (Flags::FUNCTION_ENTRY_ONLY, "function_entry"),
    (Flags::TEMPORAL, "temporal"),
];

pub(super) fn print(args: &Args, selection: &Selection<'_>, out: &mut dyn Write) -> Result<()> {
    let (instr, profile, summary) = (&args.instrumentation, selection.profile, &selection.summary);
    if instr.text {
        return Err(
            Error::invalid_input("--text and JSON are two forms of output; choose one").into()
        );
    }
    let is_listed = |&record: &Record| {
        (selection.is_picked(record) || !selection.picks_functions())
            && (max_count(record) < instr.value_cutoff) == instr.list_below_cutoff
            && (!instr.covered || max_count(record) > 0)
    };
    let (format, version) = match profile.contents.origins.first() {
        Some(&Origin::Raw(version)) => ("raw", Some(version.into())),
        Some(&Origin::Indexed(version)) => ("indexed", Some(version.into())),
        Some(Origin::Text) | None => ("text", None),
    };
    let ranked = |(record, max_count)| Ranked { id: Reference::to(record), max_count };
    let cutoffs = summary.cutoffs.iter();
    let traces = profile.contents.traces.iter().map(|trace| Trace {
        weight: trace.weight,
        functions: trace.functions.iter().map(|&guid| Reference::by_guid(profile, guid)).collect(),
    });
    let listing = Listing {
        format,
        version,
        instrumentation: if selection.is_ir() { "ir" } else { "front_end" },
        modes: MODES.iter().filter(|mode| profile.flags().has(mode.0)).map(|mode| mode.1).collect(),
        summary: Summary {
            functions: summary.records,
            counters: summary.counters,
            max_function_count: summary.max_first_count,
            max_internal_count: summary.max_internal_count,
            total_count: summary.total_count,
            cutoffs: cutoffs
                .map(|c| Cutoff {
                    parts_per_million: c.cutoff,
                    min_count: c.min_count,
                    counters: c.counters,
                })
                .collect(),
        },
        binary_ids: profile.contents.binary_ids.iter().map(|id| hex(id)).collect(),
        functions: selection
            .records()
            .filter(is_listed)
            .map(|record| Function::new(profile, record))
            .collect(),
        traces: traces.collect(),
        traces_seen: profile.contents.traces_seen,
        top: (args.topn > 0).then(|| selection.top().map(ranked).collect()),
        hot: args.hot_func_list.then(|| selection.hot().map(ranked).collect()),
    };
    output::json(out, &listing)
}

impl<'a> Reference<'a> {
    fn to(record: Record<'a>) -> Reference<'a> {
        Reference {
            name: Some(String::from_utf8_lossy(record.name().bytes())),
            guid: record.name().guid().to_string(),
        }
    }

    fn by_guid(profile: &'a Profile, guid: Guid) -> Reference<'a> {
        Reference {
            name: profile.name_of(guid).map(|name| String::from_utf8_lossy(name.bytes())),
            guid: guid.to_string(),
        }
    }
}

impl<'a> Function<'a> {
    fn new(profile: &'a Profile, record: Record<'a>) -> Function<'a> {
        fn sites<T>(
            record: Record<'_>,
            kind: ValueKind,
            entry: impl Fn(u64, u64) -> T,
        ) -> Vec<Vec<T>> {
            record
                .value_sites(kind)
                .map(|site| site.iter().map(|e| entry(e.value, e.count)).collect())
                .collect()
        }
        let target =
            |guid: u64, count| Target { id: Reference::by_guid(profile, guid.into()), count };
        Function {
            id: Reference::to(record),
            hash: record.function_hash().to_string(),
            counters: record.counters(),
            pseudo: Pseudo::of(record.counters())
                .map(|pseudo| if pseudo == Pseudo::Hot { "hot" } else { "warm" }),
            bitmap: record.bitmap(),
            call_targets: sites(record, ValueKind::CallTarget, target),
            vtables: sites(record, ValueKind::Vtable, target),
            memory_sizes: sites(record, ValueKind::MemorySize, |size, count| Size { size, count }),
        }
    }
}
