//! How the values that go in a page are escaped.

use std::fmt;

use askama::filters::{Escaper, Html};

use super::escape_controls;

/// Escapes markup, and spells out control characters, which a browser would drop or take for breaks.
#[derive(Clone, Copy)]
pub(super) struct AsText;

impl Escaper for AsText {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &escape_controls(text))
    }
}

/// The lines of a source come in millions of short strings, too many to pass through a template one
/// by one. As in a template, only literals go in unescaped.
#[derive(Default)]
pub(super) struct Markup(String);

impl Markup {
    #[inline(always)]
    pub(super) fn tags(&mut self, tags: &'static str) -> &mut Markup {
        self.0.push_str(tags);
        self
    }

    #[inline(always)]
    pub(super) fn number(&mut self, number: impl itoa::Integer) -> &mut Markup {
        self.0.push_str(itoa::Buffer::new().format(number));
        self
    }

    /// For an element's content, where quotes mean nothing.
    #[inline(always)]
    pub(super) fn text(&mut self, mut text: &str) -> &mut Markup {
        while let Some(at) = text.bytes().position(|byte| !IS_PLAIN[usize::from(byte)]) {
            self.0.push_str(&text[..at]);
            match text.as_bytes()[at] {
                b'&' => self.tags("&#38;"),
                b'<' => self.tags("&#60;"),
                b'>' => self.tags("&#62;"),
                _ => return self.value(&text[at..]),
            };
            text = &text[at + 1..];
        }
        self.0.push_str(text);
        self
    }

    /// For any place, an attribute too.
    pub(super) fn value(&mut self, text: &str) -> &mut Markup {
        AsText.write_escaped_str(&mut self.0, text).expect("writing to a String cannot fail");
        self
    }

    #[inline(always)]
    pub(super) fn append(&mut self, other: &Markup) -> &mut Markup {
        self.0.push_str(&other.0);
        self
    }

    pub(super) fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// False for markup, and for what may be a part of a control character.
static IS_PLAIN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b' ');
    while byte <= b'~' {
        table[byte as usize] = !matches!(byte, b'&' | b'<' | b'>');
        byte += 1;
    }
    table[b'\t' as usize] = true;
    table
};

#[test]
fn text_is_escaped_as_a_template_would_but_for_quotes() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let letters = ['a', '<', '>', '&', '"', '\'', '\t', '\0', '\u{85}', 'é'];
        let text =
            String::from_iter((0..rng.usize(..9)).map(|_| letters[rng.usize(..letters.len())]));
        let unquoted = |markup: &mut Markup| markup.0.replace("&#34;", "\"").replace("&#39;", "'");
        assert_eq!(
            unquoted(Markup::default().text(&text)),
            unquoted(Markup::default().value(&text))
        );
    }
}
