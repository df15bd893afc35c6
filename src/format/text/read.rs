//! Reading the text form.

use std::iter::Peekable;

use super::{HASH_COMMENT, UNKNOWN_TARGET};
use crate::error::{Error, ErrorKind, Result, quoted};
use crate::format::Reader;
use crate::guid::Guid;
use crate::lines::{self, Line};
use crate::names::NamePool;
use crate::profile::{Contents, Flags, Origin, Trace, ValueCount, ValueKind};

/// Fills `contents`, which after an error holds the records before it.
pub(in crate::format) fn read(
    bytes: &[u8],
    reader: &Reader<'_>,
    contents: &mut Contents,
) -> Result<()> {
    contents.origins.insert(Origin::Text);
    let mut lines = lines::lines(bytes).peekable();
    let items = std::iter::from_fn(|| {
        let line = lines.find(|line| !line.is_comment())?;
        let is_name = lines.peek().is_some_and(|next| next.text == HASH_COMMENT.as_bytes());
        Some(Item { line, is_name })
    });
    let mut parser =
        Parser { items: items.peekable(), end: bytes.len(), pool: reader.pool, contents };
    parser.header()?;
    while let Some(name) = parser.items.next() {
        let row = parser.contents.records.len();
        parser.record(name.line).map_err(|error| {
            parser.contents.records.truncate(row);
            let error = error.within(&format!("function {}", quoted(name.line.text)));
            error.help("a record is a name, a function hash, the number of counters and the counters, a line each")
        })?;
    }
    Ok(())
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
}

impl<'a, I: Iterator<Item = Item<'a>>> Parser<'_, I> {
    fn header(&mut self) -> Result<()> {
        while let Some(line) = self.optional(|text| text.starts_with(b":")) {
            let flags = &mut self.contents.flags;
            match &line.text.to_ascii_lowercase()[1..] {
                b"ir" => *flags |= Flags::IR,
                b"fe" => *flags |= Flags::DECLARED_FRONT_END,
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
                    return Err(line.locate(error).help(
                        "pgokit reads :ir, :fe, :csir, :entry_first, :not_entry_first, \
                         :instrument_loop_entries, :single_byte_coverage and :temporal_prof_traces",
                    ));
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
                let entries = (0..size).map(|_| self.value(kind)).collect::<Result<Vec<_>>>()?;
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
