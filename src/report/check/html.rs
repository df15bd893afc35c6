//! The findings of `check` as one page, without scripts or links to anything else.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::treemap::{Rect, tiles};
use super::{advice, describe, heading, mismatch_lists, summary};
use crate::base::parallel;
use crate::compare::{Cause, Fit, Function, Tally, percent, share};
use crate::names::symbol::{scope, short_title};
use crate::repair::check::Findings;
use crate::report::{Named, escape_controls, functions};

/// The size that page.css gives a map on a wide screen, in pixels.
const MAP: Rect = Rect { x: 0.0, y: 0.0, width: 1200.0, height: 600.0 };
const MAX_SCOPES: usize = 40;
const MAX_TILES: usize = 200;
/// Functions with a smaller part of a map's heat share one tile for each cause.
const SMALLEST_TILE: f64 = 1.0 / 4000.0;

/// A function that ran, and why it does not apply.
type Member<'a> = (&'a Function<'a>, Option<Cause>);

struct Scope<'a> {
    name: String,
    /// Hottest first.
    members: Vec<Member<'a>>,
    heat: u128,
}

struct Tile {
    label: String,
    name: String,
    cause: Option<Cause>,
    heat: u128,
}

struct Page<'a, 'w> {
    findings: &'a Findings<'a>,
    heat: u128,
    out: &'w mut dyn Write,
}

pub(crate) fn write(
    heading: &str,
    findings: &Findings<'_>,
    fit: &Fit<'_>,
    top: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (heading, style) = (escape(heading), include_str!("page.css"));
    writeln!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>{heading}</title>\n<style>\n{style}</style>\n<h1>{heading}</h1>"
    )?;
    for line in summary(findings) {
        writeln!(out, "<p>{}</p>", prose(&line))?;
    }
    for note in &findings.notes {
        writeln!(out, "<p class=\"note\">Note: {}.</p>", escape(note))?;
    }
    let scopes = scopes(fit);
    let mut page = Page { findings, heat: scopes.iter().map(|scope| scope.heat).sum(), out };
    page.legend()?;
    page.maps(&scopes)?;
    page.lists(top)
}

fn scopes<'a>(fit: &'a Fit<'a>) -> Vec<Scope<'a>> {
    let ran = fit.functions().filter(|(function, ..)| function.heat > 0);
    let members = Vec::from_iter(ran.map(|(function, fate, _)| (function, fate.cause())));
    let mut by_name: BTreeMap<_, Vec<Member>> = BTreeMap::new();
    for (name, member) in parallel::map(members, |member| (scope(member.0.name), member)) {
        by_name.entry(name).or_default().push(member);
    }
    let named =
        by_name.into_iter().map(|(name, members)| (name.unwrap_or("(global)".into()), members));
    let mut scopes = Vec::from_iter(named.map(|(name, members)| Scope::new(name, members)));
    scopes.sort_by_key(|scope| Reverse(scope.heat));
    if scopes.len() > MAX_SCOPES {
        let rest = scopes.split_off(MAX_SCOPES - 1);
        let name = format!("({} others)", rest.len());
        scopes.push(Scope::new(name, rest.into_iter().flat_map(|scope| scope.members).collect()));
        scopes.sort_by_key(|scope| Reverse(scope.heat));
    }
    scopes
}

impl<'a> Scope<'a> {
    fn new(name: String, mut members: Vec<Member<'a>>) -> Scope<'a> {
        members.sort_by_key(|member| Reverse(member.0.heat));
        Scope { name, heat: members.iter().map(|member| member.0.heat).sum(), members }
    }

    /// Largest first, for a map that stands for `whole`.
    fn tiles(&self, whole: u128) -> Vec<Tile> {
        let is_large = |member: &&Member| share(member.0.heat, whole) >= SMALLEST_TILE;
        let large = self.members.iter().take(MAX_TILES).take_while(is_large);
        let mut tiles = Vec::from_iter(large.map(|&(function, cause)| Tile {
            label: short_title(&function.spelling()),
            name: Named(function).title(),
            cause,
            heat: function.heat,
        }));
        let mut rest: BTreeMap<Option<Cause>, Vec<&Function>> = BTreeMap::new();
        for &(function, cause) in &self.members[tiles.len()..] {
            rest.entry(cause).or_default().push(function);
        }
        tiles.extend(rest.into_iter().map(|(cause, small)| {
            let name = format!("({} more)", small.len());
            Tile { label: name.clone(), name, cause, heat: Tally::of(small).counts }
        }));
        tiles.sort_by_key(|tile| Reverse(tile.heat));
        tiles
    }
}

impl Page<'_, '_> {
    fn label(&self, cause: Option<Cause>) -> &'static str {
        cause.map_or("Applies", |cause| heading(self.findings, cause))
    }

    fn legend(&mut self) -> io::Result<()> {
        let causes = self.findings.causes.iter().map(|group| (Some(group.cause), group.share));
        writeln!(self.out, "<ul class=\"legend\">")?;
        for (cause, share) in [(None, self.findings.fit())].into_iter().chain(causes) {
            let (label, share) = (prose(self.label(cause)), escape(&percent(share)));
            writeln!(
                self.out,
                "<li><i class=\"{}\"></i>{label} <b>{share}</b></li>",
                class(cause)
            )?;
        }
        writeln!(self.out, "</ul>")
    }

    /// A map of each scope, shown while a link leads to it, and then the map of all.
    fn maps(&mut self, scopes: &[Scope<'_>]) -> io::Result<()> {
        if scopes.is_empty() {
            return writeln!(self.out, "<p class=\"note\">Nothing ran, so there is no map.</p>");
        }
        let captions =
            scopes.iter().map(|s| format!("{} {}", s.name, percent(share(s.heat, self.heat))));
        let captions = Vec::from_iter(captions.map(|caption| escape(&caption)));
        for (number, (scope, caption)) in scopes.iter().zip(&captions).enumerate() {
            writeln!(
                self.out,
                "<figure class=\"zoom\" id=\"scope{number}\"><figcaption><a href=\"#\">All</a> › \
                 {caption}</figcaption><div class=\"map\">"
            )?;
            self.functions(scope, scope.heat, MAP)?;
            writeln!(self.out, "</div></figure>")?;
        }
        writeln!(
            self.out,
            "<figure class=\"all\"><figcaption>Area is the share of the counts. Point at a function \
             for its whole name, or click to enlarge a crate, namespace or file.</figcaption>\
             <div class=\"map\">"
        )?;
        let rects = tiles(&Vec::from_iter(scopes.iter().map(|scope| scope.heat as f64)), MAP);
        for (number, (scope, rect)) in scopes.iter().zip(rects).enumerate() {
            writeln!(
                self.out,
                "<a class=\"scope\" href=\"#scope{number}\" style=\"{}\" title=\"{caption}\">\
                 <b>{caption}</b><div>",
                position(rect, MAP),
                caption = captions[number],
            )?;
            self.functions(scope, self.heat, Rect::sized(rect.width, rect.height))?;
            writeln!(self.out, "</div></a>")?;
        }
        writeln!(self.out, "</div></figure>")
    }

    fn functions(&mut self, scope: &Scope<'_>, whole: u128, space: Rect) -> io::Result<()> {
        let labelled = scope.tiles(whole);
        let rects = tiles(&Vec::from_iter(labelled.iter().map(|tile| tile.heat as f64)), space);
        for (Tile { label, name, cause, heat }, rect) in labelled.into_iter().zip(rects) {
            let share = percent(share(heat, self.heat));
            let hint = escape(&format!("{name}\n{share} of the counts\n{}", self.label(cause)));
            writeln!(
                self.out,
                "<div class=\"tile {}\" style=\"{}\" title=\"{hint}\"><span>{}</span></div>",
                class(cause),
                position(rect, space),
                escape(&label).replace("::", "::<wbr>"),
            )?;
        }
        Ok(())
    }

    fn lists(&mut self, top: usize) -> io::Result<()> {
        let Page { findings, out, .. } = self;
        for group in &findings.causes {
            let (heading, count) =
                (heading(findings, group.cause), functions(group.tally.functions));
            let heading = format!("{heading}: {count}, {} of the counts", percent(group.share));
            writeln!(out, "<h2><i class=\"{}\"></i>{}</h2>", group.cause.key(), prose(&heading))?;
            match &group.command {
                Some(command) => writeln!(out, "<pre>{}</pre>", escape(command))?,
                None => writeln!(out, "<p>Remedy: {}.</p>", prose(advice(group)))?,
            }
            let rows =
                group.misfits.iter().map(|misfit| (percent(misfit.share), describe(misfit, "\n")));
            table(rows, top, out)?;
        }
        for (heading, list) in mismatch_lists(findings) {
            writeln!(out, "<h2>{heading}</h2>")?;
            table(list.iter().map(|function| (String::new(), Named(function).title())), top, out)?;
        }
        Ok(())
    }
}

fn table(
    rows: impl ExactSizeIterator<Item = (String, String)>,
    top: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let rest = rows.len().saturating_sub(top);
    let last = (rest > 0).then(|| (String::new(), format!("and {rest} more")));
    writeln!(out, "<table>")?;
    for (share, name) in rows.take(top).chain(last) {
        writeln!(out, "<tr><td>{}</td><td>{}</td></tr>", escape(&share), escape(&name))?;
    }
    writeln!(out, "</table>")
}

fn class(cause: Option<Cause>) -> &'static str {
    cause.map_or("applies", Cause::key)
}

fn position(rect: Rect, space: Rect) -> String {
    let [left, width] = [rect.x, rect.width].map(|length| 100.0 * length / space.width);
    let [top, height] = [rect.y, rect.height].map(|length| 100.0 * length / space.height);
    format!("left:{left:.2}%;top:{top:.2}%;width:{width:.2}%;height:{height:.2}%")
}

/// For our own sentences, which have code between backticks.
fn prose(text: &str) -> String {
    let mark = |(at, part): (usize, &str)| match at % 2 {
        0 => escape(part),
        _ => format!("<code>{}</code>", escape(part)),
    };
    text.split('`').enumerate().map(mark).collect()
}

/// For text, and for attributes in double quotes.
fn escape(text: &str) -> String {
    let text = escape_controls(text);
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
