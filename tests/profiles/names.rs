//! The `names` commands.

use std::fs::File;

use pgokit::{Compression, NameTable};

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

fn table_of(names: &[&[u8]], compression: Compression) -> Vec<u8> {
    let mut table = NameTable::default();
    for name in names {
        table.push(name).unwrap();
    }
    table.encode(compression)
}

#[test]
fn list_resolve_and_stats_read_a_bare_table() {
    let scratch = Scratch::new();
    // The first byte is a length, which may look like a comment, a header line or a magic number.
    for length in [5, b'\n', b' ', b'#', b':', b'A', b'L', b'd', 0x7f, 0x81, 0xff] {
        let filler = "x".repeat(usize::from(length) - 4);
        for compression in [Compression::None, Compression::Zlib] {
            scratch.write("table", table_of(&[b"abc", filler.as_bytes()], compression));
            assert_eq!(
                scratch.pgokit(&["names", "list", "table"]).ok(),
                format!("abc\n{filler}\n")
            );
        }
    }
    let chunks =
        [Compression::Zlib, Compression::None].map(|it| table_of(&[b"main", b"_ZTV1A"], it));
    scratch.write("table", [&[0; 8][..], &chunks[0], &[0; 3], &chunks[1]].concat());
    let resolved = scratch.pgokit(&["names", "resolve", "--in", "table", "0xdb956436e78dd5fa"]);
    assert_eq!(resolved.ok(), "0xdb956436e78dd5fa\tmain\n");
    assert_eq!(scratch.pgokit(&["names", "list", "--vtables", "table"]).ok(), "_ZTV1A\n");
    let stats: serde_json::Value =
        serde_json::from_str(&scratch.pgokit(&["names", "stats", "--json", "table"]).ok()).unwrap();
    assert_eq!([&stats["chunks"], &stats["names"], &stats["duplicates"]], [2, 4, 2]);

    scratch.write("cut", &chunks[0][..9]);
    scratch.pgokit(&["names", "list", "cut"]).fails(&["cut", "name chunk"]);
}

#[test]
fn unpack_says_what_it_was_given_instead_of_a_table() {
    for (file, kind) in [
        ("llvm-22/correlate-binary.elf", "a program"),
        ("objects/macho-arm64.o", "a program"),
        ("objects/coff-x86_64.o", "a program"),
        ("objects/wasm32.o", "a program"),
        ("llvm-22/ir.profraw", "a profile"),
        ("llvm-22/ir.profdata", "a profile"),
        ("sample/lines.extbinary", "a profile"),
        ("objects/elf64-le.names", "text"),
    ] {
        let run = Scratch::new().pgokit(&["names", "unpack", &testdata(file)]);
        assert!(!run.stderr.contains("inflated"), "{}", run.stderr);
        run.fails(&[&format!("this is {kind}"), "names list"]);
    }
}

#[test]
fn unpack_and_pack_give_the_same_names_or_refuse() {
    let scratch = Scratch::new();
    let round_trip = |name: &[u8], flags: &[&str]| {
        let table = table_of(&[name, b"main"], Compression::Zlib);
        scratch.write("table", &table);
        let unpack =
            scratch.command(PGOKIT).args(["names", "unpack", "table"]).args(flags).output();
        let unpack = unpack.unwrap();
        scratch.write("list", &unpack.stdout);
        if unpack.status.success() {
            scratch.pgokit(&[&["names", "pack", "list", "-o", "again"], flags].concat()).ok();
            assert_eq!(scratch.read("again"), table, "{name:?}");
        } else {
            assert!(unpack.stdout.is_empty() && unpack.status.code() == Some(1), "{unpack:?}");
        }
        unpack.status.success()
    };
    for name in [&b"a b"[..], b"#a", b"\xff\x80", b"\x1b[0m\x0b", b"a\tb"] {
        assert!(round_trip(name, &[]), "{name:?}");
    }
    for name in [&b" a"[..], b"a\t", b" ", b"a\nb", b"a\r", b"\xef\xbb\xbfa", b"\xff\xfea"] {
        assert!(!round_trip(name, &[]) && round_trip(name, &["--null"]), "{name:?}");
    }
    assert!(!round_trip(b"a\0b", &[]) && !round_trip(b"a\0b", &["--null"]));
    scratch.pgokit(&["names", "pack", "table", "-o", "again"]).fails(&["table: line"]);
}

#[test]
fn unpack_reads_what_pack_wrote_however_well_it_compresses() {
    let scratch = Scratch::new();
    scratch.write("list", format!("{}\n", "a".repeat(1 << 20)));
    scratch.pgokit(&["names", "pack", "list", "-o", "table"]).ok();
    // Past the first 16 MiB, which any table may take.
    scratch.write("table", scratch.read("table").repeat(24));
    assert_eq!(scratch.pgokit(&["names", "unpack", "table"]).ok().len(), 24 * ((1 << 20) + 1));
}
