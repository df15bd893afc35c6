//! Reading and writing profiles of either kind, and reading builds.

use std::path::{Path, PathBuf};

use crate::analysis::{Build, Comparison};
use crate::binary::{Binary, is_binary};
use crate::cli::profiles::{self, FormArgs};
use crate::cli::report::{InFile, Result};
use crate::cli::{input, output, progress, sample};
use crate::error::Error;
use crate::limits::Limits;
use crate::profile::Profile;
use crate::sample::{Format, SampleName, SampleProfile, is_sample_profile};

pub(super) enum AnyProfile {
    Counters(Box<Profile>),
    Samples(Box<SampleProfile>),
}

impl AnyProfile {
    pub(super) fn load(path: &Path, limits: &Limits) -> Result<AnyProfile> {
        progress::stage("reading", None);
        let bytes = input::read(path)?;
        if is_binary(&bytes) {
            let error = Error::invalid_input("this is a binary, not a profile");
            return Err(error.help("name the profile first")).in_file(path);
        }
        Ok(match is_sample_profile(&bytes) {
            true => AnyProfile::Samples(SampleProfile::parse(&bytes, limits).in_file(path)?.into()),
            false => AnyProfile::Counters(profiles::parse(path, &bytes, limits)?.into()),
        })
    }

    /// Reads of `binaries` what this kind of profile is compared with.
    pub(super) fn load_build(&self, binaries: &[PathBuf], limits: &Limits) -> Result<Build> {
        let mut build = Build::default();
        for path in binaries {
            self.add_to_build(path, &mut build, limits).in_file(path)?;
        }
        Ok(build)
    }

    fn add_to_build(&self, path: &Path, build: &mut Build, limits: &Limits) -> Result<()> {
        let bytes = input::read(path)?;
        if is_sample_profile(&bytes) {
            let error = Error::invalid_input("a sample profile does not describe a build");
            return Err(error.help("give a binary; `pgokit diff` compares two profiles").into());
        }
        let profile = || profiles::parse(path, &bytes, limits);
        match (self, is_binary(&bytes).then(|| Binary::parse(&bytes)).transpose()?) {
            (AnyProfile::Counters(_), Some(binary)) => build.add_binary(&binary, limits)?,
            (AnyProfile::Counters(_), None) => build.add_profile(&profile()?)?,
            (AnyProfile::Samples(own), Some(binary)) => {
                build.add_binary_for(own, &binary, limits)?
            }
            (AnyProfile::Samples(own), None) => build.add_profile_for(own, &profile()?)?,
        }
        Ok(())
    }

    pub(super) fn compare<'a>(&'a self, build: &'a Build) -> Result<Comparison<'a>, Error> {
        progress::stage("matching", None);
        match self {
            AnyProfile::Counters(profile) => Comparison::of_records(profile, build),
            AnyProfile::Samples(profile) => Comparison::of_samples(profile, build),
        }
    }
}

/// Renames the profile, and writes it in its own form unless text is asked for.
pub(super) fn save_samples<'a>(
    mut profile: SampleProfile,
    new_name: impl Fn(SampleName<'_>) -> Option<&'a [u8]>,
    form: &FormArgs,
    path: &Path,
) -> Result<()> {
    if form.llvm.is_some() || form.indexed_version.is_some() || form.lossy {
        let cause = "--llvm, --indexed-version and --lossy are not for sample profiles";
        return Err(Error::invalid_input(cause).help("`merge --sample` changes their form").into());
    }
    let losses = profile.rename(|name| new_name(name).map(Vec::from))?;
    sample::warn_of(&losses, &profile, None);
    profile.form.format = match profile.form.format {
        _ if form.text => Format::Text,
        Format::Gcc => Format::ExtendedBinary,
        format => format,
    };
    let fill = |out: &mut dyn std::io::Write| Ok(profile.write(out)?);
    match profile.form.format {
        Format::Text => output::write(path, fill),
        _ => output::write_binary(path, fill),
    }
}
