//! The names in any file that has some.

use std::path::Path;

use crate::binary::{Binary, is_binary};
use crate::bytes::Cursor;
use crate::cli::input;
use crate::cli::report::{self, InFile, Result};
use crate::format::{self, Form, raw};
use crate::names::codec;
use crate::sample::{SampleProfile, is_sample_profile};
use crate::{Compression, Guid, Limits, NameTable, Profile, parallel};

#[derive(Default)]
pub(super) struct Names {
    pub(super) functions: NameTable,
    /// Those that `functions` came from, if it was packed.
    pub(super) chunks: Vec<Packing>,
    pub(super) vtables: NameTable,
    /// What a sample profile knows only by GUID.
    pub(super) unnamed_functions: Vec<Guid>,
    pub(super) unnamed_vtables: Vec<Guid>,
}

pub(super) struct Packing {
    pub(super) names: usize,
    pub(super) bytes: usize,
    pub(super) is_compressed: bool,
}

impl Names {
    fn add_functions(&mut self, packed: Cursor<'_>, limits: &Limits) -> Result<()> {
        for (chunk, block) in
            parallel::map(codec::chunks(packed, limits)?, |chunk| (chunk, chunk.decode()))
        {
            let (block, is_compressed) = (block?, chunk.compression == Compression::Zlib);
            self.chunks.push(Packing {
                names: block.len(),
                bytes: chunk.packed.len(),
                is_compressed,
            });
            self.functions.push_block(block)?;
        }
        Ok(())
    }

    /// Packed tables keep their order and duplicates; other profiles give their names sorted.
    pub(super) fn load(path: &Path, limits: &Limits) -> Result<Names> {
        Names::of(path, &input::read(path)?, limits).in_file(path)
    }

    fn of(path: &Path, bytes: &[u8], limits: &Limits) -> Result<Names> {
        let mut names = Names::default();
        if is_binary(bytes) {
            let binary = Binary::parse(bytes)?;
            binary.packed_names().try_for_each(|packed| names.add_functions(packed, limits))?;
            names.vtables = binary.vtable_names(limits)?;
            if names.functions.is_empty() {
                names.functions = binary.instrumented(limits)?.names;
            }
            if names.functions.is_empty() {
                report::warn(format_args!("{}: no profile names are in it", path.display()));
                report::help(
                    "build it with -fprofile-generate, -fprofile-instr-generate, \
                     -Cprofile-generate or -Cinstrument-coverage, and do not strip a Wasm module",
                );
            }
        } else if is_sample_profile(bytes) {
            [(names.functions, names.unnamed_functions), (names.vtables, names.unnamed_vtables)] =
                SampleProfile::parse(bytes, limits)?.inventory()?;
            if let unnamed @ 1.. = names.unnamed_functions.len() {
                report::warn(format_args!(
                    "{}: {unnamed} functions have only a GUID",
                    path.display()
                ));
                report::help("`pgokit rename --names-from BINARY` gives them their names back");
            }
        } else if Form::of(bytes)? == Form::Raw {
            for [functions, vtables] in raw::name_sections(bytes)? {
                names.add_functions(functions, limits)?;
                names.vtables.extend_from_packed(vtables, limits)?;
            }
        } else {
            let Profile { names: all, mut contents, .. } = format::read(bytes, limits)?;
            contents.records.sort(&all);
            for name in contents.records.iter().map(|record| all.get(record.name)) {
                names.functions.intern_hashed(name.bytes(), name.guid())?;
            }
            names.vtables = contents.vtables;
        }
        Ok(names)
    }
}
