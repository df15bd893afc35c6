//! How many lines, functions and so on there are, and how many of them ran.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// How many things there are of one kind, and how many of them ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub(crate) covered: u64,
    pub(crate) total: u64,
}

impl Tally {
    /// How many ran.
    pub fn covered(&self) -> u64 {
        self.covered
    }

    /// How many there are.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub(crate) fn missed(self) -> u64 {
        self.total - self.covered
    }

    /// 0 of nothing.
    pub(crate) fn percent(self) -> f64 {
        if self.total == 0 { 0.0 } else { self.covered as f64 / self.total as f64 * 100.0 }
    }

    pub(super) fn count(&mut self, things: u64, is_covered: bool) {
        self.total += things;
        self.covered += things * u64::from(is_covered);
    }

    pub(super) fn best(self, other: Tally) -> Tally {
        Tally { covered: self.covered.max(other.covered), total: self.total.max(other.total) }
    }
}

impl FromIterator<bool> for Tally {
    fn from_iter<I: IntoIterator<Item = bool>>(are_covered: I) -> Tally {
        let mut tally = Tally::default();
        are_covered.into_iter().for_each(|is_covered| tally.count(1, is_covered));
        tally
    }
}

impl Add for Tally {
    type Output = Tally;

    fn add(self, other: Tally) -> Tally {
        Tally { covered: self.covered + other.covered, total: self.total + other.total }
    }
}

/// The figures of a source file.
///
/// ```
/// # let mut mapping = pgokit::coverage::Mapping::default();
/// # mapping.add_object(&std::fs::read("testdata/coverage/basic.o")?)?;
/// # let profile = pgokit::Profile::parse(&std::fs::read("testdata/coverage/basic.profraw")?)?;
/// let all: pgokit::coverage::Totals = mapping.evaluate(&profile)?.files().map(|file| file.totals()).sum();
/// assert!(all.functions().covered() < all.functions().total());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub(crate) lines: Tally,
    pub(crate) regions: Tally,
    pub(crate) functions: Tally,
    pub(crate) instantiations: Tally,
    pub(crate) branches: Tally,
    pub(crate) conditions: Tally,
}

impl Totals {
    /// The lines that are code.
    pub fn lines(&self) -> Tally {
        self.lines
    }

    /// The regions of code, with those in the macros that the file's functions use.
    pub fn regions(&self) -> Tally {
        self.regions
    }

    /// The functions. All instantiations of one count once.
    pub fn functions(&self) -> Tally {
        self.functions
    }

    /// The outcomes that conditions can have.
    pub fn branches(&self) -> Tally {
        self.branches
    }

    /// The conditions of MC/DC decisions. One is covered if it alone has changed the decision.
    pub fn conditions(&self) -> Tally {
        self.conditions
    }

    pub(super) fn combine(self, other: Totals, each: fn(Tally, Tally) -> Tally) -> Totals {
        Totals {
            lines: each(self.lines, other.lines),
            regions: each(self.regions, other.regions),
            functions: each(self.functions, other.functions),
            instantiations: each(self.instantiations, other.instantiations),
            branches: each(self.branches, other.branches),
            conditions: each(self.conditions, other.conditions),
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Totals) {
        *self = self.combine(other, Tally::add);
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Totals>>(all: I) -> Totals {
        all.fold(Totals::default(), |sum, totals| sum.combine(totals, Tally::add))
    }
}

/// Picks one of the tallies.
pub(crate) type Figure = fn(&Totals) -> Tally;
