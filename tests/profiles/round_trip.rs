//! What is written in any form reads back the same.

use std::collections::BTreeMap;

use fastrand::Rng;
use pgokit::{
    ErrorKind, Guid, IndexedVersion, Instrumentation, Mode, Profile, ProfileBuilder, ValueCount,
    ValueKind, WriteOptions,
};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use crate::common::seeded;
use crate::programs::{IR, Program, guid};
use crate::written;

pub const KINDS: [ValueKind; 3] = [ValueKind::CallTarget, ValueKind::MemorySize, ValueKind::Vtable];

type Sites = Vec<Vec<(u64, u64)>>;
pub type Functions = BTreeMap<(Vec<u8>, u64), (Vec<u64>, Vec<u8>, [Sites; 3])>;

pub fn functions_of(profile: &Profile) -> Functions {
    let entries =
        |site: &[ValueCount]| site.iter().map(|entry| (entry.value(), entry.count())).collect();
    let function = |record: pgokit::Record| {
        let sites = KINDS.map(|kind| record.value_sites(kind).map(entries).collect());
        let key = (record.name().bytes().to_vec(), record.function_hash().into());
        (key, (record.counters().to_vec(), record.bitmap().to_vec(), sites))
    };
    profile.records().map(function).collect()
}

/// Call and vtable values are replaced by GUIDs that the text form can name.
fn build(functions: &Functions) -> Profile {
    let mut builder = ProfileBuilder::new(Instrumentation::Ir);
    builder.set_mode(Mode::ContextSensitive).unwrap();
    let vtable = builder.add_vtable(b"_ZTV1A").unwrap();
    for ((name, hash), (counters, bitmap, sites)) in functions {
        builder.add_function(name, (*hash).into(), counters).unwrap();
        builder.set_bitmap(bitmap).unwrap();
        for ((kind, target), sites) in
            KINDS.into_iter().zip([Some(Guid::of(name)), None, Some(vtable)]).zip(sites)
        {
            let value = |value: u64| target.map_or(value, |guid| u64::from(guid) * (value % 2));
            for site in sites {
                let entries: Vec<_> =
                    site.iter().map(|&(v, count)| ValueCount::new(value(v), count)).collect();
                builder.add_value_site(kind, &entries).unwrap();
            }
        }
    }
    builder.finish().0
}

pub fn any_functions() -> impl Strategy<Value = Functions> {
    let name = prop_oneof![
        r"[$:]?[0-9]{1,3}|\$s4main|:ir|[a-zé計/.;:,]{1,12}( [a-z]+)?".prop_map(String::into_bytes),
        vec(0x80..0xe0u8, 1..10),
    ];
    let sites = || vec(vec(any::<(u64, u64)>(), 0..4), 0..3);
    let bitmap = prop_oneof![vec(any::<u8>(), 0..3), vec(any::<u8>(), 255..258)];
    btree_map(
        (name, prop_oneof![0..3u64, any::<u64>()]),
        (vec(any::<u64>(), 1..5), bitmap, [sites(), sites(), sites()]),
        0..12,
    )
}

proptest! {
    #![proptest_config(seeded(48))]
    #[test]
    fn text_and_every_indexed_version(functions in any_functions()) {
        let profile = build(&functions);
        let read_back = |options: WriteOptions| {
            functions_of(&Profile::parse(&written(&profile, &options.vtable_names(true).lossy(true))).unwrap())
        };
        let mut expected = functions_of(&profile);
        prop_assert!(expected.keys().eq(functions.keys()));
        prop_assert_eq!(&read_back(WriteOptions::text()), &expected);
        for version in (5..=14).rev() {
            for (_, bitmap, sites) in expected.values_mut() {
                bitmap.retain(|_| version >= 11);
                sites[2].retain(|_| version >= 12);
            }
            prop_assert_eq!(&read_back(WriteOptions::indexed_version(IndexedVersion::new(version).unwrap())), &expected);
        }
    }
}

#[test]
fn raw_files_of_every_version_width_and_byte_order() {
    let rng = &mut Rng::with_seed(1);
    for version in [4, 5, 7, 8, 9, 10, 11].repeat(40) {
        let mut program = Program::random(rng, version, IR);
        (0..).zip(&mut program.functions).for_each(|(hash, function)| function.hash = hash);
        let counts = program.random_counts(rng, 1000);
        let target = |number: u64| {
            let function =
                program.functions.get(number as usize).filter(|function| function.is_address_taken);
            function.map_or(0, |function| guid(&function.name))
        };
        let mut expected = Functions::new();
        for (function, counts) in program.functions.iter().zip(counts.clone()) {
            let [mut calls, mut sizes] = counts.sites;
            calls.iter_mut().flatten().for_each(|entry| entry.0 = target(entry.0));
            for site in &mut calls {
                // Two records of one name are one target.
                let repeats =
                    |at: usize| site[at].0 != 0 && site[..at].iter().any(|it| it.0 == site[at].0);
                if (0..site.len()).any(repeats) {
                    site.sort_by_key(|entry| entry.0);
                }
                site.dedup_by(|later, first| {
                    let repeats = later.0 == first.0 && first.0 != 0;
                    first.1 += later.1 * u64::from(repeats);
                    repeats
                });
            }
            calls.iter_mut().chain(&mut sizes).for_each(|site| site.sort_by_key(|entry| !entry.1));
            expected.insert(
                (function.name.clone().into(), function.hash),
                (counts.counters, counts.bitmap, [calls, sizes, vec![]]),
            );
        }
        let profile = Profile::parse(&program.raw(&counts, 0x40_0000, 16)).unwrap();
        assert_eq!(functions_of(&profile), expected, "{program:?}");
    }
}

#[test]
fn names_that_text_cannot_hold_are_refused() {
    let raw_magic = b"\x81rforpl\xff";
    for name in [&b"two\nlines"[..], b" indented", b"#comment", raw_magic] {
        let mut builder = ProfileBuilder::new(Instrumentation::FrontEnd);
        builder.add_function(name, 1.into(), &[1]).unwrap();
        let (profile, mut out) = (builder.finish().0, Vec::new());
        assert_eq!(
            profile.write(&mut out, &WriteOptions::text()).unwrap_err().kind(),
            ErrorKind::Incompatible
        );
        assert!(out.is_empty());
        let indexed = Profile::parse(&written(&profile, &WriteOptions::indexed())).unwrap();
        assert_eq!(functions_of(&indexed), functions_of(&profile));
    }
}

#[test]
fn odd_names_may_come_first_in_a_text_file() {
    for name in ["計算", "42", "$1", ":ir"] {
        let mut builder = ProfileBuilder::new(Instrumentation::FrontEnd);
        builder.add_function(name.as_bytes(), 1.into(), &[1]).unwrap();
        let profile = Profile::parse(&written(&builder.finish().0, &WriteOptions::text())).unwrap();
        assert_eq!(profile.lookup(Guid::of(name.as_bytes())).count(), 1, "{name}");
    }
}
