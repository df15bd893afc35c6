//! Parsing the text format.

use hashbrown::HashMap;
use memchr::memmem;

use super::{ATTRIBUTES, CHECKSUM, FLAT, FRAME_SEPARATOR, VTABLES};
use crate::error::{Error, Result, quoted};
use crate::guid::Guid;
use crate::lines::{self, lines};
use crate::sample::functions::check_callers;
use crate::sample::samples::{Attributes, Inlinee, Line, check_depth};
use crate::sample::{
    Checksum, Context, Frame, Function, Location, Losses, SampleProfile, Samples, Target,
};

/// An instrumentation profile may start with a name like a header, but a bare hash follows it.
pub(in crate::sample) fn is_text_profile(bytes: &[u8]) -> bool {
    let mut lines = lines(bytes).filter(|line| !line.is_comment());
    lines.next().is_some_and(|first| first.indent == 0 && header(first.text).is_some())
        && lines.next().is_none_or(|second| !second.text.iter().all(u8::is_ascii_alphanumeric))
}

pub(in crate::sample) fn read(
    bytes: &[u8],
    profile: &mut SampleProfile,
    losses: &mut Losses,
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
    profile.traits.is_context_sensitive = first.text.starts_with(b"[");
    let mut reader =
        Reader { profile, losses, guids: HashMap::new(), function: None, inlinees: Vec::new() };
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
    losses: &'a mut Losses,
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
        if label.starts_with(b"[") != self.profile.traits.is_context_sensitive {
            return Err(Error::malformed("functions with and without a `[context]` are mixed"));
        }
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
            self.profile.functions.append(function, self.losses);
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
            let (name, at) = call_site(&frames[..end])
                .ok_or_else(|| expected("`caller:line[.discriminator]`", &frames[..end]))?;
            callers.push(Frame { name: self.name(name)?, at: at? });
            check_callers(callers.len())?;
            frames = &frames[end + FRAME_SEPARATOR.len()..];
        }
        let name = call_site(frames).map_or(frames, |(name, _)| name);
        Ok(Context { callers: callers.into(), name: self.name(name)? })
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
        let (first_word, calls) = split_at(rest, memchr::memchr(b' ', rest)).unwrap_or((rest, b""));
        if first_word.iter().all(u8::is_ascii_digit) {
            let count = number(first_word).ok_or_else(malformed)?;
            self.innermost().lines.push(Line { at, count });
            self.targets(at, calls, |samples| &mut samples.calls)
        } else if let Some(vtables) = rest.strip_prefix(VTABLES.as_bytes()) {
            self.targets(at, vtables, |samples| &mut samples.vtables)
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
        list: fn(&mut Samples) -> &mut Vec<Target>,
    ) -> Result<()> {
        let (mut start, mut end) = (0, 0);
        for word in text.split(|&byte| byte == b' ') {
            end += word.len();
            if let Some((last_part, count)) = counted(word) {
                let name = &text[start..end - (word.len() - last_part.len())];
                let name = self.name(name.trim_ascii_start())?;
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
            self.profile.form.is_split = true;
        } else {
            return Err(expected(&format!("`{CHECKSUM} N`, `{ATTRIBUTES} N` or `{FLAT}`"), text));
        }
        Ok(())
    }

    fn name(&mut self, name: &'a [u8]) -> Result<Guid> {
        if let Some(&guid) = self.guids.get(name) {
            return Ok(guid);
        }
        if name.is_empty() {
            return Err(Error::malformed("a name is empty"));
        }
        let guid = self.profile.names.enter(name)?;
        self.guids.insert(name, guid);
        Ok(guid)
    }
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
pub(super) fn counted(text: &[u8]) -> Option<(&[u8], u64)> {
    let (text, count) = split_at(text, memchr::memrchr(b':', text))?;
    Some((text, number(count)?))
}

/// Splits `name:12.3`.
pub(super) fn call_site(text: &[u8]) -> Option<(&[u8], Result<Location>)> {
    let (name, at) = split_at(text, memchr::memrchr(b':', text))?;
    Some((name, location(at)?))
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
