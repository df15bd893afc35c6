//! Rust and C++ names as people write them.

mod outline;

pub(crate) use outline::outline;

use crate::names::naming::split_name;

/// Demangles the symbol in a PGO name and keeps its file prefix. Other names come back as they are.
pub(crate) fn demangle_name(name: &[u8]) -> String {
    let symbol = split_name(name).symbol;
    let prefix = String::from_utf8_lossy(&name[..name.len() - symbol.len()]);
    let symbol =
        demangle_symbol(symbol).map_or_else(|| String::from_utf8_lossy(symbol), Into::into);
    format!("{prefix}{symbol}")
}

/// Demangles a bare symbol, without Rust's hashes.
pub(crate) fn demangle_symbol(symbol: &[u8]) -> Option<String> {
    let text = std::str::from_utf8(symbol).ok().filter(|text| is_mangled(text))?;
    match rustc_demangle::try_demangle(text) {
        Ok(rust) => Some(format!("{rust:#}")),
        Err(_) => cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok(),
    }
}

fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R")
}
