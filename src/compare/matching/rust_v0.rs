//! What a symbol in Rust's v0 mangling says of a function's identity.
//!
//! A demangler drops the disambiguators that tell like-named items apart, and expands back
//! references, which can take exponential space. This reader digests each part once.

use super::digest::{Digest, Digester};

/// Deeper than rustc's own demangler goes.
const MAX_DEPTH: usize = 500;

/// Neither digest depends on a crate's hash, on the instantiating crate or on where an impl stands.
pub(super) struct RustSymbol {
    pub(super) stem: Digest,
    /// Like `stem`, without the `numbers`.
    pub(super) family: Digest,
    /// The disambiguators of closures and of like-named items, which follow the source's order.
    pub(super) numbers: Vec<u64>,
    /// The hashes of the crates that the symbol mentions, the instantiating crate last.
    pub(super) crates: Vec<u64>,
}

impl RustSymbol {
    /// `symbol` has no suffix. `None` if it is mangled in another way.
    pub(super) fn parse(symbol: &[u8], digester: &Digester) -> Option<RustSymbol> {
        let text = symbol.strip_prefix(b"_R")?;
        let mut reader = Reader {
            text,
            at: 0,
            depth: 0,
            digester,
            digests: [Digest::default(); 2],
            parts: vec![None; text.len()],
            numbers: Vec::new(),
            crates: Vec::new(),
        };
        reader.path()?;
        let [stem, family] = reader.digests;
        if reader.at < text.len() {
            reader.path()?;
        }
        let Reader { at, numbers, crates, .. } = reader;
        (at == text.len()).then_some(RustSymbol { stem, family, numbers, crates })
    }
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    digester: &'a Digester,
    /// Of the current part so far, with and without numbers.
    digests: [Digest; 2],
    /// The digests of each finished part, at its start.
    parts: Vec<Option<[Digest; 2]>>,
    numbers: Vec<u64>,
    crates: Vec<u64>,
}

impl Reader<'_> {
    fn note(&mut self, value: impl std::hash::Hash) {
        self.digests = self.digests.map(|digest| self.digester.of((digest, &value)));
    }

    fn next(&mut self) -> Option<u8> {
        self.at += 1;
        self.text.get(self.at - 1).copied()
    }

    fn tag(&mut self) -> Option<u8> {
        self.next().inspect(|&tag| self.note(tag))
    }

    fn skip(&mut self, byte: u8) -> bool {
        let is_next = self.text.get(self.at) == Some(&byte);
        self.at += usize::from(is_next);
        is_next
    }

    fn has_tag(&mut self, tag: u8) -> bool {
        let is_next = self.skip(tag);
        if is_next {
            self.note(tag);
        }
        is_next
    }

    fn base_62(&mut self) -> Option<u64> {
        let mut number = None;
        loop {
            let digit = match self.next()? {
                b'_' => return number.map_or(Some(0), |number: u64| number.checked_add(1)),
                byte @ b'0'..=b'9' => byte - b'0',
                byte @ b'a'..=b'z' => byte - b'a' + 10,
                byte @ b'A'..=b'Z' => byte - b'A' + 36,
                _ => return None,
            };
            number = Some(number.unwrap_or(0).checked_mul(62)?.checked_add(digit.into())?);
        }
    }

    fn disambiguator(&mut self) -> Option<u64> {
        if self.skip(b's') { self.base_62()?.checked_add(1) } else { Some(0) }
    }

    /// A lifetime or a binder, if `tag` announces one.
    fn index_after(&mut self, tag: u8) -> Option<()> {
        if self.has_tag(tag) {
            let index = self.base_62()?;
            self.note(index);
        }
        Some(())
    }

    fn identifier(&mut self) -> Option<()> {
        self.has_tag(b'u');
        let rest = &self.text[self.at..];
        let digits = match rest {
            [b'0', ..] => 1,
            _ => rest.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        };
        let length: usize = std::str::from_utf8(&rest[..digits]).ok()?.parse().ok()?;
        self.at += digits;
        self.skip(b'_');
        self.note(self.text[self.at..].get(..length)?);
        self.at += length;
        Some(())
    }

    fn list(&mut self, item: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        while !self.has_tag(b'E') {
            item(self)?;
        }
        Some(())
    }

    /// Reads a path, type or constant, or a back reference, which gets the digests of its target.
    fn part(&mut self, read: impl Fn(&mut Self, u8) -> Option<()>) -> Option<()> {
        let (start, outer) = (self.at, std::mem::take(&mut self.digests));
        self.depth += 1;
        match self.tag().filter(|_| self.depth <= MAX_DEPTH)? {
            b'B' => {
                let target = usize::try_from(self.base_62()?).ok()?;
                self.digests = (*self.parts.get(target)?)?;
            }
            tag => read(self, tag)?,
        }
        self.depth -= 1;
        self.parts[start] = Some(self.digests);
        self.digests = [0, 1].map(|kind| self.digester.of((outer[kind], self.digests[kind])));
        Some(())
    }

    fn path(&mut self) -> Option<()> {
        self.part(Self::path_after)
    }

    fn path_after(&mut self, tag: u8) -> Option<()> {
        match tag {
            b'C' => {
                let hash = self.disambiguator()?;
                self.crates.push(hash);
                self.identifier()
            }
            b'N' => {
                self.tag()?;
                self.path()?;
                let number = self.disambiguator()?;
                self.numbers.push(number);
                self.digests[0] = self.digester.of((self.digests[0], number));
                self.identifier()
            }
            b'M' | b'X' | b'Y' => {
                if tag != b'Y' {
                    // The type and the trait say which impl it is.
                    let digests = self.digests;
                    self.disambiguator()?;
                    self.path()?;
                    self.digests = digests;
                }
                self.of_type()?;
                if tag == b'M' { Some(()) } else { self.path() }
            }
            b'I' => {
                self.path()?;
                self.list(Self::argument)
            }
            _ => None,
        }
    }

    fn argument(&mut self) -> Option<()> {
        match self.text.get(self.at)? {
            b'L' => self.index_after(b'L'),
            _ if self.has_tag(b'K') => self.constant(),
            _ => self.of_type(),
        }
    }

    fn of_type(&mut self) -> Option<()> {
        self.part(|reader, tag| match tag {
            b'a'..=b'z' => Some(()),
            b'R' | b'Q' => reader.index_after(b'L').and_then(|()| reader.of_type()),
            b'P' | b'O' | b'S' => reader.of_type(),
            b'A' => reader.of_type().and_then(|()| reader.constant()),
            b'T' => reader.list(Self::of_type),
            b'F' => {
                reader.index_after(b'G')?;
                reader.has_tag(b'U');
                if reader.has_tag(b'K') && !reader.has_tag(b'C') {
                    reader.identifier()?;
                }
                reader.list(Self::of_type)?;
                reader.of_type()
            }
            b'D' => {
                reader.index_after(b'G')?;
                reader.list(Self::bound)?;
                reader.index_after(b'L')
            }
            _ => reader.path_after(tag),
        })
    }

    /// A trait of a `dyn` type, with its associated types and constants.
    fn bound(&mut self) -> Option<()> {
        self.path()?;
        while self.has_tag(b'p') {
            self.identifier()?;
            self.argument()?;
        }
        Some(())
    }

    /// Only the kinds of constant that stable Rust has.
    fn constant(&mut self) -> Option<()> {
        self.part(|reader, tag| match tag {
            b'p' => Some(()),
            b'a'..=b'z' => {
                while reader.tag()? != b'_' {}
                Some(())
            }
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_do_not_count_and_disambiguators_do() {
        let digester = Digester::default();
        let parse = |symbol: &str| RustSymbol::parse(symbol.as_bytes(), &digester).unwrap();
        let first = parse("_RNvXNvCs1_3app4mainNtB2_1SNtB4_4Step4step");
        let longer_hash = parse("_RNvXNvCs123_3app4mainNtB2_1SNtB4_4Step4stepCs9_3bin");
        let second = parse("_RNvXs_NvCs1_3app4mainNtB4_s_1SNtB6_4Step4step");
        assert_eq!(first.stem, longer_hash.stem);
        assert_eq!((first.crates.len(), longer_hash.crates.len()), (1, 2));
        assert!(first.stem != second.stem && first.numbers < second.numbers);
        assert_eq!(first.family, second.family);
    }

    #[test]
    fn damaged_symbols_are_none() {
        let symbol = b"_RINvCs2ndz2m94zur_4demo6largerRDG_NtB2_1Tp1AfEL_AhKj4_FUKCEuEB2_";
        let digester = Digester::default();
        for at in 0..symbol.len() {
            RustSymbol::parse(&symbol[..at], &digester);
            for byte in *b"B_9zEN" {
                RustSymbol::parse(&[&symbol[..at], &[byte], &symbol[at + 1..]].concat(), &digester);
            }
        }
        let deep = format!("_RINvC1a1f{}uE", "R".repeat(100_000));
        for symbol in ["_Reset", "_RNG_init2", "_RB_", &deep] {
            assert!(RustSymbol::parse(symbol.as_bytes(), &digester).is_none());
        }
    }
}
