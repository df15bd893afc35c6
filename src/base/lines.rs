//! Line-based inputs as people save them: a byte-order mark, CRLF or CR, blank lines, stray spaces.

use std::str::FromStr;

use super::error::Error;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    /// Without white space at either end; never empty.
    pub(crate) text: &'a [u8],
    /// The number of white-space bytes before `text`.
    pub(crate) indent: usize,
    number: usize,
    offset: usize,
}

impl Line<'_> {
    pub(crate) fn locate(&self, error: Error) -> Error {
        error.on_line(self.number).at(self.offset + self.indent)
    }

    pub(crate) fn is_comment(&self) -> bool {
        self.text.starts_with(b"#")
    }
}

/// The lines of `input` that are not blank.
pub(crate) fn lines(input: &[u8]) -> impl Iterator<Item = Line<'_>> + Clone {
    let body = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    let mut next_offset = input.len() - body.len();
    let mut next_number = 1;
    body.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).filter_map(move |whole| {
        let (offset, number) = (next_offset, next_number);
        next_offset += whole.len();
        let is_mid_crlf = whole.ends_with(b"\r") && input.get(next_offset) == Some(&b'\n');
        next_number += usize::from(!is_mid_crlf);
        let indent = whole.len() - whole.trim_ascii_start().len();
        let text = whole.trim_ascii();
        (!text.is_empty()).then_some(Line { text, indent, number, offset })
    })
}

pub(crate) fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    std::str::from_utf8(text).ok()?.parse().ok()
}

#[test]
fn each_kind_of_line_end_counts_once() {
    let found = lines(b"a\r\n\r\n b\rc\n\rd").map(|line| (line.text[0], line.number, line.offset));
    assert!(found.eq([(b'a', 1, 0), (b'b', 3, 5), (b'c', 4, 8), (b'd', 6, 11)]));
}
