use super::*;
use crate::instr::model::Profile;
use crate::{Guid, Linkage};

const OBJECTS: [&str; 9] = [
    "coff-i386",
    "coff-x86_64",
    "elf32-be",
    "elf32-le",
    "elf64-be",
    "elf64-le",
    "macho-arm64",
    "wasm32",
    "xcoff64",
];

fn testdata(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/testdata/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn records(file: &[u8]) -> Vec<(Vec<u8>, FunctionHash, usize)> {
    let all = Program::parse(file[..].into()).unwrap().instrumented(&Limits::default()).unwrap();
    let key = |it: &InstrumentedFunction| (all.names.bytes(it.name).to_vec(), it.hash, it.counters);
    let mut records: Vec<_> = all.functions.iter().map(key).collect();
    records.sort();
    records
}

#[test]
fn every_format_gives_the_same_record_and_symbol() {
    let entry =
        |file: &[u8]| records(file).into_iter().find(|record| record.0 == b"entry").unwrap();
    let expected = entry(&testdata("objects/elf64-le.o"));
    assert_eq!(expected.2, 2);
    for object in OBJECTS {
        let file = testdata(&format!("objects/{object}.o"));
        let binary = Program::parse(file[..].into()).unwrap();
        assert_eq!(entry(&file), expected, "{object}");
        assert_eq!(records(&file).len(), NameTable::from_object(&file).unwrap().len(), "{object}");
        assert_eq!(binary.instrumented(&Limits::default()).unwrap().flags, Some(Flags::IR));

        let symbols = binary.function_symbols().unwrap();
        let linkage = |part: &str| {
            let has_part = |name: &[u8]| String::from_utf8_lossy(name).contains(part);
            symbols.iter().find(|symbol| has_part(symbol.name)).map(|symbol| symbol.linkage)
        };
        assert!(symbols.iter().any(|symbol| symbol.name == b"entry"), "{object}: {symbols:?}");
        assert_eq!(linkage("entry"), Some(Linkage::External), "{object}");
        assert_eq!(linkage("helper"), Some(Linkage::Local), "{object}");
        assert_eq!(linkage("__profc_"), None, "{object}");
    }
}

#[test]
fn programs_have_the_records_of_their_profiles() {
    let binary = [18, 19, 22, 23].map(|release| format!("llvm-{release}/correlate-binary"));
    let debug = [14, 17, 18, 22, 23].map(|release| format!("llvm-{release}/correlate-debug"));
    for case in binary.iter().chain(debug.iter().filter(|_| cfg!(feature = "cli"))) {
        let profile = Profile::parse(&testdata(&format!("{case}.profdata"))).unwrap();
        let key = |it: crate::Record| {
            (it.name().bytes().to_vec(), it.function_hash(), it.counters().len())
        };
        let expected: Vec<_> = profile.records().map(key).collect();
        let program = testdata(&format!("{case}.elf"));
        assert_eq!(records(&program), expected, "{case}");
        if let [id] = &profile.contents.binary_ids[..] {
            let own = Program::parse(program[..].into()).unwrap().images()[0].build_id().unwrap();
            assert_eq!(own.as_ref(), Some(id));
        }
    }
}

#[test]
fn the_coverage_mapping_names_the_same_functions() {
    let program = testdata("llvm-22/correlate-binary.elf");
    let mapped = Program::parse(program[..].into()).unwrap().coverage_functions().unwrap();
    let mut mapped: Vec<_> =
        mapped.iter().map(|it| (it.guid, it.hash, it.is_placeholder)).collect();
    let mut expected: Vec<_> =
        records(&program).iter().map(|record| (Guid::of(&record.0), record.1, false)).collect();
    mapped.sort();
    expected.sort();
    assert_eq!(mapped, expected);
}

#[cfg(feature = "cli")]
#[test]
#[ignore = "needs clang-22"]
fn dwarf_names_the_functions_that_were_inlined_away() {
    let source = format!("{}/testdata/src/objects/names.cpp", env!("CARGO_MANIFEST_DIR"));
    let (linux, arm) = ("--target=x86_64-linux-gnu", "--target=armv7-linux-gnueabi");
    for flags in [
        [linux, "-gdwarf-5"],
        [linux, "-gz=zlib"],
        [linux, "-fdebug-types-section"],
        [arm, "-gdwarf-4"],
        ["--target=arm64-apple-macos", "-gdwarf-5"],
        ["--target=x86_64-w64-mingw32", "-gdwarf-4"],
        ["--target=wasm32", "-gdwarf-4"],
    ] {
        let mut clang = std::process::Command::new("clang-22");
        let object = clang.args(["-O2", "-g", "-c", "-o-", &source]).args(flags).output().unwrap();
        let binary = Program::parse(object.stdout[..].into()).unwrap();
        let names = binary.linkage_names(&Limits::default()).unwrap();
        for name in ["_ZL6helperPK5Shapei", "_ZNK5Shape4areaEi", "entry"] {
            assert_eq!(names.lookup(Guid::of(name.as_bytes())).count(), 1, "{flags:?} {names:?}");
        }
        let symbols = binary.function_symbols().unwrap();
        assert!(symbols.iter().all(|symbol| symbol.name != b"_ZL6helperPK5Shapei"));
    }
}

#[test]
#[ignore = "needs clang-22"]
fn pseudo_probes_have_the_compilers_checksums() {
    let source = format!("{}/testdata/src/tiny/tiny.c", env!("CARGO_MANIFEST_DIR"));
    let compile = |flags: &[&str]| {
        let mut clang = std::process::Command::new("clang-22");
        clang.args(["-O2", "-fpseudo-probe-for-profiling", "-o-", &source]).args(flags);
        clang.output().unwrap().stdout
    };
    let (object, ir) =
        (compile(&["-c"]), String::from_utf8(compile(&["-S", "-emit-llvm"])).unwrap());
    let checksums = Program::parse(object[..].into()).unwrap().probe_checksums().unwrap();
    assert_eq!(checksums.len(), 3);
    for (name, checksum) in checksums {
        let descriptor = format!("i64 {checksum}, !\"{}\"", str::from_utf8(name).unwrap());
        assert!(ir.contains(&descriptor), "{descriptor}");
    }
}

#[test]
fn damage_gives_a_result_or_an_error() {
    let programs =
        ["llvm-22/correlate-binary.elf", "llvm-22/correlate-debug.elf", "systems/msvc.exe"]
            .map(String::from);
    let mut random = fastrand::Rng::with_seed(1);
    let mut errors = 0;
    for name in OBJECTS.iter().map(|object| format!("objects/{object}.o")).chain(programs) {
        let sound = testdata(&name);
        let in_use: Vec<usize> = (0..sound.len()).filter(|&at| sound[at] != 0).collect();
        for round in 0..400 {
            let mut file = sound.clone();
            for _ in 0..4 {
                let at = in_use[random.usize(..in_use.len())] + random.usize(..8);
                file[at % sound.len()] = [0, 0xff, random.u8(..)][round % 3];
            }
            if round % 10 == 0 {
                file.truncate(random.usize(..file.len()));
            }
            let read = Program::parse(file[..].into()).and_then(|binary| {
                #[cfg(feature = "cli")]
                binary.linkage_names(&Limits::default())?;
                binary.function_symbols()?;
                binary.coverage_functions()?;
                binary.instrumented(&Limits::default())
            });
            errors += usize::from(read.is_err());
        }
    }
    assert!(errors > 400, "only {errors} changes were noticed");
}
