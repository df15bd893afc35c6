//! Decoding the records that the binary formats share. Nearly every field is a ULEB128.

use super::entry;
use crate::base::bytes::Cursor;
use crate::base::error::{Error, ErrorKind, Result};
use crate::instr::model::summary::{Cutoff, Summary};
use crate::names::Guid;
use crate::sample::functions::check_callers;
use crate::sample::samples::{Attributes, Inlinee, Keyed, Line, check_depth};
use crate::sample::{Checksum, Context, Frame, Location, Samples, Target};

/// Reads a count and that many items. The count alone makes for no large allocation.
#[inline(always)]
pub(super) fn list<'a, T>(
    input: &mut Cursor<'a>,
    what: &str,
    mut item: impl FnMut(&mut Cursor<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let count = input.uleb128(what)?;
    let mut items = Vec::with_capacity(count.min((4096 / size_of::<T>().max(1)) as u64) as usize);
    for _ in 0..count {
        items.push(item(input)?);
    }
    Ok(items)
}

pub(super) fn summary(input: &mut Cursor) -> Result<Summary> {
    const WHAT: &str = "the summary";
    Ok(Summary {
        total_count: input.uleb128(WHAT)?,
        max_count: input.uleb128(WHAT)?,
        max_first_count: input.uleb128(WHAT)?,
        max_internal_count: 0,
        counters: input.uleb128(WHAT)?,
        records: input.uleb128(WHAT)?,
        cutoffs: list(input, WHAT, |input| {
            let (cutoff, min_count) = (input.uleb128(WHAT)?, input.uleb128(WHAT)?);
            Ok(Cutoff { cutoff, min_count, counters: input.uleb128(WHAT)? })
        })?,
    })
}

pub(super) fn string<'a>(input: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let Some(length) = memchr::memchr(0, input.rest()) else {
        return Err(Error::new(ErrorKind::Truncated, "truncated in a name").at(input.offset()));
    };
    Ok(&input.take(length as u64 + 1, "a name")?[..length])
}

#[inline(always)]
fn location(input: &mut Cursor) -> Result<Location> {
    let offset = input.offset();
    let (line, discriminator) = (input.uleb128("a location")?, input.uleb128("a location")?);
    Location::new(line, discriminator).map_err(|error| error.at(offset))
}

/// What the metadata section holds for each function.
#[derive(Clone, Copy)]
pub(super) struct MetadataFields {
    pub(super) checksum: bool,
    pub(super) attributes: bool,
    pub(super) inlinees: bool,
}

/// The records that refer to a name table.
pub(super) struct Records<'a> {
    pub(super) names: &'a [Guid],
    pub(super) has_vtables: bool,
}

impl Records<'_> {
    #[inline(always)]
    fn name(&self, input: &mut Cursor) -> Result<Guid> {
        let offset = input.offset();
        entry(self.names, input.uleb128("a name's number")?, "name", offset).copied()
    }

    pub(super) fn context(&self, input: &mut Cursor) -> Result<Context> {
        let offset = input.offset();
        let mut frames = list(input, "a context", |input| {
            let name = self.name(input)?;
            let at = Location::of_caller(input.uleb128("a context")?, input.uleb128("a context")?);
            Ok(Frame { name, at: at.map_err(|error| error.at(offset))? })
        })?;
        let leaf = frames.pop().ok_or_else(|| Error::malformed("a context is empty").at(offset))?;
        check_callers(frames.len()).map_err(|error| error.at(offset))?;
        Ok(Context { callers: frames.into(), name: leaf.name })
    }

    pub(super) fn samples(&self, input: &mut Cursor, depth: usize) -> Result<Samples> {
        check_depth(depth).map_err(|error| error.at(input.offset()))?;
        let total = input.uleb128("a function")?;
        let (mut calls, mut vtables) = (Vec::new(), Vec::new());
        let lines = self.lines(input, &mut calls)?;
        let inlinees = list(input, "a function", |input| {
            let (at, name) = (location(input)?, self.name(input)?);
            Ok(Inlinee { at, name, samples: self.samples(input, depth + 1)? })
        })?;
        if self.has_vtables {
            self.vtables(input, &mut vtables)?;
        }
        Ok(Samples { total, lines, calls, vtables, inlinees, ..Samples::default() })
    }

    fn lines(&self, input: &mut Cursor, calls: &mut Vec<Target>) -> Result<Vec<Line>> {
        list(input, "a function", |input| {
            let line = Line { at: location(input)?, count: input.uleb128("a line")? };
            self.targets(input, line.at, calls)?;
            Ok(line)
        })
    }

    fn vtables(&self, input: &mut Cursor, vtables: &mut Vec<Target>) -> Result<()> {
        for _ in 0..input.uleb128("a function")? {
            let at = location(input)?;
            self.targets(input, at, vtables)?;
        }
        Ok(())
    }

    #[inline]
    fn targets(&self, input: &mut Cursor, at: Location, targets: &mut Vec<Target>) -> Result<()> {
        for _ in 0..input.uleb128("a line")? {
            targets.push(Target { at, name: self.name(input)?, count: input.uleb128("a line")? });
        }
        Ok(())
    }

    /// Reads a function's metadata into `samples`, if the profile has the function.
    pub(super) fn metadata(
        &self,
        input: &mut Cursor,
        fields: MetadataFields,
        samples: Option<&mut Samples>,
        depth: usize,
    ) -> Result<()> {
        const WHAT: &str = "a function's metadata";
        let offset = input.offset();
        check_depth(depth).map_err(|error| error.at(offset))?;
        let mut absent = Samples::default();
        let samples = samples.unwrap_or(&mut absent);
        if fields.checksum {
            samples.checksum = Checksum(input.uleb128(WHAT)?);
        }
        if fields.attributes {
            let too_wide = |_| Error::malformed("attributes do not fit in 32 bits").at(offset);
            samples.attributes = Attributes(input.uleb128(WHAT)?.try_into().map_err(too_wide)?);
        }
        if fields.inlinees {
            for _ in 0..input.uleb128(WHAT)? {
                let key = (location(input)?, self.name(input)?);
                let found = samples.inlinees.binary_search_by_key(&key, Keyed::key).ok();
                let inlined = found.map(|index| &mut samples.inlinees[index].samples);
                self.metadata(input, fields, inlined, depth + 1)?;
            }
        }
        Ok(())
    }
}
