//! `pgokit names list`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;

use hashbrown::HashSet;
use serde::Serialize;

use super::print_line;
use super::source::Names;
use crate::cli::output;
use crate::cli::report::Result;
use crate::demangle::demangle_name;
use crate::{Guid, Limits, Name};

/// Print the function names in profiles, object files, programs or archives, each once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit names list --guid --demangle app.profdata")]
pub(super) struct Args {
    /// Files of any of those kinds, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Put each name's GUID and a tab before it
    #[arg(long)]
    guid: bool,
    /// List the vtables instead of the functions
    #[arg(long)]
    vtables: bool,
    /// Demangle Rust and C++ names
    #[arg(long)]
    demangle: bool,
    /// Print a JSON array with each name and its GUID
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: Option<Cow<'a, str>>,
    guid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<()> {
        let sources =
            self.files.iter().map(|path| Names::load(path, limits)).collect::<Result<Vec<_>>>()?;
        let tables = sources
            .iter()
            .map(|names| if self.vtables { &names.vtables } else { &names.functions });
        let mut seen = HashSet::new();
        let mut names =
            tables.clone().flat_map(|table| table.iter()).filter(|&name| seen.insert(name));
        let mut unnamed = BTreeSet::from_iter(sources.iter().flat_map(|names| {
            if self.vtables { &names.unnamed_vtables } else { &names.unnamed_functions }
        }));
        unnamed.retain(|&&guid| tables.clone().all(|table| table.lookup(guid).next().is_none()));
        let demangled = |name: Name| self.demangle.then(|| demangle_name(name.bytes()));
        output::print(|out| {
            if self.json {
                let entries = names.map(|name| Entry {
                    name: Some(String::from_utf8_lossy(name.bytes())),
                    guid: name.guid().to_string(),
                    demangled: demangled(name),
                });
                let nameless =
                    |guid: &Guid| Entry { name: None, guid: guid.to_string(), demangled: None };
                let entries = unnamed.into_iter().map(nameless).chain(entries);
                return output::json(out, &entries.collect::<Vec<_>>());
            }
            if self.guid {
                unnamed.into_iter().try_for_each(|&guid| print_line(out, Some(guid), b""))?;
            }
            Ok(names.try_for_each(|name| {
                let demangled = demangled(name);
                let text = demangled.as_ref().map_or(name.bytes(), String::as_bytes);
                print_line(out, self.guid.then_some(name.guid()), text)
            })?)
        })
    }
}
