//! How the templates escape each value that they put in a page.

use std::fmt;

use askama::filters::{Escaper, Html};

use super::escape_controls;

/// Escapes markup, and spells out control characters, which a browser would drop or take for breaks.
#[derive(Clone, Copy)]
pub(super) struct AsText;

impl Escaper for AsText {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        match text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            true => Html.write_escaped_str(out, text),
            false => Html.write_escaped_str(out, &escape_controls(text)),
        }
    }
}
