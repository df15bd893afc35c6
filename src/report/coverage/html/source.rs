//! Source text, cut into pieces that each have one look.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::syntax::{Token, tokens};
use crate::coverage::{CoverageSegment, Line, Span};
use crate::report::coverage::listing::Text;

/// How many characters of a condition or macro stand for it.
const LONGEST_EXCERPT: usize = 60;

pub(super) struct Source {
    text: Text,
    is_rust: bool,
    /// By byte.
    tokens: OnceCell<Vec<Token>>,
}

pub(super) struct Piece<'s> {
    pub(super) text: Cow<'s, str>,
    pub(super) class: Option<&'static str>,
}

/// A part of a line in which one count holds.
pub(super) struct Stretch<'s> {
    /// The count of the region that starts here, if it is not the line's.
    pub(super) count: Option<u64>,
    pub(super) is_missed: bool,
    bytes: &'s [u8],
    tokens: &'s [Token],
}

impl Stretch<'_> {
    pub(super) fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let mut rest = self.bytes;
        self.tokens.chunk_by(|a, b| a == b).map(move |alike| {
            let bytes;
            (bytes, rest) = rest.split_at(alike.len());
            Piece { text: String::from_utf8_lossy(bytes), class: alike[0].class() }
        })
    }
}

impl Source {
    pub(super) fn new(path: &[u8], bytes: Vec<u8>) -> Source {
        Source { text: Text::new(bytes), is_rust: path.ends_with(b".rs"), tokens: OnceCell::new() }
    }

    pub(super) fn line_count(&self) -> u32 {
        self.text.lines.len() as u32
    }

    /// The start of the text in `span`.
    pub(super) fn excerpt(&self, span: Span) -> String {
        let line = self.text.line(span.start.line).unwrap_or_default();
        let is_one_line = span.start.line == span.end.line;
        let end = if is_one_line { offset(span.end.column, line) } else { line.len() };
        let text = String::from_utf8_lossy(
            line[offset(span.start.column, line).min(end)..end].trim_ascii(),
        );
        let cut = text.char_indices().nth(LONGEST_EXCERPT).map_or(text.len(), |(at, _)| at);
        [&text[..cut], if is_one_line && cut == text.len() { "" } else { "…" }].concat()
    }

    /// `number` must be one of its lines.
    pub(super) fn stretches(&self, number: u32, line: Line<'_>) -> Vec<Stretch<'_>> {
        let range = self.text.lines[number as usize - 1].clone();
        let tokens =
            &self.tokens.get_or_init(|| tokens(&self.text.bytes, self.is_rust))[range.clone()];
        let (bytes, mut stretches, mut done) = (&self.text.bytes[range], Vec::new(), 0);
        let mut cut = |end: usize, count: Option<u64>, is_missed: bool| {
            let range = done..end.max(done);
            done = range.end;
            let (bytes, tokens) = (&bytes[range.clone()], &tokens[range]);
            if !bytes.is_empty() {
                stretches.push(Stretch { count, is_missed, bytes, tokens });
            }
        };
        let Some(line_count) = line.count() else {
            cut(bytes.len(), None, false);
            return stretches;
        };
        cut(bytes.len() - bytes.trim_ascii_start().len(), None, false);
        let is_zero = |it: &CoverageSegment| it.has_count && it.count == 0;
        let (mut count, mut is_missed) =
            (None, line.carried.is_some_and(|it| is_zero(it) && !it.is_gap));
        for segment in line.own {
            cut(offset(segment.at.column, bytes), count, is_missed);
            // A gap only joins what is missed already.
            is_missed = is_zero(segment) && (is_missed || !segment.is_gap);
            count = Some(segment.count).filter(|&count| {
                segment.is_entry && segment.has_count && !segment.is_gap && count != line_count
            });
        }
        cut(bytes.len(), count, is_missed);
        for stretch in &mut stretches {
            stretch.is_missed &= !stretch.bytes.trim_ascii().is_empty();
        }
        stretches
    }
}

/// Where `column` lies in `line`. A source that has changed may be shorter than its mapping says.
fn offset(column: u32, line: &[u8]) -> usize {
    (column as usize).saturating_sub(1).min(line.len())
}
