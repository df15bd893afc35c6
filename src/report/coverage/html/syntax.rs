//! Enough of the grammars of Rust and the C family to colour their text.

use std::sync::LazyLock;

use hashbrown::HashSet;
use memchr::{memchr, memmem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    Plain,
    Keyword,
    Comment,
    Quoted,
    Number,
    /// A directive, an attribute's `#`, or the name of a Rust macro.
    Macro,
}

impl Token {
    /// Its class in style.css.
    pub(super) fn class(self) -> Option<&'static str> {
        [None, Some("k"), Some("c"), Some("q"), Some("n"), Some("m")][self as usize]
    }
}

type Words = LazyLock<HashSet<&'static [u8]>>;

fn words(list: &'static str) -> HashSet<&'static [u8]> {
    list.split(' ').map(str::as_bytes).collect()
}

static RUST: Words = LazyLock::new(|| {
    words(
        "Self as async await break const continue crate dyn else enum extern false fn for if impl in \
         let loop match mod move mut pub ref return self static struct super trait true type unsafe \
         use where while",
    )
});

static C: Words = LazyLock::new(|| {
    words(
        "alignas alignof auto bool break case catch char class co_await co_return co_yield concept \
         const const_cast consteval constexpr constinit continue decltype default delete do double \
         dynamic_cast else enum explicit extern false final float for friend goto if inline int long \
         mutable namespace new noexcept nullptr operator override private protected public register \
         reinterpret_cast requires restrict return short signed sizeof static static_assert \
         static_cast struct switch template this thread_local throw true try typedef typeid typename \
         union unsigned using virtual void volatile while",
    )
});

/// The kind of token that each byte of `text` belongs to.
pub(super) fn tokens(text: &[u8], is_rust: bool) -> Vec<Token> {
    let (mut tokens, keywords) =
        (Vec::with_capacity(text.len()), if is_rust { &*RUST } else { &*C });
    while let rest @ [first, ..] = &text[tokens.len()..] {
        let (token, length) = match (first, rest.get(1)) {
            (b' ', _) => (Token::Plain, run(rest, |byte| byte == b' ')),
            (b'/', Some(b'/')) => (Token::Comment, line(rest)),
            (b'/', Some(b'*')) => (Token::Comment, block_comment(rest, is_rust)),
            (b'"', _) => (Token::Quoted, quoted(rest, is_rust)),
            (b'\'', _) if !is_rust || is_character(rest) => (Token::Quoted, quoted(rest, false)),
            (b'#', _) => (Token::Macro, 1 + run(&rest[1..], is_in_word)),
            // C++ parts digits with an apostrophe.
            (b'0'..=b'9', _) => (Token::Number, run(rest, |it| is_in_word(it) || it == b'\'')),
            _ if is_in_word(*first) => {
                let (word, after) = rest.split_at(run(rest, is_in_word));
                match raw_string(word, after, is_rust) {
                    Some(length) => (Token::Quoted, word.len() + length),
                    None if keywords.contains(word) => (Token::Keyword, word.len()),
                    None if is_rust && after.starts_with(b"!") && !after.starts_with(b"!=") => {
                        (Token::Macro, word.len() + 1)
                    }
                    None => (Token::Plain, word.len()),
                }
            }
            _ => (Token::Plain, 1),
        };
        tokens.resize(tokens.len() + length.min(rest.len()), token);
    }
    tokens
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn run(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| belongs(byte)).count()
}

fn line(text: &[u8]) -> usize {
    memchr(b'\n', text).unwrap_or(text.len())
}

fn block_comment(text: &[u8], nests: bool) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 && at < text.len() {
        (at, depth) = match text[at..] {
            [b'*', b'/', ..] => (at + 2, depth - 1),
            [b'/', b'*', ..] if nests => (at + 2, depth + 1),
            _ => (at + 1, depth),
        };
    }
    at
}

fn quoted(text: &[u8], spans_lines: bool) -> usize {
    let mut at = 1;
    while text.get(at).is_some_and(|&byte| byte != text[0] && (spans_lines || byte != b'\n')) {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

/// Whether the apostrophe that Rust's `text` starts with opens a character, and not a lifetime.
fn is_character(text: &[u8]) -> bool {
    let width = text.get(1).map_or(1, |first| first.leading_ones().max(1) as usize);
    text.get(1) == Some(&b'\\') || text.get(1 + width) == Some(&b'\'')
}

/// The length of the raw string in `text`, if `prefix` announces one.
fn raw_string(prefix: &[u8], text: &[u8], is_rust: bool) -> Option<usize> {
    let (start, closing) = match (prefix, is_rust) {
        (b"r" | b"br" | b"cr", true) => {
            let hashes = run(text, |byte| byte == b'#');
            text.get(hashes).filter(|&&byte| byte == b'"')?;
            (hashes + 1, [b"\"", &text[..hashes]].concat())
        }
        (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", false) => {
            let rest = text.strip_prefix(b"\"")?;
            let length = rest.iter().take(17).position(|&byte| byte == b'(')?;
            (length + 2, [b")", &rest[..length], b"\""].concat())
        }
        _ => return None,
    };
    Some(memmem::find(&text[start..], &closing).map_or(text.len(), |at| start + at + closing.len()))
}

#[test]
fn tokens_end_where_the_compiler_ends_them() {
    for (is_rust, text, classes) in [
        (true, r#"fn f<'a>('"', "\"") a!=b!"#, "kk.......qqq..qqqq.....mm"),
        (true, r##"r#"a"b"# r#if /*/**/*/ 1u8"##, "qqqqqqqq..mmm.cccccccc.nnn"),
        (false, "#if 1'0 /*/**/ int // x\ny", "mmm.nnn.cccccc.kkk.cccc.."),
        (false, "R\"x()\")x\" don't\nif \"\\", "qqqqqqqqq....qqqkk.qq"),
    ] {
        let found =
            tokens(text.as_bytes(), is_rust).into_iter().map(|it| it.class().unwrap_or("."));
        assert_eq!(String::from_iter(found), classes, "{text}");
    }
}
