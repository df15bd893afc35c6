//! The flags that name the binaries behind correlated profiles and bare counters.

mod show;

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use show::Args as ShowArgs;

use super::input;
use super::merge::{Input, files_under};
use super::report::{self, InFile, Result};
use crate::binary::Binary;
use crate::bytes::hex;
use crate::correlate::{Finder, Program, Programs, Source};
use crate::error::Error;
use crate::format::raw::Correlator;
use crate::{Limits, NameTable};

const HEADING: &str = "Correlation";
const DEFAULT_WARNINGS: usize = 5;

/// Flattened into `merge`.
#[derive(clap::Args)]
#[group(id = "correlation")]
#[command(next_help_heading = HEADING)]
#[command(group = clap::ArgGroup::new("programs").multiple(true)
    .args(["debug_info", "binary_file", "debug_file_directory"]))]
pub(super) struct MergeArgs {
    /// A program, debug file or dSYM built with -profile-correlate=debug-info; repeatable
    #[arg(long, value_name = "PROGRAM")]
    debug_info: Vec<PathBuf>,
    /// A program built with -profile-correlate=binary, or any for --counters and --salvage; repeatable
    #[arg(long, value_name = "PROGRAM")]
    binary_file: Vec<PathBuf>,
    /// Find programs by build id, as DIR/.build-id/ab/cdef.debug; repeatable
    #[arg(long, value_name = "DIR")]
    debug_file_directory: Vec<PathBuf>,
    /// Where those programs keep their records [default: wherever they are]
    #[arg(long, value_name = "KIND")]
    correlate: Option<Kind>,
    /// A dump of the counter section of the one program that is named; repeatable
    #[arg(long, value_name = "DUMP")]
    counters: Vec<PathBuf>,
    /// Warn of at most this many unusable records in debug information; 0 for all [default: 5]
    #[arg(long, value_name = "N", requires = "programs")]
    max_debug_info_correlation_warnings: Option<usize>,
    /// Known only so that it can be refused by name.
    #[arg(long, hide = true)]
    debuginfod: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    DebugInfo,
    Binary,
}

/// What the flags of `merge` led to.
#[derive(Default)]
pub(super) struct Binaries {
    pub(super) correlator: Option<Arc<dyn Correlator>>,
    /// The names in the binaries, for `--salvage`.
    pub(super) names: NameTable,
    /// Raw profiles made from bare counters. They are merged after the other inputs.
    pub(super) inputs: Vec<Input>,
}

impl MergeArgs {
    pub(super) fn open(&self, is_salvaging: bool, limits: &Limits) -> Result<Binaries> {
        if self.debuginfod {
            return Err(Error::unsupported("--debuginfod is not supported: pgokit uses no network")
                .help("fetch the program with `debuginfod-find debuginfo ID`, and name it with --debug-info or --binary-file")
                .into());
        }
        let loader = Loader {
            limits: limits.clone(),
            max_warnings: self.max_debug_info_correlation_warnings,
        };
        let mut binaries = Binaries::default();
        let mut programs = Vec::new();
        for (paths, source) in
            [(&self.debug_info, Source::DebugInfo), (&self.binary_file, Source::Either)]
        {
            for path in paths {
                let loaded = loader.load(path, source)?;
                let is_useful = |program: &Arc<Program>| {
                    let lends_names = is_salvaging || !self.counters.is_empty();
                    program.is_correlated()
                        || (source == Source::Either && lends_names && !program.names().is_empty())
                };
                if !loaded.iter().any(is_useful) {
                    return Err(no_records(source)).in_file(path);
                }
                programs.extend(loaded);
            }
        }
        if is_salvaging {
            for name in programs.iter().flat_map(|program| program.names().iter()) {
                binaries.names.intern_hashed(name.bytes(), name.guid())?;
            }
        }
        binaries.inputs = self.dumps(&programs)?;
        let finder = self.finder(loader)?;
        if !programs.is_empty() || finder.is_some() {
            binaries.correlator = Some(Arc::new(Programs::new(programs, finder)));
        }
        Ok(binaries)
    }

    fn dumps(&self, programs: &[Arc<Program>]) -> Result<Vec<Input>> {
        let program = match programs {
            _ if self.counters.is_empty() => return Ok(Vec::new()),
            [only] => only,
            _ => {
                return Err(Error::invalid_input(
                    "--counters needs exactly one program, as a dump has no build id",
                )
                .help("name it with --binary-file; thin a universal file with lipo")
                .into());
            }
        };
        let mut losses = Vec::new();
        let mut inputs = Vec::new();
        for path in &self.counters {
            let profile = program.profile_from(&input::read(path)?, &mut losses).in_file(path)?;
            inputs
                .push(Input { bytes: Some(profile), ..Input::new(path.clone(), NonZeroU64::MIN) });
        }
        losses.sort_unstable();
        losses.dedup();
        losses.iter().for_each(|loss| report::warn(format_args!("bare counters have no {loss}")));
        Ok(inputs)
    }

    fn finder(&self, loader: Loader) -> Result<Option<Finder>> {
        let directories = self.debug_file_directory.clone();
        let source = match self.correlate {
            None if directories.is_empty() => return Ok(None),
            Some(_) if directories.is_empty() => {
                return Err(Error::invalid_input("--correlate needs --debug-file-directory")
                    .help("--debug-info and --binary-file need no --correlate")
                    .into());
            }
            None => Source::Either,
            Some(Kind::DebugInfo) => Source::DebugInfo,
            Some(Kind::Binary) => Source::Sections,
        };
        Ok(Some(Box::new(move |id: &[u8]| {
            let (first, rest) = id.split_at(1);
            let name = format!(".build-id/{}/{}.debug", hex(first), hex(rest));
            let mut paths = directories.iter().map(|directory| directory.join(&name));
            let Some(path) = paths.find(|path| path.exists()) else { return Ok(None) };
            let programs = loader.load(&path, source).map_err(|failure| failure.to_string())?;
            let program =
                programs.into_iter().find(|program| program.id().is_none_or(|own| own == id));
            program
                .map(Some)
                .ok_or(format!("{} has another build id than its name says", path.display()))
        })))
    }
}

struct Loader {
    limits: Limits,
    max_warnings: Option<usize>,
}

impl Loader {
    /// A program for each image in a file or dSYM bundle.
    fn load(&self, path: &Path, source: Source) -> Result<Vec<Arc<Program>>> {
        let mut programs = Vec::new();
        for path in files_of(path)? {
            let bytes = input::read(&path)?;
            let mut faults = Vec::new();
            for image in Binary::parse(&bytes).in_file(&path)?.images() {
                let label = path.display().to_string();
                let program = Program::read(image, label, source, &self.limits, &mut faults);
                programs.push(Arc::new(program.in_file(&path)?));
            }
            warn_of(&faults, &path, self.max_warnings);
        }
        Ok(programs)
    }
}

fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
    let bundled = path.join("Contents/Resources/DWARF");
    if bundled.is_dir() { files_under(&bundled) } else { Ok(vec![path.to_owned()]) }
}

fn warn_of(faults: &[String], path: &Path, most: Option<usize>) {
    let most =
        Some(most.unwrap_or(DEFAULT_WARNINGS)).filter(|&most| most > 0).unwrap_or(usize::MAX);
    for fault in faults.iter().take(most) {
        report::warn(format_args!("{}: {fault}, so its function is left out", path.display()));
    }
    if let more @ 1.. = faults.len().saturating_sub(most) {
        report::warn(format_args!("{}: and {more} more functions are left out", path.display()));
    }
}

fn no_records(source: Source) -> Error {
    match source {
        Source::DebugInfo => Error::invalid_input("its debug information has no profile records").help(
            "build with -g -mllvm -profile-correlate=debug-info and without -gsplit-dwarf, and name \
             the unstripped program, its debug file or its dSYM",
        ),
        Source::Sections | Source::Either => {
            Error::invalid_input("it has no records for correlation").help(
                "name an unstripped program built with -mllvm -profile-correlate=binary; \
                 an ordinary instrumented one serves only --counters and --salvage",
            )
        }
    }
}
