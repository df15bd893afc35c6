//! How compilers form the name under which a function or vtable is profiled.

/// Whether a symbol is visible outside its object file.
///
/// ```
/// use pgokit::{Linkage, Naming};
/// assert_eq!(Naming::ir().pgo_name(b"f", Linkage::External, b"a.c"), b"f");
/// assert_eq!(Naming::ir().pgo_name(b"f", Linkage::Local, b"a.c"), b"a.c;f");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// Visible to other object files, also if weak or inline.
    External,
    /// Internal or private: `static`, or in an anonymous namespace.
    Local,
}

/// What stands between the file and the symbol in a local name.
///
/// ```
/// use pgokit::{Delimiter, Linkage, Naming};
/// let clang_17 = Naming::ir().delimiter(Delimiter::Colon);
/// assert_eq!(clang_17.pgo_name(b"f", Linkage::Local, b"src/a.c"), b"src/a.c:f");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Delimiter {
    /// `;`, in IR profiles from LLVM 18 on.
    Semicolon,
    /// `:`, in front-end profiles, and in IR profiles up to LLVM 17.
    Colon,
}

impl Delimiter {
    pub(crate) fn byte(self) -> u8 {
        match self {
            Delimiter::Semicolon => b';',
            Delimiter::Colon => b':',
        }
    }
}

/// The naming rules of one producer, for functions and vtables alike.
///
/// ```
/// use pgokit::{Linkage, Naming};
/// let name = |naming: Naming| naming.pgo_name(b"f", Linkage::Local, b"src/net/a.c");
/// assert_eq!(name(Naming::ir()), b"src/net/a.c;f");
/// assert_eq!(name(Naming::ir().strip_directories(1)), b"net/a.c;f");
/// assert_eq!(name(Naming::front_end()), b"a.c:f");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Naming {
    delimiter: Delimiter,
    stripped_directories: usize,
}

impl Naming {
    /// IR instrumentation (`-fprofile-generate`, `-Cprofile-generate`) from LLVM 18 on: the
    /// source path as it was spelled, then `;`.
    pub fn ir() -> Naming {
        Naming { delimiter: Delimiter::Semicolon, stripped_directories: 0 }
    }

    /// Clang's front end (`-fprofile-instr-generate`): the source's base name, then `:`.
    pub fn front_end() -> Naming {
        Naming { delimiter: Delimiter::Colon, stripped_directories: usize::MAX }
    }

    /// Uses another delimiter.
    #[must_use]
    pub fn delimiter(self, delimiter: Delimiter) -> Naming {
        Naming { delimiter, ..self }
    }

    /// Drops the path's first `count` directories, like `-static-func-strip-dirname-prefix`.
    /// The root of an absolute path counts as one. Both `/` and `\` end a directory, on any host.
    #[must_use]
    pub fn strip_directories(self, count: usize) -> Naming {
        Naming { stripped_directories: count, ..self }
    }

    /// The profile's name for `symbol`, compiled from the main source file `file`.
    ///
    /// `symbol` is the mangled name without a platform's leading underscore. The 0x01 that marks
    /// an asm label is dropped, and an empty `file` is written `<unknown>`.
    pub fn pgo_name(&self, symbol: &[u8], linkage: Linkage, file: &[u8]) -> Vec<u8> {
        let symbol = symbol.strip_prefix(b"\x01").unwrap_or(symbol);
        match linkage {
            Linkage::External => symbol.to_vec(),
            Linkage::Local => {
                let file = or_unknown(strip_directories(file, self.stripped_directories));
                [file, &[self.delimiter.byte()], symbol].concat()
            }
        }
    }
}

fn or_unknown(file: &[u8]) -> &[u8] {
    if file.is_empty() { b"<unknown>" } else { file }
}

pub(crate) fn strip_directories(path: &[u8], count: usize) -> &[u8] {
    // A profile made on Windows is read on other systems too.
    let is_separator = |byte: &u8| matches!(byte, b'/' | b'\\');
    path.splitn(count.saturating_add(1), is_separator).last().unwrap_or(path)
}

/// `name` without the prefix that `file` gives its locals, or all of `name` if it has none.
///
/// ```
/// use pgokit::without_file_prefix;
/// assert_eq!(without_file_prefix(b"src/a.c;f", b"src/a.c"), b"f");
/// assert_eq!(without_file_prefix(b"src/a.cc;f", b"src/a.c"), b"src/a.cc;f");
/// ```
pub fn without_file_prefix<'a>(name: &'a [u8], file: &[u8]) -> &'a [u8] {
    match name.strip_prefix(or_unknown(file)) {
        Some([b';' | b':', symbol @ ..]) => symbol,
        _ => name,
    }
}

/// A PGO name taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NameParts<'a> {
    pub(crate) file: Option<(&'a [u8], Delimiter)>,
    pub(crate) symbol: &'a [u8],
}

/// Splits a name whose file is not known beforehand.
pub(crate) fn split_name(name: &[u8]) -> NameParts<'_> {
    let split = |at: usize, delimiter| NameParts {
        file: Some((&name[..at], delimiter)),
        symbol: &name[at + 1..],
    };
    if let Some(at) = memchr::memrchr(b';', name) {
        return split(at, Delimiter::Semicolon);
    }
    // A colon also follows a drive letter, ends each part of an Objective-C selector, and comes
    // in pairs in unmangled C++ names.
    let method = || name.windows(2).position(|pair| matches!(pair, b"-[" | b"+["));
    let head = &name[..name.ends_with(b"]").then(method).flatten().unwrap_or(name.len())];
    let is_single = |&at: &usize| at > 0 && name[at - 1] != b':' && name.get(at + 1) != Some(&b':');
    match memchr::memrchr_iter(b':', head).find(is_single) {
        Some(at) => split(at, Delimiter::Colon),
        None => NameParts { file: None, symbol: name },
    }
}

/// `name` without the suffixes that optimisers and link-time passes add, such as `.llvm.123`,
/// `.part.0` and `.cold`.
///
/// `.__uniq.N` stays, since it tells functions apart, and so does a bare `.N`.
///
/// The result is not always the function's name in an earlier round. ThinLTO makes a static `h`
/// external when another file needs it, and the context-sensitive round then names it `h.llvm.N`,
/// without its file. That gives `h`, where the first round has `a.c;h`.
///
/// ```
/// use pgokit::canonical_name;
/// assert_eq!(canonical_name(b"h.llvm.8814"), b"h");
/// assert_eq!(canonical_name(b"a.c;f.cold.1"), b"a.c;f");
/// assert_eq!(canonical_name(b"_ZL1fv.__uniq.52.llvm.8814"), b"_ZL1fv.__uniq.52");
/// ```
pub fn canonical_name(mut name: &[u8]) -> &[u8] {
    const SUFFIXES: [&[u8]; 11] = [
        b".llvm",
        b".part",
        b".cold",
        b".isra",
        b".constprop",
        b".lto_priv",
        b".localalias",
        b".specialized",
        b".argprom",
        b".memprof",
        b".cfi",
    ];
    loop {
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let unnumbered = name[..name.len() - digits].strip_suffix(b".").filter(|_| digits > 0);
        let stem = unnumbered.unwrap_or(name);
        match SUFFIXES.iter().find_map(|suffix| stem.strip_suffix(*suffix)) {
            Some(shorter) if !shorter.is_empty() => name = shorter,
            _ => return name,
        }
    }
}

/// The name of the `__profn_` variable that holds `pgo_name` in LLVM IR.
///
/// ```
/// use pgokit::{Linkage, name_variable};
/// assert_eq!(name_variable(b"src/a-b.c;f", Linkage::Local), b"__profn_src_a_b.c_f");
/// ```
pub fn name_variable(pgo_name: &[u8], linkage: Linkage) -> Vec<u8> {
    let upsets_assemblers = |byte| linkage == Linkage::Local && br#"-:;<>/"'"#.contains(&byte);
    let name = pgo_name.iter().map(|&byte| if upsets_assemblers(byte) { b'_' } else { byte });
    b"__profn_".iter().copied().chain(name).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]
        #[test]
        fn local_names_come_apart_again(
            file in "(C:)?[a-zé/. -]{0,20}\\.c",
            symbol in r"[a-zA-Z_$][a-zA-Z0-9_$]{0,20}|-\[[A-Z]{3} [a-z]{2}:[a-z]{2}:\]|a::b",
            colon: bool,
            suffix in r"(\.(llvm|part|cold)\.[0-9]{1,9}){0,3}",
        ) {
            let (file, symbol) = (file.as_bytes(), symbol.as_bytes());
            let delimiter = if colon { Delimiter::Colon } else { Delimiter::Semicolon };
            let name = Naming::ir().delimiter(delimiter).pgo_name(symbol, Linkage::Local, file);
            prop_assert_eq!(without_file_prefix(&name, file), symbol);
            prop_assert_eq!(split_name(&name), NameParts { file: Some((file, delimiter)), symbol });
            prop_assert_eq!(split_name(symbol), NameParts { file: None, symbol });
            let suffixed = [&name, suffix.as_bytes()].concat();
            prop_assert_eq!(canonical_name(&suffixed), &name);
        }
    }

    #[test]
    fn labels_and_missing_files() {
        assert_eq!(Naming::ir().pgo_name(b"\x01label", Linkage::Local, b""), b"<unknown>;label");
        assert_eq!(without_file_prefix(b"<unknown>;label", b""), b"label");
    }

    #[test]
    fn dots_that_belong_to_a_name_stay() {
        for name in ["_ZN4core..fmt17h0123E", "__cxx_global_var_init.1", ".cold", "a.llvm.1;f"] {
            assert_eq!(canonical_name(name.as_bytes()), name.as_bytes());
        }
    }
}
