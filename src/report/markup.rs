//! How templates escape the values that they put in a page, and how a page is written.

use std::{fmt, io};

use askama::Template;
use askama::filters::{Escaper, Html};

use super::escape_controls;

/// Escapes markup, and spells out control characters, which a browser would drop or take for breaks.
#[derive(Clone, Copy)]
pub(super) struct AsText;

impl Escaper for AsText {
    #[inline]
    fn write_escaped_str<W: fmt::Write>(&self, mut out: W, text: &str) -> fmt::Result {
        let mut rest = text;
        while let Some(at) = rest.bytes().position(|byte| !IS_PLAIN[usize::from(byte)]) {
            out.write_str(&rest[..at])?;
            match rest.as_bytes()[at] {
                b'"' => out.write_str("&#34;"),
                b'&' => out.write_str("&#38;"),
                b'\'' => out.write_str("&#39;"),
                b'<' => out.write_str("&#60;"),
                b'>' => out.write_str("&#62;"),
                _ => return Html.write_escaped_str(out, &escape_controls(&rest[at..])),
            }?;
            rest = &rest[at + 1..];
        }
        out.write_str(rest)
    }
}

/// False for markup, and for what may be a part of a control character.
static IS_PLAIN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b' ');
    while byte <= b'~' {
        table[byte as usize] = !matches!(byte, b'"' | b'&' | b'\'' | b'<' | b'>');
        byte += 1;
    }
    table
};

/// Like `Template::write_into`, but faster: a page comes in millions of short strings.
pub(super) fn write(page: &impl Template, out: &mut dyn io::Write) -> io::Result<()> {
    let mut buffer = Buffer { text: String::with_capacity(BUFFER_BYTES), out, outcome: Ok(()) };
    let rendered = page.render_into(&mut buffer);
    buffer.outcome?;
    rendered.map_err(io::Error::other)?;
    buffer.out.write_all(buffer.text.as_bytes())
}

const BUFFER_BYTES: usize = 128 << 10;

struct Buffer<'w> {
    text: String,
    out: &'w mut dyn io::Write,
    /// A `fmt::Error` cannot carry its cause.
    outcome: io::Result<()>,
}

impl fmt::Write for Buffer<'_> {
    #[inline(always)]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.text.capacity() - self.text.len() < text.len() {
            return self.flush_before(text);
        }
        self.text.push_str(text);
        Ok(())
    }
}

impl Buffer<'_> {
    #[cold]
    fn flush_before(&mut self, text: &str) -> fmt::Result {
        self.outcome = self.out.write_all(self.text.as_bytes());
        self.outcome.as_ref().map_err(|_| fmt::Error)?;
        self.text.clear();
        self.text.push_str(text);
        Ok(())
    }
}
