use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;

use super::functions::MAX_CALLERS;
use super::samples::{Attributes, Inlinee, Line, MAX_DEPTH};
use super::*;
use crate::base::error::ErrorKind;
use crate::testing::seeded;

const BINARY_FIXTURES: [&str; 10] = [
    "lines.binary",
    "lines.extbinary",
    "lines.md5",
    "lines.compressed",
    "lines.split",
    "lines.compact",
    "contexts.extbinary",
    "nested.extbinary",
    "vtables.extbinary",
    "small.gcov",
];
const TEXT_FIXTURES: [&str; 3] = ["lines.txt", "contexts.txt", "vtables.txt"];
const NAMES: [&str; 6] = ["main", "_Z1fv", "a::b<int, c>", "-[A b:]", "x.__uniq.1", "été"];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/testdata/sample/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn parse(bytes: impl AsRef<[u8]>) -> Result<SampleProfile> {
    SampleProfile::parse(bytes.as_ref(), &Limits::default())
}

fn encode(profile: &SampleProfile, storage: Storage) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    SampleProfile { storage, ..profile.clone() }.write(&mut bytes).map(|()| bytes)
}

fn storage(form: SampleForm) -> Storage {
    Storage { form, ..Storage::default() }
}

fn text(profile: &SampleProfile) -> String {
    String::from_utf8(encode(profile, storage(SampleForm::Text)).unwrap()).unwrap()
}

#[track_caller]
fn assert_same_functions(a: &SampleProfile, b: &SampleProfile) {
    assert_eq!(a.functions().len(), b.functions().len());
    a.functions().iter().for_each(|function| assert_eq!(Some(function), b.find(&function.context)));
}

fn sum(profiles: &[&SampleProfile]) -> (SampleProfile, AddWarnings) {
    let (mut sum, mut warnings) = (SampleSum::default(), AddWarnings::default());
    profiles.iter().for_each(|&profile| sum.add(&mut profile.clone(), &mut warnings).unwrap());
    (sum.finish(&mut warnings), warnings)
}

fn name() -> impl Strategy<Value = Guid> {
    prop::sample::select(&NAMES[..]).prop_map(|name| Guid::of(name.as_bytes()))
}

fn location() -> impl Strategy<Value = Location> {
    (prop_oneof![0..3u32, Just(Location::MAX_LINE)], prop_oneof![0..2u32, Just(u32::MAX)])
        .prop_map(|(line, discriminator)| Location { line, discriminator })
}

fn samples(depth: usize) -> BoxedStrategy<Samples> {
    let count = || prop_oneof![8 => 0..300u64, 1 => any::<u64>()];
    let lines = vec((location(), count(), vec((name(), count()), 0..3)), 0..4);
    let target = (location(), name(), count());
    let vtables = vec(target.prop_map(|(at, name, count)| Target { at, name, count }), 0..2);
    let inlinees = match depth {
        0 => Just(Vec::new()).boxed(),
        _ => vec((location(), name(), samples(depth - 1)), 0..3).boxed(),
    };
    (count(), 1..3u64, 0..8u32, lines, vtables, inlinees)
        .prop_map(|(total, checksum, attributes, lines, vtables, inlinees)| {
            let (checksum, attributes) = (Checksum(checksum), Attributes(attributes));
            let mut all = Samples { total, checksum, attributes, vtables, ..Samples::default() };
            for (at, count, calls) in lines {
                all.lines.push(Line { at, count });
                all.calls.extend(calls.into_iter().map(|(name, count)| Target { at, name, count }));
            }
            let inlinee = |(at, name, samples)| Inlinee { at, name, samples };
            all.inlinees.extend(inlinees.into_iter().map(inlinee));
            all.normalize(Versions::Joined, &mut AddWarnings::default());
            all
        })
        .boxed()
}

/// A probe-based profile, with either contexts or inlinees.
fn profile(has_contexts: bool) -> impl Strategy<Value = SampleProfile> {
    let frame = (name(), location()).prop_map(|(name, at)| Frame { name, at });
    let (callers, depth) = if has_contexts { (3, 0) } else { (1, 2) };
    let function = (vec(frame, 0..callers), name(), 0..999u64, samples(depth)).prop_map(
        |(callers, name, head, samples)| Function {
            context: Context { callers: callers.into(), name },
            samples: Samples { head, ..samples },
        },
    );
    vec(function, 1..6).prop_map(move |functions| {
        let mut profile = SampleProfile::default();
        profile.names.enter_each(&NAMES.map(str::as_bytes)).unwrap();
        profile.functions.extend(functions, &mut AddWarnings::default());
        profile.traits.is_context_sensitive = has_contexts;
        profile.traits.is_probe_based = true;
        profile.traits.is_preinlined = true;
        profile
    })
}

fn extended_form() -> impl Strategy<Value = Storage> {
    let names = [NameEncoding::Strings, NameEncoding::Md5, NameEncoding::VariableMd5];
    (prop::sample::select(names.to_vec()), any::<[bool; 3]>()).prop_map(
        |(names, [is_compressed, is_split, is_partial])| Storage {
            form: SampleForm::ExtendedBinary,
            names,
            is_compressed,
            is_split,
            is_partial,
            has_vtables: true,
        },
    )
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn extended_binary_and_text_keep_everything(
        profile in any::<bool>().prop_flat_map(profile),
        mut extended in extended_form(),
    ) {
        extended.is_split &= !profile.traits.is_context_sensitive;
        let (read, faults) = verify(&encode(&profile, extended)?, &Limits::default())?;
        assert_same_functions(&read, &profile);
        prop_assert_eq!(read.storage, extended);
        prop_assert_eq!(Traits { has_unique_suffixes: false, ..read.traits }, profile.traits);
        prop_assert!(faults.is_empty(), "{faults:?}");
        // `read` may have only GUIDs, which the text has to carry too.
        assert_same_functions(&parse(text(&read))?, &profile);
    }

    #[test]
    fn binary_keeps_lines_calls_and_inlinees(mut profile in profile(false)) {
        profile.traits = Traits::default();
        let read = parse(encode(&profile, storage(SampleForm::Binary))?)?;
        for samples in profile.functions.samples_mut() {
            samples.walk_mut(&mut |samples| {
                (samples.checksum, samples.attributes, samples.vtables) = Default::default();
            });
        }
        prop_assert_eq!(text(&read), text(&profile));
    }

    #[test]
    fn a_sum_does_not_depend_on_the_order_of_its_inputs(
        mut inputs in any::<bool>().prop_flat_map(|has_contexts| vec(profile(has_contexts), 4)),
    ) {
        for samples in inputs[3].functions.samples_mut() {
            samples.walk_mut(&mut |samples| samples.checksum = Checksum::NONE);
        }
        let [first, others @ ..] = [[0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 0, 2]].map(|order| {
            let (mut sum, mut warnings) = sum(&order.map(|index| &inputs[index]));
            let nested = text(&sum);
            sum.flatten(&mut warnings);
            (nested, text(&sum), sum.some_names(&warnings.mismatched))
        });
        others.iter().for_each(|other| assert_eq!(*other, first));
    }

    #[test]
    fn adding_in_place_equals_appending_and_sorting(mut a in profile(false), mut b in profile(false)) {
        // Only a sum of inputs joins attributes.
        for samples in a.functions.samples_mut().chain(b.functions.samples_mut()) {
            samples.walk_mut(&mut |samples| samples.attributes = Attributes::default());
        }
        let (fast, fast_losses) = sum(&[&a, &b]);
        let (mut plain, mut plain_losses) = (a, AddWarnings::default());
        plain.functions.extend(b.functions().to_vec(), &mut plain_losses);
        prop_assert_eq!(fast.functions(), plain.functions());
        prop_assert_eq!(fast_losses.saturated, plain_losses.saturated);
        prop_assert_eq!(fast_losses.mismatched.len(), plain_losses.mismatched.len());
    }

    #[test]
    fn a_name_survives_the_text_format_or_is_refused(
        names in vec("([ :@#!\\[\\]1a.\n\r]|vtables ){0,5}", 24),
        fixture_name in prop::sample::select(&TEXT_FIXTURES[..]),
    ) {
        let original = parse(fixture(fixture_name))?;
        for (index, new) in names.iter().enumerate() {
            let mut profile = original.clone();
            let old = original.names()[index % original.names().len()].guid;
            profile.rename(|name| (name.guid == old).then(|| new.clone().into()))?;
            match encode(&profile, storage(SampleForm::Text)) {
                Ok(bytes) => assert_same_functions(&parse(bytes)?, &profile),
                Err(error) => prop_assert_eq!(error.kind(), ErrorKind::Incompatible),
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn changed_bytes_give_an_error_or_a_usable_profile(
        name in prop::sample::select([&BINARY_FIXTURES[..], &TEXT_FIXTURES].concat()),
        changes in vec((any::<prop::sample::Index>(), prop_oneof![any::<u8>(), 0..4u8]), 1..3),
    ) {
        let mut bytes = fixture(name);
        for (index, byte) in changes {
            *index.get_mut(&mut bytes) = byte;
        }
        if let Ok((mut profile, _)) = verify(&bytes, &Limits::default()) {
            if let Ok(again) = encode(&profile, profile.storage) {
                prop_assert_eq!(parse(again)?.functions().len(), profile.functions().len());
            }
            profile.nest(true, &mut AddWarnings::default())?;
            profile.flatten(&mut AddWarnings::default());
        }
    }
}

#[test]
fn a_cut_binary_file_is_an_error_that_says_where() {
    for name in BINARY_FIXTURES {
        let bytes = fixture(name);
        let whole = parse(&bytes).unwrap();
        for length in 1..bytes.len() {
            match parse(&bytes[..length]) {
                Err(error) => assert!(error.offset().is_some(), "{name}: {error}"),
                // Only its offset table, which is not used, follows the functions.
                Ok(cut) if name == "lines.compact" => assert_same_functions(&cut, &whole),
                Ok(_) => panic!("{name} was accepted with {length} bytes"),
            }
        }
    }
}

#[test]
fn cut_text_is_an_error_or_has_no_more_samples() {
    for name in TEXT_FIXTURES {
        let bytes = fixture(name);
        let total = parse(&bytes).unwrap().summary().total_count;
        for cut in (0..bytes.len()).filter_map(|length| parse(&bytes[..length]).ok()) {
            assert!(cut.summary().total_count <= total);
        }
    }
}

#[test]
fn llvms_files_verify_and_are_written_back_unchanged() {
    for name in BINARY_FIXTURES {
        let (profile, faults) = verify(&fixture(name), &Limits::default()).unwrap();
        assert!(faults.is_empty(), "{name}: {faults:?}");
        if name.starts_with("lines") {
            assert_same_functions(&profile, &parse(fixture("lines.txt")).unwrap());
        }
    }
    for name in ["lines.binary", "lines.extbinary", "lines.split", "vtables.extbinary"] {
        let profile = parse(fixture(name)).unwrap();
        assert_eq!(encode(&profile, profile.storage).unwrap(), fixture(name), "{name}");
    }
}

#[test]
fn verify_finds_a_stale_summary_and_a_wrong_offset() {
    for (section, fault) in
        [("ProfileSummarySection", "summary"), ("FuncOffsetTableSection", "offset table")]
    {
        let mut bytes = fixture("lines.extbinary");
        let section = sections(&bytes).unwrap().into_iter().find(|s| s.name() == section).unwrap();
        bytes[section.offset + section.size - 1] ^= 1;
        let (_, faults) = verify(&bytes, &Limits::default()).unwrap();
        assert!(faults[0].to_string().contains(fault), "{faults:?}");
    }
}

#[test]
fn an_unknown_section_is_skipped_and_an_unknown_flag_is_not() {
    const SYMBOLS_ENTRY: usize = 18 + 5 * 32;
    let mut bytes = fixture("lines.extbinary");
    bytes[SYMBOLS_ENTRY + 15] = 0x40;
    assert_eq!(parse(&bytes).unwrap_err().kind(), ErrorKind::Unsupported);
    bytes[SYMBOLS_ENTRY] = 99;
    let profile = parse(&bytes).unwrap();
    assert_eq!((profile.functions().len(), profile.symbols.is_empty()), (4, true));
}

#[test]
fn depth_is_limited_in_every_format() {
    let nested = |depth| {
        let lines = (1..=depth).map(|indent| format!("{}1: f:1\n", " ".repeat(indent)));
        format!("f:1:1\n{}", String::from_iter(lines))
    };
    let context = |depth| format!("[{}f]:1:1\n", "f:1 @ ".repeat(depth));
    let gcc = |depth| {
        let start = [0, 0xaa00_0000, 0, 1, 1, b'f'.into(), 0xac00_0000, 0, 1, 0, 0];
        let words = [&start[..], &[0, 0, 1, 0].repeat(depth), &[0; 3]].concat();
        [b"adcg*704".to_vec(), words.into_iter().flat_map(u32::to_le_bytes).collect()].concat()
    };
    let assert_too_deep = |bytes: Vec<u8>| {
        assert_eq!(parse(bytes).unwrap_err().kind(), ErrorKind::LimitExceeded);
    };
    assert_too_deep(nested(MAX_DEPTH + 1).into());
    assert_too_deep(context(MAX_CALLERS + 1).into());
    assert_too_deep(gcc(MAX_DEPTH + 1));
    for deepest in [nested(MAX_DEPTH).into(), context(MAX_CALLERS).into(), gcc(MAX_DEPTH)] {
        let profile = parse(deepest).unwrap();
        assert_eq!(
            text(&parse(encode(&profile, Storage::default()).unwrap()).unwrap()),
            text(&profile)
        );

        let mut deeper = profile.clone();
        let Function { mut context, mut samples } = deeper.functions.take().remove(0);
        let (at, name) = (Location::default(), context.name);
        match profile.traits.is_context_sensitive {
            true => context.callers = vec![Frame { name, at }; MAX_CALLERS + 1].into(),
            false => samples.inlinees = vec![Inlinee { at, name, samples: samples.clone() }],
        }
        deeper.functions.extend([Function { context, samples }], &mut AddWarnings::default());
        assert_too_deep(encode(&deeper, Storage::default()).unwrap());
    }
}

#[test]
fn instrumentation_profiles_are_not_sample_profiles() {
    assert!(
        BINARY_FIXTURES
            .iter()
            .chain(&TEXT_FIXTURES)
            .all(|name| SampleForm::of(&fixture(name)).is_some())
    );
    for name in ["ir.proftext", "fe.proftext", "ir.profraw", "ir.profdata"] {
        assert!(SampleForm::of(&fixture(&format!("../llvm-22/{name}"))).is_none(), "{name}");
    }
    assert!(SampleForm::of(b"a.c:1:2\n# Func Hash:\n0x1f\n1\n5\n").is_none());
    assert!(SampleForm::of(b"").is_none());
}

#[test]
fn renaming_follows_every_mention_and_merges() {
    let mut profile =
        parse("[a:1 @ b]:5:1\n 1: 5 a:2 b:3\n 2: a:1\n 2: b:2\n[b:1 @ a]:7:2\n 1: 7\n").unwrap();
    profile.symbols = SymbolList::new([&b"a"[..], b"b", b"c"]).unwrap();
    let warnings =
        profile.rename(|name| (name.guid == Guid::of(b"a")).then(|| b"b".into())).unwrap();
    assert_eq!(warnings, AddWarnings::default());
    assert_eq!(text(&profile), "[b:1 @ b]:12:3\n 1: 12 b:5\n 2: b:3\n");
    assert_eq!(Vec::from_iter(profile.symbols.iter()), [b"b", b"c"]);
}

#[test]
fn renaming_gives_an_md5_profile_its_names_back() {
    let (named, mut hashed) =
        (parse(fixture("lines.txt")).unwrap(), parse(fixture("lines.md5")).unwrap());
    assert!(hashed.names().iter().all(|name| name.bytes.is_none()));
    hashed.rename(|name| named.name(name.guid).bytes.map(Vec::from)).unwrap();
    assert_eq!(text(&hashed), text(&named));
}

#[test]
fn text_never_starts_with_a_binary_magic_number() {
    let mut profile = parse("main:1:1\n").unwrap();
    let magic = encode(&profile, storage(SampleForm::Binary)).unwrap()[..9].to_vec();
    profile.rename(|_| Some(magic.clone())).unwrap();
    assert_eq!(
        encode(&profile, storage(SampleForm::Text)).unwrap_err().kind(),
        ErrorKind::Incompatible
    );
}
