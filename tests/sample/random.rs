//! Seeded text profiles. Their few names and locations make any two of them overlap.

use std::collections::BTreeSet;
use std::fmt::Write;

const NAMES: [&str; 9] =
    ["main", "foo", "bar", "baz", "_Z3mixii", "_ZN1a1bEv", "step.llvm.42", "a", "Zed"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Lines,
    Probes,
    Contexts,
    ProbeContexts,
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Lines, Kind::Probes, Kind::Contexts, Kind::ProbeContexts];

    pub fn has_contexts(self) -> bool {
        matches!(self, Kind::Contexts | Kind::ProbeContexts)
    }
}

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    pub fn count(&mut self) -> usize {
        let bound = [1, 10, 1000, 1000, 100_000, 10_000_000][self.below(6)];
        self.below(bound)
    }

    fn location(&mut self) -> String {
        format!("{}{}", self.below(4), ["", "", "", ".1", ".257", ".1048577"][self.below(6)])
    }

    fn names(&mut self, at_most: usize) -> BTreeSet<usize> {
        (0..self.below(at_most + 1)).map(|_| self.below(NAMES.len())).collect()
    }
}

pub fn profile(kind: Kind, seed: u64) -> String {
    let mut random = Random(seed);
    let mut text = String::new();
    let mut labels = BTreeSet::new();
    for _ in 0..if kind.has_contexts() { 60 } else { 7 } {
        let name = random.below(NAMES.len());
        let mut label = NAMES[name].to_owned();
        if kind.has_contexts() {
            for _ in 0..random.below(4) {
                let at = ["1", "1", "2.1"][random.below(3)];
                label = format!("{}:{at} @ {label}", NAMES[random.below(3)]);
            }
            label = format!("[{label}]");
        }
        if labels.insert(label.clone()) {
            writeln!(text, "{label}:{}:{}", random.count(), random.count()).unwrap();
            body(&mut text, &mut random, kind, name, 1);
        }
    }
    text
}

fn body(text: &mut String, random: &mut Random, kind: Kind, name: usize, depth: usize) {
    let indent = " ".repeat(depth);
    for _ in 0..random.below(6) {
        write!(text, "{indent}{}: {}", random.location(), random.count()).unwrap();
        for callee in random.names(3) {
            write!(text, " {}:{}", NAMES[callee], random.count()).unwrap();
        }
        text.push('\n');
    }
    for callee in random.names(if kind.has_contexts() { 0 } else { 4 - depth }) {
        writeln!(text, "{indent}{}: {}:{}", random.location(), NAMES[callee], random.count())
            .unwrap();
        body(text, random, kind, callee, depth + 1);
    }
    if matches!(kind, Kind::Probes | Kind::ProbeContexts) {
        writeln!(text, "{indent}!CFGChecksum: {}", 1000 + name).unwrap();
    }
    // Where inputs differ in attributes LLVM takes the first, so all give a context the same ones.
    let context = text.rsplit('[').next().and_then(|rest| rest.split(']').next()).unwrap();
    let attributes = match kind.has_contexts() {
        true => context.bytes().map(usize::from).sum::<usize>() % 4,
        false => name % 3,
    };
    if kind != Kind::Lines && attributes > 0 {
        writeln!(text, "{indent}!Attributes: {attributes}").unwrap();
    }
}
