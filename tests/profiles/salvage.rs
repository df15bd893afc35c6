//! `merge --salvage` keeps what can be trusted, and only that.

use pgokit::{Profile, ValueKind};

use crate::common::{Scratch, testdata};
use crate::damage::sections;
use crate::read;

fn counters(bytes: &[u8]) -> Vec<(Vec<u8>, Vec<u64>, usize)> {
    let profile = Profile::parse(bytes).unwrap();
    let entry = |record: pgokit::Record| {
        (
            record.name().bytes().to_vec(),
            record.counters().to_vec(),
            record.value_sites(ValueKind::CallTarget).len(),
        )
    };
    profile.records().map(entry).collect()
}

#[test]
fn a_cut_in_the_value_data_keeps_the_counters() {
    let (scratch, whole) = (Scratch::new(), read(&testdata("llvm-22/ir.profraw")));
    scratch.write("cut", &whole[..whole.len() - 8]);
    scratch
        .pgokit(&["merge", "--salvage", "cut", "-o", "out"])
        .warns(&["cut: byte", "kept 15 records, 1 without their value profiles; dropped 0"]);
    assert_eq!(counters(&scratch.read("out")), counters(&whole));
}

#[test]
fn a_cut_in_the_names_borrows_them_from_a_sibling_in_any_order() {
    let (scratch, sibling) = (Scratch::new(), testdata("llvm-22/ir.profraw"));
    let whole = testdata("llvm-22/ir-second-run.profraw");
    let [_, names, values] = sections(&read(&whole));
    scratch.write("cut", &read(&whole)[..names + 5]);
    scratch.write("sibling-cut-later", &read(&sibling)[..values]);
    scratch.pgokit(&["merge", &sibling, &whole, "-o", "expected"]).ok();
    for inputs in [["cut", &sibling], [&sibling, "cut"], ["cut", "sibling-cut-later"]] {
        scratch
            .pgokit(&["merge", "--salvage", inputs[0], inputs[1], "-o", "out"])
            .warns(&["15 named from other files"]);
        assert_eq!(counters(&scratch.read("out")), counters(&scratch.read("expected")));
    }
    scratch
        .pgokit(&["merge", "--salvage", "cut", "-o", "none"])
        .fails(&["nothing in it can be kept"]);
    let stranger = testdata("rust/coverage.profraw");
    scratch
        .pgokit(&["merge", "--salvage", "cut", &stranger, "-o", "out"])
        .warns(&["nothing in it can be kept"]);
    assert_eq!(counters(&scratch.read("out")), counters(&read(&stranger)));
}

#[test]
fn an_absurd_counter_costs_one_record() {
    let (scratch, whole) = (Scratch::new(), read(&testdata("llvm-22/ir.profraw")));
    let mut bad = whole.clone();
    bad[sections(&whole)[0] + 7] = 0x7f;
    scratch.write("bad", bad);
    scratch.pgokit(&["merge", "bad", "-o", "out"]).fails(&["`twice`"]);
    scratch
        .pgokit(&["merge", "--salvage", "bad", "-o", "out"])
        .warns(&["`twice`", "kept 14 records; dropped 1"]);
    let mut expected = counters(&whole);
    expected.retain(|(name, ..)| name != b"twice");
    assert_eq!(counters(&scratch.read("out")), expected);
}

#[test]
fn no_truncation_of_a_binary_form_yields_a_wrong_record() {
    for form in ["profraw", "profdata"] {
        let (scratch, whole) = (Scratch::new(), read(&testdata(&format!("llvm-22/ir.{form}"))));
        for length in 1..whole.len() {
            scratch.write(format!("cuts/{length}.{form}"), &whole[..length]);
        }
        scratch.pgokit(&["merge", "--salvage", "cuts", "-o", "out"]).warns(&["salvage kept"]);
        let (sums, one_run) = (counters(&scratch.read("out")), counters(&whole));
        assert_eq!(sums.len(), one_run.len());
        for ((name, sum, _), (_, once, _)) in sums.iter().zip(&one_run) {
            let copies = sum.iter().max().unwrap() / once.iter().max().unwrap().max(&1);
            assert_eq!(
                *sum,
                once.iter().map(|count| count * copies).collect::<Vec<_>>(),
                "{name:?}"
            );
        }
    }
}
