//! Cobertura's XML, which GitLab, Jenkins and SonarQube read.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::{Put, stream};
use crate::coverage::{FileCoverage, Tally, Totals, paths};
use crate::names::demangle::demangle_name;

pub(crate) struct Options<'a> {
    /// What relative paths start from.
    pub(crate) root: &'a [u8],
    /// In seconds since 1970.
    pub(crate) timestamp: u64,
    pub(crate) has_functions: bool,
    pub(crate) has_branches: bool,
}

/// A directory is a package, and a file is a class.
pub(crate) fn write(
    files: &[FileCoverage<'_>],
    options: &Options<'_>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut packages = BTreeMap::<Vec<u8>, Vec<(Vec<u8>, &FileCoverage<'_>)>>::new();
    for file in files {
        let path = paths::below(file.path(), options.root).unwrap_or(file.path().to_vec());
        let directory =
            memchr::memrchr(paths::separator_of(&path), &path).map_or(&b"."[..], |at| &path[..at]);
        packages.entry(directory.to_vec()).or_default().push((path, file));
    }
    let totals: Totals = files.iter().map(FileCoverage::totals).sum();
    let branches = if options.has_branches { totals.branches } else { Tally::default() };
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<coverage {} lines-covered="{}" lines-valid="{}" branches-covered="{}" branches-valid="{}" version="{}" timestamp="{}">"#,
        options.rates(totals),
        totals.lines.covered,
        totals.lines.total,
        branches.covered,
        branches.total,
        env!("CARGO_PKG_VERSION"),
        options.timestamp
    )?;
    writeln!(out, "<sources><source>{}</source></sources>\n<packages>", escaped(options.root))?;
    for (directory, members) in &packages {
        let rates = options.rates(members.iter().map(|(_, file)| file.totals()).sum());
        writeln!(out, "<package name=\"{}\" {rates}>\n<classes>", escaped(directory))?;
        stream(members, |(path, file)| options.class(path, file), |class| out.write_all(&class))?;
        writeln!(out, "</classes>\n</package>")?;
    }
    writeln!(out, "</packages>\n</coverage>")
}

impl Options<'_> {
    fn rates(&self, totals: Totals) -> String {
        let rate = |tally: Tally| tally.covered as f64 / tally.total.max(1) as f64;
        let branches = if self.has_branches { rate(totals.branches) } else { 0.0 };
        format!(r#"line-rate="{}" branch-rate="{branches}" complexity="0""#, rate(totals.lines))
    }

    fn class(&self, path: &[u8], file: &FileCoverage<'_>) -> Vec<u8> {
        let (path, rates) = (escaped(path), self.rates(file.totals()));
        let mut out = format!("<class name=\"{path}\" filename=\"{path}\" {rates}>\n<methods>\n")
            .into_bytes();
        for function in file.functions().filter(|_| self.has_functions) {
            let (name, rates) =
                (escaped(demangle_name(function.name()).as_bytes()), self.rates(function.totals()));
            out.text(format!(
                r#"<method name="{name}" signature="" {rates}><lines><line number=""#
            ));
            out.number(function.line())
                .text(r#"" hits=""#)
                .number(function.count())
                .text("\"/></lines></method>\n");
        }
        out.text("</methods>\n<lines>\n");
        let branches = if self.has_branches { file.listed_branches(true) } else { Vec::new() };
        for (line, count) in file.lines() {
            out.text(r#"<line number=""#).number(line).text(r#"" hits=""#).number(count);
            let own = branches[branches.partition_point(|it| it.line < line)..]
                .iter()
                .take_while(|it| it.line == line);
            match own.flat_map(|it| it.counts).flatten().map(|count| count > 0).collect() {
                Tally { total: 0, .. } => out.text("\" branch=\"false\"/>\n"),
                Tally { covered, total } => {
                    let percent = 100 * covered / total;
                    out.text(format!("\" branch=\"true\" condition-coverage=\"{percent}% ({covered}/{total})\"/>\n"))
                }
            };
        }
        out.text("</lines>\n</class>\n");
        out
    }
}

/// XML has no way to write most control characters.
fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for c in String::from_utf8_lossy(bytes).chars() {
        match c {
            '&' => text += "&amp;",
            '<' => text += "&lt;",
            '>' => text += "&gt;",
            '"' => text += "&quot;",
            '\t' | '\n' | '\r' => text += &format!("&#{};", u32::from(c)),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => text.push(char::REPLACEMENT_CHARACTER),
            _ => text.push(c),
        }
    }
    text
}
