//! Loading and saving instrumentation profiles, for every command that does.

use std::path::Path;

use super::report::{self, InFile, Result};
use super::{input, output};
use crate::binary::is_binary;
use crate::error::Error;
use crate::sample::is_sample_profile;
use crate::{IndexedVersion, Limits, LlvmRelease, Profile, Warning, WriteOptions, format};

/// Reads a profile of any form, with repeated records summed and all sorted by name.
pub(super) fn load(path: &Path, limits: &Limits) -> Result<Profile> {
    parse(path, &input::read(path)?, limits)
}

/// Like `load`, for a file that has been read already.
pub(super) fn parse(path: &Path, bytes: &[u8], limits: &Limits) -> Result<Profile> {
    let (profile, warnings) =
        Profile::parse_with(bytes, limits).map_err(|error| explain(error, bytes)).in_file(path)?;
    warnings.iter().for_each(|warning| report::warn(format_args!("{}: {warning}", path.display())));
    Ok(profile)
}

/// Reads a profile with its records as they are in the file.
pub(super) fn load_in_file_order(path: &Path, limits: &Limits) -> Result<Profile> {
    let bytes = input::read(path)?;
    format::read(&bytes, limits).map_err(|error| explain(error, &bytes)).in_file(path)
}

/// Replaces the error for `bytes` if they are sound, but something else.
pub(super) fn explain(error: Error, bytes: &[u8]) -> Error {
    if is_binary(bytes) {
        return Error::malformed("this is a program or object file, not a profile")
            .help("an instrumented program writes a .profraw file when it runs");
    }
    if !is_sample_profile(bytes) {
        return error;
    }
    Error::invalid_input("this is a sample profile, not an instrumentation profile")
        .help("`merge`, `show` and `overlap` read it with --sample")
}

/// Prints warnings, each with the files that it is about.
pub(super) fn warn<'p>(warnings: &[Warning], path_of: impl Fn(usize) -> &'p Path) {
    for warning in warnings {
        let paths: Vec<_> =
            warning.inputs().iter().map(|&input| path_of(input).display().to_string()).collect();
        let separator = if paths.is_empty() { "" } else { ": " };
        report::warn(format_args!("{}{separator}{warning}", paths.join(" and ")));
    }
}

/// The flags that choose the form of an instrumentation profile that a command writes.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Output form")]
pub(super) struct FormArgs {
    /// Write the text form instead of an indexed profile
    #[arg(long)]
    pub(super) text: bool,
    /// Write for this LLVM release [default: PGOKIT_LLVM, or else the inputs' own compiler]
    #[arg(long, value_name = "N", value_parser = release, conflicts_with = "text")]
    pub(super) llvm: Option<LlvmRelease>,
    /// Write this version of the indexed format
    #[arg(long, value_name = "N", value_parser = version, conflicts_with_all = ["text", "llvm"])]
    pub(super) indexed_version: Option<IndexedVersion>,
    /// Drop what that version cannot hold, instead of failing
    #[arg(long, conflicts_with = "text")]
    pub(super) lossy: bool,
}

fn number(text: &str) -> Result<u32, Error> {
    text.trim()
        .parse()
        .map_err(|_| Error::invalid_input(format!("`{text}` is not a whole number such as 22")))
}

fn release(text: &str) -> Result<LlvmRelease, Error> {
    LlvmRelease::new(number(text)?)
}

fn version(text: &str) -> Result<IndexedVersion, Error> {
    IndexedVersion::new(number(text)?)
}

impl FormArgs {
    pub(super) fn options(&self) -> Result<WriteOptions> {
        const VARIABLE: &str = "PGOKIT_LLVM";
        let variable = std::env::var_os(VARIABLE).filter(|value| !value.is_empty());
        let options = match (self.indexed_version, self.llvm, variable) {
            _ if self.text => WriteOptions::text(),
            (Some(version), ..) => WriteOptions::indexed_version(version),
            (_, Some(release), _) => WriteOptions::for_llvm(release),
            (.., Some(value)) => WriteOptions::for_llvm(
                release(&value.to_string_lossy()).map_err(|error| error.within(VARIABLE))?,
            ),
            (None, None, None) => WriteOptions::indexed(),
        };
        Ok(options.lossy(self.lossy))
    }

    /// Writes `profile` whole, vtable names included.
    pub(super) fn save(&self, profile: &Profile, path: &Path) -> Result<()> {
        self.save_with(profile, path, &self.options()?.vtable_names(true))
    }

    pub(super) fn save_with(
        &self,
        profile: &Profile,
        path: &Path,
        options: &WriteOptions,
    ) -> Result<()> {
        let fill = |out: &mut dyn std::io::Write| Ok(profile.write(out, options)?);
        let warnings =
            if self.text { output::write(path, fill) } else { output::write_binary(path, fill) }?;
        warnings.iter().for_each(report::warn);
        Ok(())
    }
}
