//! `pgokit cov show`.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;

use super::flags::{CommonArgs, Format, refuse};
use crate::host::{Host, Output, Result, Status};
use crate::job::coverage::show::Destination;
use crate::job::coverage::{Selection, judge};
use crate::report::coverage::listing::{self, BranchStyle};

/// List the source files with their counts
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  pgokit cov show ./app -instr-profile runs/ --show-branches=count src/parse.c"
)]
pub(super) struct ShowArgs {
    /// Show each line's count, also with --show-regions
    #[arg(long)]
    show_line_counts: bool,
    /// Mark the regions whose count is not their line's
    #[arg(long)]
    show_regions: bool,
    /// Show both
    #[arg(long)]
    show_line_counts_or_regions: bool,
    /// Show each condition's outcomes
    #[arg(long, value_name = "HOW")]
    show_branches: Option<BranchStyle>,
    /// Show each MC/DC decision with its test vectors
    #[arg(long)]
    show_mcdc: bool,
    /// Show each macro where it is used
    #[arg(long)]
    show_expansions: bool,
    /// Follow a generic function with each of its instantiations [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    show_instantiations: Option<bool>,
    /// Show 1 or 0 instead of counts
    #[arg(long)]
    binary_counters: bool,
    /// Write a listing for each file, and an index, to this directory
    #[arg(long, short, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// The first line of each listing in that directory
    #[arg(long, value_name = "TEXT")]
    project_title: Option<String>,
    /// Say in those listings when the profile was written [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    show_created_time: Option<bool>,
    #[command(flatten)]
    pub(super) common: CommonArgs,
}

impl ShowArgs {
    pub(super) fn check(&self) -> Result<()> {
        match self.common.format {
            Format::Text => Ok(()),
            Format::Html => {
                refuse("pgokit lacks -format=html", "give `cov export -format=lcov` to genhtml")
            }
            _ => {
                refuse("`cov show` does not take this -format", "leave it out, or use `cov export`")
            }
        }
    }

    pub(super) fn write(
        &self,
        host: &Host,
        selection: &mut Selection<'_>,
        output: Output,
    ) -> Result<Status> {
        let (common, naming) = (&self.common, &self.common.naming(selection)?);
        let (filter, columns) = (
            common.functions.filter(host)?,
            common.columns(output.shows_colours() && self.output_dir.is_none()),
        );
        selection.retain(&filter, naming);
        let options = listing::Options {
            has_line_counts: self.show_line_counts
                || self.show_line_counts_or_regions
                || !self.show_regions,
            has_region_counts: self.show_regions || self.show_line_counts_or_regions,
            has_expansions: self.show_expansions,
            has_instantiations: self.show_instantiations != Some(false),
            has_decisions: self.show_mcdc,
            branches: self.show_branches,
            is_binary: self.binary_counters || selection.coverage.is_single_byte,
            has_colours: columns.has_colours,
            naming,
        };
        let to = self.output_dir.clone().map_or(Destination::Stream(output), |path| {
            let created = selection.created.filter(|_| self.show_created_time != Some(false));
            Destination::Directory {
                path,
                heading: listing::heading(self.project_title.clone(), created),
                index: columns,
            }
        });
        let files = selection.files();
        selection.show(host, &files, !filter.is_empty(), &options, &to)?;
        Ok(judge(&common.gates(), &files))
    }
}
