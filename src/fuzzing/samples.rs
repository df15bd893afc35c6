//! Sample profiles.

use std::num::NonZeroU64;

use super::limits;
use crate::ErrorKind;
use crate::sample::{
    self, ColdContexts, Form, Format, Losses, NameEncoding, Overlap, SampleProfile, Samples,
};

/// The text format, and files in no known format, which go to its reader.
pub fn sample_text(bytes: &[u8]) {
    if matches!(Format::of(bytes), None | Some(Format::Text)) {
        read_and_use(bytes);
    }
}

/// The plain, compact and extended binary formats.
pub fn sample_binary(bytes: &[u8]) {
    if let Some(Format::Binary | Format::CompactBinary | Format::ExtendedBinary) = Format::of(bytes)
    {
        read_and_use(bytes);
    }
}

/// GCC's AutoFDO format.
pub fn sample_gcc(bytes: &[u8]) {
    if Format::of(bytes) == Some(Format::Gcc) {
        read_and_use(bytes);
    }
}

/// Whatever is read, in any format, comes back from each format that is written, or is refused.
pub fn sample_round_trip(bytes: &[u8]) {
    let Ok(profile) = SampleProfile::parse(bytes, &limits()) else { return };
    let encodings = [NameEncoding::Strings, NameEncoding::Md5, NameEncoding::VariableMd5];
    for format in [Format::Text, Format::Binary, Format::ExtendedBinary] {
        let form = Form {
            format,
            names: encodings[bytes.len() % 3],
            is_compressed: bytes.len().is_multiple_of(7),
            is_split: bytes.len().is_multiple_of(4),
            is_partial: false,
            has_vtables: true,
        };
        assert_comes_back(profile.clone(), form);
    }
}

/// A profile that is read goes through all that `merge` and `overlap` can do to one.
fn read_and_use(bytes: &[u8]) {
    let Ok((profile, _)) = sample::verify(bytes, &limits()) else { return };
    let (mut sum, losses) = (profile.clone(), &mut Losses::default());
    sum.scale(NonZeroU64::new(3).unwrap(), losses);
    sum.truncate_discriminators(8, losses);
    sum.add(&profile, losses).unwrap();
    Overlap::of(&profile, &sum);
    if sum.traits.is_context_sensitive {
        let cold = ColdContexts { threshold: 100, merge_by_callers: Some(1), trim: true };
        sum.reduce_cold_contexts(&cold, losses);
    }
    let is_nested = sum.traits.is_context_sensitive && bytes.len().is_multiple_of(2);
    if !is_nested || sum.nest(bytes.len().is_multiple_of(4), losses).is_err() {
        sum.flatten(losses);
    }
    assert_comes_back(sum, Form { has_vtables: true, ..Form::default() });
}

fn assert_comes_back(mut profile: SampleProfile, form: Form) {
    profile.form = form;
    let mut written = Vec::new();
    if let Err(error) = profile.write(&mut written) {
        return assert_eq!(error.kind(), ErrorKind::Incompatible, "{error}");
    }
    if written.is_empty() {
        return assert!(profile.functions().is_empty());
    }
    let (read, faults) = sample::verify(&written, &Default::default()).unwrap();
    assert_eq!(read.functions().len(), profile.functions().len());
    assert!(form.format != Format::ExtendedBinary || read.symbols == profile.symbols);
    let mut is_whole = true;
    for function in profile.functions() {
        let mut stored = function.clone();
        keep_what_is_stored(&mut stored.samples, &profile);
        assert_eq!(read.find(&function.context), Some(&stored), "{form:?}");
        is_whole &= stored == *function;
    }
    // The summary depends on attributes, which not every file stores.
    assert!(faults.is_empty() || !is_whole, "{faults:?}");
}

fn keep_what_is_stored(samples: &mut Samples, profile: &SampleProfile) {
    let (format, traits) = (profile.form.format, profile.traits);
    let has_attributes = traits.is_context_sensitive || traits.is_preinlined;
    if format == Format::Binary {
        samples.vtables.clear();
    }
    if format == Format::Binary || format == Format::ExtendedBinary && !has_attributes {
        samples.attributes = Default::default();
    }
    for inlinee in &mut samples.inlinees {
        if format == Format::ExtendedBinary && traits.is_context_sensitive {
            inlinee.samples.walk_mut(&mut |samples| {
                (samples.checksum, samples.attributes) = Default::default();
            });
        }
        keep_what_is_stored(&mut inlinee.samples, profile);
    }
}
