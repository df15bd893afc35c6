//! Real compilers and llvm-cov on what pgokit writes, and pgokit on the names that clang forms.

use std::os::unix::fs::symlink;

use pgokit::{
    Compression, Delimiter, Linkage, NameTable, Naming, canonical_name, name_variable,
    without_file_prefix,
};

use crate::common::{Run, Scratch, testdata};

const C: [&str; 4] =
    ["src/c/main.c", "src/c/net/util.c", "src/c/disk/util.c", "src/c/données/été.c"];

fn with_sources() -> Scratch {
    let scratch = Scratch::new();
    symlink(testdata("src"), scratch.path("src")).unwrap();
    scratch
}

/// Runs `./app` twice, and merges the runs into `ours` and, with that release's tool, `theirs`.
fn train(scratch: &Scratch, release: u32) {
    let _ = std::fs::remove_dir_all(scratch.path("runs"));
    for arguments in [&[][..], &["again"]] {
        Run::of(
            scratch
                .command(scratch.path("app"))
                .args(arguments)
                .env("LLVM_PROFILE_FILE", "runs/%p.profraw"),
        )
        .ok();
    }
    scratch.pgokit(&["merge", "runs", "-o", "ours"]).ok();
    scratch.run(format!("llvm-profdata-{release}"), &["merge", "runs", "-o", "theirs"]).ok();
}

/// What `run` prints with each of the two profiles, which must be the same.
fn same_with_both(scratch: &Scratch, run: impl Fn() -> Run) -> String {
    let [ours, theirs] = ["ours", "theirs"].map(|profile| {
        scratch.write("app.profdata", scratch.read(profile));
        run().ok()
    });
    assert_eq!(ours, theirs);
    ours
}

#[test]
#[ignore = "needs clang and llvm 14, 16, 19 and 22"]
fn each_clang_and_llvm_cov_gets_the_same_from_our_default_output() {
    for release in [14, 16, 19, 22] {
        let (scratch, clang) = (with_sources(), format!("clang-{release}"));
        let modes: [(&[&str], &str); 2] = [
            (&["-O2", "-fprofile-generate"], "-fprofile-use=app.profdata"),
            (
                &["-fprofile-instr-generate", "-fcoverage-mapping"],
                "-fprofile-instr-use=app.profdata",
            ),
        ];
        for (generate, use_flag) in modes {
            scratch.run(&clang, &[generate, &C, &["-o", "app"]].concat()).ok();
            train(&scratch, release);
            for source in C {
                let code = same_with_both(&scratch, || {
                    scratch.run(&clang, &["-O2", use_flag, "-S", "-emit-llvm", "-o", "-", source])
                });
                assert!(code.contains("function_entry_count"), "{clang} {use_flag} {source}");
            }
        }
        let report = same_with_both(&scratch, || {
            scratch.run(
                format!("llvm-cov-{release}"),
                &["export", "app", "-instr-profile=app.profdata"],
            )
        });
        assert!(report.contains(r#""count":300"#), "{report}");
    }
}

#[test]
#[ignore = "needs llvm-profdata 14, 16, 19 and 22"]
fn each_release_reads_what_we_write_for_it() {
    let scratch = Scratch::new();
    for release in ["14", "16", "19", "22"] {
        for case in
            ["llvm-9/ir", "llvm-13/cs", "llvm-19/be-ir", "llvm-23/ir-cpp", "llvm-23/entry-first"]
        {
            scratch
                .pgokit(&[
                    "merge",
                    "--lossy",
                    "--llvm",
                    release,
                    &testdata(&format!("{case}.profraw")),
                    "-o",
                    "out",
                ])
                .ok();
            let text =
                scratch.run(format!("llvm-profdata-{release}"), &["merge", "--text", "out"]).ok();
            let mut expected =
                String::from_utf8(crate::read(&testdata(&format!("{case}.proftext")))).unwrap();
            if release < "18" {
                expected = crate::text_of(expected.replace(';', ":").as_bytes());
            }
            assert_eq!(text, expected, "{release} {case}");
        }
    }
}

#[test]
#[ignore = "needs llvm 22, and a rustc built on it"]
fn rustc_and_llvm_cov_get_the_same() {
    let scratch = with_sources();
    let rustc = |flags: &[&str]| {
        scratch.run(
            "rustc",
            &[&["--edition=2021", "--crate-name=demo", "src/rust/main.rs"], flags].concat(),
        )
    };
    rustc(&["-O", "-Ccodegen-units=1", "-Cprofile-generate", "-o", "app"]).ok();
    train(&scratch, 22);
    let code = same_with_both(&scratch, || {
        rustc(&["-O", "-Ccodegen-units=1", "-Cprofile-use=app.profdata", "--emit=llvm-ir=-"])
    });
    assert!(code.contains("function_entry_count"));
    rustc(&["-Cinstrument-coverage", "-o", "app"]).ok();
    train(&scratch, 22);
    let report = same_with_both(&scratch, || {
        scratch.run("llvm-cov-22", &["show", "app", "-instr-profile=app.profdata"])
    });
    assert!(report.contains("180|"), "{report}");
}

/// The bytes of a string constant in LLVM's textual IR.
fn constant(ir: &str, name: &str) -> Vec<u8> {
    let line = ir.lines().find(|line| line.starts_with(&format!("@{name} = "))).unwrap();
    let mut parts = line.split('"').nth(1).unwrap().split('\\');
    let first = parts.next().unwrap().bytes();
    first
        .chain(parts.flat_map(|part| {
            [u8::from_str_radix(&part[..2], 16).unwrap()].into_iter().chain(part[2..].bytes())
        }))
        .collect()
}

#[test]
#[ignore = "needs clang 16 and 22"]
fn names_and_tables_equal_clangs() {
    let scratch = Scratch::new();
    let file = "some/dir/a-b.cpp";
    scratch.write(
        file,
        r#"
        extern "C" { int external(int n) { return n; } }
        static int local(int n) { return n; }
        static int labelled(int n) asm("label");
        static int labelled(int n) { return local(n); }
        namespace { struct A { virtual int f() { return labelled(1); } }; }
        extern "C" void *make() { return new A; }
    "#,
    );
    let emit = |clang: &str, flags: &[&str]| {
        scratch
            .run(
                clang,
                &[
                    &[
                        "-S",
                        "-emit-llvm",
                        "-o",
                        "-",
                        "-mllvm",
                        "-enable-name-compression=false",
                        file,
                    ],
                    flags,
                ]
                .concat(),
            )
            .ok()
    };
    let assert_table = |section: Vec<u8>, naming: Naming, symbols: &[(&str, Linkage)]| {
        let decoded = NameTable::decode(&section).unwrap();
        let mut table = NameTable::default();
        decoded.iter().for_each(|name| assert_eq!(table.push(name.bytes()).unwrap(), name.guid()));
        assert_eq!(table.encode(Compression::None), section);
        for &(symbol, linkage) in symbols {
            let name = naming.pgo_name(symbol.as_bytes(), linkage, file.as_bytes());
            assert_eq!(
                decoded.lookup(pgokit::Guid::of(&name)).count(),
                1,
                "{symbol:?} in {decoded:?}"
            );
        }
    };
    let symbols = [
        ("external", Linkage::External),
        ("_ZL5locali", Linkage::Local),
        ("\x01label", Linkage::Local),
    ];
    let cases: [(&str, &[&str], Naming); 5] = [
        ("clang-22", &["-fprofile-generate"], Naming::ir()),
        ("clang-22", &["-fprofile-generate", "--target=arm64-apple-macos"], Naming::ir()),
        (
            "clang-22",
            &["-fprofile-generate", "-mllvm", "-static-func-strip-dirname-prefix=1"],
            Naming::ir().strip_directories(1),
        ),
        ("clang-22", &["-fprofile-instr-generate"], Naming::front_end()),
        ("clang-16", &["-fprofile-generate"], Naming::ir().delimiter(Delimiter::Colon)),
    ];
    for (clang, flags, naming) in cases {
        assert_table(constant(&emit(clang, flags), "__llvm_prf_nm"), naming, &symbols);
    }
    let ir = emit("clang-22", &["-fprofile-generate", "-mllvm", "-enable-vtable-value-profiling"]);
    assert_table(
        constant(&ir, "__llvm_prf_vnm"),
        Naming::ir(),
        &[("_ZTVN12_GLOBAL__N_11AE", Linkage::Local)],
    );

    let ir = emit("clang-22", &["-fprofile-instr-generate", "-Xclang", "-disable-llvm-passes"]);
    for (symbol, linkage) in symbols {
        let name = Naming::front_end().pgo_name(symbol.as_bytes(), linkage, file.as_bytes());
        assert_eq!(
            constant(&ir, std::str::from_utf8(&name_variable(&name, linkage)).unwrap()),
            name
        );
    }

    let ir = emit("clang-22", &["-fprofile-generate", "-funique-internal-linkage-names"]);
    let table = NameTable::decode(&constant(&ir, "__llvm_prf_nm")).unwrap();
    let unique = table
        .iter()
        .map(|name| without_file_prefix(name.bytes(), file.as_bytes()))
        .find(|name| name.starts_with(b"_ZL5locali.__uniq."))
        .unwrap();
    assert_eq!(canonical_name(&[unique, b".llvm.123"].concat()), unique);

    scratch
        .write("unnamed.ll", "source_filename = \"\"\ndefine internal void @f() {\n ret void\n}\n");
    let ir = scratch.run("opt-22", &["-S", "-passes=pgo-instr-gen", "unnamed.ll"]).ok();
    let name = Naming::ir().pgo_name(b"f", Linkage::Local, b"");
    assert_eq!(
        constant(&ir, std::str::from_utf8(&name_variable(&name, Linkage::Local)).unwrap()),
        name
    );
}

#[test]
#[ignore = "needs clang 16, 19 and 22"]
fn every_function_applies_under_the_release_that_was_named() {
    let scratch = Scratch::new();
    let tests = "if (n > 1) s++;\n".repeat(12);
    scratch.write(
        "app.c",
        format!(
            "static int large(int n) {{ int s = 0;\n{tests}return s; }}\n\
         int _Reset(int n) {{ for (int i = 0; i < 50; i++) large(n); return 0; }}\n\
         int main(int n, char **v) {{ return _Reset(n); }}\n"
        ),
    );
    let (front_end, ir) = (
        ["-fprofile-instr-generate", "-fprofile-instr-use=out"],
        ["-fprofile-generate", "-fprofile-use=out"],
    );
    let cases: [(_, &[u32], u32); 6] = [
        (front_end, &[22], 22),
        (front_end, &[19], 22),
        (front_end, &[19], 16),
        (front_end, &[19, 22], 22),
        (ir, &[22], 16),
        (ir, &[16, 22], 22),
    ];
    for ([generate, apply], trainers, user) in cases {
        let mut merge = vec!["merge".into(), format!("--llvm={user}"), "-o=out".into()];
        for release in trainers {
            scratch.run(format!("clang-{release}"), &[generate, "app.c", "-o", "app"]).ok();
            merge.push(format!("{release}.profraw"));
            let mut app = scratch.command(scratch.path("app"));
            Run::of(app.env("LLVM_PROFILE_FILE", format!("{release}.profraw"))).ok();
        }
        scratch.pgokit(&merge).ok();
        let code =
            scratch.run(format!("clang-{user}"), &[apply, "-S", "-emit-llvm", "app.c", "-o-"]).ok();
        let calls = format!("\"function_entry_count\", i64 {}}}", 50 * trainers.len());
        assert!(code.contains(&calls), "{generate}, from {trainers:?} to {user}");
    }
}
