//! What Linux tells about other processes, in /proc.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::Process;
use super::unix::os_string;

/// A file in a process's memory.
pub(super) struct Mapped {
    pub(super) path: PathBuf,
    pub(super) device: u64,
    pub(super) number: u64,
    is_code: bool,
    /// Whether stores go through to the file.
    pub(super) is_shared: bool,
}

/// `None` unless /proc numbers the processes as this one does.
pub(super) fn ids() -> Option<Vec<u32>> {
    let id = |name: &Path| name.to_str()?.parse().ok();
    id(&fs::read_link("/proc/self").ok()?).filter(|&own: &u32| own == std::process::id())?;
    let entries = fs::read_dir("/proc").ok()?.flatten();
    Some(entries.filter_map(|entry| id(entry.file_name().as_ref())).collect())
}

pub(super) fn mapped_files(id: u32) -> io::Result<Vec<Mapped>> {
    let mut text = fs::read(format!("/proc/{id}/maps"))?;
    if text.is_empty() {
        // The first thread may have ended before the others.
        let threads = fs::read_dir(format!("/proc/{id}/task"))?.flatten();
        let mut texts = threads.filter_map(|thread| fs::read(thread.path().join("maps")).ok());
        text = texts.find(|text| !text.is_empty()).unwrap_or_default();
    }
    Ok(text.split(|&byte| byte == b'\n').filter_map(parse_mapped).collect())
}

fn parse_mapped(line: &[u8]) -> Option<Mapped> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let [_, access, _, device, number] = [(); 5].map(|()| str::from_utf8(fields.next()?).ok());
    let path = fields.next().map(<[u8]>::trim_ascii_start).filter(|path| path.starts_with(b"/"))?;
    let (major, minor) = device?.split_once(':')?;
    let hex = |digits| u32::from_str_radix(digits, 16).ok();
    Some(Mapped {
        path: os_string(path).into(),
        device: rustix::fs::makedev(hex(major)?, hex(minor)?),
        number: number?.parse().ok()?,
        is_code: access?.contains('x'),
        is_shared: access?.contains('s'),
    })
}

/// The program and the libraries that a process runs, as far as it lets others see them.
pub(crate) fn code_of(process: &Process) -> Vec<PathBuf> {
    let mapped = mapped_files(process.id).unwrap_or_default().into_iter();
    let mut paths = BTreeSet::from_iter(mapped.filter(|file| file.is_code).map(|file| file.path));
    // This link also leads to a program that has been deleted.
    paths.insert(format!("/proc/{}/exe", process.id).into());
    paths.into_iter().collect()
}

/// The lines of a process's status, which anyone may read.
pub(super) struct Status(String);

impl Status {
    pub(super) fn of(id: u32) -> Option<Status> {
        let text = fs::read(format!("/proc/{id}/status")).ok()?;
        Some(Status(String::from_utf8_lossy(&text).into_owned()))
    }

    fn field(&self, label: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default().trim()
    }

    fn parent(&self) -> Option<u32> {
        self.field("PPid:").parse().ok()
    }

    pub(super) fn acts_as(&self, user: u32) -> bool {
        self.field("Uid:").split_whitespace().any(|each| each.parse() == Ok(user))
    }
}

/// Makes this process the parent of each descendant whose own parent ends.
pub(super) fn adopt_orphans() {
    // Where this is refused, orphans are still found by the files that they hold open.
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// This process and those above it, and the first of all.
pub(super) fn ancestors() -> Vec<u32> {
    let parent = |&id: &u32| Status::of(id)?.parent();
    std::iter::successors(Some(std::process::id()), parent).chain([1]).collect()
}

/// The processes below this one, without the `strangers` and those below them.
pub(super) fn descendants(strangers: &[Process]) -> Vec<Process> {
    let mut children: BTreeMap<u32, Vec<Process>> = BTreeMap::new();
    for id in ids().unwrap_or_default() {
        if let Some(status) = Status::of(id)
            && let Some(parent) = status.parent()
            && strangers.iter().all(|stranger| stranger.id != id)
        {
            let name = status.field("Name:").to_owned();
            children.entry(parent).or_default().push(Process { id, name });
        }
    }
    let mut found = children.remove(&std::process::id()).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.id) {
        found.extend(children.remove(&parent).unwrap_or_default());
        next += 1;
    }
    found
}

#[test]
fn a_line_of_maps_gives_its_file() {
    let mapped = parse_mapped(b"7f00-7f10 rw-s 00000000 fe:01 42     /t/a b.profraw").unwrap();
    assert_eq!((mapped.path.to_str(), mapped.number), (Some("/t/a b.profraw"), 42));
    assert!(mapped.is_shared && !mapped.is_code && mapped.device == 0xfe01);
    assert!(parse_mapped(b"7f00-7f10 rw-p 00000000 00:00 0      [stack]").is_none());
}
