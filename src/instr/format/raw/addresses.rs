//! From the addresses that one run's value sites saw to the GUIDs of functions and vtables.

use super::segment::Segment;
use crate::instr::model::{ValueCount, ValueKind};
use crate::names::Guid;

/// Each list is sorted, so of functions that the linker folded the least GUID wins, as in LLVM.
#[derive(Clone, Debug, Default)]
pub(crate) struct Addresses {
    functions: Vec<(u64, Guid)>,
    /// Start, GUID and size.
    vtables: Vec<(u64, Guid, u64)>,
}

impl Addresses {
    pub(crate) fn of(segment: &Segment<'_>) -> Addresses {
        let taken = segment.records().filter(|record| record.address != 0);
        let mut functions: Vec<_> = taken.map(|record| (record.address, record.guid)).collect();
        functions.sort_unstable();
        Addresses { functions, ..Addresses::of_vtables(segment) }
    }

    /// Knows no functions.
    pub(crate) fn of_vtables(segment: &Segment<'_>) -> Addresses {
        let machine = segment.fields.machine;
        let size_at = 8 + machine.pointer_size;
        let decode = |record: &[u8]| {
            let size = machine.order.uint(&record[size_at..size_at + 4]);
            (machine.pointer(record, 8), machine.order.uint(&record[..8]).into(), size)
        };
        let records = segment.vtables.rest().chunks_exact(size_at + machine.pointer_size);
        let mut vtables: Vec<_> = records.map(decode).filter(|vtable| vtable.0 != 0).collect();
        vtables.sort_unstable();
        Addresses { functions: Vec::new(), vtables }
    }

    /// The entry as an indexed profile has it.
    #[inline]
    pub(crate) fn translate(&self, kind: ValueKind, entry: ValueCount) -> ValueCount {
        let address = entry.value;
        let guid = match kind {
            ValueKind::MemorySize => return entry,
            ValueKind::CallTarget => {
                let at = self.functions.partition_point(|function| function.0 < address);
                self.functions.get(at).filter(|found| found.0 == address).map(|found| found.1)
            }
            ValueKind::Vtable => {
                let before =
                    &self.vtables[..self.vtables.partition_point(|vtable| vtable.0 <= address)];
                before.last().filter(|found| address - found.0 < found.2).map(|found| found.1)
            }
        };
        ValueCount { value: guid.map_or(0, u64::from), ..entry }
    }
}
