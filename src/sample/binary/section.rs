//! The section table of the extended binary format.

use crate::base::error::{Error, ErrorKind, Result};

pub(super) const SUMMARY: u64 = 1;
pub(super) const NAMES: u64 = 2;
pub(super) const SYMBOLS: u64 = 3;
pub(super) const OFFSETS: u64 = 4;
pub(super) const METADATA: u64 = 5;
pub(super) const CONTEXTS: u64 = 6;
pub(super) const FUNCTIONS: u64 = 32;

// The low half of the flags is common to all sections; the high half depends on the kind.
pub(super) const COMPRESSED: u64 = 1;
pub(super) const FLAT: u64 = 2;
pub(super) const PARTIAL: u64 = 1 << 32;
pub(super) const CONTEXT_SENSITIVE: u64 = 2 << 32;
pub(super) const FLOW_SENSITIVE: u64 = 4 << 32;
pub(super) const PREINLINED: u64 = 16 << 32;
pub(super) const HAS_VTABLES: u64 = 32 << 32;
pub(super) const MD5: u64 = 1 << 32;
pub(super) const FIXED_LENGTH: u64 = 2 << 32;
pub(super) const UNIQUE_SUFFIXES: u64 = 4 << 32;
pub(super) const ORDERED: u64 = 1 << 32;
pub(super) const HAS_CHECKSUMS: u64 = 1 << 32;
pub(super) const HAS_ATTRIBUTES: u64 = 2 << 32;

pub(super) const ENTRY_SIZE: usize = 32;
/// LLVM writes at most 8.
const MAX_SECTIONS: u64 = 64;

/// LLVM's name for a kind of section, and for its flags in the order in which it shows them.
type Description = (&'static str, &'static [(u64, &'static str)]);

fn describe(kind: u64) -> Option<Description> {
    Some(match kind {
        SUMMARY => (
            "ProfileSummarySection",
            &[
                (PARTIAL, "partial"),
                (CONTEXT_SENSITIVE, "context"),
                (PREINLINED, "preInlined"),
                (FLOW_SENSITIVE, "fs-discriminator"),
                (HAS_VTABLES, ""),
            ],
        ),
        NAMES => (
            "NameTableSection",
            &[(FIXED_LENGTH, "fixlenmd5"), (MD5, "md5"), (UNIQUE_SUFFIXES, "uniq")],
        ),
        SYMBOLS => ("ProfileSymbolListSection", &[]),
        OFFSETS => ("FuncOffsetTableSection", &[(ORDERED, "ordered")]),
        METADATA => ("FunctionMetadata", &[(HAS_CHECKSUMS, "probe"), (HAS_ATTRIBUTES, "attr")]),
        CONTEXTS => ("CSNameTableSection", &[]),
        FUNCTIONS => ("LBRProfileSection", &[]),
        _ => return None,
    })
}

/// An entry of the section table, which lies within its file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Section {
    pub(super) kind: u64,
    pub(super) flags: u64,
    pub(crate) offset: usize,
    pub(crate) size: usize,
}

impl Section {
    pub(super) fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    pub(super) fn is_known(&self) -> bool {
        describe(self.kind).is_some()
    }

    pub(crate) fn name(&self) -> &'static str {
        let unknown = if self.kind == 0 { "InvalidSection" } else { "UnknownSection" };
        describe(self.kind).map_or(unknown, |(name, _)| name)
    }

    fn known_flags(&self) -> impl Iterator<Item = (u64, &'static str)> {
        let own = describe(self.kind).map_or(&[][..], |(_, flags)| flags);
        [(COMPRESSED, "compressed"), (FLAT, "flat")].into_iter().chain(own.iter().copied())
    }

    pub(crate) fn flag_names(&self) -> Vec<&'static str> {
        let is_implied = |flag| self.kind == NAMES && flag == MD5 && self.has(FIXED_LENGTH);
        self.known_flags()
            .filter(|&(flag, name)| self.has(flag) && !name.is_empty() && !is_implied(flag))
            .map(|(_, name)| name)
            .collect()
    }

    /// A new flag may change the layout, as the one for vtables did.
    pub(super) fn check_flags(&self) -> Result<()> {
        match self.known_flags().fold(self.flags, |rest, (flag, _)| rest & !flag) {
            0 => Ok(()),
            unknown => {
                Err(Error::unsupported(format!("{} has unknown flags {unknown:#x}", self.name()))
                    .at(self.offset)
                    .help("the file is damaged, or from a newer LLVM than this pgokit knows"))
            }
        }
    }
}

/// The sections of an extended binary profile, in the order in which they are to be read.
pub(crate) fn sections(bytes: &[u8]) -> Result<Vec<Section>> {
    const WHAT: &str = "the section table";
    let mut input = super::after_header(bytes)?;
    let start = input.offset();
    let count = input.u64(WHAT)?;
    if count > MAX_SECTIONS {
        let cause = format!("{count} sections are more than the limit of {MAX_SECTIONS}");
        return Err(Error::too_large(cause).at(start));
    }
    let mut table = input.array(count, ENTRY_SIZE, WHAT)?;
    let mut sections = Vec::new();
    while !table.is_empty() {
        let entry = table.offset();
        let (kind, flags) = (table.u64(WHAT)?, table.u64(WHAT)?);
        let (offset, size) = (table.u64(WHAT)?, table.u64(WHAT)?);
        let section = Section { kind, flags, offset: offset as usize, size: size as usize };
        if offset.saturating_add(size) > bytes.len() as u64 {
            let (name, length) = (section.name(), bytes.len());
            let cause = format!(
                "truncated: {name} has {size} bytes at {offset:#x}, but the file ends at {length:#x}"
            );
            return Err(Error::new(ErrorKind::Truncated, cause)
                .at(entry)
                .help("the file was not written or copied to its end; make it again"));
        }
        sections.push(section);
    }
    if sections.iter().map(|section| section.size).sum::<usize>() > input.rest().len() {
        return Err(Error::malformed("sections overlap").at(start));
    }
    Ok(sections)
}
