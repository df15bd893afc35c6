//! llvm-cov's JSON. It repeats a function's regions for each macro that the function uses, so it is
//! written in pieces, and never held whole.

use std::io::{self, Write};
use std::ops::Range;

use super::{Naming, Put, stream};
use crate::coverage::{
    CountedBranch, CountedRegion, Coverage, DecisionCoverage, FileCoverage, FunctionCoverage,
    RegionKind, Span, Tally, Totals,
};
use crate::instr::version::LlvmRelease;

/// Functions rendered in one go.
const BATCH: usize = 256;

/// The versions differ in the records of MC/DC alone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum JsonVersion {
    Conditions,
    Outcomes,
    Vectors,
}

impl JsonVersion {
    pub(crate) fn of(release: LlvmRelease) -> JsonVersion {
        match u32::from(release) {
            ..=20 => JsonVersion::Conditions,
            21 => JsonVersion::Outcomes,
            _ => JsonVersion::Vectors,
        }
    }

    fn number(self) -> &'static str {
        ["2.0.1", "3.0.1", "3.1.0"][self as usize]
    }
}

pub(crate) struct Options<'a> {
    pub(crate) version: JsonVersion,
    pub(crate) has_details: bool,
    pub(crate) has_functions: bool,
    pub(crate) has_expansions: bool,
    pub(crate) naming: &'a Naming,
}

/// Text in which some stretches are to be written again.
#[derive(Default)]
struct Piece {
    text: Vec<u8>,
    /// At a place in `text`, a stretch of `repeated`.
    insertions: Vec<(usize, Range<usize>)>,
    repeated: Vec<u8>,
}

impl Piece {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut done = 0;
        for (at, stretch) in &self.insertions {
            out.write_all(&self.text[std::mem::replace(&mut done, *at)..*at])?;
            out.write_all(&self.repeated[stretch.clone()])?;
        }
        out.write_all(&self.text[done..])
    }
}

pub(crate) fn write(
    coverage: &Coverage<'_>,
    files: &[FileCoverage<'_>],
    options: &Options<'_>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let quote = |(_, path): (u32, &[u8])| {
        let mut quoted = Vec::new();
        string(&mut quoted, path);
        quoted
    };
    let writer = Writer { options, paths: coverage.paths().map(quote).collect() };
    let mut sorted = Vec::from_iter(files);
    sorted.sort_by_key(|file| file.path());
    let mut separator = "";
    out.write_all(br#"{"data":[{"files":["#)?;
    stream(
        &sorted,
        |file| writer.file(file),
        |piece| {
            out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
            piece.write(out)
        },
    )?;
    if options.has_details && options.has_functions {
        let (functions, mut separator) = (Vec::from_iter(coverage.functions()), "");
        out.write_all(br#"],"functions":["#)?;
        let render = |batch: &&[FunctionCoverage<'_>]| {
            let mut text = Vec::with_capacity(512 * BATCH);
            separated(&mut text, batch.iter(), |out, &function| writer.function(out, function));
            text
        };
        stream(&Vec::from_iter(functions.chunks(BATCH)), render, |text| {
            out.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
            out.write_all(&text)
        })?;
    }
    let mut end = br#"],"totals":"#.to_vec();
    summary(&mut end, files.iter().map(FileCoverage::totals).sum());
    end.text(r#"}],"type":"llvm.coverage.json.export","version":""#)
        .text(options.version.number())
        .text("\"}");
    out.write_all(&end)
}

struct Writer<'a> {
    options: &'a Options<'a>,
    /// By file, as JSON.
    paths: Vec<Vec<u8>>,
}

impl Writer<'_> {
    fn file(&self, file: &FileCoverage<'_>) -> Piece {
        let (mut piece, id, has_details) = (Piece::default(), file.file, self.options.has_details);
        piece.text.text("{");
        if has_details {
            let branches = file
                .users()
                .flat_map(|it| it.views_in(id).flat_map(move |view| it.branches_in(view)));
            array(piece.text.text(r#""branches":"#), branches, branch).text(",");
        }
        if has_details && self.options.has_expansions {
            self.expansions(file, &mut piece);
        }
        let out = piece.text.text(r#""filename":"#).text(&self.paths[id as usize]);
        if has_details {
            let decisions = file
                .users()
                .flat_map(|it| it.decisions().filter(move |own| it.file_of(own.view) == id));
            array(out.text(r#","mcdc_records":"#), decisions, |out, it| self.decision(out, &it));
            array(out.text(r#","segments":"#), file.segments.iter(), |out, it| {
                out.text("[")
                    .number(it.at.line)
                    .text(",")
                    .number(it.at.column)
                    .text(",")
                    .number(capped(it.count));
                for flag in [it.has_count, it.is_entry, it.is_gap] {
                    boolean(out.text(","), flag);
                }
                out.text("]");
            });
        }
        summary(out.text(r#","summary":"#), file.totals());
        out.text("}");
        piece
    }

    fn expansions(&self, file: &FileCoverage<'_>, piece: &mut Piece) {
        let Piece { text: out, insertions, repeated } = piece;
        let mut separator = "";
        out.text(r#""expansions":["#);
        for function in file.residents() {
            let mut stretches = None;
            for expansion in function.expansions_in(function.main_view()) {
                let [paths, regions] = stretches
                    .get_or_insert_with(|| {
                        let start = repeated.len();
                        let middle = self.filenames(repeated, function).len();
                        [
                            start..middle,
                            middle..array(repeated, function.counted_regions(), region).len(),
                        ]
                    })
                    .clone();
                let views = function.views_within(expansion.region.expanded);
                out.text(std::mem::replace(&mut separator, ",")).text(r#"{"branches":"#);
                array(out, unfolded(function, views.into_iter()), branch);
                insertions.push((out.text(r#","filenames":"#).len(), paths));
                region(out.text(r#","source_region":"#), expansion);
                insertions.push((out.text(r#","target_regions":"#).len(), regions));
                out.text("}");
            }
        }
        out.text("],");
    }

    fn filenames<'o>(
        &self,
        out: &'o mut Vec<u8>,
        function: FunctionCoverage<'_>,
    ) -> &'o mut Vec<u8> {
        array(out, function.views(), |out, view| {
            out.extend_from_slice(&self.paths[function.file_of(view) as usize])
        })
    }

    fn function(&self, out: &mut Vec<u8>, function: FunctionCoverage<'_>) {
        array(out.text(r#"{"branches":"#), unfolded(function, function.views()), branch);
        self.filenames(
            out.text(r#","count":"#).number(capped(function.count())).text(r#","filenames":"#),
            function,
        );
        array(out.text(r#","mcdc_records":"#), function.decisions(), |out, it| {
            self.decision(out, &it)
        });
        string(out.text(r#","name":"#), &self.options.naming.of(function.name()));
        array(out.text(r#","regions":"#), function.counted_regions(), region).text("}");
    }

    fn decision(&self, out: &mut Vec<u8>, decision: &DecisionCoverage<'_>) {
        let version = self.options.version;
        open_with_span(out, decision.span);
        if version >= JsonVersion::Outcomes {
            for result in [true, false] {
                out.number(decision.vectors.iter().filter(|it| it.result == result).count() as u64)
                    .text(",");
            }
            out.number(decision.view).text(",");
        }
        out.text("0,").number(RegionKind::Decision as u8).text(",");
        array(out, decision.conditions().iter(), |out, it| boolean(out, it.pair.is_some()));
        if version >= JsonVersion::Vectors {
            array(out.text(","), decision.vectors.iter(), |out, vector| {
                array(out.text(r#"{"conditions":"#), decision.outcomes(vector), |out, outcome| {
                    match outcome {
                        Some(outcome) => boolean(out, outcome),
                        None => out.extend_from_slice(b"null"),
                    }
                });
                boolean(out.text(r#","executed":true,"result":"#), vector.result);
                out.text("}");
            });
        }
        out.text("]");
    }
}

/// Only a file lists the branches that have no possible outcome.
fn unfolded<'c>(
    function: FunctionCoverage<'c>,
    views: impl Iterator<Item = u32>,
) -> impl Iterator<Item = CountedBranch<'c>> {
    views
        .flat_map(move |view| function.branches_in(view))
        .filter(|it| it.possible_counts() != [None; 2])
}

#[inline(always)]
fn separated<T>(
    out: &mut Vec<u8>,
    items: impl Iterator<Item = T>,
    mut put: impl FnMut(&mut Vec<u8>, T),
) {
    let mut is_first = true;
    items.for_each(|item| {
        if !std::mem::take(&mut is_first) {
            out.push(b',');
        }
        put(out, item);
    });
}

#[inline(always)]
fn array<T>(
    out: &mut Vec<u8>,
    items: impl Iterator<Item = T>,
    put: impl FnMut(&mut Vec<u8>, T),
) -> &mut Vec<u8> {
    separated(out.text("["), items, put);
    out.text("]")
}

fn boolean(out: &mut Vec<u8>, value: bool) {
    if value {
        out.text("true")
    } else {
        out.text("false")
    };
}

fn string(out: &mut Vec<u8>, text: &[u8]) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text))
        .expect("writing to a Vec cannot fail");
}

/// Readers take the numbers for signed.
fn capped(count: u64) -> u64 {
    count.min(i64::MAX as u64)
}

#[inline(always)]
fn open_with_span(out: &mut Vec<u8>, Span { start, end }: Span) -> &mut Vec<u8> {
    out.text("[").number(start.line).text(",").number(start.column).text(",");
    out.number(end.line).text(",").number(end.column).text(",")
}

fn region(out: &mut Vec<u8>, CountedRegion { region, count }: CountedRegion<'_>) {
    open_with_span(out, region.span).number(capped(count)).text(",").number(region.view).text(",");
    out.number(region.expanded).text(",").number(region.kind as u8).text("]");
}

fn branch(out: &mut Vec<u8>, CountedBranch { region, counts }: CountedBranch<'_>) {
    open_with_span(out, region.span).number(capped(counts[0])).text(",").number(capped(counts[1]));
    out.text(",").number(region.view).text(",0,").number(region.kind as u8).text("]");
}

fn summary(out: &mut Vec<u8>, totals: Totals) {
    let figures = [
        ("branches", totals.branches, true),
        ("functions", totals.functions, false),
        ("instantiations", totals.instantiations, false),
        ("lines", totals.lines, false),
        ("mcdc", totals.conditions, true),
        ("regions", totals.regions, true),
    ];
    separated(out.text("{"), figures.into_iter(), |out, (name, tally, has_missed)| {
        out.text("\"")
            .text(name)
            .text(r#"":{"count":"#)
            .number(tally.total)
            .text(r#","covered":"#)
            .number(tally.covered);
        if has_missed {
            out.text(r#","notcovered":"#).number(tally.missed());
        }
        out.text(r#","percent":"#).text(percent(tally)).text("}");
    });
    out.text("}");
}

/// With 17 significant digits, less any zeros at the end.
fn percent(tally: Tally) -> String {
    let percent = tally.percent();
    let decimals = if percent == 0.0 { 1 } else { (16.0 - percent.log10().floor()) as usize };
    format!("{percent:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
