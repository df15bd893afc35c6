//! What the library tells about a profile, and about a file that is none.

use std::num::NonZeroU64;

use pgokit::{
    ErrorKind, Form, Instrumentation, Limits, LlvmRelease, Merger, NameTable, Profile,
    ProfileBuilder, WriteOptions,
};

use crate::common::{corpus, testdata};
use crate::{raw_corpus, read, version_of, word, written};

fn parse(relative: &str) -> Profile {
    Profile::parse(&read(&testdata(relative))).unwrap()
}

#[test]
fn the_summary_is_the_one_that_llvm_stored() {
    for path in corpus("profdata") {
        let file = read(&path);
        let summary = Profile::parse(&file).unwrap().summary();
        let later_offsets = [8, 9, 10, 12].iter().filter(|&&it| it <= version_of(&file)).count();
        let stored = |index: usize| word(&file, 5 + later_offsets + index);
        let cutoffs = (0..stored(1) as usize).map(|at| [8, 9, 10].map(|it| stored(it + 3 * at)));
        let cutoffs = Vec::from_iter(cutoffs);
        let min_count = |share| cutoffs.iter().find(|cutoff| cutoff[0] == share).unwrap()[1];
        assert_eq!(summary.hot_threshold(), min_count(990_000), "{path}");
        assert_eq!(summary.cold_threshold(), min_count(999_999), "{path}");
        // LLVM stores no figures for a front-end function whose hash happens to have bit 60.
        if word(&file, 1) >> 56 & 1 == 1 {
            let ours = [
                summary.records(),
                summary.counters(),
                summary.max_first_count(),
                summary.max_count(),
                summary.max_internal_count(),
                summary.total_count(),
            ];
            assert_eq!(ours, [2, 3, 4, 5, 6, 7].map(stored), "{path}");
            let ours = summary.cutoffs().iter();
            let ours = Vec::from_iter(
                ours.map(|it| [it.parts_per_million(), it.min_count(), it.counters()]),
            );
            assert!(cutoffs.iter().all(|cutoff| ours.contains(cutoff)), "{path}");
        }
    }
}

#[test]
fn adding_a_parsed_profile_equals_adding_its_file() {
    let thrice = NonZeroU64::new(3).unwrap();
    let files = raw_corpus().chain(corpus("profdata")).filter(|path| path.contains("llvm-22"));
    for path in files {
        let (file, mut by_file, mut by_profile) = (read(&path), Merger::new(), Merger::new());
        for weight in [NonZeroU64::MIN, thrice] {
            by_file.add(&file, weight).unwrap();
            by_profile.add_profile(&Profile::parse(&file).unwrap(), weight).unwrap();
        }
        let [by_file, by_profile] =
            [by_file, by_profile].map(|it| written(&it.finish().0, &WriteOptions::indexed()));
        assert!(by_file == by_profile, "{path}");
    }
}

#[test]
fn a_merge_has_the_origins_and_build_ids_of_its_inputs() {
    let mut merger = Merger::new();
    for input in ["llvm-16/ir.profraw", "llvm-22/ir.profdata", "llvm-22/ir.proftext"] {
        merger.add_profile(&parse(input), NonZeroU64::MIN).unwrap();
    }
    let (sum, _) = merger.finish();
    let origins = Vec::from_iter(sum.origins().map(|origin| (origin.form(), origin.version())));
    assert_eq!(origins, [(Form::Raw, Some(8)), (Form::Indexed, Some(13)), (Form::Text, None)]);
    assert_eq!(Vec::from_iter(sum.build_ids().map(<[u8]>::len)), [20, 20]);
    assert_eq!(ProfileBuilder::new(Instrumentation::Ir).finish().0.origins().count(), 0);
}

#[test]
fn a_name_prints_as_it_is_stored() {
    let table = NameTable::decode(b"\x07\x00_Z1f\x01a\xff").unwrap();
    assert_eq!(Vec::from_iter(table.iter().map(|name| name.to_string())), ["_Z1f", "a\u{fffd}"]);
}

#[test]
fn a_log_is_not_a_truncated_profile() {
    let kind = |text: &str| Profile::parse(text.as_bytes()).unwrap_err().kind();
    for log in ["done", "all tests passed\n", "exit status\n0\n", "# run 1\nok\n", "a\nb\nc\n"] {
        assert_eq!(kind(log), ErrorKind::Malformed, "{log}");
    }
    for cut in [":ir\nmain\n", "main\n# Func Hash:\n", "main\n7\n2\n10\n"] {
        assert_eq!(kind(cut), ErrorKind::Truncated, "{cut}");
    }
}

#[test]
fn errors_and_warnings_advise_no_flags() {
    let mut said = Vec::new();
    let mut note = |outcome: Result<Vec<pgokit::Warning>, pgokit::Error>| match outcome {
        Ok(warnings) => said.extend(warnings.iter().map(ToString::to_string)),
        Err(error) => said.push(format!("{error}; {}", error.remedy().unwrap_or_default())),
    };
    let parse_with = |file: &[u8], limits| Profile::parse_with(file, limits).map(|it| it.1);
    let (usual, tight) = (Limits::default(), Limits::default().max_inflated_bytes(1));
    let for_14 = WriteOptions::for_llvm(LlvmRelease::new(14).unwrap());
    let paths = ["profraw", "profdata", "proftext"].map(corpus).concat();
    for file in paths.iter().filter(|path| path.contains("llvm-22")).map(|path| read(path)) {
        note(parse_with(&file, &tight));
        for at in (0..file.len()).step_by(file.len() / 6) {
            let mut damaged = file.clone();
            damaged[at..].iter_mut().take(8).for_each(|byte| *byte = 0x7f);
            note(parse_with(&damaged, &usual));
            note(parse_with(&file[..at], &usual));
        }
        let profile = Profile::parse(&file).unwrap_or_else(|error| {
            note(Err(error));
            Profile::default()
        });
        for options in [WriteOptions::indexed(), WriteOptions::text(), for_14.clone()] {
            note(profile.write(Vec::new(), &options));
        }
    }
    let mut builder = ProfileBuilder::new(Instrumentation::Ir);
    builder.add_function(b"#", 1.into(), &[1]).unwrap();
    note(builder.finish().0.write(Vec::new(), &WriteOptions::text()));
    assert!(said.len() > 500, "only {} messages", said.len());
    said.retain(|message| message.contains("--") || message.contains("`pgokit "));
    assert_eq!(said, [""; 0]);
}
