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
        match text.bytes().fold(0, |found, byte| found | KINDS[usize::from(byte)]) {
            0 => out.write_str(text),
            MARKUP => Html.write_escaped_str(out, text),
            _ => Html.write_escaped_str(out, &escape_controls(text)),
        }
    }
}

const MARKUP: u8 = 1;
/// A control character, or a part of a character that may be one.
const UNUSUAL: u8 = 2;

static KINDS: [u8; 256] = {
    let (mut kinds, mut byte) = ([UNUSUAL; 256], b' ');
    while byte <= b'~' {
        kinds[byte as usize] =
            if matches!(byte, b'"' | b'&' | b'\'' | b'<' | b'>') { MARKUP } else { 0 };
        byte += 1;
    }
    kinds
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
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.text.len() + text.len() > BUFFER_BYTES {
            self.outcome = self.out.write_all(self.text.as_bytes());
            self.outcome.as_ref().map_err(|_| fmt::Error)?;
            self.text.clear();
        }
        self.text.push_str(text);
        Ok(())
    }
}
