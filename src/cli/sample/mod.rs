//! The `--sample` side of `merge`, `show` and `overlap`.

mod columns;
mod json;
mod listing;
mod merge;
mod overlap;
mod show;
mod sum;
mod supplement;

use std::path::Path;

pub(super) use self::merge::{Args as MergeArgs, run as merge};
pub(super) use self::overlap::{Args as OverlapArgs, run as overlap};
pub(super) use self::show::{Args as ShowArgs, run as show};
pub(super) use self::supplement::Args as SupplementArgs;
use super::input;
use super::report::{self, InFile, Result};
use crate::error::{Error, quoted};
use crate::guid::Guid;
use crate::limits::Limits;
use crate::sample::{Format, Losses, SampleProfile};

const HEADING: &str = "Sample profiles";

/// How `merge` and `show` take the discriminators of their inputs.
#[derive(clap::Args, Default)]
#[group(id = "sample_reading", requires = "sample")]
#[group(conflicts_with_all = ["instr", "instrumentation", "correlation"])]
#[command(next_help_heading = HEADING)]
pub(super) struct ReadArgs {
    /// Text and plain binary inputs have flow-sensitive discriminators
    #[arg(long)]
    profile_isfs: bool,
    /// Drop the bits that later passes added to flow-sensitive discriminators
    #[arg(long, value_name = "PASS")]
    fs_discriminator_pass: Option<Pass>,
}

/// Each stands for the number of discriminator bits in use once it has run.
#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
enum Pass {
    Base = 8,
    Pass1 = 14,
    Pass2 = 20,
    Pass3 = 26,
    #[value(name = "PassLast")]
    Last = 32,
}

impl ReadArgs {
    fn load(&self, path: &Path, limits: &Limits) -> Result<SampleProfile> {
        let mut losses = Losses::default();
        let profile = self.parse(&input::read(path)?, limits, &mut losses).in_file(path)?;
        warn_of(&losses, &profile, Some(path));
        Ok(profile)
    }

    fn parse(
        &self,
        bytes: &[u8],
        limits: &Limits,
        losses: &mut Losses,
    ) -> Result<SampleProfile, Error> {
        let mut profile = match Format::of(bytes) {
            None | Some(Format::Text) => SampleProfile::parse(&input::decode_text(bytes)?, limits),
            Some(_) => SampleProfile::parse(bytes, limits),
        }?;
        let has_no_mark = matches!(profile.form.format, Format::Text | Format::Binary);
        profile.traits.is_flow_sensitive |= self.profile_isfs && has_no_mark;
        if let Some(pass) = self.fs_discriminator_pass
            && profile.traits.is_flow_sensitive
        {
            profile.truncate_discriminators(pass as u32, losses);
        }
        Ok(profile)
    }
}

pub(super) fn warn_of(losses: &Losses, profile: &SampleProfile, path: Option<&Path>) {
    let place = path.map_or(String::new(), |path| format!("{}: ", path.display()));
    if let Some(names) = some_names(&losses.mismatched, profile) {
        report::warn(format_args!(
            "{place}samples are left out, as earlier ones have another checksum: {names}"
        ));
        report::help("the profiles come from different versions of the source");
    }
    if losses.saturated {
        report::warn(format_args!("{place}counts overflow, and stop at {}", u64::MAX));
    }
}

/// The first few distinct names, for a message. `None` if there are none.
fn some_names(guids: &[Guid], profile: &SampleProfile) -> Option<String> {
    const SHOWN: usize = 5;
    let mut names = Vec::from_iter(guids.iter().map(|&guid| profile.name(guid)));
    names.sort_unstable();
    names.dedup();
    let shown = Vec::from_iter(names.iter().take(SHOWN).map(|name| quoted(&name.spelling())));
    match names.len() {
        0 => None,
        1..=SHOWN => Some(shown.join(", ")),
        all => Some(format!("{} and {} more", shown.join(", "), all - SHOWN)),
    }
}
