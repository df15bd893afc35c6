//! From an input to what it holds: a profile, a build or its names.

use std::borrow::Cow;
use std::path::PathBuf;

use super::input::{self, Input};
use super::message::{self, InFile, Result};
use super::{Host, progress};
use crate::base::error::Error;
use crate::base::parallel;
use crate::compare::overlap::{Idle, Operands, Scope, Skimmed, Totalled};
use crate::compare::{AnyProfile, Build};
use crate::instr::format::indexed::Lookup;
use crate::instr::format::{self, Form, raw};
use crate::instr::model::Profile;
use crate::names::Guid;
use crate::names::inventory::Inventory;
use crate::program::{Program, is_program};
use crate::sample::{AddWarnings, Discriminators, SampleForm, SampleProfile, is_sample_profile};

/// Something that an input can be read as.
pub(crate) trait Load: Sized {
    fn parse(bytes: &[u8], input: &Input, host: &Host) -> Result<Self>;
}

impl Input {
    pub(crate) fn load<T: Load>(&self, host: &Host) -> Result<T> {
        T::parse(&self.bytes()?, self, host).in_file(&self.path)
    }

    pub(crate) fn load_samples(
        &self,
        host: &Host,
        discriminators: Discriminators,
    ) -> Result<SampleProfile> {
        let (mut profile, mut warnings) =
            (self.load::<SampleProfile>(host)?, AddWarnings::default());
        discriminators.apply(&mut profile, &mut warnings);
        message::warn_in(&self.path, &profile.describe(&warnings));
        Ok(profile)
    }

    /// With `may_lack_records`, a correlated raw file passes for one with no records.
    pub(crate) fn load_as_stored(&self, host: &Host, may_lack_records: bool) -> Result<AsStored> {
        let bytes = self.bytes()?;
        let profile = match may_lack_records {
            _ if bytes.is_empty() => Err(Error::malformed("the file is empty").help(
                "a process that is killed, crashes or calls _exit leaves its profile unwritten",
            )),
            true => format::read_uncorrelated(&bytes, &host.limits, true),
            false => format::read(&bytes, &host.limits),
        };
        let profile = profile.map_err(|error| explain(error, &bytes)).in_file(&self.path)?;
        let version_word = bytes.get(8..16).map_or(0, |word| raw::byte_order(&bytes).uint(word));
        Ok(AsStored { profile, version_word })
    }

    pub(crate) fn load_in_file_order(&self, host: &Host) -> Result<Profile> {
        let bytes = self.bytes()?;
        format::read(&bytes, &host.limits)
            .map_err(|error| explain(error, &bytes))
            .in_file(&self.path)
    }

    /// The names with each GUID. Of an indexed file, reads only the buckets concerned.
    pub(crate) fn resolve(&self, host: &Host, guids: &[Guid]) -> Result<Vec<Vec<Vec<u8>>>> {
        let Some(mut index) = self.seekable().map(Lookup::open).transpose()?.flatten() else {
            let inventory: Inventory = self.load(host)?;
            return Ok(guids.iter().map(|&guid| inventory.names_with(guid)).collect());
        };
        let mut vtables = Inventory::default();
        vtables.vtables.named = index.vtables(&host.limits)?;
        guids
            .iter()
            .map(|&guid| Ok([index.names(guid)?, vtables.names_with(guid)].concat()))
            .collect()
    }
}

/// A profile whose records are in the file's order, and repeat if they do there.
pub(crate) struct AsStored {
    pub(crate) profile: Profile,
    pub(crate) version_word: u64,
}

/// With repeated records summed, and all sorted by name.
impl Load for Profile {
    fn parse(bytes: &[u8], input: &Input, host: &Host) -> Result<Profile> {
        let (profile, warnings) =
            Profile::parse_with(bytes, &host.limits).map_err(|error| explain(error, bytes))?;
        message::warn_in(&input.path, &warnings);
        Ok(profile)
    }
}

impl Load for SampleProfile {
    fn parse(bytes: &[u8], _: &Input, host: &Host) -> Result<SampleProfile> {
        Ok(host.parse_samples(bytes)?)
    }
}

impl Load for AnyProfile {
    fn parse(bytes: &[u8], input: &Input, host: &Host) -> Result<AnyProfile> {
        progress::stage("reading", None);
        if is_program(bytes) {
            return Err(Error::invalid_input("this is a binary, not a profile")
                .help("name the profile first")
                .into());
        }
        Ok(match is_sample_profile(bytes) {
            true => AnyProfile::Samples(SampleProfile::parse(bytes, &host.limits)?.into()),
            false => AnyProfile::Counters(<Profile as Load>::parse(bytes, input, host)?.into()),
        })
    }
}

/// Packed tables keep their order and duplicates; other profiles give their names sorted.
impl Load for Inventory {
    fn parse(bytes: &[u8], input: &Input, host: &Host) -> Result<Inventory> {
        let (path, limits) = (&input.path, &host.limits);
        let mut names = Inventory::default();
        if is_program(bytes) {
            let program = Program::parse(bytes)?;
            program.packed_names().try_for_each(|packed| names.add_functions(packed, limits))?;
            names.vtables.named = program.vtable_names(limits)?;
            if names.functions.named.is_empty() {
                names.functions.named = program.instrumented(limits)?.names;
            }
            if names.functions.named.is_empty() {
                message::warn(format_args!("{}: no profile names are in it", path.display()));
                message::help(
                    "build it with -fprofile-generate, -fprofile-instr-generate, \
                     -Cprofile-generate or -Cinstrument-coverage, and do not strip a Wasm module",
                );
            }
        } else if is_sample_profile(bytes) {
            [names.functions, names.vtables] = SampleProfile::parse(bytes, limits)?.inventory()?;
            if let unnamed @ 1.. = names.functions.unnamed.len() {
                message::warn(format_args!(
                    "{}: {unnamed} functions have only a GUID",
                    path.display()
                ));
                message::help("`pgokit rename --names-from BINARY` gives them their names back");
            }
        } else if Form::of(bytes)? == Form::Raw {
            for [functions, vtables] in raw::name_sections(bytes)? {
                names.add_functions(functions, limits)?;
                names.vtables.named.extend_from_packed(vtables, limits)?;
            }
        } else {
            let Profile { names: all, mut contents, .. } = format::read(bytes, limits)?;
            contents.records.sort(&all);
            for name in contents.records.iter().map(|record| all.get(record.name)) {
                names.functions.named.intern_hashed(name.bytes(), name.guid())?;
            }
            names.vtables.named = contents.vtables;
        }
        Ok(names)
    }
}

/// Replaces the error for `bytes` if they are sound, but something else.
pub(crate) fn explain(error: Error, bytes: &[u8]) -> Error {
    if is_program(bytes) {
        return Error::malformed("this is a program or object file, not a profile")
            .help("an instrumented program writes a .profraw file when it runs");
    }
    if !is_sample_profile(bytes) {
        return error;
    }
    Error::invalid_input("this is a sample profile, not an instrumentation profile")
        .help("`merge`, `show` and `overlap` read it with --sample")
}

impl Host {
    pub(crate) fn parse_samples(&self, bytes: &[u8]) -> Result<SampleProfile, Error> {
        let bytes = match SampleForm::of(bytes) {
            None | Some(SampleForm::Text) => Cow::Owned(input::decode(bytes)?),
            Some(_) => bytes.into(),
        };
        SampleProfile::parse(&bytes, &self.limits)
    }

    /// Reads the parts of some programs that `profile` is compared with. A profile can stand for the
    /// program that wrote it.
    pub(crate) fn load_build(&self, profile: &AnyProfile, paths: &[PathBuf]) -> Result<Build> {
        let mut build = Build::default();
        for path in paths {
            self.add_to_build(profile, &self.input(path)?, &mut build).in_file(path)?;
        }
        Ok(build)
    }

    fn add_to_build(&self, profile: &AnyProfile, input: &Input, build: &mut Build) -> Result<()> {
        let bytes = input.bytes()?;
        if is_sample_profile(&bytes) {
            let error = Error::invalid_input("a sample profile does not describe a build");
            return Err(error.help("give a binary; `pgokit diff` compares two profiles").into());
        }
        if is_program(&bytes) {
            return Ok(profile.add_program_to(build, &Program::parse(&bytes)?, &self.limits)?);
        }
        Ok(profile.add_run_to(build, &Load::parse(&bytes, input, self)?)?)
    }

    /// Two instrumentation profiles for `overlap`.
    pub(crate) fn load_operands(
        &self,
        base: &Input,
        test: &Input,
        scope: Scope,
    ) -> Result<Operands> {
        if let (Some(base), Some(test)) = (base.seekable(), test.seekable())
            && let Some(Skimmed { base, test, idle }) = Skimmed::read(base, test, &self.limits)
        {
            let totals = parallel::join(|| scope.totals(&base), || scope.totals(&test));
            return Ok(Operands { base: (base, totals.0), test: (test, totals.1), idle, scope });
        }
        let load = |input: &Input, must_be_merged: bool| -> Result<Totalled> {
            let bytes = input.bytes()?;
            if bytes.is_empty() {
                return Err(Error::malformed("the file is empty").into());
            }
            let profile =
                format::read(&bytes, &self.limits).map_err(|error| explain(error, &bytes))?;
            let totals = scope.totals(&profile);
            // Only an indexed file is sure to have one record for each name and hash.
            if must_be_merged && Form::of(&bytes)? != Form::Indexed {
                return Ok((Load::parse(&bytes, input, self)?, totals));
            }
            Ok((profile, totals))
        };
        let (base, test) = parallel::join(
            || load(base, true).in_file(&base.path),
            || load(test, false).in_file(&test.path),
        );
        Ok(Operands { base: base?, test: test?, idle: Idle::default(), scope })
    }
}
