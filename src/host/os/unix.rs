//! What all Unix systems offer.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::instr::merge::FileId;

/// A path or argument that was read from a file.
pub(crate) fn os_string(bytes: &[u8]) -> OsString {
    OsString::from_vec(bytes.to_vec())
}

pub(crate) fn identity(_: &Path, metadata: &Metadata) -> FileId {
    FileId { device: metadata.dev(), number: metadata.ino() }
}

fn metadata_of(stream: impl AsFd) -> Option<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()
}

/// The regular file that a standard stream was redirected to or from.
pub(crate) fn file_behind(stream: impl AsFd) -> Option<FileId> {
    metadata_of(stream).filter(Metadata::is_file).map(|metadata| identity(Path::new(""), &metadata))
}

/// Whether `path` leads to the same file, pipe or terminal as standard output. Outputs that are
/// thrown away cannot get mixed, so /dev/null does not count.
pub(crate) fn is_stdout(path: &Path) -> bool {
    let both = metadata_of(io::stdout()).zip(path.metadata().ok());
    path != Path::new("/dev/null")
        && both.is_some_and(|(stdout, other)| identity(path, &stdout) == identity(path, &other))
}

pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub(crate) const CAN_WATCH: bool = true;

/// What ends a watch: the user's command, or a signal if there is none.
pub(crate) struct Command {
    child: Option<Child>,
    signals: Signals,
}

impl Command {
    pub(crate) fn start(words: &[OsString]) -> io::Result<Command> {
        let signals = Signals::new([SIGINT, SIGTERM])?;
        let spawn =
            |(program, arguments)| std::process::Command::new(program).args(arguments).spawn();
        Ok(Command { child: words.split_first().map(spawn).transpose()?, signals })
    }

    /// The exit status to pass on, once it is time to stop.
    pub(crate) fn poll(&mut self) -> io::Result<Option<u8>> {
        let signal = self.signals.pending().last();
        let Some(child) = &mut self.child else { return Ok(signal.map(|_| 0)) };
        if let Some(status) = child.try_wait()? {
            // As a shell reports it.
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(Some(code.map_or(1, |code| code as u8)));
        }
        // The command may write its profiles as it shuts down, so the watch lasts until it has.
        if let Some(signal) = signal.and_then(Signal::from_named_raw) {
            kill_process(Pid::from_child(child), signal).map_err(io::Error::from)?;
        }
        Ok(None)
    }
}
