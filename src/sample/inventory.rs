//! The names in a profile, as `names list` and `names resolve` want them.

use hashbrown::{HashMap, HashSet};

use super::{NameOrder, SampleProfile};
use crate::error::Result;
use crate::guid::Guid;
use crate::names::NameTable;

/// Names in byte order, and the GUIDs that have none.
type Inventory = (NameTable, Vec<Guid>);

impl SampleProfile {
    /// The functions, with inlinees, callers and call targets; then the vtables.
    pub(crate) fn inventory(&self) -> Result<[Inventory; 2]> {
        // The symbol list is never hashed, so it may name what the name table does not.
        let symbols = Vec::from_iter(self.symbols.iter());
        let symbols: HashMap<_, _> = Guid::of_each(&symbols).into_iter().zip(symbols).collect();
        let sorted = |guids: HashSet<Guid>| -> Result<_> {
            let mut names =
                Vec::from_iter(guids.into_iter().map(|guid| {
                    (self.name(guid).bytes.or_else(|| symbols.get(&guid).copied()), guid)
                }));
            names.sort_unstable();
            let (mut table, mut unnamed) = (NameTable::default(), Vec::new());
            for (bytes, guid) in names {
                match bytes {
                    Some(bytes) => drop(table.intern_hashed(bytes, guid)?),
                    None => unnamed.push(guid),
                }
            }
            Ok((table, unnamed))
        };
        let mut vtables = HashSet::new();
        for function in self.functions() {
            function.samples.walk(&mut |samples| {
                vtables.extend(samples.vtables.iter().map(|vtable| vtable.name));
            });
        }
        let order = NameOrder::new(&self.names, self.functions(), false);
        Ok([sorted(order.names().iter().map(|name| name.guid).collect())?, sorted(vtables)?])
    }
}
