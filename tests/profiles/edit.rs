//! Copying, filtering and building profiles through the library.

use std::num::NonZeroU64;

use pgokit::{
    ErrorKind, Guid, IndexedVersion, Instrumentation, Merger, Mode, Profile, ProfileBuilder,
    Record, ValueCount, ValueKind, WriteOptions,
};
use proptest::prelude::*;

use crate::common::{PROFDATA, Scratch, corpus, seeded};
use crate::round_trip::{Functions, KINDS, any_functions, functions_of};
use crate::{raw_corpus, read, version_of, written};

const MODES: [Mode; 6] = [
    Mode::ContextSensitive,
    Mode::EntryFirst,
    Mode::LoopEntries,
    Mode::SingleByte,
    Mode::FunctionEntry,
    Mode::Temporal,
];
const BIT_60: u64 = 1 << 60;

/// The front end and IR, each with every set of modes that it can have.
fn kinds() -> Vec<(Instrumentation, Vec<Mode>)> {
    let sets = (0..1 << MODES.len()).map(|set: u32| {
        Vec::from_iter((0..).zip(MODES).filter(|(at, _)| set >> at & 1 == 1).map(|(_, mode)| mode))
    });
    let is_possible = |modes: &Vec<Mode>| {
        let [_, entry_first, loop_entries, single_byte, function_entry, _] =
            MODES.map(|mode| modes.contains(&mode));
        !function_entry || single_byte && !entry_first && !loop_entries
    };
    let front_end = [vec![], vec![Mode::SingleByte]].map(|it| (Instrumentation::FrontEnd, it));
    sets.filter(is_possible).map(|modes| (Instrumentation::Ir, modes)).chain(front_end).collect()
}

fn modes_of(profile: &Profile) -> Vec<Mode> {
    MODES.into_iter().filter(|&mode| profile.has_mode(mode)).collect()
}

/// Leaves out the functions that the builder refuses.
fn build(
    (instrumentation, modes): &(Instrumentation, Vec<Mode>),
    functions: &Functions,
) -> Profile {
    let mut builder = ProfileBuilder::new(*instrumentation);
    modes.iter().for_each(|&mode| builder.set_mode(mode).unwrap());
    builder.add_vtable(b"_ZTV1A").unwrap();
    let hides_bit_60 =
        *instrumentation == Instrumentation::Ir && !modes.contains(&Mode::ContextSensitive);
    for ((name, hash), (counters, bitmap, sites)) in functions {
        let is_taken = builder.add_function(name, (*hash).into(), counters).is_ok();
        assert_eq!(is_taken, !hides_bit_60 || hash & BIT_60 == 0);
        assert_eq!(builder.set_bitmap(bitmap).is_ok(), is_taken);
        for (kind, sites) in KINDS.into_iter().zip(sites).filter(|_| is_taken) {
            for site in sites {
                // Few values, so that they repeat.
                let entries = site.iter().map(|&(value, count)| ValueCount::new(value % 3, count));
                builder.add_value_site(kind, &Vec::from_iter(entries)).unwrap();
            }
        }
    }
    builder.finish().0
}

fn copy(source: &Profile, keep: impl FnMut(&Record<'_>) -> bool) -> Profile {
    let mut builder = ProfileBuilder::like(source);
    source.records().filter(keep).for_each(|record| builder.add_record(record).unwrap());
    builder.finish().0
}

fn in_version(version: u32) -> WriteOptions {
    WriteOptions::indexed_version(IndexedVersion::new(version).unwrap()).lossy(true)
}

#[test]
fn a_copy_of_each_real_profile_is_written_to_the_same_bytes() {
    for path in raw_corpus().chain(corpus("profdata")).chain(corpus("proftext")) {
        let source = Profile::parse(&read(&path)).unwrap();
        let whole = copy(&source, |_| true);
        for options in [WriteOptions::indexed(), WriteOptions::text().lossy(true)] {
            assert!(written(&whole, &options) == written(&source, &options), "{path}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(3))]
    #[test]
    fn edits_in_every_mode_and_version(functions in any_functions(), choices in any::<u64>()) {
        let is_kept = |record: &Record<'_>| choices >> (u64::from(record.name().guid()) % 64) & 1 == 1;
        for kind in kinds() {
            let built = build(&kind, &functions);
            prop_assert_eq!((built.instrumentation(), &modes_of(&built)), (kind.0, &kind.1));
            for version in 5..=14 {
                let file = written(&built, &in_version(version));
                let source = Profile::parse(&file).unwrap();
                let by_default = |profile: &Profile| written(profile, &WriteOptions::indexed());
                prop_assert!(by_default(&copy(&source, |_| true)) == by_default(&source));

                let mut retained = source.clone();
                retained.retain(|record| is_kept(&record));
                let pruned = by_default(&retained);
                prop_assert!(by_default(&copy(&source, is_kept)) == pruned);
                prop_assert_eq!(&pruned[12..16], &file[12..16], "the modes");
                // A front-end profile gets the version that its hashes need.
                prop_assert!(version_of(&pruned) == version || kind.0 == Instrumentation::FrontEnd);
                let mut expected = functions_of(&source);
                expected.retain(|(name, _), _| is_kept(&source.lookup_name(name).next().unwrap()));
                prop_assert_eq!(functions_of(&Profile::parse(&pruned).unwrap()), expected);
                if version >= 12 {
                    prop_assert_eq!(functions_of(&source), functions_of(&built));
                    prop_assert_eq!((&modes_of(&source), source.vtables().len()), (&kind.1, 1));
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(4))]
    #[test]
    #[ignore = "needs llvm-profdata-22"]
    fn llvm_reads_back_what_the_builder_accepts(functions in any_functions()) {
        let scratch = Scratch::new();
        for kind in kinds() {
            let built = build(&kind, &functions);
            scratch.write("ours", written(&built, &WriteOptions::indexed()));
            let run = scratch.run(PROFDATA, &["merge", "--keep-vtable-symbols", "ours", "-o", "theirs"]);
            prop_assert_eq!(&run.stderr, "");
            let theirs = Profile::parse(&scratch.read("theirs")).unwrap();
            prop_assert_eq!(functions_of(&theirs), functions_of(&built));
            prop_assert_eq!((&modes_of(&theirs), theirs.vtables().len()), (&kind.1, 1));
        }
    }
}

#[test]
fn a_record_goes_only_to_a_builder_of_its_own_modes() {
    let one = Functions::from([((b"f".to_vec(), 1), (vec![5], vec![], Default::default()))]);
    let profiles = Vec::from_iter(kinds().iter().map(|kind| build(kind, &one)));
    for (at, source) in profiles.iter().enumerate() {
        for (other_at, other) in profiles.iter().enumerate() {
            let outcome = ProfileBuilder::like(other).add_record(source.records().next().unwrap());
            let expected = (at != other_at).then_some(ErrorKind::Incompatible);
            assert_eq!(outcome.err().map(|error| error.kind()), expected);
        }
    }
    let mut builder = ProfileBuilder::like(&profiles[0]);
    builder.add_record(profiles[0].records().next().unwrap()).unwrap();
    assert_eq!(builder.set_mode(Mode::EntryFirst).unwrap_err().kind(), ErrorKind::Incompatible);
}

#[test]
fn modes_that_no_compiler_has_are_refused() {
    assert!(ProfileBuilder::new(Instrumentation::FrontEnd).set_mode(Mode::EntryFirst).is_err());
    let mut builder = ProfileBuilder::new(Instrumentation::Ir);
    builder.set_mode(Mode::FunctionEntry).unwrap();
    assert!(builder.set_mode(Mode::LoopEntries).is_err());
    assert_eq!(modes_of(&builder.finish().0), [Mode::SingleByte, Mode::FunctionEntry]);
}

#[test]
fn names_that_mean_something_else_to_llvm_are_refused() {
    let mut builder = ProfileBuilder::new(Instrumentation::Ir);
    builder.add_function(b"f", 1.into(), &[1]).unwrap();
    for name in [&b""[..], b"\x01_label", b"a\x01b", b"** External Symbol **"] {
        let refusals =
            [builder.add_function(name, 1.into(), &[1]), builder.add_vtable(name).map(drop)];
        assert_eq!(refusals.map(|it| it.unwrap_err().kind()), [ErrorKind::InvalidInput; 2]);
        assert!(builder.add_value_site(ValueKind::MemorySize, &[]).is_err(), "it would go to f");
    }
    let profile = builder.finish().0;
    assert_eq!((profile.records().len(), profile.vtables().len()), (1, 0));
}

/// The one site of a function that is added once for each of `parts`, and the warnings.
fn site_of(kind: ValueKind, parts: &[&[(u64, u64)]]) -> (Vec<(u64, u64)>, Vec<String>) {
    let mut builder = ProfileBuilder::new(Instrumentation::Ir);
    for part in parts {
        builder.add_function(b"f", 1.into(), &[1]).unwrap();
        let entries = part.iter().map(|&(value, count)| ValueCount::new(value, count));
        builder.add_value_site(kind, &Vec::from_iter(entries)).unwrap();
    }
    let (profile, warnings) = builder.finish();
    let site = profile.records().flat_map(|record| record.value_sites(kind)).flatten();
    let site = site.map(|entry| (entry.value(), entry.count())).collect();
    (site, warnings.iter().map(ToString::to_string).collect())
}

#[test]
fn a_value_that_repeats_in_a_site_is_summed() {
    for kind in KINDS {
        assert_eq!(site_of(kind, &[&[(8, 3), (16, 4), (8, 3)]]), (vec![(8, 6), (16, 4)], vec![]));
        assert_eq!(site_of(kind, &[&[(8, 3), (8, 3)], &[(8, 1)]]).0, [(8, 7)]);
    }
    assert_eq!(site_of(ValueKind::MemorySize, &[&[(0, 3), (0, 2)]]).0, [(0, 5)]);
    assert_eq!(site_of(ValueKind::CallTarget, &[&[(0, 3), (0, 2)]]).0, [(0, 3), (0, 2)]);
}

#[test]
fn a_site_keeps_its_commonest_values_and_the_builder_says_so() {
    let values = Vec::from_iter((1..=1000).map(|value| (value, value)));
    let quarters = Vec::from_iter(values.chunks(250));
    for parts in [&[&values[..]][..], &quarters] {
        let (site, warnings) = site_of(ValueKind::MemorySize, parts);
        assert!(site.iter().eq(values.iter().rev().take(255)));
        assert!(matches!(&warnings[..], [only] if only.contains("745") && only.contains("`f`")));
    }
    assert_eq!(site_of(ValueKind::MemorySize, &[&values[..255], &values[..255]]).1, [""; 0]);
}

#[test]
fn the_vtables_that_a_builder_was_given_are_written() {
    let raw = Profile::parse(&read(&crate::common::testdata("llvm-22/ir.profraw"))).unwrap();
    for mut builder in [ProfileBuilder::new(Instrumentation::Ir), ProfileBuilder::like(&raw)] {
        let vtable = builder.add_vtable(b"_ZTV1A").unwrap();
        builder.add_function(b"f", 1.into(), &[1]).unwrap();
        builder.add_value_site(ValueKind::Vtable, &[ValueCount::new(vtable.into(), 1)]).unwrap();
        let profile = builder.finish().0;
        for options in [WriteOptions::indexed(), WriteOptions::text()] {
            let read_back = Profile::parse(&written(&profile, &options)).unwrap();
            assert_eq!(read_back.vtables().lookup(Guid::of(b"_ZTV1A")).count(), 1);
        }
    }
}

#[test]
fn a_call_target_without_a_record_keeps_its_name() {
    let source = Profile::parse(b":ir\nf\n1\n1\n5\n1\n0\n1\n1\nelsewhere:5\n").unwrap();
    let mut fresh = ProfileBuilder::new(Instrumentation::Ir);
    fresh.add_record(source.records().next().unwrap()).unwrap();
    let mut merger = Merger::new();
    merger.add_profile(&source, NonZeroU64::MIN).unwrap();
    for profile in [copy(&source, |_| true), fresh.finish().0, merger.finish().0] {
        let text = String::from_utf8(written(&profile, &WriteOptions::text())).unwrap();
        assert!(text.contains("\nelsewhere:5\n"), "{text}");
    }
}
