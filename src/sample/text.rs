//! The text format: a header for each function, then its lines, indented by inline depth.

use std::io::{self, Write};

use hashbrown::HashMap;
use memchr::memmem;

use super::functions::check_callers;
use super::samples::{Attributes, Inlinee, Line, check_depth};
use super::{
    AddWarnings, Checksum, Context, Frame, Function, Location, NameOrder, SampleProfile, Samples,
    Target, Versions, binary,
};
use crate::base::error::{Error, Result, quoted};
use crate::base::lines::{self, lines};
use crate::names::Guid;

const VTABLES: &str = "vtables ";
const CHECKSUM: &str = "!CFGChecksum:";
const ATTRIBUTES: &str = "!Attributes:";
const FLAT: &str = "!Flat";
const FRAME_SEPARATOR: &str = " @ ";

/// An instrumentation profile may start with a name like a header, but a bare hash follows it.
pub(super) fn is_text_profile(bytes: &[u8]) -> bool {
    let mut lines = lines(bytes).filter(|line| !line.is_comment());
    lines.next().is_some_and(|first| first.indent == 0 && header(first.text).is_some())
        && lines.next().is_none_or(|second| !second.text.iter().all(u8::is_ascii_alphanumeric))
}

pub(super) fn read(
    bytes: &[u8],
    profile: &mut SampleProfile,
    warnings: &mut AddWarnings,
) -> Result<()> {
    let mut lines = lines(bytes).filter(|line| !line.is_comment());
    let remedy = "instrumentation profiles are read without --sample";
    let Some(first) = lines.next() else {
        return Err(Error::malformed("the profile is empty").help("was the program sampled?"));
    };
    if first.indent > 0 || header(first.text).is_none() {
        let cause = "not a sample profile: it starts with neither a magic number nor an \
                     unindented `name:total:head`";
        return Err(first.locate(Error::malformed(cause).help(remedy)));
    }
    let mut reader =
        Reader { profile, warnings, guids: HashMap::new(), function: None, inlinees: Vec::new() };
    for line in [first].into_iter().chain(lines) {
        match line.indent {
            0 => reader.start_function(line.text),
            depth => reader.entry(line.text, depth),
        }
        .map_err(|error| line.locate(error))?;
    }
    reader.end_function();
    Ok(())
}

struct Reader<'a> {
    profile: &'a mut SampleProfile,
    warnings: &'a mut AddWarnings,
    /// Saves hashing a name at each mention.
    guids: HashMap<&'a [u8], Guid>,
    function: Option<Function>,
    /// Those still open, outermost first.
    inlinees: Vec<Inlinee>,
}

impl<'a> Reader<'a> {
    fn start_function(&mut self, text: &'a [u8]) -> Result<()> {
        self.end_function();
        let (label, total, head) = header(text).ok_or_else(|| {
            expected("`name:total:head`", text).help("the lines of a function are indented")
        })?;
        // Beside contexts, a plain name is a context without callers.
        self.profile.traits.is_context_sensitive |= label.starts_with(b"[");
        let context = match label {
            [b'[', frames @ .., b']'] => self.context(frames)?,
            [b'[', ..] => return Err(expected("`[context]:total:head`", text)),
            name => Context::base(self.name(name)?),
        };
        let samples = Samples { total, head, ..Samples::default() };
        self.function = Some(Function { context, samples });
        Ok(())
    }

    fn end_function(&mut self) {
        self.close_inlinees(0);
        if let Some(function) = self.function.take() {
            self.profile.functions.append(function, Versions::Joined, self.warnings);
        }
    }

    fn close_inlinees(&mut self, open: usize) {
        while self.inlinees.len() > open
            && let Some(inlinee) = self.inlinees.pop()
        {
            self.innermost().inlinees.push(inlinee);
        }
    }

    fn innermost(&mut self) -> &mut Samples {
        match self.inlinees.last_mut() {
            Some(inlinee) => &mut inlinee.samples,
            None => &mut self.function.as_mut().expect("the first line is a header").samples,
        }
    }

    fn context(&mut self, mut frames: &'a [u8]) -> Result<Context> {
        let mut callers = Vec::new();
        while let Some(end) = memmem::find(frames, FRAME_SEPARATOR.as_bytes()) {
            let caller = &frames[..end];
            let (name, at) = call_site(caller).unwrap_or((caller, Ok(Location::default())));
            callers.push(Frame { name: self.name(name)?, at: at? });
            check_callers(callers.len())?;
            frames = &frames[end + FRAME_SEPARATOR.len()..];
        }
        let name = call_site(frames).map_or(frames, |(name, _)| name);
        Ok(Context { callers: callers.into(), name: self.name(not_empty(name)?)? })
    }

    fn entry(&mut self, text: &'a [u8], depth: usize) -> Result<()> {
        self.close_inlinees(depth - 1);
        if text.starts_with(b"!") {
            return self.metadata(text);
        }
        let malformed =
            || expected("`line: count [callee:count]...` or `line: inlinee:total`", text);
        let (at, rest) = split_at(text, memchr::memchr(b':', text)).ok_or_else(malformed)?;
        let at = location(at).ok_or_else(malformed)??;
        let rest = rest.trim_ascii_start();
        let (first_word, targets) =
            split_at(rest, memchr::memchr(b' ', rest)).unwrap_or((rest, b""));
        if first_word.iter().all(u8::is_ascii_digit) {
            let count = number(first_word).ok_or_else(malformed)?;
            self.innermost().lines.push(Line { at, count });
            self.targets(at, targets, not_empty, |samples| &mut samples.calls)
        } else if first_word == VTABLES.trim_end().as_bytes() {
            self.targets(at, targets, Ok, |samples| &mut samples.vtables)
        } else {
            let (name, total) = counted(rest).ok_or_else(malformed)?;
            let name = self.name(name)?;
            self.inlinees.push(Inlinee {
                at,
                name,
                samples: Samples { total, ..Samples::default() },
            });
            check_depth(self.inlinees.len())
        }
    }

    /// A name may hold spaces and colons: it runs to the first word that ends in `:count`.
    fn targets(
        &mut self,
        at: Location,
        text: &'a [u8],
        check: impl Fn(&'a [u8]) -> Result<&'a [u8]>,
        list: fn(&mut Samples) -> &mut Vec<Target>,
    ) -> Result<()> {
        let (mut start, mut end) = (0, 0);
        for word in text.split(|&byte| byte == b' ') {
            end += word.len();
            if let Some((last_part, count)) = counted(word) {
                let name = &text[start..end - (word.len() - last_part.len())];
                let name = self.name(check(name.trim_ascii_start())?)?;
                list(self.innermost()).push(Target { at, name, count });
                start = end;
            }
            end += 1;
        }
        match text[start..].trim_ascii() {
            [] => Ok(()),
            rest => Err(expected("`name:count`", rest)),
        }
    }

    fn metadata(&mut self, text: &[u8]) -> Result<()> {
        let value = |key: &str| number(text.strip_prefix(key.as_bytes())?.trim_ascii_start());
        if let Some(checksum) = value(CHECKSUM) {
            self.innermost().checksum = Checksum(checksum);
            self.profile.traits.is_probe_based |= checksum != 0;
        } else if let Some(Ok(bits)) = value(ATTRIBUTES).map(u32::try_from) {
            self.innermost().attributes = Attributes(bits);
            self.profile.traits.is_preinlined |=
                Attributes(bits).has(Attributes::SHOULD_BE_INLINED);
        } else if text == FLAT.as_bytes() {
            self.profile.storage.is_split = true;
        } else {
            return Err(expected(&format!("`{CHECKSUM} N`, `{ATTRIBUTES} N` or `{FLAT}`"), text));
        }
        Ok(())
    }

    fn name(&mut self, name: &'a [u8]) -> Result<Guid> {
        if let Some(&guid) = self.guids.get(name) {
            return Ok(guid);
        }
        let guid = self.profile.names.enter(name)?;
        self.guids.insert(name, guid);
        Ok(guid)
    }
}

/// LLVM takes an empty name except for a call target, and for the function of a context.
#[inline]
fn not_empty(name: &[u8]) -> Result<&[u8]> {
    if name.is_empty() { Err(Error::malformed("a name is empty")) } else { Ok(name) }
}

fn expected(what: &str, found: &[u8]) -> Error {
    Error::malformed(format!("expected {what}, found {}", quoted(found)))
}

fn header(text: &[u8]) -> Option<(&[u8], u64, u64)> {
    let (rest, head) = counted(text)?;
    let (label, total) = counted(rest)?;
    Some((label, total, head))
}

/// Splits `text:123`.
fn counted(text: &[u8]) -> Option<(&[u8], u64)> {
    let (text, count) = split_at(text, memchr::memrchr(b':', text))?;
    Some((text, number(count)?))
}

/// Splits a caller's `name:12.3`. The line offset may be negative, and a missing number is 0.
fn call_site(text: &[u8]) -> Option<(&[u8], Result<Location>)> {
    let (name, at) = split_at(text, memchr::memrchr(b':', text))?;
    let (line, discriminator) = split_at(at, memchr::memchr(b'.', at)).unwrap_or((at, b""));
    let or_zero = |digits: &[u8]| if digits.is_empty() { Some(0) } else { number(digits) };
    let line = match line {
        [b'-', ..] => lines::parse::<i32>(line)?.cast_unsigned().into(),
        _ => or_zero(line)?,
    };
    Some((name, Location::of_caller(line, or_zero(discriminator)?)))
}

/// `None` if `text` is no location, and an error if it is one out of range.
fn location(text: &[u8]) -> Option<Result<Location>> {
    let (line, discriminator) = split_at(text, memchr::memchr(b'.', text)).unwrap_or((text, b"0"));
    Some(Location::new(number(line)?, number(discriminator)?))
}

fn number(text: &[u8]) -> Option<u64> {
    text.first().filter(|first| first.is_ascii_digit()).and_then(|_| lines::parse(text))
}

fn split_at(text: &[u8], separator: Option<usize>) -> Option<(&[u8], &[u8])> {
    separator.map(|position| (&text[..position], &text[position + 1..]))
}

pub(super) fn write(
    profile: &SampleProfile,
    functions: &[&Function],
    out: &mut dyn Write,
) -> Result<()> {
    let order = NameOrder::new(&profile.names, functions.iter().copied(), true);
    let mut names = order.names().iter().filter_map(|name| name.bytes);
    let in_contexts = profile.traits.is_context_sensitive;
    let is_misread = |name: &&[u8]| match name {
        [] => !empty_name_reads_back(functions, in_contexts),
        _ => !reads_back(name, in_contexts),
    };
    if let Some(name) = names.find(is_misread) {
        let cause = format!("the text format would misread the name {}", quoted(name));
        return Err(Error::incompatible(cause).help("write --extbinary, or rename the function"));
    }
    let mut writer = Writer { profile, order: &order, text: Vec::new() };
    for function in order.functions(functions.iter().copied()) {
        writer.function(function)?;
        out.write_all(&writer.text)?;
        writer.text.clear();
    }
    Ok(())
}

/// Whether the empty name stands only where `not_empty` is not asked.
fn empty_name_reads_back(functions: &[&Function], in_contexts: bool) -> bool {
    let empty = Guid::of(b"");
    functions.iter().all(|Function { context, samples }| {
        let mut is_target = false;
        samples.walk(&mut |samples| {
            is_target |= samples.calls.iter().any(|call| call.name == empty);
        });
        !(is_target || in_contexts && context.name == empty)
    })
}

/// Whether the reader would find `name` again wherever it stands. The format has no quoting.
fn reads_back(name: &[u8], in_contexts: bool) -> bool {
    let words = || name.split(|&byte| byte == b' ');
    let (first, others) = (words().next().unwrap_or(name), words().count() - 1);
    let starts_another_line = first.iter().all(u8::is_ascii_digit) && others > 0
        || name.starts_with(VTABLES.as_bytes())
        || name.starts_with(b"#")
        || name.starts_with("\u{feff}".as_bytes())
        || name.starts_with(b"[") && !in_contexts;
    let ends_early = memchr::memchr2(b'\n', b'\r', name).is_some()
        || words().take(others).any(|word| counted(word).is_some())
        || in_contexts && (words().any(|word| word == b"@") || call_site(name).is_some());
    let passes_for_another_format = name.contains(&0) || binary::form_of(name).is_some();
    name.first().is_some_and(|first| !first.is_ascii_whitespace())
        && !passes_for_another_format
        && !starts_another_line
        && !ends_early
}

struct Writer<'a> {
    profile: &'a SampleProfile,
    order: &'a NameOrder<'a>,
    text: Vec<u8>,
}

impl Writer<'_> {
    fn function(&mut self, Function { context, samples }: &Function) -> io::Result<()> {
        let label = self.profile.label(context);
        match self.profile.traits.is_context_sensitive {
            true => self.text.extend([b"[", &label[..], b"]"].concat()),
            false => self.text.extend(label),
        }
        writeln!(self.text, ":{}:{}", samples.total, samples.head)?;
        self.body(samples, 1)?;
        if self.profile.storage.is_split && samples.inlinees.is_empty() {
            writeln!(self.text, " {FLAT}")?;
        }
        Ok(())
    }

    fn body(&mut self, samples: &Samples, depth: usize) -> io::Result<()> {
        for line in &samples.lines {
            write!(self.indented(depth), "{}: {}", line.at, line.count)?;
            for call in self.order.calls(samples.calls_at(line.at)).iter() {
                self.text.push(b' ');
                self.target(call)?;
            }
            self.text.push(b'\n');
            self.vtables(samples.vtables_at(line.at), depth)?;
        }
        for site in samples.call_sites() {
            for inlinee in self.order.inlinees(site) {
                write!(self.indented(depth), "{}: ", inlinee.at)?;
                self.text.extend_from_slice(&self.order.spelling(inlinee.name));
                writeln!(self.text, ":{}", inlinee.samples.total)?;
                self.body(&inlinee.samples, depth + 1)?;
            }
            if !samples.has_line(site[0].at) {
                self.vtables(samples.vtables_at(site[0].at), depth)?;
            }
        }
        for vtables in samples.vtables.chunk_by(|a, b| a.at == b.at) {
            let at = vtables[0].at;
            let site = samples.inlinees.binary_search_by_key(&at, |inlinee| inlinee.at);
            if !samples.has_line(at) && site.is_err() {
                self.vtables(vtables, depth)?;
            }
        }
        if self.profile.traits.is_probe_based {
            writeln!(self.indented(depth), "{CHECKSUM} {}", samples.checksum.0)?;
        }
        if samples.attributes.0 != 0 {
            writeln!(self.indented(depth), "{ATTRIBUTES} {}", samples.attributes.0)?;
        }
        Ok(())
    }

    fn vtables(&mut self, vtables: &[Target], depth: usize) -> io::Result<()> {
        let Some(first) = vtables.first() else { return Ok(()) };
        write!(self.indented(depth), "{}: {VTABLES}", first.at)?;
        for vtable in self.order.vtables(vtables).iter() {
            self.target(vtable)?;
            self.text.push(b' ');
        }
        writeln!(self.text)
    }

    fn target(&mut self, target: &Target) -> io::Result<()> {
        self.text.extend_from_slice(&self.order.spelling(target.name));
        write!(self.text, ":{}", target.count)
    }

    fn indented(&mut self, depth: usize) -> &mut Vec<u8> {
        self.text.resize(self.text.len() + depth, b' ');
        &mut self.text
    }
}
