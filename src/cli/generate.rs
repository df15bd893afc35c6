//! Shell completions and man pages, made from the definition of the command line.

use std::path::{Path, PathBuf};

use clap_mangen::Man;

use crate::host::{Host, Result, Status};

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
    pub(super) fn run(self, host: &Host, mut definition: clap::Command) -> Result<Status> {
        match self {
            Command::Completions { shell } => {
                // clap_complete panics if its writer fails, as a closed pipe does.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut definition, "pgokit", &mut script);
                host.stdout()?.write(|out| out.write_all(&script))?;
            }
            Command::Man { directory } => {
                host.make_directory(&directory)?;
                definition = definition.disable_help_subcommand(true);
                definition.build();
                write_pages(host, &definition, &directory)?;
            }
        }
        Ok(Status::Success)
    }
}

fn write_pages(host: &Host, command: &clap::Command, directory: &Path) -> Result<()> {
    let page = Man::new(command.clone());
    host.output(&directory.join(page.get_filename()))?.write(|out| page.render(out))?;
    command.get_subcommands().try_for_each(|subcommand| write_pages(host, subcommand, directory))
}
