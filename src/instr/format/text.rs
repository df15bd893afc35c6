//! Text profiles: one item a line. Tools parse the comments and blank lines, so we write LLVM's.

use std::io::{self, Write};
use std::iter::Peekable;

use hashbrown::{HashMap, HashSet};

use super::selection::Selection;
use super::{Form, Reader};
use crate::base::error::{Error, ErrorKind, Result, Warning, quoted};
use crate::base::lines::{self, Line};
use crate::instr::model::{
    Contents, Order, Origin, Profile, Record, RecordData, Trace, ValueCount, ValueKind,
};
use crate::instr::version::Flags;
use crate::names::{Guid, NamePool};

/// Stands for a call target or vtable whose name the profile lacks.
pub(crate) const UNKNOWN_TARGET: &[u8] = b"** External Symbol **";
/// Follows each name, and so tells a name such as `42` or `$1` from the end of the record before.
const HASH_COMMENT: &str = "# Func Hash:";

const HEADERS: [&str; 8] = [
    "ir",
    "fe",
    "csir",
    "entry_first",
    "not_entry_first",
    "instrument_loop_entries",
    "single_byte_coverage",
    "temporal_prof_traces",
];

/// Fills `contents`, which after an error holds the records before it.
pub(super) fn read(bytes: &[u8], reader: &mut Reader<'_>, contents: &mut Contents) -> Result<()> {
    contents.origins.insert(Origin::Text);
    let mut lines = lines::lines(bytes).peekable();
    let items = std::iter::from_fn(|| {
        let line = lines.find(|line| !line.is_comment())?;
        let is_name = lines.peek().is_some_and(|next| next.text == HASH_COMMENT.as_bytes());
        Some(Item { line, is_name })
    });
    let mut parser = Parser {
        items: items.peekable(),
        end: bytes.len(),
        pool: reader.pool,
        contents,
        repeats_a_size: false,
    };
    parser.header()?;
    while let Some(name) = parser.items.next() {
        let row = parser.contents.records.len();
        parser.record(name.line).map_err(|error| {
            parser.contents.records.truncate(row);
            if error.kind() == ErrorKind::Truncated && !has_begun_a_profile(bytes) {
                let cause = format!("not a profile: no record follows {}", quoted(name.line.text));
                return name.line.locate(Error::malformed(cause));
            }
            let error = error.within(&format!("function {}", quoted(name.line.text)));
            error.help("a record is a name, a function hash, the number of counters and the counters, a line each")
        })?;
    }
    if parser.repeats_a_size {
        reader
            .warnings
            .push(Warning::new("a value site lists one size twice; its counts are summed"));
    }
    Ok(())
}

/// Whether text that ends early is a cut profile. A line or two of anything else, such as a log,
/// also passes for the start of a record.
fn has_begun_a_profile(bytes: &[u8]) -> bool {
    let is_mark =
        |line: Line<'_>| line.text.starts_with(b":") || line.text == HASH_COMMENT.as_bytes();
    let mut lines = lines::lines(bytes);
    lines.clone().filter(|line| !line.is_comment()).nth(2).is_some() || lines.any(is_mark)
}

/// A line that is no comment.
#[derive(Clone, Copy)]
struct Item<'a> {
    line: Line<'a>,
    /// Whether the comment after it says so.
    is_name: bool,
}

struct Parser<'c, I: Iterator> {
    items: Peekable<I>,
    end: usize,
    pool: &'c NamePool,
    contents: &'c mut Contents,
    repeats_a_size: bool,
}

impl<'a, I: Iterator<Item = Item<'a>>> Parser<'_, I> {
    fn header(&mut self) -> Result<()> {
        while let Some(line) = self.optional(|text| text.starts_with(b":")) {
            let flags = &mut self.contents.flags;
            match &line.text.to_ascii_lowercase()[1..] {
                b"ir" => *flags |= Flags::IR,
                b"fe" => {}
                b"csir" => *flags |= Flags::IR | Flags::CONTEXT_SENSITIVE,
                b"entry_first" => *flags |= Flags::ENTRY_FIRST,
                b"not_entry_first" => *flags = flags.without(Flags::ENTRY_FIRST),
                b"instrument_loop_entries" => *flags |= Flags::LOOP_ENTRIES,
                b"single_byte_coverage" => *flags |= Flags::SINGLE_BYTE,
                b"temporal_prof_traces" => self.traces()?,
                _ => {
                    let error = Error::unsupported(format!(
                        "the header line {} is unknown",
                        quoted(line.text)
                    ));
                    return Err(line
                        .locate(error)
                        .help(format!("pgokit reads :{}", HEADERS.join(", :"))));
                }
            }
        }
        Ok(())
    }

    fn traces(&mut self) -> Result<()> {
        self.contents.flags |= Flags::TEMPORAL;
        let count = self.number("the number of traces", any_radix)?;
        self.contents.traces_seen = self.number("the trace stream's size", any_radix)?;
        for _ in 0..count {
            let weight = self.number("a trace's weight", any_radix)?;
            let names =
                self.next("a trace")?.text.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
            let functions = names.filter(|name| !name.is_empty()).map(Guid::of).collect();
            self.contents.traces.push(Trace { weight, functions });
        }
        Ok(())
    }

    fn record(&mut self, name: Line<'a>) -> Result<()> {
        let hash = self.number("the function hash", any_radix)?;
        let count =
            self.number("a positive number of counters", |text| decimal(text).filter(|&n| n > 0))?;
        let counters =
            (0..count).map(|_| self.number("a counter", decimal)).collect::<Result<Vec<_>>>()?;
        self.contents.records.push(
            self.pool.intern(name.text)?,
            hash.into(),
            counters.into_iter(),
        )?;

        // Swift's symbols start with `$` too, but no number follows.
        let bitmap_size = |text: &[u8]| any_radix(text.strip_prefix(b"$")?.trim_ascii());
        if let Some(size) = self
            .optional(|text| bitmap_size(text).is_some())
            .and_then(|line| bitmap_size(line.text))
        {
            let byte = |text: &[u8]| any_radix(text).filter(|&byte| byte <= 0xff);
            let bitmap = (0..size)
                .map(|_| self.number("a bitmap byte", byte))
                .collect::<Result<Vec<_>>>()?;
            self.contents.records.attach_bitmap(bitmap.into_iter().map(|byte| byte as u8))?;
        }
        let Some(line) = self.optional(|text| decimal(text).is_some()) else { return Ok(()) };
        let Some(kinds @ 1..=3) = decimal(line.text) else {
            return Err(expected("the next name, or 1 to 3 value kinds", line));
        };
        let mut seen = Vec::new();
        for _ in 0..kinds {
            let line = self.next("a value kind")?;
            let kind = decimal(line.text)
                .and_then(ValueKind::from_number)
                .filter(|kind| !seen.contains(kind));
            let kind =
                kind.ok_or_else(|| expected("value kind 0, 1 or 2, each at most once", line))?;
            seen.push(kind);
            for _ in 0..self.number("a number of value sites", decimal)? {
                let size = self.number("a site's number of values", decimal)?;
                let mut entries =
                    (0..size).map(|_| self.value(kind)).collect::<Result<Vec<_>>>()?;
                if kind == ValueKind::MemorySize {
                    self.repeats_a_size |= sum_equal_sizes(&mut entries);
                }
                self.contents.records.attach_site(kind, entries.into_iter())?;
            }
        }
        Ok(())
    }

    fn value(&mut self, kind: ValueKind) -> Result<ValueCount> {
        const WHAT: &str = "a value, a colon and a count";
        let line = self.next(WHAT)?;
        let mut parts = line.text.rsplitn(2, |&byte| byte == b':').map(<[u8]>::trim_ascii);
        let (Some(count), Some(value @ [_, ..])) = (parts.next().and_then(decimal), parts.next())
        else {
            return Err(expected(WHAT, line));
        };
        let value = match kind {
            ValueKind::MemorySize => decimal(value).ok_or_else(|| expected(WHAT, line))?,
            _ if value == UNKNOWN_TARGET => 0,
            ValueKind::CallTarget => self.pool.intern(value).map(|_| Guid::of(value))?.into(),
            ValueKind::Vtable => {
                self.contents.vtables.push(value).map_err(|error| line.locate(error))?.into()
            }
        };
        Ok(ValueCount { value, count })
    }

    /// The next line, if it `fits` and is not marked as a name.
    fn optional(&mut self, fits: impl Fn(&[u8]) -> bool) -> Option<Line<'a>> {
        self.items.next_if(|item| !item.is_name && fits(item.line.text)).map(|item| item.line)
    }

    fn next(&mut self, what: &str) -> Result<Line<'a>> {
        match self.items.next() {
            Some(Item { line, is_name: false }) => Ok(line),
            Some(Item { line, is_name: true }) => Err(expected(what, line)),
            None => {
                let cause = format!("truncated: the file ends where {what} should be");
                Err(Error::new(ErrorKind::Truncated, cause).at(self.end))
            }
        }
    }

    fn number(&mut self, what: &str, parse: impl Fn(&[u8]) -> Option<u64>) -> Result<u64> {
        let line = self.next(what)?;
        parse(line.text).ok_or_else(|| expected(what, line))
    }
}

/// Returns whether any size was there twice.
fn sum_equal_sizes(entries: &mut Vec<ValueCount>) -> bool {
    let (listed, mut positions) = (std::mem::take(entries), HashMap::new());
    for entry in &listed {
        let position = *positions.entry(entry.value).or_insert(entries.len());
        match entries.get_mut(position) {
            Some(first) => first.count = first.count.saturating_add(entry.count),
            None => entries.push(*entry),
        }
    }
    entries.len() < listed.len()
}

fn expected(what: &str, line: Line<'_>) -> Error {
    line.locate(Error::malformed(format!("expected {what}, found {}", quoted(line.text))))
}

fn decimal(text: &[u8]) -> Option<u64> {
    in_radix(text, 10)
}

/// A number as C writes it, or with `0b` or `0o`.
fn any_radix(text: &[u8]) -> Option<u64> {
    match text {
        [b'0', b'x' | b'X', digits @ ..] => in_radix(digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => in_radix(digits, 2),
        [b'0', b'o', digits @ ..] | [b'0', digits @ ..] if !digits.is_empty() => {
            in_radix(digits, 8)
        }
        _ => decimal(text),
    }
}

fn in_radix(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(std::str::from_utf8(digits).ok()?, radix).ok()
}

/// Text spells out each function and vtable that an indexed file has only the GUID of.
pub(super) struct Writer<'s> {
    selection: &'s Selection<'s>,
    names: HashMap<Guid, &'s [u8]>,
}

impl<'s> Writer<'s> {
    /// Fails on a name that would not read back.
    pub(super) fn new(selection: &'s Selection<'s>) -> Result<Writer<'s>> {
        let Profile { names: table, contents, order } = selection.profile;
        assert!(*order == Order::ByName, "text lists the records by name");
        let mut names = HashMap::new();
        for name in
            selection.records().map(|record| table.get(record.name)).chain(selection.vtables.iter())
        {
            check_name(name.bytes())?;
            names.entry(name.guid()).or_insert(name.bytes());
        }
        // A function whose record was filtered out can still be called or traced.
        let mut unnamed = HashSet::<Guid>::from_iter(
            referred_to(selection, false).filter(|guid| !names.contains_key(guid)),
        );
        if !unnamed.is_empty() {
            for name in table
                .iter()
                .filter(|name| check_name(name.bytes()).is_ok() && unnamed.remove(&name.guid()))
            {
                names.insert(name.guid(), name.bytes());
            }
        }
        let mut traced = contents
            .traces
            .iter()
            .flat_map(|trace| &trace.functions)
            .filter_map(|guid| names.get(guid));
        match traced.find(|name| name.contains(&b',')) {
            Some(name) => Err(unwritable(name, "a comma ends a name in a trace")),
            None => Ok(Writer { selection, names }),
        }
    }

    /// Whether some GUID would be written as an unknown target.
    pub(super) fn lacks_names(&self, of_vtables_too: bool) -> bool {
        referred_to(self.selection, of_vtables_too).any(|guid| !self.names.contains_key(&guid))
    }

    pub(super) fn write(&self, flags: Flags, out: &mut dyn Write) -> Result<()> {
        let (selection, contents) = (self.selection, &self.selection.profile.contents);
        let name_of = |guid: Guid| self.names.get(&guid).copied();
        let mut out = io::BufWriter::with_capacity(64 << 10, out);

        if flags.has(Flags::CONTEXT_SENSITIVE) {
            writeln!(out, "# CSIR level Instrumentation Flag\n:csir")?;
        } else if flags.has(Flags::IR) {
            writeln!(out, "# IR level Instrumentation Flag\n:ir")?;
        }
        for (flag, lines) in [
            (Flags::ENTRY_FIRST, "# Always instrument the function entry block\n:entry_first"),
            (
                Flags::LOOP_ENTRIES,
                "# Always instrument the loop entry blocks\n:instrument_loop_entries",
            ),
            (Flags::SINGLE_BYTE, "# Instrument block coverage\n:single_byte_coverage"),
        ] {
            if flags.has(flag) {
                writeln!(out, "{lines}")?;
            }
        }
        if flags.has(Flags::TEMPORAL) {
            writeln!(
                out,
                ":temporal_prof_traces\n# Num Temporal Profile Traces:\n{}",
                contents.traces.len()
            )?;
            writeln!(out, "# Temporal Profile Trace Stream Size:\n{}", contents.traces_seen)?;
            for trace in &contents.traces {
                writeln!(out, "# Weight:\n{}", trace.weight)?;
                for &guid in &trace.functions {
                    out.write_all(name_of(guid).unwrap_or_default())?;
                    out.write_all(b",")?;
                }
                writeln!(out)?;
            }
            writeln!(out)?;
        }
        for data in selection.records() {
            write_record(Record::new(selection.profile, data), name_of, &mut out)?;
        }
        Ok(out.flush()?)
    }
}

/// The GUIDs in traces and call sites, and with `vtables` those in vtable sites.
fn referred_to<'s>(selection: &'s Selection<'_>, vtables: bool) -> impl Iterator<Item = Guid> + 's {
    let kinds =
        [ValueKind::CallTarget, ValueKind::Vtable].into_iter().take(1 + usize::from(vtables));
    let records = selection.records().filter(RecordData::has_extra);
    let sites =
        records.flat_map(move |record| kinds.clone().flat_map(move |kind| record.sites(kind)));
    let targets = sites.flatten().filter(|entry| entry.value != 0).map(|entry| entry.value.into());
    targets
        .chain(selection.profile.contents.traces.iter().flat_map(|trace| &trace.functions).copied())
}

fn check_name(name: &[u8]) -> Result<()> {
    let reason = if name.iter().any(|&byte| byte < b' ' && byte != b'\t') {
        "it holds a line break or another control character"
    } else if name.trim_ascii() != name || name.starts_with("\u{feff}".as_bytes()) {
        "it starts or ends with white space"
    } else if name.starts_with(b"#") {
        "it would be a comment"
    } else if !name.is_ascii() && Form::of(&[name, b"\n"].concat()).ok() != Some(Form::Text) {
        "a file that starts with it would not be taken for text"
    } else if name == UNKNOWN_TARGET {
        "it stands for an unknown target"
    } else {
        return Ok(());
    };
    Err(unwritable(name, reason))
}

fn unwritable(name: &[u8], reason: &str) -> Error {
    Error::incompatible(format!("the text form cannot hold the name {}: {reason}", quoted(name)))
        .help_each(
            "write an indexed profile, or leave the function out",
            "write an indexed profile, or leave the function out with --no-function",
        )
}

pub(crate) fn write_record<'n>(
    record: Record<'_>,
    name_of: impl Fn(Guid) -> Option<&'n [u8]>,
    out: &mut (impl Write + ?Sized),
) -> io::Result<()> {
    out.write_all(record.name().bytes())?;
    writeln!(out, "\n{HASH_COMMENT}\n{}", u64::from(record.function_hash()))?;
    writeln!(out, "# Num Counters:\n{}\n# Counter Values:", record.counters().len())?;
    record.counters().iter().try_for_each(|count| writeln!(out, "{count}"))?;
    if !record.bitmap().is_empty() {
        writeln!(out, "# Num Bitmap Bytes:\n${}\n# Bitmap Byte Values:", record.bitmap().len())?;
        record.bitmap().iter().try_for_each(|byte| writeln!(out, "{byte:#x}"))?;
        writeln!(out)?;
    }
    let kinds = record.data.kinds().count();
    if kinds > 0 {
        writeln!(out, "# Num Value Kinds:\n{kinds}")?;
    }
    for kind in record.data.kinds() {
        let label = match kind {
            ValueKind::CallTarget => "IPVK_IndirectCallTarget",
            ValueKind::MemorySize => "IPVK_MemOPSize",
            ValueKind::Vtable => "IPVK_VTableTarget",
        };
        let sites = record.value_sites(kind);
        writeln!(out, "# ValueKind = {label}:\n{}\n# NumValueSites:\n{}", kind as u8, sites.len())?;
        for site in sites {
            writeln!(out, "{}", site.len())?;
            for entry in site {
                if kind.holds_guids() {
                    out.write_all(name_of(entry.value.into()).unwrap_or(UNKNOWN_TARGET))?;
                } else {
                    write!(out, "{}", entry.value)?;
                }
                writeln!(out, ":{}", entry.count)?;
            }
        }
    }
    writeln!(out)
}

/// Whether some text starts as a profile does, and not as a log: with a header line, a comment that
/// LLVM writes, or a name and two numbers.
pub(crate) fn starts_as_profile(head: &[u8]) -> bool {
    let first = lines::lines(head).take(32);
    let items =
        Vec::from_iter(first.clone().filter(|line| !line.is_comment()).map(|line| line.text));
    let is_ours = |line: Line<'_>| {
        line.text == HASH_COMMENT.as_bytes() || line.text.ends_with(b"level Instrumentation Flag")
    };
    first.clone().any(is_ours)
        || match items[..] {
            [[b':', header @ ..], ..] => {
                HEADERS.iter().any(|known| header.eq_ignore_ascii_case(known.as_bytes()))
            }
            [name, hash, count, ..] => {
                decimal(name).is_none() && any_radix(hash).is_some() && decimal(count).is_some()
            }
            _ => false,
        }
}
