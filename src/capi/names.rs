//! PGO names, GUIDs and name tables.

use std::mem::MaybeUninit;

use super::boundary::{guarded, instrumentation_of, pgokit_bytes, required, slice};
use super::error::pgokit_error;
use super::limits::{limits_of, pgokit_limits};
use crate::{Compression, Guid, Instrumentation, Linkage, Name, NameTable, Naming};

/// Names of functions or vtables, in order and with duplicates, as in an object file.
pub struct pgokit_name_table(pub(super) NameTable);

/// A name inside a table or profile, valid until that is changed or released. No 0 follows it.
#[repr(C)]
pub struct pgokit_name {
    /// Null if there is no such name.
    pub data: *const u8,
    pub size: usize,
    pub guid: u64,
}

impl From<Option<Name<'_>>> for pgokit_name {
    fn from(name: Option<Name<'_>>) -> pgokit_name {
        name.map_or(pgokit_name { data: std::ptr::null(), size: 0, guid: 0 }, |name| pgokit_name {
            data: name.bytes().as_ptr(),
            size: name.bytes().len(),
            guid: name.guid().into(),
        })
    }
}

/// The GUID of a PGO name, which is borrowed. A null `name` counts as empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_guid(name: *const u8, size: usize) -> u64 {
    // SAFETY: the header's rule for arrays.
    Guid::of(unsafe { slice(name, size, "name") }.unwrap_or_default()).into()
}

/// The name under which today's compilers profile `symbol`, a function or vtable from the main
/// source file `file`. `instrumentation` is `PGOKIT_FRONT_END` or `PGOKIT_IR`.
///
/// Borrows `symbol` and `file`. The caller owns `*name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_pgo_name(
    instrumentation: u32,
    symbol: *const u8,
    symbol_size: usize,
    is_local: bool,
    file: *const u8,
    file_size: usize,
    name: Option<&mut MaybeUninit<pgokit_bytes>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let naming = match instrumentation_of(instrumentation)? {
            Instrumentation::FrontEnd => Naming::front_end(),
            Instrumentation::Ir => Naming::ir(),
        };
        let linkage = if is_local { Linkage::Local } else { Linkage::External };
        // SAFETY: the header's rule for arrays.
        let (symbol, file) =
            unsafe { (slice(symbol, symbol_size, "symbol")?, slice(file, file_size, "file")?) };
        required(name, "name")?.write(naming.pgo_name(symbol, linkage, file).into());
        Ok(())
    })
}

/// An empty table, which the caller owns.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_name_table_new() -> Box<pgokit_name_table> {
    Box::new(pgokit_name_table(NameTable::default()))
}

/// Reads the contents of a `__llvm_prf_names` or `__llvm_prf_vns` section.
///
/// Borrows `section`. The caller owns `*table`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_name_table_decode(
    section: *const u8,
    size: usize,
    table: Option<&mut MaybeUninit<Box<pgokit_name_table>>>,
) -> Option<Box<pgokit_error>> {
    // SAFETY: the same rules hold for both.
    unsafe { pgokit_name_table_decode_with(section, size, None, table) }
}

/// Like `pgokit_name_table_decode`, under other limits, which it borrows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_name_table_decode_with(
    section: *const u8,
    size: usize,
    limits: Option<&pgokit_limits>,
    table: Option<&mut MaybeUninit<Box<pgokit_name_table>>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        // SAFETY: the header's rule for arrays.
        let section = unsafe { slice(section, size, "section") }?;
        let decoded = NameTable::decode_with(section, &limits_of(limits))?;
        required(table, "table")?.write(Box::new(pgokit_name_table(decoded)));
        Ok(())
    })
}

/// Appends a copy of `name`, which may be neither empty nor hold byte 0x01. Borrows both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pgokit_name_table_push(
    table: Option<&mut pgokit_name_table>,
    name: *const u8,
    size: usize,
) -> Option<Box<pgokit_error>> {
    // SAFETY: the header's rule for arrays.
    guarded(|| required(table, "table")?.0.push(unsafe { slice(name, size, "name") }?).map(drop))
}

/// Packs the names as a compiler does for one object file.
///
/// Borrows `table`. The caller owns `*section`.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_name_table_encode(
    table: Option<&pgokit_name_table>,
    compress: bool,
    section: Option<&mut MaybeUninit<pgokit_bytes>>,
) -> Option<Box<pgokit_error>> {
    guarded(|| {
        let compression = if compress { Compression::Zlib } else { Compression::None };
        let packed = required(table, "table")?.0.encode(compression);
        required(section, "section")?.write(packed.into());
        Ok(())
    })
}

/// The name at `index`, or none past the end. Borrows `table`, which owns the result.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_name_table_at(
    table: Option<&pgokit_name_table>,
    index: usize,
) -> pgokit_name {
    table.and_then(|table| table.0.at(index)).into()
}

/// The name with `guid` for an `index` of 0. Higher ones give the other names with that GUID, if
/// hashes collide. Borrows `table`, which owns the result.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_name_table_lookup(
    table: Option<&pgokit_name_table>,
    guid: u64,
    index: usize,
) -> pgokit_name {
    table.and_then(|table| table.0.lookup(guid.into()).nth(index)).into()
}

/// Takes `table` and releases it.
#[unsafe(no_mangle)]
pub extern "C" fn pgokit_name_table_free(table: Option<Box<pgokit_name_table>>) {
    drop(table);
}
