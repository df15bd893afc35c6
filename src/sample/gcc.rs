//! The form in which `create_gcov` writes a profile for GCC: 32-bit words in gcov's framing.

use super::samples::{Inlinee, Line, Versions, check_depth};
use super::{AddWarnings, Context, Function, Location, SampleProfile, Samples, Target};
use crate::base::bytes::Cursor;
use crate::base::error::{Error, Result};
use crate::names::Guid;

const MAGIC: &[u8] = b"adcg";
const VERSION: u32 = u32::from_be_bytes(*b"407*");
const NAMES_TAG: u32 = 0xaa00_0000;
const FUNCTIONS_TAG: u32 = 0xac00_0000;
const CALL_TARGET_HISTOGRAM: u32 = 7;

/// gcov's own counter files have the same magic number, but no name table.
pub(super) fn is_gcc_profile(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
        && bytes.get(12..16).is_none_or(|tag| tag == NAMES_TAG.to_le_bytes())
        && bytes.get(8..12) == Some(&[0; 4])
}

pub(super) fn read(
    bytes: &[u8],
    profile: &mut SampleProfile,
    warnings: &mut AddWarnings,
) -> Result<()> {
    let mut input = Cursor::new(bytes);
    input.take(MAGIC.len() as u64, "the header")?;
    let version = input.u32("the header")?;
    if version != VERSION {
        let cause = format!("version {version:#x} of GCC's format is not one that LLVM reads");
        return Err(Error::unsupported(cause)
            .at(MAGIC.len())
            .help("make the profile with llvm-profgen or create_llvm_prof"));
    }
    input.u32("the header")?;

    let mut spellings = Vec::new();
    for _ in 0..section(&mut input, NAMES_TAG, "the name table")? {
        let words = input.u32("the name table")?;
        let padded = input.take(u64::from(words) * 4, "a name")?;
        spellings.push(&padded[..memchr::memchr(0, padded).unwrap_or(padded.len())]);
    }
    let count = section(&mut input, FUNCTIONS_TAG, "the functions")?;
    let mut reader = Reader { input, names: profile.names.enter_each(&spellings)?, warnings };
    for _ in 0..count {
        let head = reader.input.u64("a function")?;
        let (name, mut samples) = reader.function(0)?;
        let context = Context::base(name);
        // Aliases repeat the whole body under one name.
        if profile.find(&context).is_some_and(|known| known.samples.total > 0) {
            samples = Samples::default();
        }
        samples.head = head;
        profile.functions.append(Function { context, samples }, Versions::Joined, reader.warnings);
    }
    Ok(())
}

/// Reads the start of a section and returns its number of entries.
fn section(input: &mut Cursor, tag: u32, what: &str) -> Result<u32> {
    let offset = input.offset();
    let found = input.u32(what)?;
    if found != tag {
        let cause = format!("expected tag {tag:#x} for {what}, found {found:#x}");
        return Err(Error::malformed(cause).at(offset));
    }
    input.u32(what)?;
    input.u32(what)
}

struct Reader<'a> {
    input: Cursor<'a>,
    names: Vec<Guid>,
    warnings: &'a mut AddWarnings,
}

impl Reader<'_> {
    fn function(&mut self, depth: usize) -> Result<(Guid, Samples)> {
        check_depth(depth).map_err(|error| error.at(self.input.offset()))?;
        let name = self.input.u32("a function")?;
        let name = self.name(name.into())?;
        let (lines, inlinees) = (self.input.u32("a function")?, self.input.u32("a function")?);
        let mut samples = Samples::default();
        for _ in 0..lines {
            self.line(&mut samples)?;
        }
        for _ in 0..inlinees {
            let at = self.location()?;
            let (name, inlined) = self.function(depth + 1)?;
            self.warnings.add(&mut samples.total, inlined.total);
            samples.inlinees.push(Inlinee { at, name, samples: inlined });
        }
        Ok((name, samples))
    }

    fn line(&mut self, samples: &mut Samples) -> Result<()> {
        let at = self.location()?;
        let (calls, count) = (self.input.u32("a line")?, self.input.u64("a line")?);
        self.warnings.add(&mut samples.total, count);
        samples.lines.push(Line { at, count });
        for _ in 0..calls {
            let offset = self.input.offset();
            let kind = self.input.u32("a call target")?;
            if kind != CALL_TARGET_HISTOGRAM {
                let cause = format!("a histogram of kind {kind} stands for a call target");
                return Err(Error::malformed(cause).at(offset));
            }
            let name = self.input.u64("a call target")?;
            let name = self.name(name)?;
            samples.calls.push(Target { at, name, count: self.input.u64("a call target")? });
        }
        Ok(())
    }

    fn location(&mut self) -> Result<Location> {
        let word = self.input.u32("a location")?;
        Ok(Location { line: word >> 16, discriminator: word & 0xffff })
    }

    fn name(&self, index: u64) -> Result<Guid> {
        super::binary::entry(&self.names, index, "name", self.input.offset()).copied()
    }
}
