//! What the readers of all forms need, and how they treat damage.

use crate::base::error::{Error, Result, Warning};
use crate::base::limits::Limits;
use crate::names::NamePool;

/// What salvage left behind of one input.
#[derive(Debug, Default)]
pub(crate) struct Salvage {
    /// The first few faults.
    pub(crate) causes: Vec<Error>,
    pub(crate) dropped_records: usize,
    /// Records kept with empty value sites.
    pub(crate) without_values: usize,
    /// Records kept with a zeroed bitmap.
    pub(crate) without_bitmap: usize,
    /// Records named from other inputs or binaries.
    pub(crate) borrowed_names: usize,
    /// Whether reading stopped at a fault, with no way to tell how much came after it.
    pub(crate) is_rest_unread: bool,
}

pub(crate) struct Reader<'a> {
    pub(super) pool: &'a NamePool,
    pub(super) limits: &'a Limits,
    pub(super) allows_absurd_counts: bool,
    /// Whether data that would be lost or misread is only worth a warning.
    pub(super) is_lossy: bool,
    /// Present when salvaging. Otherwise any fault refuses the whole input.
    pub(crate) salvage: Option<Salvage>,
    pub(crate) warnings: Vec<Warning>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(pool: &'a NamePool, limits: &'a Limits) -> Reader<'a> {
        Reader {
            pool,
            limits,
            allows_absurd_counts: false,
            is_lossy: false,
            salvage: None,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn lossy(self, is_lossy: bool) -> Reader<'a> {
        Reader { is_lossy, ..self }
    }

    pub(crate) fn salvaging(self) -> Reader<'a> {
        Reader { salvage: Some(Salvage::default()), ..self }
    }

    /// Fails with `error`, or when salvaging notes it and what it cost.
    pub(super) fn forgive(&mut self, error: Error, cost: impl FnOnce(&mut Salvage)) -> Result<()> {
        let Some(salvage) = &mut self.salvage else { return Err(error) };
        if salvage.causes.len() < 3 {
            salvage.causes.push(error);
        }
        cost(salvage);
        Ok(())
    }

    /// Notes a further cost of a fault that was already forgiven.
    pub(super) fn lose(&mut self, cost: impl FnOnce(&mut Salvage)) {
        self.salvage.as_mut().map(cost);
    }
}
