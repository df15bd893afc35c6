//! The directories and files of a report, from the directory that all its sources share.

use super::options::Options;
use crate::coverage::{FileCoverage, Totals, paths};
use crate::report::coverage::pages::PageNames;

pub(crate) const INDEX: &str = "index.html";

/// A file, or a chain of directories of which only the last has a choice of entries.
pub(super) struct Node<'a> {
    pub(super) name: String,
    /// From the root. A directory's ends with `/`.
    pub(super) path: Vec<u8>,
    pub(super) page: Option<Vec<u8>>,
    pub(super) file: Option<&'a FileCoverage<'a>>,
    pub(super) totals: Totals,
    pub(super) depth: usize,
    pub(super) parent: Option<usize>,
    /// The position after its last descendant.
    pub(super) end: usize,
}

/// The root comes first, and each directory before its entries.
pub(super) fn tree<'a>(files: &[&'a FileCoverage<'a>], options: &Options) -> Vec<Node<'a>> {
    let common = paths::common_directory(files.iter().map(|file| file.path()));
    let root = files.first().map_or(&[][..], |file| &file.path()[..common]);
    let mut entries = Vec::from_iter(files.iter().map(|&file| {
        let separator = paths::separator_of(file.path());
        let below = file.path()[common..].iter().map(|&it| if it == separator { b'/' } else { it });
        (Vec::from_iter(below), file)
    }));
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    let mut nodes = Vec::new();
    add_directory(&mut nodes, None, &[], &entries);
    nodes[0].name = String::from_utf8_lossy(root).into();
    nodes[0].page = Some(INDEX.into());

    let place = |node: &Node<'_>| {
        let index: &[u8] = if node.file.is_none() { b"index" } else { b"" };
        match [root, &node.path, index].concat() {
            _ if !options.has_llvm_layout => [&node.path, index].concat(),
            // llvm-cov leaves out a drive.
            path if path.get(1..3) == Some(br":\") => path[2..].to_vec(),
            path => path,
        }
    };
    let places = Vec::from_iter(nodes.iter().map(place));
    let mut names = PageNames::new(places.iter().map(Vec::as_slice), !options.has_llvm_layout);
    let mut paged = Vec::from_iter(nodes.iter_mut().zip(&places).skip(1));
    paged.retain(|(node, _)| node.file.is_some() || options.has_directory_pages);
    // A source named `index` keeps its page, since scripts look for it there.
    paged.sort_by_key(|(node, _)| node.file.is_none());
    for (node, place) in paged {
        node.page = Some(names.add(place, "html"));
    }
    nodes
}

type Entry<'a> = (Vec<u8>, &'a FileCoverage<'a>);

fn add<'a>(nodes: &mut Vec<Node<'a>>, parent: Option<usize>, path: &[u8], within: &[Entry<'a>]) {
    let (known, depth) = parent.map_or((0, 0), |at| (nodes[at].path.len(), nodes[at].depth + 1));
    nodes.push(Node {
        name: String::from_utf8_lossy(&path[known..]).into(),
        path: path.to_vec(),
        page: None,
        file: within.first().filter(|it| parent.is_some() && it.0 == path).map(|it| it.1),
        totals: within.iter().map(|it| it.1.totals()).sum(),
        depth,
        parent,
        end: nodes.len() + 1,
    });
}

fn add_directory<'a>(
    nodes: &mut Vec<Node<'a>>,
    parent: Option<usize>,
    path: &[u8],
    entries: &[Entry<'a>],
) {
    let at = nodes.len();
    add(nodes, parent, path, entries);
    let subdirectory = |entry: &Entry<'_>| memchr::memchr(b'/', &entry.0[path.len()..]);
    let share_one = |a: &Entry<'_>, b: &Entry<'_>| {
        subdirectory(a).is_some_and(|end| b.0.starts_with(&a.0[..=path.len() + end]))
    };
    let (directories, files): (Vec<_>, Vec<_>) =
        entries.chunk_by(share_one).partition(|it| subdirectory(&it[0]).is_some());
    for within in directories {
        let (first, last) = (&within[0].0, &within[within.len() - 1].0);
        let shared = &first[..first.iter().zip(last).take_while(|(a, b)| a == b).count()];
        let end = memchr::memrchr(b'/', shared).map_or(0, |at| at + 1);
        add_directory(nodes, Some(at), &first[..end], within);
    }
    for file in files {
        add(nodes, Some(at), &file[0].0, file);
    }
    nodes[at].end = nodes.len();
}
