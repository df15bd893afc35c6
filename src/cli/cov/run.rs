//! `pgokit cov run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::export::Export;
use super::flags::{Format, SharedArgs, refuse};
use super::report::write_markdown;
use crate::cli::flags::release_from_environment;
use crate::cli::watch::{LINGER, seconds};
use crate::host::{Host, Output, Result, Status, is_standard_stream, os};
use crate::job::coverage::run::Run;
use crate::job::coverage::show::html_folder;
use crate::job::coverage::{Build, judge};
use crate::report::coverage::{html, table};

/// Run tests and report their coverage; a cargo command is instrumented too
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pgokit cov run --html coverage -- cargo test\n  pgokit cov run --lcov lcov.info --fail-under-lines 80 -- ctest --test-dir build"
)]
pub(super) struct RunArgs {
    /// Write an lcov tracefile
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    /// Write Cobertura's XML
    #[arg(long, value_name = "FILE")]
    cobertura: Option<PathBuf>,
    /// Write LLVM's JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a summary for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write web pages to this directory
    #[arg(long, value_name = "DIR")]
    html: Option<PathBuf>,
    /// After the summary, list the lines that never ran
    #[arg(long)]
    show_missed_lines: bool,
    /// Wait this long for processes that outlive COMMAND [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    linger: Option<Duration>,
    /// What to run, with its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    pub(super) shared: SharedArgs,
}

impl RunArgs {
    /// All that can be refused is refused before the command starts.
    pub(super) fn run(&self, host: &Host) -> Result<Status> {
        let (shared, summary) = (&self.shared, host.stdout()?);
        let files = [
            (Format::Lcov, &self.lcov),
            (Format::Cobertura, &self.cobertura),
            (Format::Text, &self.json),
            (Format::Markdown, &self.markdown),
        ];
        let mut outputs = Vec::<(Format, Output)>::new();
        for (format, path) in
            files.into_iter().filter_map(|(format, path)| Some((format, path.as_deref()?)))
        {
            if is_standard_stream(path) {
                return refuse(
                    "a report on standard output would mix with the command's",
                    "name a file",
                );
            }
            let is_here =
                |other: &Path| std::path::absolute(other).ok() == std::path::absolute(path).ok();
            if outputs.iter().any(|(_, other)| is_here(&other.path) && !other.is_stream()) {
                return refuse("two reports have one file", "give each its own");
            }
            outputs.push((format, host.output(path)?));
        }
        let pages = self.html.as_deref().map(html_folder).transpose()?;
        release_from_environment()?;
        let settings = shared.settings(host)?;
        settings.programs.iter().try_for_each(|path| {
            host.programs(path)?.iter().try_for_each(|it| it.program_file().map(drop))
        })?;

        let run = Run { command: &self.command, linger: self.linger.unwrap_or(LINGER) };
        run.with_report(host, settings, |settings| {
            os::avoid_huge_pages();
            let build = Build::load(host, settings)?;
            let selection = build.evaluate()?;
            let files = selection.files();
            for (format, output) in &outputs {
                match format {
                    Format::Markdown => write_markdown(shared, &selection, &files, true, output),
                    _ => Export::whole(*format).write(shared, &selection, &files, output),
                }?;
            }
            if let Some(folder) = &pages {
                let options = html::Options { columns: shared.columns(true), ..Default::default() };
                selection.write_html(&files, &options, folder)?;
            }
            summary.write(|out| {
                table::write_files(&files, true, shared.columns(summary.shows_colours()), out)?;
                if self.show_missed_lines { table::write_missed_lines(&files, out) } else { Ok(()) }
            })?;
            Ok(judge(&shared.gates(), &files))
        })
    }
}
