//! Proving, on Linux, that no process can write to a file without opening it anew.
//!
//! The kernel refuses a read lease on a file that anyone may write through. On a local file system
//! that covers descriptors and mappings, so a lease is proof. On overlayfs it misses a mapping whose
//! descriptor is closed, as in continuous mode, so there each process's mappings are read as well.
//! On any other, such as NFS, another machine may be writing, and there is no proof.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hashbrown::HashMap;

use super::Writer;
use super::processes::{self, Mapped, Status};

/// The magic numbers of ext2 to ext4, XFS, Btrfs, tmpfs, ramfs, F2FS, ZFS and bcachefs.
const LOCAL: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x0102_1994,
    0x8584_58f6,
    0xf2f5_2010,
    0x2fc1_2fc1,
    0xca45_1a4e,
];
const OVERLAY: u32 = 0x794c_7630;

/// A file that a lease does not settle.
struct Doubtful {
    at: usize,
    path: PathBuf,
    metadata: Metadata,
    /// Whether it is proven that no descriptor for writing is open.
    is_closed: bool,
}

/// Whether each file has a writer. `paths` are canonical.
pub(crate) fn writers(paths: &[&Path]) -> Vec<Writer> {
    let mut writers = vec![Writer::Unknown; paths.len()];
    let mut doubtful = Vec::new();
    for (at, path) in paths.iter().enumerate() {
        let Ok(file) = File::open(path) else { continue };
        let system = rustix::fs::fstatfs(&file).map_or(0, |system| system.f_type as u32);
        let is_local = LOCAL.contains(&system);
        match if is_local || system == OVERLAY { try_lease(&file) } else { Writer::Unknown } {
            Writer::Present => writers[at] = Writer::Present,
            Writer::Absent if is_local => writers[at] = Writer::Absent,
            lease => doubtful.extend(file.metadata().map(|metadata| Doubtful {
                at,
                path: path.into(),
                metadata,
                is_closed: lease == Writer::Absent,
            })),
        }
    }
    if doubtful.is_empty() {
        return writers;
    }
    // Descriptors come first, since a process maps a file before it closes it.
    let census = Census::take(doubtful.iter().any(|file| !file.is_closed));
    for file in doubtful {
        if census.has_writer_of(&file) {
            writers[file.at] = Writer::Present;
        } else if file.is_closed && census.covers(&file) {
            writers[file.at] = Writer::Absent;
        }
    }
    writers
}

/// The lease ends when `file` is closed.
#[allow(unsafe_code)]
fn try_lease(file: &File) -> Writer {
    // A writer that arrives during the instant of a lease raises this, and by default it kills.
    static IS_SAFE: LazyLock<bool> = LazyLock::new(|| {
        signal_hook::flag::register(libc::SIGIO, std::sync::Arc::default()).is_ok()
    });
    if !*IS_SAFE {
        return Writer::Unknown;
    }
    // SAFETY: the call takes only integers, and `file` keeps the descriptor open.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) } == 0 {
        Writer::Absent
    } else if io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock {
        Writer::Present
    } else {
        Writer::Unknown
    }
}

/// The files that all processes may write to.
#[derive(Default)]
struct Census {
    /// By file name, which is the same in every mount namespace.
    mapped: HashMap<PathBuf, Vec<Mapped>>,
    /// Devices and inode numbers.
    held: BTreeSet<(u64, u64)>,
    /// The processes that may not be looked into.
    closed: Vec<Status>,
    has_closed_descendant: bool,
    is_complete: bool,
}

impl Census {
    fn take(reads_descriptors: bool) -> Census {
        const ROUNDS: usize = 50;
        let (mut census, mut seen, mut closed) = (Census::default(), BTreeSet::new(), Vec::new());
        // A process may fork and end before its turn, so the list is read until nobody is new.
        for _ in 0..ROUNDS {
            let Some(mut ids) = processes::ids() else { break };
            ids.retain(|&id| seen.insert(id));
            if ids.is_empty() {
                census.is_complete = true;
                break;
            }
            for id in ids {
                if reads_descriptors {
                    census.add_descriptors(id);
                }
                match processes::mapped_files(id) {
                    Ok(mapped) => census.add_mapped(mapped),
                    Err(error) if has_ended(&error) => {}
                    Err(_) => closed.push(id),
                }
            }
        }
        // init, sshd and sudo hide their memory from their own user, and are not under test.
        let ancestors = processes::ancestors();
        closed.retain(|id| !ancestors.contains(id));
        census.has_closed_descendant = !closed.is_empty()
            && processes::descendants(&[]).iter().any(|process| closed.contains(&process.id));
        census.closed.extend(closed.into_iter().filter_map(Status::of));
        census
    }

    fn add_descriptors(&mut self, id: u32) {
        for entry in fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten() {
            // The link's own mode tells how the file was opened.
            if entry.metadata().is_ok_and(|link| link.mode() & 0o200 != 0) {
                self.held.extend(entry.path().metadata().map(|file| (file.dev(), file.ino())));
            }
        }
    }

    fn add_mapped(&mut self, mapped: Vec<Mapped>) {
        for file in mapped.into_iter().filter(|file| file.is_shared) {
            self.held.insert((file.device, file.number));
            let name = file.path.file_name().unwrap_or_default().into();
            self.mapped.entry(name).or_default().push(file);
        }
    }

    /// overlayfs may give a mapping another device, or inode number, than it gives the file.
    fn has_writer_of(&self, Doubtful { path, metadata, .. }: &Doubtful) -> bool {
        let namesakes = self.mapped.get(Path::new(path.file_name().unwrap_or_default()));
        let is_same = |mapped: &Mapped| mapped.number == metadata.ino() || mapped.path == *path;
        self.held.contains(&(metadata.dev(), metadata.ino()))
            || namesakes.is_some_and(|namesakes| namesakes.iter().any(is_same))
    }

    /// Whether each process of the file's owner, and each one below this one, was looked into.
    fn covers(&self, file: &Doubtful) -> bool {
        self.is_complete
            && !self.has_closed_descendant
            && !self.closed.iter().any(|process| process.acts_as(file.metadata.uid()))
    }
}

fn has_ended(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH))
}

#[test]
fn a_descriptor_for_writing_is_found_without_a_lease() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let metadata = file.as_file().metadata().unwrap();
    let doubtful = Doubtful { at: 0, path: file.path().into(), metadata, is_closed: false };
    assert!(Census::take(true).has_writer_of(&doubtful));
    let (_reader, _path) = (File::open(&file).unwrap(), file.into_temp_path());
    let mut own = Census::default();
    own.add_descriptors(std::process::id());
    assert!(!own.has_writer_of(&doubtful));
}
