//! Lists of names, and the figures of a name table.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use serde::Serialize;

use super::write_json;
use crate::names::Guid;
use crate::names::demangle::demangle_name;
use crate::names::inventory::{Sizes, Stats};
use crate::names::symbol::one_line;

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) shows_guids: bool,
    pub(crate) demangles: bool,
    pub(crate) is_json: bool,
}

#[derive(Serialize)]
struct NameJson<'a> {
    name: Option<Cow<'a, str>>,
    guid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
}

/// Lists the GUIDs that have no name, and then the names.
pub(crate) fn list<'a>(
    unnamed: &BTreeSet<Guid>,
    mut names: impl Iterator<Item = (Guid, &'a [u8])>,
    options: Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let demangled = |name| options.demangles.then(|| demangle_name(name));
    if options.is_json {
        let nameless =
            |guid: &Guid| NameJson { name: None, guid: guid.to_string(), demangled: None };
        let named = names.map(|(guid, name)| NameJson {
            name: Some(String::from_utf8_lossy(name)),
            guid: guid.to_string(),
            demangled: demangled(name),
        });
        return write_json(out, &Vec::from_iter(unnamed.iter().map(nameless).chain(named)));
    }
    if options.shows_guids {
        unnamed.iter().try_for_each(|&guid| line(out, Some(guid), b""))?;
    }
    names.try_for_each(|(guid, name)| {
        let demangled = demangled(name);
        line(
            out,
            options.shows_guids.then_some(guid),
            demangled.as_ref().map_or(name, String::as_bytes),
        )
    })
}

/// Prints a name on one line, even if it holds a line break.
fn line(out: &mut dyn Write, guid: Option<Guid>, name: &[u8]) -> io::Result<()> {
    if let Some(guid) = guid {
        write!(out, "{guid}\t")?;
    }
    for (index, part) in name.split(|&byte| byte == b'\n').enumerate() {
        out.write_all(if index == 0 { b"" } else { b"\\n" })?;
        out.write_all(part)?;
    }
    writeln!(out)
}

pub(crate) fn stats_text(stats: &Stats<'_>, out: &mut dyn Write) -> io::Result<()> {
    let Sizes { names, duplicates, plain_bytes, packed_bytes } = stats.total;
    writeln!(out, "chunks: {} ({} compressed)", stats.chunks, stats.compressed_chunks)?;
    writeln!(out, "names: {names} ({duplicates} duplicates)")?;
    writeln!(out, "bytes: {plain_bytes} plain, {packed_bytes} packed")?;
    writeln!(out, "GUID collisions: {}", stats.collisions.len())?;
    for (guid, names) in &stats.collisions {
        writeln!(
            out,
            "  {guid}\t{}",
            one_line(&Vec::from_iter(names.iter().map(|name| name.bytes())).join(&b'\t'))
        )?;
    }
    writeln!(out, "\n{:>11} {:>11} {:>9} {:>10}  group", "plain", "packed", "names", "duplicates")?;
    for (name, sizes) in &stats.groups {
        let Sizes { names, duplicates, plain_bytes, packed_bytes } = sizes;
        let name = one_line(name.as_deref().unwrap_or("(none)").as_bytes());
        writeln!(out, "{plain_bytes:11} {packed_bytes:11} {names:9} {duplicates:10}  {name}")?;
    }
    Ok(())
}

#[derive(Serialize)]
struct SizesJson {
    names: usize,
    duplicates: usize,
    plain_bytes: u64,
    packed_bytes: u64,
}

#[derive(Serialize)]
struct GroupJson {
    name: Option<String>,
    #[serde(flatten)]
    sizes: SizesJson,
}

#[derive(Serialize)]
struct CollisionJson {
    guid: String,
    names: Vec<String>,
}

#[derive(Serialize)]
struct StatsJson {
    chunks: usize,
    compressed_chunks: usize,
    #[serde(flatten)]
    total: SizesJson,
    collisions: Vec<CollisionJson>,
    groups: Vec<GroupJson>,
}

pub(crate) fn stats_json(stats: &Stats<'_>, out: &mut dyn Write) -> io::Result<()> {
    let sizes = |Sizes { names, duplicates, plain_bytes, packed_bytes }| SizesJson {
        names,
        duplicates,
        plain_bytes,
        packed_bytes,
    };
    let collisions = stats.collisions.iter().map(|(guid, names)| CollisionJson {
        guid: guid.to_string(),
        names: names.iter().map(|name| String::from_utf8_lossy(name.bytes()).into()).collect(),
    });
    let groups =
        stats.groups.iter().map(|group| GroupJson { name: group.0.clone(), sizes: sizes(group.1) });
    let json = StatsJson {
        chunks: stats.chunks,
        compressed_chunks: stats.compressed_chunks,
        total: sizes(stats.total),
        collisions: collisions.collect(),
        groups: groups.collect(),
    };
    write_json(out, &json)
}
