//! `pgokit names stats`: what takes the room in a name table.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use hashbrown::HashSet;
use serde::Serialize;

use super::source::{Names, Packing};
use crate::analysis::{one_line, outermost_scope};
use crate::cli::output;
use crate::cli::report::Result;
use crate::names::naming::split_name;
use crate::{Limits, NameTable, parallel};

/// Show what takes the room in the table of function names of a profile or binary
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgokit names stats --by directory app")]
pub(super) struct Args {
    /// A profile, object file, program or archive, or - for standard input
    file: PathBuf,
    /// How to group the names [default: by crate or namespace, or else by directory]
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    /// Show this many of the largest groups, or with 0 all
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Grouping {
    /// A Rust name's crate, or a C++ name's outermost namespace or class
    #[value(alias = "namespace")]
    Crate,
    /// The directory in a local name
    Directory,
}

fn directory(name: &[u8]) -> Option<String> {
    let (file, _) = split_name(name).file?;
    let directory = memchr::memrchr2(b'/', b'\\', file).map_or(&b"./"[..], |end| &file[..=end]);
    Some(String::from_utf8_lossy(directory).into_owned())
}

#[derive(Clone, Copy, Default, Serialize)]
struct Sizes {
    names: usize,
    duplicates: usize,
    plain_bytes: u64,
    packed_bytes: u64,
}

#[derive(Serialize)]
struct Group {
    name: Option<String>,
    #[serde(flatten)]
    sizes: Sizes,
}

#[derive(Serialize)]
struct Collision {
    guid: String,
    names: Vec<String>,
}

#[derive(Serialize)]
struct Stats {
    chunks: usize,
    compressed_chunks: usize,
    #[serde(flatten)]
    total: Sizes,
    collisions: Vec<Collision>,
    groups: Vec<Group>,
}

/// Each name's share of its chunk, by length. The shares add up to the chunk exactly.
fn packed_sizes(names: &NameTable, chunks: &[Packing]) -> Vec<u64> {
    let mut sizes: Vec<u64> = names.iter().map(|name| name.bytes().len() as u64).collect();
    let mut rest = &mut sizes[..];
    for chunk in chunks {
        let lengths = rest.split_off_mut(..chunk.names).expect("the names come from the chunks");
        let (mut plain, mut packed) = (lengths.iter().sum::<u64>(), chunk.bytes as u64);
        for size in lengths {
            let share = (u128::from(packed) * u128::from(*size) / u128::from(plain)) as u64;
            (plain, packed, *size) = (plain - *size, packed - share, share);
        }
    }
    sizes
}

impl Args {
    pub(super) fn run(self, limits: &Limits) -> Result<()> {
        let stats = self.stats(&Names::load(&self.file, limits)?);
        output::print(
            |out| if self.json { output::json(out, &stats) } else { Ok(stats.print(out)?) },
        )
    }

    fn stats(&self, Names { functions, chunks, .. }: &Names) -> Stats {
        let homes = parallel::map(functions.iter().collect(), |name| match self.by {
            Some(Grouping::Crate) => outermost_scope(name.bytes()),
            Some(Grouping::Directory) => directory(name.bytes()),
            None => outermost_scope(name.bytes()).or_else(|| directory(name.bytes())),
        });
        let (mut total, mut groups) = (Sizes::default(), BTreeMap::<_, Sizes>::new());
        let mut seen = HashSet::new();
        for ((name, home), packed) in
            functions.iter().zip(homes).zip(packed_sizes(functions, chunks))
        {
            let is_duplicate = !seen.insert(name);
            for sizes in [&mut total, groups.entry(home).or_default()] {
                sizes.names += 1;
                sizes.duplicates += usize::from(is_duplicate);
                sizes.plain_bytes += name.bytes().len() as u64;
                sizes.packed_bytes += packed;
            }
        }
        let mut groups =
            Vec::from_iter(groups.into_iter().map(|(name, sizes)| Group { name, sizes }));
        groups.sort_by_key(|group| Reverse(group.sizes.plain_bytes));
        if self.top > 0 {
            groups.truncate(self.top);
        }
        let collisions = functions.collisions().map(|guid| Collision {
            guid: guid.to_string(),
            names: functions
                .lookup(guid)
                .map(|name| String::from_utf8_lossy(name.bytes()).into())
                .collect(),
        });
        Stats {
            chunks: chunks.len(),
            compressed_chunks: chunks.iter().filter(|chunk| chunk.is_compressed).count(),
            total,
            collisions: collisions.collect(),
            groups,
        }
    }
}

impl Stats {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let Sizes { names, duplicates, plain_bytes, packed_bytes } = self.total;
        writeln!(out, "chunks: {} ({} compressed)", self.chunks, self.compressed_chunks)?;
        writeln!(out, "names: {names} ({duplicates} duplicates)")?;
        writeln!(out, "bytes: {plain_bytes} plain, {packed_bytes} packed")?;
        writeln!(out, "GUID collisions: {}", self.collisions.len())?;
        for Collision { guid, names } in &self.collisions {
            writeln!(out, "  {guid}\t{}", one_line(names.join("\t").as_bytes()))?;
        }
        writeln!(
            out,
            "\n{:>11} {:>11} {:>9} {:>10}  group",
            "plain", "packed", "names", "duplicates"
        )?;
        for Group { name, sizes } in &self.groups {
            let Sizes { names, duplicates, plain_bytes, packed_bytes } = sizes;
            let name = one_line(name.as_deref().unwrap_or("(none)").as_bytes());
            writeln!(out, "{plain_bytes:11} {packed_bytes:11} {names:9} {duplicates:10}  {name}")?;
        }
        Ok(())
    }
}
