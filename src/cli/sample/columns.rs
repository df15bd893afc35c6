//! Tables with LLVM's fixed columns.

use std::io::{self, Write};

/// Writes `cells`, each padded to its column in `ends` by at least one space, and then `last`.
pub(super) fn row<const N: usize>(
    out: &mut dyn Write,
    ends: [usize; N],
    cells: [impl AsRef<str>; N],
    last: &[u8],
) -> io::Result<()> {
    let mut line = String::new();
    for (cell, end) in cells.iter().zip(ends) {
        line += cell.as_ref();
        line += &" ".repeat(end.saturating_sub(line.len()).max(1));
    }
    out.write_all(&[line.as_bytes(), last, b"\n"].concat())
}

/// `share` as C's `printf` shows it in percent. Nothing out of nothing is `-nan%` there.
pub(super) fn percent(share: f64, decimals: usize) -> String {
    if share.is_nan() { "-nan%".into() } else { format!("{:.decimals$}%", share * 100.0) }
}
