//! The `names` commands.

use std::fs::File;

use crate::common::{PGOKIT, Run, Scratch, testdata};

#[test]
fn pack_and_unpack() {
    let scratch = Scratch::new();
    scratch.write("names", "main\nsrc/a.c;größe\nmain\n");
    scratch.pgokit(&["names", "pack", "names", "-o", "plain", "--no-compress"]).ok();
    assert_eq!(scratch.read("plain"), "\x19\0main\x01src/a.c;größe\x01main".as_bytes());
    let names = File::open(scratch.path("names")).unwrap();
    Run::of(scratch.command(PGOKIT).args(["names", "pack", "-", "-o", "packed"]).stdin(names)).ok();
    assert_eq!(scratch.read("packed")[2..4], [0x78, 0xda], "the header of zlib's level 9");
    for table in ["plain", "packed"] {
        assert_eq!(
            scratch.pgokit(&["names", "unpack", table]).ok().as_bytes(),
            scratch.read("names")
        );
    }
    scratch.write("names", "main\na\x01b\n");
    scratch.pgokit(&["names", "pack", "names", "-o", "out"]).fails(&["names: line 2", "0x01"]);
}

#[test]
fn guids() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.pgokit(&["names", "guid", "main", "größe"]).ok(),
        "0xdb956436e78dd5fa\tmain\n0xa9cf0a28563abbfd\tgröße\n"
    );
    assert_eq!(
        scratch.pgokit(&["names", "guid", "--file", "src/c/main.c", "helper"]).ok(),
        "0x7d2514938f4d6db9\tsrc/c/main.c;helper\n"
    );
}

#[test]
fn list_and_resolve_in_every_form() {
    let scratch = Scratch::new();
    let sorted =
        |text: String| text.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    let list = |flags: &[&str], file: &str| {
        scratch.pgokit(&[&["names", "list", file], flags].concat()).ok()
    };
    let expected = sorted(list(&["--guid"], &testdata("llvm-22/vtable.proftext")));
    assert_eq!(expected.len(), 22);
    for form in ["profraw", "profdata", "proftext"] {
        let file = testdata(&format!("llvm-22/vtable.{form}"));
        assert_eq!(sorted(list(&["--guid"], &file)), expected);
        assert!(list(&["--vtables", "--demangle"], &file).contains("Square"));
        let square = pgokit::Guid::of(b"_ZTV6Square").to_string();
        let found = scratch.pgokit(&[
            "names",
            "resolve",
            "--in",
            &file,
            "0xdb956436e78dd5fa",
            "15822663052811949562",
            "-2624081020897602054",
            &square,
        ]);
        assert_eq!(
            found.ok(),
            format!("{}{square}\t_ZTV6Square\n", "0xdb956436e78dd5fa\tmain\n".repeat(3))
        );
        scratch.pgokit(&["names", "resolve", "--in", &file, "1"]).fails(&["0x0000000000000001"]);
    }
}

#[test]
fn demangled_and_as_json() {
    let scratch = Scratch::new();
    for case in ["rust/pgo", "rust/pgo-v0", "rust/coverage"] {
        let names = scratch
            .pgokit(&["names", "list", "--demangle", &testdata(&format!("{case}.profraw"))])
            .ok();
        assert!(names.lines().any(|name| name.ends_with("demo::größe")), "{names}");
    }
    scratch.write(
        "odd",
        "a\"b\x1b\\\n# Func Hash:\n1\n1\n1\n_Z1fi\n1\n1\n1\n".replace('\x1b', "\x7f"),
    );
    let list: serde_json::Value = serde_json::from_str(
        &scratch.pgokit(&["names", "list", "--json", "--demangle", "odd"]).ok(),
    )
    .unwrap();
    assert_eq!((&list[0]["demangled"], &list[1]["name"]), (&"f(int)".into(), &"a\"b\x7f\\".into()));
    assert_eq!(list[0]["guid"], pgokit::Guid::of(b"_Z1fi").to_string());
}
