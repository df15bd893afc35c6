//! `names` and `verify`, which tell a sample profile by its content.

use pgokit::Guid;

use crate::fixtures;

#[test]
fn every_format_lists_functions_inlinees_callers_and_targets() {
    let scratch = fixtures();
    let list = |arguments: &str| scratch.ours(&format!("names list {arguments}")).ok();
    let names = list("lines.txt");
    assert!(names.starts_with("_Z3mixii\n_Z4scanPKc\n_Z4skipi\n") && names.lines().count() == 9);
    for format in ["binary", "extbinary", "compressed", "split"] {
        assert_eq!(list(&format!("lines.{format}")), names);
    }
    assert_eq!(list("contexts.extbinary"), "main\nmix\nparse\nstart\nworker\n");
    assert_eq!(list("small.gcov"), "main\nmix\nstep\n");
    assert_eq!(list("--vtables vtables.extbinary"), "_ZTV6Circle\n_ZTV6Square\n");
    assert!(!list("vtables.extbinary").contains("_ZTV"));
}

#[test]
fn guids_are_listed_and_get_names_from_the_symbol_list() {
    let scratch = fixtures();
    let main = Guid::of(b"main");
    let listed =
        scratch.ours("names list --guid lines.md5").warns(&["9 functions", "--names-from"]);
    assert!(listed.contains(&format!("{main}\t\n")) && listed.lines().count() == 9, "{listed}");
    assert!(scratch.ours("names list --json lines.md5").ok().contains("\"name\": null"));
    assert_eq!(
        scratch.ours("names list --guid lines.md5 lines.txt").ok(),
        scratch.ours("names list --guid lines.txt").ok()
    );

    scratch.ours(&format!("names resolve --in lines.md5 {main}")).fails(&["no name has the GUID"]);
    scratch.ours("merge --sample --use-md5 lines.extbinary -o with-symbols").ok();
    for file in ["lines.txt", "lines.compressed", "with-symbols"] {
        let resolved = scratch.ours(&format!("names resolve --in {file} {main}")).ok();
        assert_eq!(resolved, format!("{main}\tmain\n"));
    }
}

#[test]
fn verify_passes_what_merge_writes_and_names_what_is_cut() {
    let scratch = fixtures();
    scratch.write("copies", "[main]:9:1\n 1: 9\n[main:1 @ mix]:5:1\n 1: 5\n");
    let nest = "--convert-sample-profile-layout=nest --generate-merged-base-profiles";
    scratch.ours(&format!("merge --sample copies {nest} -o nested")).ok();
    let versions =
        "[a:1 @ f]:1:1\n 1: 1\n !CFGChecksum: 1\n[b:1 @ f]:7:1\n 1: 7\n !CFGChecksum: 2\n";
    scratch.write("versions", versions);
    scratch.ours("merge --sample versions -o mixed").ok();
    let report = scratch.ours("verify lines.txt lines.md5 small.gcov nested mixed").ok();
    assert!(report.contains("lines.md5: ok (sample, 4 records)"), "{report}");

    scratch.write("cut", &scratch.read("lines.extbinary")[..400]);
    let run = scratch.ours("verify cut lines.split");
    assert!(run.stdout.contains("truncated") && run.stdout.ends_with("1 ok, 1 bad\n"), "{run:?}");
    run.fails(&[]);
}
