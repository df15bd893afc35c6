//! What the readers of all forms need, and how they treat damage.

use super::raw::Correlator;
use super::{Form, indexed, raw, text};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::names::NamePool;
use crate::profile::Contents;
use crate::warning::Warning;

/// What salvage left behind of one input.
#[derive(Debug, Default)]
pub(crate) struct Losses {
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
    pub(super) correlator: Option<&'a dyn Correlator>,
    pub(super) allows_absurd_counts: bool,
    /// Present when salvaging. Otherwise any fault refuses the whole input.
    pub(crate) losses: Option<Losses>,
    pub(crate) warnings: Vec<Warning>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(pool: &'a NamePool, limits: &'a Limits) -> Reader<'a> {
        Reader {
            pool,
            limits,
            correlator: None,
            allows_absurd_counts: false,
            losses: None,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn correlating(self, correlator: Option<&'a dyn Correlator>) -> Reader<'a> {
        Reader { correlator, ..self }
    }

    pub(crate) fn salvaging(self) -> Reader<'a> {
        Reader { losses: Some(Losses::default()), ..self }
    }

    pub(crate) fn read(&mut self, bytes: &[u8]) -> Result<Contents> {
        let mut contents = Contents::default();
        let outcome = match Form::of(bytes)? {
            Form::Empty => Ok(()),
            Form::Raw => raw::read(bytes, self, &mut contents, &mut |_| {}),
            Form::Indexed => indexed::read(bytes, self, &mut contents),
            Form::Text => text::read(bytes, self, &mut contents),
        };
        match outcome {
            Err(error) if contents.records.is_empty() => return Err(error),
            Err(error) => self.forgive(error, |losses| losses.is_rest_unread = true)?,
            Ok(()) => {}
        }
        Ok(contents)
    }

    /// Fails with `error`, or when salvaging notes it and what it cost.
    pub(super) fn forgive(&mut self, error: Error, cost: impl FnOnce(&mut Losses)) -> Result<()> {
        let Some(losses) = &mut self.losses else { return Err(error) };
        if losses.causes.len() < 3 {
            losses.causes.push(error);
        }
        cost(losses);
        Ok(())
    }

    /// Notes a further cost of a fault that was already forgiven.
    pub(super) fn lose(&mut self, cost: impl FnOnce(&mut Losses)) {
        self.losses.as_mut().map(cost);
    }
}
