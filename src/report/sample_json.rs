//! A sample profile's functions as JSON, in time and space that grow only with the profile.

use std::io::{self, Write};

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use super::show::Options;
use crate::names::Guid;
use crate::sample::{Location, NameOrder, SampleProfile, Samples, Target};

/// Deeper arrays and objects stay on one line. Each inlinee is four levels below its caller, so
/// indenting them all would make the output quadratic in the depth of inlining.
const INDENTED_LEVELS: usize = 32;

/// Writes `value` with a final newline, and indents only its first `INDENTED_LEVELS`.
pub(super) fn write_shallow_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let formatter = ShallowIndent { pretty: PrettyFormatter::new(), level: 0 };
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, formatter))?;
    writeln!(out)
}

struct ShallowIndent {
    pretty: PrettyFormatter<'static>,
    level: usize,
}

/// Defines methods that go to the formatter for the current level. A method that opens an array or
/// object first goes down a level, and one that closes it then comes back up.
macro_rules! by_level {
    ($($method:ident($($first:ident)?) $down:literal $up:literal;)*) => {$(
        fn $method<W: Write + ?Sized>(&mut self, out: &mut W $(, $first: bool)?) -> io::Result<()> {
            let level = self.level + $down;
            self.level = level - $up;
            match level <= INDENTED_LEVELS {
                true => self.pretty.$method(out $(, $first)?),
                false => CompactFormatter.$method(out $(, $first)?),
            }
        }
    )*};
}

impl Formatter for ShallowIndent {
    by_level! {
        begin_array() 1 0;
        begin_array_value(is_first) 0 0;
        end_array_value() 0 0;
        end_array() 0 1;
        begin_object() 1 0;
        begin_object_key(is_first) 0 0;
        begin_object_value() 0 0;
        end_object_value() 0 0;
        end_object() 0 1;
    }
}

/// Serializes as a list of functions, hottest first.
pub(super) struct FunctionsJson<'a>(pub(super) &'a Options, pub(super) &'a SampleProfile);

impl Serialize for FunctionsJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let FunctionsJson(options, profile) = *self;
        let order = &profile.name_order();
        let speller = Speller { options, order };
        serializer.collect_seq(order.functions(profile.functions()).into_iter().map(|function| {
            let (name, samples) = (function.context.name, &function.samples);
            FunctionJson { speller, name, samples, head: Some(samples.head) }
        }))
    }
}

/// Spells each name as it is written, since a long name may be mentioned very often.
#[derive(Clone, Copy)]
struct Speller<'a> {
    options: &'a Options,
    order: &'a NameOrder<'a>,
}

impl Speller<'_> {
    fn put<M: SerializeMap>(self, map: &mut M, field: &str, name: Guid) -> Result<(), M::Error> {
        let spelling = self.order.spelling(name);
        map.serialize_entry(field, &String::from_utf8_lossy(&spelling))?;
        let demangled = self.options.demangled(&spelling);
        demangled.map_or(Ok(()), |demangled| map.serialize_entry("demangled", &demangled))
    }
}

struct FunctionJson<'a> {
    speller: Speller<'a>,
    name: Guid,
    samples: &'a Samples,
    head: Option<u64>,
}

impl Serialize for FunctionJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let FunctionJson { speller, name, samples, head } = *self;
        let mut map = serializer.serialize_map(None)?;
        speller.put(&mut map, "name", name)?;
        map.serialize_entry("total", &samples.total)?;
        head.map_or(Ok(()), |head| map.serialize_entry("head", &head))?;

        let targets = |field, targets: &[Target]| {
            Vec::from_iter(targets.iter().map(|&target| TargetJson { speller, field, target }))
        };
        let body = samples.lines.iter().map(|line| LocationJson {
            calls: targets("function", &speller.order.calls(samples.calls_at(line.at))),
            ..LocationJson::new(line.at, line.count)
        });
        put_list(&mut map, "body", body)?;
        let callsites = speller.order.inlinees(&samples.inlinees).into_iter().map(|inlinee| {
            let (name, samples) = (inlinee.name, &inlinee.samples);
            LocationJson::new(inlinee.at, [FunctionJson { speller, name, samples, head: None }])
        });
        put_list(&mut map, "callsites", callsites)?;
        // LLVM's shape has no vtables, so they come only on request.
        if speller.options.show_vtables {
            let sites = samples.vtables.chunk_by(|a, b| a.at == b.at).map(|site| {
                LocationJson::new(site[0].at, targets("vtable", &speller.order.vtables(site)))
            });
            put_list(&mut map, "vtables", sites)?;
        }
        map.end()
    }
}

/// Leaves out an empty list.
fn put_list<M: SerializeMap>(
    map: &mut M,
    field: &str,
    items: impl Iterator<Item = impl Serialize>,
) -> Result<(), M::Error> {
    let items = Vec::from_iter(items);
    if items.is_empty() { Ok(()) } else { map.serialize_entry(field, &items) }
}

#[derive(Serialize)]
struct LocationJson<'a, T> {
    line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    discriminator: Option<u32>,
    samples: T,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<TargetJson<'a>>,
}

impl<T> LocationJson<'_, T> {
    fn new(Location { line, discriminator }: Location, samples: T) -> Self {
        let discriminator = (discriminator != 0).then_some(discriminator);
        LocationJson { line, discriminator, samples, calls: Vec::new() }
    }
}

struct TargetJson<'a> {
    speller: Speller<'a>,
    /// The field that holds the name.
    field: &'static str,
    target: Target,
}

impl Serialize for TargetJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.speller.put(&mut map, self.field, self.target.name)?;
        map.serialize_entry("samples", &self.target.count)?;
        map.end()
    }
}
