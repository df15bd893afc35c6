//! Sample profiles.

use std::num::NonZeroU64;

use super::limits;
use crate::ErrorKind;
use crate::compare::sample_overlap::SampleOverlap;
use crate::sample::{
    self, AddWarnings, ColdContexts, NameEncoding, SampleForm, SampleProfile, SampleSum, Samples,
    Storage,
};

/// The text format, and files in no known format, which go to its reader.
pub fn sample_text(bytes: &[u8]) {
    if matches!(SampleForm::of(bytes), None | Some(SampleForm::Text)) {
        read_and_use(bytes);
    }
}

/// The plain, compact and extended binary formats.
pub fn sample_binary(bytes: &[u8]) {
    if let Some(SampleForm::Binary | SampleForm::CompactBinary | SampleForm::ExtendedBinary) =
        SampleForm::of(bytes)
    {
        read_and_use(bytes);
    }
}

/// GCC's AutoFDO format.
pub fn sample_gcc(bytes: &[u8]) {
    if SampleForm::of(bytes) == Some(SampleForm::Gcc) {
        read_and_use(bytes);
    }
}

/// Whatever is read, in any format, comes back from each format that is written, or is refused.
pub fn sample_round_trip(bytes: &[u8]) {
    let Ok(profile) = SampleProfile::parse(bytes, &limits()) else { return };
    let encodings = [NameEncoding::Strings, NameEncoding::Md5, NameEncoding::VariableMd5];
    for form in [SampleForm::Text, SampleForm::Binary, SampleForm::ExtendedBinary] {
        let storage = Storage {
            form,
            names: encodings[bytes.len() % 3],
            is_compressed: bytes.len().is_multiple_of(7),
            is_split: bytes.len().is_multiple_of(4),
            is_partial: false,
            has_vtables: bytes.len().is_multiple_of(5),
        };
        assert_comes_back(profile.clone(), storage);
    }
}

/// A profile that is read goes through all that `merge` and `overlap` can do to one.
fn read_and_use(bytes: &[u8]) {
    let Ok((profile, _)) = sample::verify(bytes, &limits()) else { return };
    let (mut changed, warnings) = (profile.clone(), &mut AddWarnings::default());
    changed.scale(NonZeroU64::new(3).unwrap(), warnings);
    changed.truncate_discriminators(8, warnings);
    let mut sum = SampleSum::default();
    sum.add(&mut changed, warnings).unwrap();
    sum.add(&mut profile.clone(), warnings).unwrap();
    let mut sum = sum.finish(warnings);
    SampleOverlap::of(&profile, &sum);
    if sum.traits.is_context_sensitive {
        let cold = ColdContexts { threshold: 100, merge_by_callers: Some(1), trim: true };
        sum.reduce_cold_contexts(&cold, warnings);
    }
    let is_nested = sum.traits.is_context_sensitive && bytes.len().is_multiple_of(2);
    if !is_nested || sum.nest(bytes.len().is_multiple_of(4), warnings).is_err() {
        sum.flatten(warnings);
    }
    assert_comes_back(sum, Storage::default());
}

fn assert_comes_back(mut profile: SampleProfile, storage: Storage) {
    profile.storage = storage;
    let mut written = Vec::new();
    if let Err(error) = profile.write(&mut written) {
        return assert_eq!(error.kind(), ErrorKind::Incompatible, "{error}");
    }
    if written.is_empty() {
        return assert!(profile.functions().is_empty());
    }
    let (read, faults) = sample::verify(&written, &Default::default()).unwrap();
    assert_eq!(read.functions().len(), profile.functions().len());
    assert!(storage.form != SampleForm::ExtendedBinary || read.symbols == profile.symbols);
    let mut is_whole = true;
    for function in profile.functions() {
        let mut stored = function.clone();
        keep_what_is_stored(&mut stored.samples, &profile);
        assert_eq!(read.find(&function.context), Some(&stored), "{storage:?}");
        is_whole &= stored == *function;
    }
    assert!(is_whole || !profile.storage_losses().is_empty(), "a loss is not reported");
    // The summary depends on attributes, which not every file stores.
    assert!(faults.is_empty() || !is_whole, "{faults:?}");
}

fn keep_what_is_stored(samples: &mut Samples, profile: &SampleProfile) {
    let (form, traits) = (profile.storage.form, profile.traits);
    if form == SampleForm::Binary {
        (samples.vtables, samples.attributes) = Default::default();
    }
    for inlinee in &mut samples.inlinees {
        if form == SampleForm::ExtendedBinary && traits.is_context_sensitive {
            inlinee.samples.walk_mut(&mut |samples| {
                (samples.checksum, samples.attributes) = Default::default();
            });
        }
        keep_what_is_stored(&mut inlinee.samples, profile);
    }
}
