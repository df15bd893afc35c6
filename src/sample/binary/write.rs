//! Writing the binary formats, laid out as LLVM lays them out.

use std::io::Write;

use memchr::memmem;

use super::{BINARY, EXTENDED_BINARY, header, section};
use crate::base::bytes::put_uleb128;
use crate::base::error::{Error, Result};
use crate::base::{parallel, zlib};
use crate::names::Guid;
use crate::sample::losses::Extras;
use crate::sample::summary::summarize;
use crate::sample::symbols::check_storable;
use crate::sample::{
    Context, Function, Location, NameEncoding, NameOrder, SampleProfile, Samples, Target,
};

pub(in crate::sample) fn write_plain(
    profile: &SampleProfile,
    functions: &[&Function],
    out: &mut dyn Write,
) -> Result<()> {
    if profile.traits.is_context_sensitive || profile.traits.is_probe_based {
        let cause = "the binary format holds neither contexts nor pseudo-probe checksums";
        return Err(Error::incompatible(cause).help("write --extbinary or --text"));
    }
    let encoder = Encoder::new(profile, functions, false);
    out.write_all(&header(BINARY))?;
    out.write_all(&summary(functions))?;
    out.write_all(&encoder.names(NameEncoding::Strings)?)?;
    Ok(out.write_all(&encoder.functions(&encoder.order.functions(functions.iter().copied())).0)?)
}

/// A section to be written.
struct Part {
    kind: u64,
    flags: u64,
    /// Where it goes in the file. The table has the order for reading, which differs.
    place: usize,
    bytes: Vec<u8>,
}

pub(in crate::sample) fn write_extended(
    profile: &SampleProfile,
    functions: &[&Function],
    out: &mut dyn Write,
) -> Result<()> {
    let SampleProfile { storage, traits, .. } = profile;
    if storage.is_split && traits.is_context_sensitive {
        return Err(Error::incompatible("the split layout cannot hold contexts")
            .help("leave out --split-layout, or add --convert-sample-profile-layout=nest"));
    }
    if profile.has_wide_caller_lines() {
        let cause = "the extended binary form cannot hold a caller's line offset past 16 bits";
        return Err(Error::incompatible(cause).help("`merge --sample` cuts it as compilers do"));
    }
    let mut extras = Extras::of(functions.iter().copied());
    extras.has_vtables |= storage.has_vtables;
    let (summary, parts) =
        parallel::join(|| summary(functions), || parts(profile, functions, extras));
    let flags = flags([
        (storage.is_partial, section::PARTIAL),
        (extras.has_vtables, section::HAS_VTABLES),
        (traits.is_context_sensitive, section::CONTEXT_SENSITIVE),
        (traits.is_preinlined, section::PREINLINED),
        (traits.is_flow_sensitive, section::FLOW_SENSITIVE),
    ]);
    let mut parts = parts?;
    parts.insert(0, Part { kind: section::SUMMARY, flags, place: 0, bytes: summary });
    if storage.is_compressed {
        parts = parallel::map(parts, compress);
    }

    let mut table = header(EXTENDED_BINARY);
    table.extend((parts.len() as u64).to_le_bytes());
    let start = table.len() + parts.len() * section::ENTRY_SIZE;
    for part in &parts {
        let earlier = parts.iter().filter(|other| other.place < part.place);
        let offset = start + earlier.map(|other| other.bytes.len()).sum::<usize>();
        let fields = [part.kind, part.flags, offset as u64, part.bytes.len() as u64];
        table.extend(fields.into_iter().flat_map(u64::to_le_bytes));
    }
    out.write_all(&table)?;
    parts.sort_by_key(|part| part.place);
    Ok(parts.iter().try_for_each(|part| out.write_all(&part.bytes))?)
}

/// Every section but the summary.
fn parts(profile: &SampleProfile, functions: &[&Function], extras: Extras) -> Result<Vec<Part>> {
    let SampleProfile { storage, traits, .. } = profile;
    let encoder = Encoder::new(profile, functions, extras.has_vtables);
    let functions = encoder.order.functions(functions.iter().copied());
    let part = |kind, flags, place, bytes| Part { kind, flags, place, bytes };

    let names = encoder.order.names();
    let encoding = match storage.names {
        NameEncoding::Strings if names.iter().any(|name| name.bytes.is_none()) => NameEncoding::Md5,
        encoding => encoding,
    };
    let suffix = memmem::Finder::new(".__uniq.");
    let has_suffixes = names.iter().any(|name| {
        name.bytes.map_or(traits.has_unique_suffixes, |name| suffix.find(name).is_some())
    });
    let name_flags = flags([
        (encoding != NameEncoding::Strings, section::MD5),
        (encoding == NameEncoding::Md5, section::FIXED_LENGTH),
        (has_suffixes, section::UNIQUE_SUFFIXES),
    ]);
    let mut parts = vec![part(section::NAMES, name_flags, 1, encoder.names(encoding)?)];

    let symbols_place = if storage.is_split {
        let (flat, nested): (Vec<_>, Vec<_>) =
            functions.iter().partition(|function| function.samples.inlinees.is_empty());
        for (group, flags, place) in [(nested, 0, 2), (flat, section::FLAT, 4)] {
            let (bytes, offsets) = encoder.functions(&group);
            parts.push(part(section::OFFSETS, flags, place + 1, offsets));
            parts.push(part(section::FUNCTIONS, flags, place, bytes));
        }
        6
    } else {
        let (bytes, offsets) = encoder.functions(&functions);
        let ordered = flags([(traits.is_context_sensitive, section::ORDERED)]);
        parts.push(part(section::CONTEXTS, 0, 2, encoder.contexts()));
        parts.push(part(section::OFFSETS, ordered, 5, offsets));
        parts.push(part(section::FUNCTIONS, 0, 3, bytes));
        4
    };
    parts.push(part(section::SYMBOLS, 0, symbols_place, profile.symbols.encoded().to_vec()));

    let has_attributes =
        traits.is_context_sensitive || traits.is_preinlined || extras.attributes.0 != 0;
    let fields = flags([
        (traits.is_probe_based, section::HAS_CHECKSUMS),
        (has_attributes, section::HAS_ATTRIBUTES),
    ]);
    let mut metadata = Vec::new();
    for function in functions.iter().filter(|_| fields != 0) {
        put(&mut metadata, [encoder.key(&function.context)]);
        encoder.metadata(&mut metadata, &function.samples, fields);
    }
    parts.push(part(section::METADATA, fields, 7, metadata));
    Ok(parts)
}

fn flags<const N: usize>(conditions: [(bool, u64); N]) -> u64 {
    conditions.into_iter().filter(|&(is_set, _)| is_set).map(|(_, flag)| flag).sum()
}

fn compress(part: Part) -> Part {
    let mut bytes = Vec::new();
    if !part.bytes.is_empty() {
        let stream = zlib::deflate(&part.bytes);
        put(&mut bytes, [part.bytes.len() as u64, stream.len() as u64]);
        bytes.extend(stream);
    }
    Part { flags: part.flags | section::COMPRESSED, bytes, ..part }
}

fn summary(functions: &[&Function]) -> Vec<u8> {
    let summary = summarize(functions);
    let mut out = Vec::new();
    put(&mut out, [summary.total_count, summary.max_count, summary.max_first_count]);
    put(&mut out, [summary.counters, summary.records, summary.cutoffs.len() as u64]);
    for entry in summary.cutoffs {
        put(&mut out, [entry.cutoff, entry.min_count, entry.counters]);
    }
    out
}

#[inline]
fn put<const N: usize>(out: &mut Vec<u8>, numbers: [u64; N]) {
    numbers.into_iter().for_each(|number| put_uleb128(out, number));
}

fn put_location(out: &mut Vec<u8>, at: Location) {
    put(out, [at.line.into(), at.discriminator.into()]);
}

struct Encoder<'a> {
    order: NameOrder<'a>,
    /// Sorted, so that a compiler finds a function's callees after it. `None` without contexts.
    contexts: Option<Vec<&'a Context>>,
    has_vtables: bool,
}

impl<'a> Encoder<'a> {
    fn new(profile: &'a SampleProfile, functions: &[&'a Function], has_vtables: bool) -> Self {
        let order = NameOrder::new(&profile.names, functions.iter().copied(), has_vtables);
        let contexts = profile.traits.is_context_sensitive.then(|| {
            let mut contexts = Vec::from_iter(functions.iter().map(|function| &function.context));
            contexts.sort_unstable_by(|a, b| order.compare(a, b));
            contexts
        });
        Encoder { order, contexts, has_vtables }
    }

    fn name(&self, name: Guid) -> u64 {
        self.order.rank(name) as u64
    }

    fn key(&self, context: &Context) -> u64 {
        let Some(contexts) = &self.contexts else { return self.name(context.name) };
        contexts.partition_point(|other| self.order.compare(other, context).is_lt()) as u64
    }

    fn names(&self, encoding: NameEncoding) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        put(&mut out, [self.order.names().len() as u64]);
        for name in self.order.names() {
            match encoding {
                NameEncoding::Strings => {
                    let spelling = name.spelling();
                    check_storable(&spelling)?;
                    out.extend_from_slice(&spelling);
                    out.push(0);
                }
                NameEncoding::Md5 => out.extend(u64::from(name.guid).to_le_bytes()),
                NameEncoding::VariableMd5 => put(&mut out, [name.guid.into()]),
            }
        }
        Ok(out)
    }

    fn contexts(&self) -> Vec<u8> {
        let contexts = self.contexts.as_deref().unwrap_or_default();
        let mut out = Vec::new();
        put(&mut out, [contexts.len() as u64]);
        for context in contexts {
            put(&mut out, [context.callers.len() as u64 + 1]);
            for frame in context.frames() {
                put(&mut out, [self.name(frame.name)]);
                put_location(&mut out, frame.at);
            }
        }
        out
    }

    /// The functions' records, and their offset table.
    fn functions(&self, functions: &[&Function]) -> (Vec<u8>, Vec<u8>) {
        let (mut out, mut starts) = (Vec::new(), Vec::new());
        for function in functions {
            let key = self.key(&function.context);
            starts.push([key, out.len() as u64]);
            put(&mut out, [function.samples.head, key]);
            self.samples(&mut out, &function.samples);
        }
        if self.contexts.is_some() {
            starts.sort_unstable();
        }
        let mut offsets = Vec::new();
        put(&mut offsets, [starts.len() as u64]);
        starts.into_iter().for_each(|start| put(&mut offsets, start));
        (out, offsets)
    }

    fn samples(&self, out: &mut Vec<u8>, samples: &Samples) {
        put(out, [samples.total, samples.lines.len() as u64]);
        for line in &samples.lines {
            put_location(out, line.at);
            put(out, [line.count]);
            self.targets(out, &self.order.calls(samples.calls_at(line.at)));
        }
        self.inlinees(out, samples, |out, inlined| self.samples(out, inlined));
        if self.has_vtables {
            let sites = samples.vtables.chunk_by(|a, b| a.at == b.at);
            put(out, [sites.clone().count() as u64]);
            for site in sites {
                put_location(out, site[0].at);
                self.targets(out, &self.order.vtables(site));
            }
        }
    }

    fn targets(&self, out: &mut Vec<u8>, targets: &[Target]) {
        put(out, [targets.len() as u64]);
        targets.iter().for_each(|target| put(out, [self.name(target.name), target.count]));
    }

    fn inlinees(&self, out: &mut Vec<u8>, of: &Samples, body: impl Fn(&mut Vec<u8>, &Samples)) {
        put(out, [of.inlinees.len() as u64]);
        for inlinee in self.order.inlinees(&of.inlinees) {
            put_location(out, inlinee.at);
            put(out, [self.name(inlinee.name)]);
            body(out, &inlinee.samples);
        }
    }

    fn metadata(&self, out: &mut Vec<u8>, samples: &Samples, fields: u64) {
        if fields & section::HAS_CHECKSUMS != 0 {
            put(out, [samples.checksum.0]);
        }
        if fields & section::HAS_ATTRIBUTES != 0 {
            put(out, [samples.attributes.0.into()]);
        }
        if self.contexts.is_none() {
            self.inlinees(out, samples, |out, inlined| self.metadata(out, inlined, fields));
        }
    }
}
