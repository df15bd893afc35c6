//! The tables of `cov report`, in llvm-cov's columns.

use std::io::{self, Write};

use super::{Colour, Naming, paint};
use crate::coverage::{Figure, FileCoverage, Totals, paths};

const LEAST_NAME_WIDTH: usize = 25;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) has_regions: bool,
    pub(crate) has_instantiations: bool,
    pub(crate) has_branches: bool,
    pub(crate) has_conditions: bool,
    pub(crate) has_colours: bool,
}

/// Three columns: how many there are, how many are missed, and the share that is covered.
struct Columns {
    titles: [&'static str; 3],
    widths: [usize; 3],
    tally: Figure,
    /// What decides the colour of the second column, if it has one, and of the third.
    colours: (Option<Figure>, Figure),
}

struct Table {
    figures: Vec<Columns>,
    name_width: usize,
    /// What stands for the share of nothing.
    nothing: Option<&'static str>,
    has_colours: bool,
}

impl Table {
    fn of_files(options: Options) -> Table {
        let figure = |is_shown: bool, titles, widths, tally, colours| {
            is_shown.then_some(Columns { titles, widths, tally, colours })
        };
        let instantiations: Figure = |totals| totals.instantiations;
        let by_lines = (Some(Totals::lines as _), Totals::lines as _);
        let figures = [
            figure(
                options.has_regions,
                ["Regions", "Missed Regions", "Cover"],
                [12, 18, 10],
                Totals::regions as _,
                (Some(Totals::regions as _), Totals::regions as _),
            ),
            figure(
                true,
                ["Functions", "Missed Functions", "Executed"],
                [12, 18, 10],
                Totals::functions,
                (None, Totals::functions),
            ),
            figure(
                options.has_instantiations,
                ["Instantiations", "Missed Insts.", "Executed"],
                [16, 16, 10],
                instantiations,
                (None, instantiations),
            ),
            figure(true, ["Lines", "Missed Lines", "Cover"], [12, 18, 10], Totals::lines, by_lines),
            figure(
                options.has_branches,
                ["Branches", "Missed Branches", "Cover"],
                [12, 18, 10],
                Totals::branches,
                by_lines,
            ),
            figure(
                options.has_conditions,
                ["MC/DC Conditions", "Missed Conditions", "Cover"],
                [20, 21, 10],
                Totals::conditions,
                by_lines,
            ),
        ];
        let figures = figures.into_iter().flatten().collect();
        Table {
            figures,
            name_width: LEAST_NAME_WIDTH,
            nothing: Some("-"),
            has_colours: options.has_colours,
        }
    }

    fn of_functions(options: Options) -> Table {
        let figure = |is_shown: bool, title, width, tally, missed| {
            let (titles, colours) = ([title, "Miss", "Cover"], (Some(missed), tally));
            is_shown.then_some(Columns { titles, widths: [width, 8, 8], tally, colours })
        };
        let figures = [
            figure(true, "Regions", 10, Totals::regions as _, Totals::regions as _),
            figure(true, "Lines", 10, Totals::lines, Totals::lines),
            figure(options.has_branches, "Branches", 10, Totals::branches, Totals::lines),
            figure(
                options.has_conditions,
                "MC/DC Conditions",
                20,
                Totals::conditions,
                Totals::lines,
            ),
        ];
        Table {
            figures: figures.into_iter().flatten().collect(),
            nothing: None,
            ..Table::of_files(options)
        }
    }

    fn widen_for(&mut self, lengths: impl Iterator<Item = usize>) {
        self.name_width = lengths.fold(self.name_width, usize::max);
    }

    fn name(&self, out: &mut dyn Write, name: &[u8]) -> io::Result<()> {
        out.write_all(name)?;
        out.write_all(&b" ".repeat(self.name_width.saturating_sub(name.len())))
    }

    fn head(&self, out: &mut dyn Write, title: &str) -> io::Result<()> {
        self.name(out, title.as_bytes())?;
        for (title, width) in
            self.figures.iter().flat_map(|it| it.titles.into_iter().zip(it.widths))
        {
            write!(out, "{title:>width$}")?;
        }
        writeln!(out)?;
        self.rule(out)
    }

    fn rule(&self, out: &mut dyn Write) -> io::Result<()> {
        let width = self.name_width + self.figures.iter().flat_map(|it| it.widths).sum::<usize>();
        writeln!(out, "{}", "-".repeat(width))
    }

    fn row(&self, out: &mut dyn Write, name: &[u8], totals: Totals) -> io::Result<()> {
        let colour = |of: Figure| match of(&totals) {
            _ if !self.has_colours => None,
            tally if tally.missed() == 0 => Some(Colour::Green),
            tally if tally.percent() >= 80.0 => Some(Colour::Yellow),
            _ => Some(Colour::Red),
        };
        self.name(out, name)?;
        for &Columns { widths: [first, second, third], tally, colours, .. } in &self.figures {
            let tally = tally(&totals);
            write!(out, "{:first$}", tally.total)?;
            paint(
                out,
                colours.0.and_then(colour),
                format!("{:second$}", tally.missed()).as_bytes(),
            )?;
            match self.nothing.filter(|_| tally.total == 0) {
                Some(nothing) => write!(out, "{nothing:>third$}")?,
                None => paint(
                    out,
                    colour(colours.1),
                    format!("{:1$.2}%", tally.percent(), third - 1).as_bytes(),
                )?,
            }
        }
        writeln!(out)
    }
}

/// Paths lose the directory that they have in common. Files without functions come last, if at all.
pub(crate) fn write_files(
    files: &[FileCoverage<'_>],
    lists_all: bool,
    options: Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let common = if files.len() > 1 {
        paths::common_directory(files.iter().map(FileCoverage::path))
    } else {
        0
    };
    let mut table = Table::of_files(options);
    table.widen_for(files.iter().map(|file| file.path().len() - common));
    table.head(out, "Filename")?;
    let (with_functions, others): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| file.totals().functions.total > 0);
    let rows = |files: Vec<&FileCoverage<'_>>, out: &mut dyn Write| {
        files.into_iter().try_for_each(|it| {
            table.row(out, &paths::clean_posix(&it.path()[common..]), it.totals())
        })
    };
    rows(with_functions, out)?;
    if lists_all && !others.is_empty() {
        writeln!(out, "\nFiles which contain no functions:")?;
        rows(others, out)?;
    }
    table.rule(out)?;
    table.row(out, b"TOTAL", files.iter().map(FileCoverage::totals).sum())
}

/// A table for each file, with a row for each instantiation.
pub(crate) fn write_functions(
    files: &[FileCoverage<'_>],
    naming: &Naming,
    options: Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut table = Table::of_functions(options);
    for (at, file) in files.iter().enumerate() {
        let rows = Vec::from_iter(file.functions().map(|it| (naming.of(it.name()), it.totals())));
        table.widen_for(rows.iter().map(|(name, _)| name.len()));
        out.write_all(&[&b"\n"[..at.min(1)], b"File '", file.path(), b"':\n"].concat())?;
        table.head(out, "Name")?;
        rows.iter().try_for_each(|(name, totals)| table.row(out, name, *totals))?;
        if !rows.is_empty() {
            table.rule(out)?;
            table.row(out, b"TOTAL", rows.iter().map(|row| row.1).sum())?;
        }
    }
    Ok(())
}

/// Each range of lines that never ran, as `7` or `7-9`.
pub(crate) fn missed_lines(file: &FileCoverage<'_>) -> Vec<String> {
    let spell = |(first, last): (u32, u32)| match first == last {
        true => first.to_string(),
        false => format!("{first}-{last}"),
    };
    file.missed_lines().into_iter().map(|lines| spell(lines.into_inner())).collect()
}

/// For each file with lines that never ran, those lines.
pub(crate) fn write_missed_lines(
    files: &[FileCoverage<'_>],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut heading = "\nMissed lines:\n";
    for file in files {
        let missed = missed_lines(file).join(", ");
        if !missed.is_empty() {
            out.write_all(&[std::mem::take(&mut heading).as_bytes(), file.path()].concat())?;
            writeln!(out, ": {missed}")?;
        }
    }
    Ok(())
}
