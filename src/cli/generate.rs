//! Shell completions and man pages, made from the definition of the command line.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use super::report::{InFile, Result};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  pgokit completions bash > ~/.local/share/bash-completion/completions/pgokit"
    )]
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    #[command(after_help = "Example:\n  pgokit man ~/.local/share/man/man1")]
    Man {
        /// Where to put the pages; it is created if need be
        directory: PathBuf,
    },
}

impl Command {
    pub(super) fn run(self, mut definition: clap::Command) -> Result<ExitCode> {
        match self {
            Command::Completions { shell } => {
                // clap_complete panics if its writer fails, as a closed pipe does.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut definition, "pgokit", &mut script);
                output::print(|out| Ok(out.write_all(&script)?))?;
            }
            Command::Man { directory } => std::fs::create_dir_all(&directory)
                .and_then(|()| clap_mangen::generate_to(definition, &directory))
                .in_file(&directory)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
