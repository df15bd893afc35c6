//! `pgokit diff`.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;

use super::figures::{Named, functions, percent};
use super::inputs::AnyProfile;
use crate::analysis::{Diff, Row, Status};
use crate::cli::output;
use crate::cli::report::Result;
use crate::error::Error;
use crate::limits::Limits;

/// List the functions that came, went, changed, or grew hotter or colder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit diff last-week.profdata today.profdata")]
pub(in crate::cli) struct Args {
    /// The earlier profile, of instrumentation or samples
    a: PathBuf,
    /// The later one, of the same kind
    b: PathBuf,
    /// Match functions as `rebase` does, not by their exact names
    #[arg(long)]
    follow_renames: bool,
    /// List this many functions of each kind [default: 10; all with --json]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    a: Total,
    b: Total,
    added: Vec<Entry<'a>>,
    removed: Vec<Entry<'a>>,
    changed: Vec<Entry<'a>>,
    shifts: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Total {
    functions: usize,
    counts: u128,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    name: Named<'a>,
    counts_a: u128,
    counts_b: u128,
    share_a: f64,
    share_b: f64,
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<()> {
        let (a, b) = (AnyProfile::load(&self.a, limits)?, AnyProfile::load(&self.b, limits)?);
        let diff = match (&a, &b) {
            (AnyProfile::Counters(a), AnyProfile::Counters(b)) => {
                Diff::of_records([a, b], self.follow_renames)?
            }
            (AnyProfile::Samples(a), AnyProfile::Samples(b)) => {
                Diff::of_samples([a, b], self.follow_renames)
            }
            _ => {
                let cause = "a sample profile cannot be compared with an instrumentation profile";
                return Err(Error::incompatible(cause).into());
            }
        };
        let mut report = Report::of(&diff);
        output::print(|out| {
            if !self.json {
                return Ok(report.print(self.top.unwrap_or(10), out)?);
            }
            for list in
                [&mut report.added, &mut report.removed, &mut report.changed, &mut report.shifts]
            {
                list.truncate(self.top.unwrap_or(usize::MAX));
            }
            output::json(out, &report)
        })
    }
}

impl<'a> Report<'a> {
    fn of(diff: &'a Diff<'a>) -> Report<'a> {
        let list = |is_wanted: &dyn Fn(&Row) -> bool, weight: fn(&Row) -> f64| {
            let mut rows = Vec::from_iter(diff.rows.iter().filter(|row| is_wanted(row)));
            rows.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
            Vec::from_iter(rows.into_iter().map(|row| {
                let ([counts_a, counts_b], [share_a, share_b]) = (row.counts, row.shares);
                Entry { name: Named(&row.function), counts_a, counts_b, share_a, share_b }
            }))
        };
        let hottest =
            |status| list(&|row| row.status == status, |row| row.shares[0].max(row.shares[1]));
        let [a, b] = diff.totals.map(|all| Total { functions: all.functions, counts: all.counts });
        let has_shifted = |row: &Row| {
            // Equal fractions of large totals can round differently.
            matches!(row.status, Status::Kept | Status::Changed) && row.shift().abs() > 1e-15
        };
        Report {
            a,
            b,
            added: hottest(Status::Added),
            removed: hottest(Status::Removed),
            changed: hottest(Status::Changed),
            shifts: list(&has_shifted, |row| row.shift().abs()),
        }
    }

    fn print(&self, top: usize, out: &mut dyn Write) -> io::Result<()> {
        for (label, total) in [("A", &self.a), ("B", &self.b)] {
            writeln!(out, "{label}: {}, {} counts", functions(total.functions), total.counts)?;
        }
        let lists = [
            ("Added", &self.added),
            ("Removed", &self.removed),
            ("Control flow changed", &self.changed),
            ("Share of heat shifted", &self.shifts),
        ];
        if lists.iter().all(|(_, list)| list.is_empty()) {
            return writeln!(out, "\nThe same functions, each with the same share of the heat.");
        }
        for (heading, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            let sum = |share: fn(&Entry) -> f64| percent(list.iter().map(share).sum());
            let (a, b) = (sum(|entry| entry.share_a), sum(|entry| entry.share_b));
            writeln!(out, "\n{heading}: {}, {a} of A and {b} of B", functions(list.len()))?;
            for entry in list.iter().take(top) {
                let (a, b) = (percent(entry.share_a), percent(entry.share_b));
                writeln!(out, "  {a:>7} -> {b:>7}  {}", entry.name.title())?;
            }
            if list.len() > top {
                writeln!(out, "  and {} more", list.len() - top)?;
            }
        }
        Ok(())
    }
}
