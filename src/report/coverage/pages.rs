//! The names of a report's pages, which follow the paths of its source files.

use hashbrown::HashSet;

use crate::coverage::paths;

/// File systems allow 255 bytes, and a page adds an ending.
const LONGEST_PART: usize = 240;

/// Gives each page a path of its own below `coverage/`. No source's path can lead out of there.
pub(crate) struct PageNames {
    /// Whether names that differ only in case are kept apart, as macOS and Windows need.
    folds_case: bool,
    taken: HashSet<Vec<u8>>,
}

impl PageNames {
    pub(crate) fn new<'p>(sources: impl Iterator<Item = &'p [u8]>, folds_case: bool) -> PageNames {
        let mut names = PageNames { folds_case, taken: HashSet::new() };
        for stem in sources.map(stem) {
            for end in memchr::memchr_iter(b'/', &stem) {
                names.take(&stem[..end]);
            }
        }
        names
    }

    fn take(&mut self, name: &[u8]) -> bool {
        self.taken.insert(if self.folds_case { name.to_ascii_lowercase() } else { name.to_vec() })
    }

    /// `coverage/SOURCE.EXTENSION`, with a number before the extension if that is taken.
    pub(crate) fn add(&mut self, source: &[u8], extension: &str) -> Vec<u8> {
        let (stem, mut ending, mut number) = (stem(source), format!(".{extension}"), 1);
        loop {
            let name = [&stem, ending.as_bytes()].concat();
            if self.take(&name) {
                return name;
            }
            number += 1;
            ending = format!("~{number}.{extension}");
        }
    }
}

fn stem(source: &[u8]) -> Vec<u8> {
    let (source, mut stem) = (paths::clean(source), b"coverage".to_vec());
    for part in source.split(|byte| b"/\\\0".contains(byte)) {
        let part = match part.strip_suffix(b":").unwrap_or(part) {
            b"" | b"." => continue,
            b".." => b"__",
            part => &part[..part.len().min(LONGEST_PART)],
        };
        stem.push(b'/');
        stem.extend(part);
    }
    stem
}

#[test]
fn each_page_has_a_place_of_its_own_within_the_report() {
    let (sources, pages): (Vec<_>, Vec<_>) = [
        ("/src/a.c", "coverage/src/a.c.html"),
        ("/src/A.c", "coverage/src/A.c~2.html"),
        ("../b.c", "coverage/__/b.c.html"),
        ("__/b.c", "coverage/__/b.c~2.html"),
        (r"x\..:\c.c", "coverage/x/__/c.c.html"),
        (r"C:\work\d.c", "coverage/C/work/d.c.html"),
        ("e", "coverage/e~2.html"),
        ("e.html/f.c", "coverage/e.html/f.c.html"),
    ]
    .into_iter()
    .unzip();
    let mut names = PageNames::new(sources.iter().map(|it| it.as_bytes()), true);
    let given =
        sources.iter().map(|it| String::from_utf8(names.add(it.as_bytes(), "html")).unwrap());
    assert_eq!(Vec::from_iter(given), pages);
}
