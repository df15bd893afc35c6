//! What `rename` and `rebase` did.

use std::io::{self, Write};

use super::{Named, functions};
use crate::compare::{Cause, Fate, Fit, percent, share};
use crate::repair::rename::Change;

/// How many of the hottest lost functions a rebase's summary names.
const SHOWN: usize = 5;

pub(crate) fn changes(changes: &[Change], out: &mut dyn Write) -> io::Result<()> {
    changes
        .iter()
        .try_for_each(|(old, new)| out.write_all(&[old, &b" -> "[..], new, b"\n"].concat()))
}

pub(crate) fn rebase_summary(fit: &Fit<'_>) -> String {
    let all = fit.tally(|_| true);
    let line = |label: &str, is_wanted: fn(Fate) -> bool| {
        let tally = fit.tally(is_wanted);
        let (share, functions) = (percent(tally.share_of(all)), functions(tally.functions));
        format!("{label:<25}{share:>7} of the counts, {functions}\n")
    };
    let mut text = [
        line("matched exactly", |fate| matches!(fate, Fate::Applies | Fate::Moves(_))),
        line("  under a new name", |fate| matches!(fate, Fate::Moves(_))),
        line("  by resemblance alone", |fate| fate == Fate::Moves(Cause::Renamed)),
        line("shared among look-alikes", |fate| matches!(fate, Fate::Shared(_))),
        line("lost", Fate::is_lost),
    ]
    .concat();
    let lost = fit.functions().filter(|(old, fate, _)| fate.is_lost() && old.heat > 0);
    let mut lost = Vec::from_iter(lost);
    lost.sort_by_key(|(old, ..)| std::cmp::Reverse(old.heat));
    for (old, fate, _) in lost.into_iter().take(SHOWN) {
        let why = match fate.cause() {
            Some(Cause::ControlFlow) => "control flow changed",
            Some(Cause::Removed) => "removed",
            Some(Cause::Unnamed) => "only a GUID",
            _ => "one of several look-alikes",
        };
        let share = percent(share(old.heat, all.counts));
        text += &format!("  {share:>7}  {} ({why})\n", Named(old).title());
    }
    text
}
