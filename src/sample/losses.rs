//! What a profile has that a form cannot hold.

use super::samples::{Attributes, Checksum};
use super::{Function, SampleForm, SampleProfile};
use crate::base::error::Warning;

/// The parts of functions that not every file holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    pub(super) has_vtables: bool,
    /// Those of all functions and inlinees together.
    pub(super) attributes: Attributes,
    has_inlinees: bool,
}

impl Extras {
    pub(super) fn of<'a>(functions: impl IntoIterator<Item = &'a Function>) -> Extras {
        let mut extras = Extras::default();
        for function in functions {
            extras.has_inlinees |= !function.samples.inlinees.is_empty();
            function.samples.walk(&mut |samples| {
                extras.has_vtables |= !samples.vtables.is_empty();
                extras.attributes.0 |= samples.attributes.0;
            });
        }
        extras
    }
}

impl SampleProfile {
    /// What writing the profile as `self.storage` says would leave out, or hide from compilers.
    pub(crate) fn storage_losses(&self) -> Vec<Warning> {
        let mut losses = match self.storage.form {
            SampleForm::Text | SampleForm::Binary => self.losses_without_sections(),
            _ => Vec::from_iter(self.has_marked_inlinee_in_context().then(|| {
                Warning::new(
                    "the extended binary form cannot hold the checksums and attributes of \
                     inlinees within contexts",
                )
                .help("write --text, or add --convert-sample-profile-layout=nest")
            })),
        };
        losses.extend(self.unknown_section.map(|kind| {
            Warning::new(format!("the output cannot hold a section of the unknown kind {kind}"))
                .help("update pgokit, or use the llvm-profdata that belongs to the profile")
        }));
        losses
    }

    fn losses_without_sections(&self) -> Vec<Warning> {
        const EXTENDED: &str = "write --extbinary";
        let (form, traits) = (self.storage.form, self.traits);
        let (is_text, extras) = (form == SampleForm::Text, Extras::of(self.functions()));
        // Text shows the mark by an attribute, and without inlining the mark means nothing.
        let loses_preinlined = traits.is_preinlined
            && (traits.is_context_sensitive || extras.has_inlinees)
            && !(is_text && extras.attributes.has(Attributes::SHOULD_BE_INLINED));
        let parts = [
            (
                !self.symbols.is_empty(),
                "the symbol list",
                "write --extbinary, or add --drop-profile-symbol-list",
            ),
            (self.storage.is_partial, "the mark of a partial profile", EXTENDED),
            (
                traits.is_flow_sensitive,
                "the mark of flow-sensitive discriminators",
                "write --extbinary, or give --profile-isfs here and to each reader of the output",
            ),
            (loses_preinlined, "the mark of a pre-inlined profile", EXTENDED),
            (!is_text && extras.has_vtables, "the vtable counts", EXTENDED),
            (!is_text && extras.attributes.0 != 0, "the attributes", EXTENDED),
            (
                self.had_guid_table && self.lacks_names(),
                "GUIDs without names in a way that compilers match",
                "write --extbinary, or get the names with `pgokit rename --names-from`",
            ),
        ];
        let lost = parts.into_iter().filter(|&(is_lost, ..)| is_lost);
        lost.map(|(_, part, remedy)| {
            Warning::new(format!("the {} form cannot hold {part}", form.name())).help(remedy)
        })
        .collect()
    }

    fn has_marked_inlinee_in_context(&self) -> bool {
        let mut is_marked = false;
        if self.traits.is_context_sensitive {
            for inlinee in self.functions().iter().flat_map(|each| &each.samples.inlinees) {
                inlinee.samples.walk(&mut |samples| {
                    is_marked |= samples.checksum != Checksum::NONE || samples.attributes.0 != 0;
                });
            }
        }
        is_marked
    }
}
