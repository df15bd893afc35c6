//! The ways in which a sample profile is stored.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SampleForm {
    Text,
    Binary,
    /// LLVM 16 and older. Read only: it is written back as extended binary with MD5 names.
    CompactBinary,
    #[default]
    ExtendedBinary,
    /// Read only.
    Gcc,
}

impl SampleForm {
    pub(crate) fn name(self) -> &'static str {
        match self {
            SampleForm::Text => "text",
            SampleForm::Binary => "binary",
            SampleForm::CompactBinary => "compact binary",
            SampleForm::ExtendedBinary => "extended binary",
            SampleForm::Gcc => "GCC",
        }
    }
}

/// How an extended binary profile stores names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum NameEncoding {
    /// Written as `Md5` if any name is unknown, since a compiler would not match it otherwise.
    #[default]
    Strings,
    Md5,
    /// GUIDs as ULEB128, which LLVM 11 wrote.
    VariableMd5,
}

/// All but `form` and `is_split` matter only to the extended binary format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Storage {
    pub(crate) form: SampleForm,
    pub(crate) names: NameEncoding,
    pub(crate) is_compressed: bool,
    /// Functions with and without inlinees are kept apart.
    pub(crate) is_split: bool,
    /// Functions without samples are unknown rather than cold.
    pub(crate) is_partial: bool,
    /// The file has room for vtable counts, which makes it unreadable before LLVM 22. A profile
    /// that has such counts is always written so.
    pub(crate) has_vtables: bool,
}

/// What a profile's numbers and names mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    pub(crate) is_context_sensitive: bool,
    pub(crate) is_probe_based: bool,
    pub(crate) is_preinlined: bool,
    pub(crate) is_flow_sensitive: bool,
    /// The file said that names keep their `.__uniq.` suffix, which GUIDs do not show.
    pub(crate) has_unique_suffixes: bool,
}
