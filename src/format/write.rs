//! What to write of a profile, in which form, and whether that form can hold it.

use std::io::Write;

use super::selection::Selection;
use super::version::{
    BitmapForm, IndexedSpec, IndexedVersion, LlvmRelease, MODES, SINGLE_BYTE_IN_TEXT, Trailer,
};
use super::{choice, indexed, text};
use crate::error::{Error, Result};
use crate::profile::{Flags, Profile, RecordData, ValueKind};
use crate::warning::Warning;

#[derive(Clone, Copy, Debug)]
enum Target {
    Text,
    InputsCompiler,
    Version(IndexedVersion),
    Release(LlvmRelease),
}

/// How [`Profile::write`] writes.
///
/// ```
/// use pgokit::{LlvmRelease, Profile, WriteOptions};
/// let profile = Profile::parse(b":ir\nmain\n42\n1\n10\n")?;
/// let mut for_clang_16 = Vec::new();
/// profile.write(&mut for_clang_16, &WriteOptions::for_llvm(LlvmRelease::new(16)?).sparse(true))?;
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct WriteOptions {
    target: Target,
    is_sparse: bool,
    is_lossy: bool,
    keeps_vtable_names: bool,
}

impl WriteOptions {
    fn new(target: Target) -> WriteOptions {
        WriteOptions { target, is_sparse: false, is_lossy: false, keeps_vtable_names: false }
    }

    /// The indexed form, in a version that the compiler behind the profile's inputs reads.
    pub fn indexed() -> WriteOptions {
        WriteOptions::new(Target::InputsCompiler)
    }

    /// The indexed form, in this version.
    pub fn indexed_version(version: IndexedVersion) -> WriteOptions {
        WriteOptions::new(Target::Version(version))
    }

    /// The indexed form, as this release writes it.
    pub fn for_llvm(release: LlvmRelease) -> WriteOptions {
        WriteOptions::new(Target::Release(release))
    }

    /// The text form.
    pub fn text() -> WriteOptions {
        WriteOptions::new(Target::Text)
    }

    /// Leaves out the functions that never ran. For coverage only: to PGO they say "cold".
    #[must_use]
    pub fn sparse(self, is_sparse: bool) -> WriteOptions {
        WriteOptions { is_sparse, ..self }
    }

    /// Drops, with a warning, what the version cannot hold, instead of failing.
    #[must_use]
    pub fn lossy(self, is_lossy: bool) -> WriteOptions {
        WriteOptions { is_lossy, ..self }
    }

    /// Writes the names of vtables. Compilers need only the GUIDs, so by default they are left out.
    #[must_use]
    pub fn vtable_names(self, keeps_vtable_names: bool) -> WriteOptions {
        WriteOptions { keeps_vtable_names, ..self }
    }
}

impl Profile {
    /// Writes the profile, and returns what its user should know about the result.
    ///
    /// # Errors
    /// If `out` fails, or if the chosen form cannot hold the data; then nothing was written.
    pub fn write(
        &self,
        mut out: impl Write,
        options: &WriteOptions,
    ) -> Result<Vec<Warning>, Error> {
        self.write_to(&mut out, options)
    }

    fn write_text(
        &self,
        selection: &Selection<'_>,
        needs: &Needs,
        out: &mut dyn Write,
    ) -> Result<Vec<Warning>> {
        let flags = self.flags();
        let lacks_single_byte =
            flags.has(Flags::SINGLE_BYTE) && choice::predates(self, SINGLE_BYTE_IN_TEXT);
        text::write(
            selection,
            if lacks_single_byte { flags.without(Flags::SINGLE_BYTE) } else { flags },
            out,
        )?;
        let lost = named(&[
            (needs.uniformity, "GPU uniformity bits"),
            (flags.has(Flags::FUNCTION_ENTRY_ONLY), "mark of function-entry coverage"),
            (lacks_single_byte, "mark of single-byte coverage, in the inputs' own LLVM"),
        ]);
        let message = format!("the text form has no place for the {}", lost.join(" or the "));
        Ok((!lost.is_empty()).then(|| Warning::new(message)).into_iter().collect())
    }

    fn write_to(&self, out: &mut dyn Write, options: &WriteOptions) -> Result<Vec<Warning>> {
        let selection = Selection::new(self, options.is_sparse, options.keeps_vtable_names);
        let needs = Needs::of(&selection);
        let requested = match options.target {
            Target::Text => return self.write_text(&selection, &needs, out),
            Target::InputsCompiler => None,
            Target::Version(version) => Some(version),
            Target::Release(release) => Some(release.indexed_version()),
        };
        let (mut version, warning) = choice::choose(self, requested);
        let mut warnings = Vec::from_iter(warning);
        if requested.is_none() {
            let holds_all = |&newer: &IndexedVersion| {
                newer >= version && needs.unmet_by(newer.spec()).is_empty()
            };
            version = IndexedVersion::writable().find(holds_all).unwrap_or(version);
        }
        let spec = version.spec();
        let mut lost = needs.unmet_by(spec);
        let mut flags = self.flags();
        if !spec.has(Trailer::Traces) {
            flags = flags.without(Flags::TEMPORAL);
        }
        let mut target = format!("indexed version {version} ({})", version.releases());
        if let Target::Release(release) = options.target {
            target = format!("a profile for LLVM {release} (indexed version {version})");
            for (mode, _, name) in MODES
                .into_iter()
                .filter(|&(mode, since, _)| self.flags().has(mode) && release < since)
            {
                lost.push(name);
                flags = flags.without(mode);
            }
        }
        if !lost.is_empty() {
            let cause = format!("{target} cannot hold the {}", lost.join(" or the "));
            if !options.is_lossy {
                return Err(Error::incompatible(cause)
                    .help("write for a newer LLVM, or drop that data with --lossy"));
            }
            let is_misread = flags != self.flags() && flags | Flags::TEMPORAL != self.flags();
            let effect = if is_misread {
                "; without that mark, a compiler misreads the counters"
            } else {
                ""
            };
            warnings.push(Warning::new(format!("{cause}: dropped{effect}")));
        }
        indexed::write(&selection, spec, flags, out)?;
        Ok(warnings)
    }
}

/// The data that not every form can hold.
#[derive(Default)]
struct Needs {
    bitmaps: bool,
    uniformity: bool,
    vtables: bool,
    traces: bool,
}

impl Needs {
    fn of(selection: &Selection<'_>) -> Needs {
        let contents = &selection.profile.contents;
        let mut needs = Needs {
            vtables: !selection.vtables.is_empty(),
            traces: !contents.traces.is_empty(),
            ..Needs::default()
        };
        for record in selection.records().filter(RecordData::has_extra) {
            needs.bitmaps |= !record.bitmap().is_empty();
            needs.uniformity |= !record.uniformity().is_empty();
            needs.vtables |= !record.site_ids(ValueKind::Vtable).is_empty();
        }
        needs
    }

    fn unmet_by(&self, spec: &IndexedSpec) -> Vec<&'static str> {
        named(&[
            (self.bitmaps && spec.bitmap == BitmapForm::Absent, "MC/DC bitmaps"),
            (self.uniformity && spec.bitmap != BitmapForm::Packed, "GPU uniformity bits"),
            (self.vtables && !spec.has(Trailer::VtableNames), "vtable profiles"),
            (self.traces && !spec.has(Trailer::Traces), "temporal traces"),
        ])
    }
}

fn named(conditions: &[(bool, &'static str)]) -> Vec<&'static str> {
    conditions.iter().filter(|(holds, _)| *holds).map(|&(_, name)| name).collect()
}
