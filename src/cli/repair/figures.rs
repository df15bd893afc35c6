//! Numbers and names as the reports show them.

use serde::Serialize;

use crate::analysis::{Function, Tally, title};

/// Only all is 100%, and only nothing is 0%.
pub(super) fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        ..0.01 => "<0.01%".into(),
        100.0.. => "100%".into(),
        percent => format!("{:.2}%", percent.min(99.99)),
    }
}

pub(super) fn functions(count: usize) -> String {
    format!("{count} function{}", if count == 1 { "" } else { "s" })
}

/// The least share of a profile's counts that must apply.
#[derive(Clone, Copy)]
pub(super) struct MinFit(f64);

impl MinFit {
    pub(super) fn is_met(self, part: Tally, whole: Tally) -> bool {
        let (part, whole) = part.fraction_of(whole);
        // Millionths of a percent, so that 29 of 100 meets 29%.
        part * 100_000_000 >= whole * (self.0 * 1e6).round() as u128
    }
}

impl std::str::FromStr for MinFit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<MinFit, &'static str> {
        let number = text.strip_suffix('%').unwrap_or(text).trim().parse().ok();
        let percent = number.filter(|percent| (0.0..=100.0).contains(percent));
        percent.map(MinFit).ok_or("expected a percentage from 0 to 100, such as 99.5")
    }
}

impl std::fmt::Display for MinFit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "--min-fit {}", self.0)
    }
}

/// A function's name, which is demangled only if it is shown.
#[derive(Clone, Copy)]
pub(super) struct Named<'a>(pub(super) &'a Function<'a>);

impl Named<'_> {
    pub(super) fn title(self) -> String {
        title(&self.0.spelling())
    }
}

impl Serialize for Named<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = String::from_utf8_lossy(&self.0.spelling()).into_owned();
        serializer.collect_map([("name", name), ("demangled", self.title())])
    }
}
