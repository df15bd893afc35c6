//! What ends a watch: the user's command, or a signal if there is none.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::cli::report::{InFile, Result};

pub(super) struct Command {
    child: Option<Child>,
    signals: Signals,
}

impl Command {
    pub(super) fn start(words: &[OsString]) -> Result<Command> {
        let signals = Signals::new([SIGINT, SIGTERM])?;
        let spawn = |(program, arguments)| {
            std::process::Command::new(program).args(arguments).spawn().in_file(program)
        };
        Ok(Command { child: words.split_first().map(spawn).transpose()?, signals })
    }

    /// The exit status to pass on, once it is time to stop.
    pub(super) fn poll(&mut self) -> Result<Option<u8>> {
        let signal = self.signals.pending().last();
        let Some(child) = &mut self.child else { return Ok(signal.map(|_| 0)) };
        if let Some(status) = child.try_wait()? {
            // As a shell reports it.
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(Some(code.map_or(1, |code| code as u8)));
        }
        // The command may write its profiles as it shuts down, so the watch lasts until it has.
        if let Some(signal) = signal.and_then(Signal::from_named_raw) {
            kill_process(Pid::from_child(child), signal).map_err(std::io::Error::from)?;
        }
        Ok(None)
    }
}
