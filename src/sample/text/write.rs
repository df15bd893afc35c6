//! Writing the text format, in LLVM's order.

use std::io::{self, Write};

use super::read::{call_site, counted};
use super::{ATTRIBUTES, CHECKSUM, FLAT, VTABLES};
use crate::error::{Error, Result, quoted};
use crate::sample::{Function, NameOrder, SampleProfile, Samples, Target, binary};

pub(in crate::sample) fn write(
    profile: &SampleProfile,
    functions: &[&Function],
    out: &mut dyn Write,
) -> Result<()> {
    let order = NameOrder::new(&profile.names, functions.iter().copied(), true);
    let mut names = order.names().iter().filter_map(|name| name.bytes);
    if let Some(name) = names.find(|name| !reads_back(name, profile.traits.is_context_sensitive)) {
        let cause = format!("the text format would misread the name {}", quoted(name));
        return Err(Error::incompatible(cause).help("write --extbinary, or rename the function"));
    }
    let mut writer = Writer { profile, order: &order, text: Vec::new() };
    for function in order.functions(functions.iter().copied()) {
        writer.function(function)?;
        out.write_all(&writer.text)?;
        writer.text.clear();
    }
    Ok(())
}

/// Whether the reader would find `name` again wherever it stands. The format has no quoting.
fn reads_back(name: &[u8], in_contexts: bool) -> bool {
    let words = || name.split(|&byte| byte == b' ');
    let (first, others) = (words().next().unwrap_or(name), words().count() - 1);
    let starts_another_line = first.iter().all(u8::is_ascii_digit) && others > 0
        || name.starts_with(VTABLES.as_bytes())
        || name.starts_with(b"#")
        || name.starts_with("\u{feff}".as_bytes())
        || name.starts_with(b"[") && !in_contexts;
    let ends_early = memchr::memchr2(b'\n', b'\r', name).is_some()
        || words().take(others).any(|word| counted(word).is_some())
        || in_contexts && (words().any(|word| word == b"@") || call_site(name).is_some());
    let passes_for_another_format = name.contains(&0) || binary::format_of(name).is_some();
    name.first().is_some_and(|first| !first.is_ascii_whitespace())
        && !passes_for_another_format
        && !starts_another_line
        && !ends_early
}

struct Writer<'a> {
    profile: &'a SampleProfile,
    order: &'a NameOrder<'a>,
    text: Vec<u8>,
}

impl Writer<'_> {
    fn function(&mut self, Function { context, samples }: &Function) -> io::Result<()> {
        let label = self.profile.label(context);
        match self.profile.traits.is_context_sensitive {
            true => self.text.extend([b"[", &label[..], b"]"].concat()),
            false => self.text.extend(label),
        }
        writeln!(self.text, ":{}:{}", samples.total, samples.head)?;
        self.body(samples, 1)?;
        if self.profile.form.is_split && samples.inlinees.is_empty() {
            writeln!(self.text, " {FLAT}")?;
        }
        Ok(())
    }

    fn body(&mut self, samples: &Samples, depth: usize) -> io::Result<()> {
        for line in &samples.lines {
            write!(self.indented(depth), "{}: {}", line.at, line.count)?;
            for call in self.order.calls(samples.calls_at(line.at)).iter() {
                self.text.push(b' ');
                self.target(call)?;
            }
            self.text.push(b'\n');
            self.vtables(samples.vtables_at(line.at), depth)?;
        }
        for site in samples.call_sites() {
            for inlinee in self.order.inlinees(site) {
                write!(self.indented(depth), "{}: ", inlinee.at)?;
                self.text.extend_from_slice(&self.order.spelling(inlinee.name));
                writeln!(self.text, ":{}", inlinee.samples.total)?;
                self.body(&inlinee.samples, depth + 1)?;
            }
            if !samples.has_line(site[0].at) {
                self.vtables(samples.vtables_at(site[0].at), depth)?;
            }
        }
        for vtables in samples.vtables.chunk_by(|a, b| a.at == b.at) {
            let at = vtables[0].at;
            let site = samples.inlinees.binary_search_by_key(&at, |inlinee| inlinee.at);
            if !samples.has_line(at) && site.is_err() {
                self.vtables(vtables, depth)?;
            }
        }
        if self.profile.traits.is_probe_based {
            writeln!(self.indented(depth), "{CHECKSUM} {}", samples.checksum.0)?;
        }
        if samples.attributes.0 != 0 {
            writeln!(self.indented(depth), "{ATTRIBUTES} {}", samples.attributes.0)?;
        }
        Ok(())
    }

    fn vtables(&mut self, vtables: &[Target], depth: usize) -> io::Result<()> {
        let Some(first) = vtables.first() else { return Ok(()) };
        write!(self.indented(depth), "{}: {VTABLES}", first.at)?;
        for vtable in self.order.vtables(vtables).iter() {
            self.target(vtable)?;
            self.text.push(b' ');
        }
        writeln!(self.text)
    }

    fn target(&mut self, target: &Target) -> io::Result<()> {
        self.text.extend_from_slice(&self.order.spelling(target.name));
        write!(self.text, ":{}", target.count)
    }

    fn indented(&mut self, depth: usize) -> &mut Vec<u8> {
        self.text.resize(self.text.len() + depth, b' ');
        &mut self.text
    }
}
