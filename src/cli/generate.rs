//! What goes beside the program: links under LLVM's names, shell completions and man pages.

use std::path::{Path, PathBuf};

use clap_mangen::Man;

use crate::host::{Host, Result, Status};

pub(super) const TOOLS: [&str; 2] = ["llvm-profdata", "llvm-cov"];

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make links named llvm-profdata and llvm-cov, for tools that call those
    #[command(
        after_help = "Example:\n  pgokit links tools && grcov . -b target/debug --llvm-path tools"
    )]
    Links {
        /// Where to put the links; it is created if need be
        directory: PathBuf,
    },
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
            Command::Links { directory } => host.link_to_self(&directory, &TOOLS)?,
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
