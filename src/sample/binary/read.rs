//! Reading whole files in the binary formats.

use super::records::{self, MetadataFields, Records, list};
use super::section::{self, Section};
use super::{after_header, entry};
use crate::base::bytes::Cursor;
use crate::base::error::{Error, ErrorKind, Result, quoted};
use crate::base::limits::Limits;
use crate::base::zlib;
use crate::names::Guid;
use crate::sample::{
    AddWarnings, Context, Function, NameEncoding, SampleForm, SampleProfile, SymbolList, Versions,
};

/// With `faults`, also checks the offset tables, which only compilers use.
pub(in crate::sample) fn read(
    bytes: &[u8],
    limits: &Limits,
    profile: &mut SampleProfile,
    warnings: &mut AddWarnings,
    faults: Option<&mut Vec<Error>>,
) -> Result<()> {
    let mut reader = Reader {
        profile,
        warnings,
        faults,
        names: Vec::new(),
        contexts: Vec::new(),
        listed: Vec::new(),
    };
    match reader.profile.storage.form {
        SampleForm::ExtendedBinary => reader.extended(bytes, limits),
        _ => reader.plain(after_header(bytes)?),
    }
}

struct Reader<'a> {
    profile: &'a mut SampleProfile,
    warnings: &'a mut AddWarnings,
    faults: Option<&'a mut Vec<Error>>,
    names: Vec<Guid>,
    /// Each with its position among the functions once that is known, since a long context that
    /// is used often would be slow to look up each time.
    contexts: Vec<(Context, Option<usize>)>,
    /// The latest offset table, as offsets and keys.
    listed: Vec<(u64, usize)>,
}

impl Reader<'_> {
    fn plain(&mut self, mut input: Cursor) -> Result<()> {
        let summary = records::summary(&mut input)?;
        let promised = summary.records;
        self.profile.stored_summary = Some(summary);
        if self.profile.storage.form == SampleForm::CompactBinary {
            self.name_table(&mut input, NameEncoding::VariableMd5)?;
            self.profile.storage.names = NameEncoding::Md5;
            let end = input.u64("the header")?;
            input = input.section(end.saturating_sub(input.offset() as u64), "the functions")?;
        } else {
            self.name_table(&mut input, NameEncoding::Strings)?;
        }
        // Nothing else shows that a file was cut between two functions.
        let found = self.functions(&mut input)?.len();
        if (found as u64) < promised {
            let cause = format!("truncated after {found} of {promised} functions");
            return Err(Error::new(ErrorKind::Truncated, cause).at(input.offset()));
        }
        Ok(())
    }

    fn extended(&mut self, bytes: &[u8], limits: &Limits) -> Result<()> {
        let mut allowance = limits.allowance();
        for section in section::sections(bytes)? {
            if !section.is_known() {
                self.profile.unknown_section =
                    (section.size > 0).then_some(section.kind).or(self.profile.unknown_section);
                continue;
            }
            section.check_flags()?;
            self.profile.storage.is_split |= section.has(section::FLAT);
            if section.size == 0 {
                continue;
            }
            let stored = &bytes[section.offset..][..section.size];
            let mut input = Cursor::starting_at(stored, section.offset);
            if !section.has(section::COMPRESSED) {
                self.section(&section, input)?;
                continue;
            }
            // LLVM's profile generator compresses the symbol list by itself.
            self.profile.storage.is_compressed |= section.kind != section::SYMBOLS;
            let (size, length) = (input.uleb128(section.name())?, input.uleb128(section.name())?);
            let stream = input.take(length, section.name())?;
            let plain = allowance
                .spend(length, size)
                .and_then(|()| zlib::inflate(stream, size))
                .map_err(|error| error.at(section.offset))?;
            self.section(&section, Cursor::new(&plain)).map_err(|error| {
                let cause = format!("in {}, once inflated: {error}", section.name());
                Error::new(error.kind(), cause).at(section.offset)
            })?;
        }
        self.check_some_functions()
    }

    /// A file without a known section of functions must not pass for an empty profile.
    fn check_some_functions(&self) -> Result<()> {
        let SampleProfile { stored_summary, unknown_section, .. } = &*self.profile;
        let error = match (stored_summary, unknown_section) {
            _ if !self.profile.functions().is_empty() => return Ok(()),
            (None, _) => Error::malformed("the profile has neither a summary nor functions"),
            (Some(summary), Some(kind)) if summary.records > 0 => Error::unsupported(format!(
                "the functions are in a section of the unknown kind {kind}"
            ))
            .help("the file is damaged, or from a newer LLVM than this pgokit knows"),
            _ => return Ok(()),
        };
        Err(error.at(0))
    }

    fn section(&mut self, section: &Section, mut input: Cursor) -> Result<()> {
        let SampleProfile { storage, traits, .. } = self.profile;
        match section.kind {
            section::SUMMARY => {
                if self.profile.stored_summary.is_some() || !self.names.is_empty() {
                    let cause = "a summary follows the names or another summary";
                    return Err(Error::malformed(cause).at(input.offset()));
                }
                storage.is_partial = section.has(section::PARTIAL);
                storage.has_vtables = section.has(section::HAS_VTABLES);
                traits.is_context_sensitive = section.has(section::CONTEXT_SENSITIVE);
                traits.is_preinlined = section.has(section::PREINLINED);
                traits.is_flow_sensitive = section.has(section::FLOW_SENSITIVE);
                self.profile.stored_summary = Some(records::summary(&mut input)?);
            }
            section::NAMES => {
                traits.has_unique_suffixes |= section.has(section::UNIQUE_SUFFIXES);
                let encoding = match (section.has(section::FIXED_LENGTH), section.has(section::MD5))
                {
                    (true, _) => NameEncoding::Md5,
                    (false, true) => NameEncoding::VariableMd5,
                    (false, false) => NameEncoding::Strings,
                };
                self.name_table(&mut input, encoding)?;
            }
            section::CONTEXTS => {
                let records = Records { names: &self.names, has_vtables: false };
                self.listed.clear();
                self.contexts =
                    list(&mut input, "the contexts", |input| Ok((records.context(input)?, None)))?;
                // The summary section has the mark, but a file may lack that section.
                traits.is_context_sensitive |=
                    self.profile.stored_summary.is_none() && !self.contexts.is_empty();
            }
            section::OFFSETS if self.faults.is_some() => {
                self.listed = list(&mut input, "the offset table", |input| {
                    let key = self.key(input)?;
                    Ok((input.uleb128("the offset table")?, key))
                })?;
            }
            section::FUNCTIONS => {
                let starts = self.functions(&mut input)?;
                self.check_offsets(starts, section);
            }
            section::METADATA => self.metadata(&mut input, section)?,
            section::SYMBOLS => {
                let symbols = SymbolList::decode(input.rest());
                self.profile.symbols.add(&symbols.map_err(|error| error.at(input.offset()))?);
                return Ok(());
            }
            _ => return Ok(()),
        }
        match input.rest().len() {
            0 => Ok(()),
            extra => Err(Error::malformed(format!("{extra} stray bytes end {}", section.name()))
                .at(input.offset())),
        }
    }

    fn name_table(&mut self, input: &mut Cursor, encoding: NameEncoding) -> Result<()> {
        const WHAT: &str = "the name table";
        self.profile.storage.names = encoding;
        self.listed.clear();
        if encoding != NameEncoding::Strings {
            self.profile.names.note_bare_guids();
            self.profile.had_guid_table = true;
        }
        self.names = match encoding {
            NameEncoding::Strings => {
                self.profile.names.enter_each(&list(input, WHAT, records::string)?)
            }
            NameEncoding::Md5 => list(input, WHAT, |input| input.u64(WHAT).map(Guid::from)),
            NameEncoding::VariableMd5 => {
                list(input, WHAT, |input| input.uleb128(WHAT).map(Guid::from))
            }
        }?;
        Ok(())
    }

    /// Reads what identifies a function: an index into the contexts or the names.
    #[inline]
    fn key(&self, input: &mut Cursor) -> Result<usize> {
        let offset = input.offset();
        let key = input.uleb128("a function")?;
        match self.profile.traits.is_context_sensitive {
            true => entry(&self.contexts, key, "context", offset).map(drop),
            false => entry(&self.names, key, "name", offset).map(drop),
        }?;
        Ok(key as usize)
    }

    #[inline]
    fn context(&self, key: usize) -> Context {
        match self.profile.traits.is_context_sensitive {
            true => self.contexts[key].0.clone(),
            false => Context::base(self.names[key]),
        }
    }

    /// Returns the offset and key of each function.
    fn functions(&mut self, input: &mut Cursor) -> Result<Vec<(u64, usize)>> {
        let start = input.offset();
        let is_context_sensitive = self.profile.traits.is_context_sensitive;
        let keys = if is_context_sensitive { self.contexts.len() } else { self.names.len() };
        self.profile.functions.reserve(keys.min(input.rest().len() / 16));
        let records = Records { names: &self.names, has_vtables: self.profile.storage.has_vtables };
        let mut starts = Vec::new();
        while !input.is_empty() {
            let offset = input.offset() - start;
            let (head, key) = (input.uleb128("a function")?, self.key(input)?);
            starts.push((offset as u64, key));
            let mut samples = records.samples(input, 0)?;
            samples.head = head;
            if is_context_sensitive && let Some(known) = self.contexts[key].1 {
                self.profile.functions.append_at(known, samples, Versions::Joined, self.warnings);
                continue;
            }
            let function = Function { context: self.context(key), samples };
            let position = self.profile.functions.append(function, Versions::Joined, self.warnings);
            if is_context_sensitive {
                self.contexts[key].1 = Some(position);
            }
        }
        self.profile.functions.settle(Versions::Joined, self.warnings);
        Ok(starts)
    }

    fn metadata(&mut self, input: &mut Cursor, section: &Section) -> Result<()> {
        let fields = MetadataFields {
            checksum: section.has(section::HAS_CHECKSUMS),
            attributes: section.has(section::HAS_ATTRIBUTES),
            inlinees: !self.profile.traits.is_context_sensitive,
        };
        self.profile.traits.is_probe_based |= fields.checksum;
        let records = Records { names: &self.names, has_vtables: false };
        while !input.is_empty() {
            let key = self.key(input)?;
            let position = match self.profile.traits.is_context_sensitive {
                true => self.contexts[key].1,
                false => self.profile.functions.position(&self.context(key)),
            };
            let samples = position.map(|position| self.profile.functions.samples_at(position));
            records.metadata(input, fields, samples, 0)?;
        }
        Ok(())
    }

    fn check_offsets(&mut self, starts: Vec<(u64, usize)>, section: &Section) {
        let Some(faults) = self.faults.take() else { return };
        let mut listed = std::mem::take(&mut self.listed);
        listed.sort_unstable();
        let mut report = |these: &[(u64, usize)], those: &[(u64, usize)], fault: &str| {
            let mut missing = these.iter().filter(|entry| those.binary_search(entry).is_err());
            if let Some(&(_, key)) = missing.next() {
                let (name, others) =
                    (quoted(&self.profile.label(&self.context(key))), missing.count());
                let cause = format!("the offset table {fault} {name} (and {others} more)");
                faults.push(Error::malformed(cause).at(section.offset));
            }
        };
        report(&starts, &listed, "does not lead a compiler to");
        report(&listed, &starts, "has a wrong offset for");
        self.faults = Some(faults);
    }
}
