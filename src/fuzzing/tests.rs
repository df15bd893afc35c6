use std::fs;

use super::*;

#[test]
fn the_seeds_keep_every_promise() {
    let targets = [
        name_table,
        raw,
        indexed,
        text,
        instr_round_trip,
        sample_text,
        sample_binary,
        sample_gcc,
        sample_round_trip,
        binary,
        program,
    ];
    for directory in ["llvm-9", "llvm-19", "llvm-23", "sample", "objects", "layout"] {
        let directory = format!("{}/testdata/{directory}", env!("CARGO_MANIFEST_DIR"));
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            println!("{}", path.display());
            let bytes = fs::read(path).unwrap();
            targets.iter().for_each(|target| target(&bytes));
        }
    }
}
