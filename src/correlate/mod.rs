//! Giving profiles that hold only counters the names and records that stayed in their programs.

mod dump;
mod program;

use std::sync::{Arc, Mutex, OnceLock};

use hashbrown::HashMap;
pub(crate) use program::{Program, Source};

use crate::bytes::hex;
use crate::error::{Error, Result};
use crate::format::raw::{Correlated, Correlator, Segment};
use crate::parallel::Unpoisoned;
use crate::profile::Flags;

/// Loads the program with a build id, if there is one. A failure comes as its message.
pub(crate) type Finder = Box<dyn Fn(&[u8]) -> Found + Send + Sync>;
pub(crate) type Found = Result<Option<Arc<Program>>, String>;

/// The programs that the user named, and a way to find others.
pub(crate) struct Programs {
    named: Vec<Arc<Program>>,
    finder: Option<Finder>,
    found: Mutex<HashMap<Vec<u8>, Arc<OnceLock<Found>>>>,
}

impl Programs {
    pub(crate) fn new(named: Vec<Arc<Program>>, finder: Option<Finder>) -> Programs {
        Programs { named, finder, found: Mutex::default() }
    }

    fn with_id(&self, ids: &[Vec<u8>]) -> Found {
        let has_id =
            |program: &&Arc<Program>| program.id.as_ref().is_some_and(|id| ids.contains(id));
        if let Some(program) = self.named.iter().find(has_id) {
            return Ok(Some(program.clone()));
        }
        let Some(finder) = &self.finder else { return Ok(None) };
        let find = |id: &Vec<u8>| {
            // Other threads wait only if they want this program.
            let slot = self.found.lock().unpoisoned().entry_ref(&id[..]).or_default().clone();
            slot.get_or_init(|| finder(id)).clone().transpose()
        };
        ids.iter().find_map(find).transpose()
    }

    /// Where a build id is missing on either side, only the size of the counters can tell.
    fn by_size(&self, segment: &Segment<'_>, ids: &[Vec<u8>]) -> Result<Arc<Program>> {
        let mut candidates = self.named.iter().filter(|program| {
            (ids.is_empty() || program.id.is_none()) && program.could_have_written(segment)
        });
        match (candidates.next(), candidates.next()) {
            (Some(only), None) => Ok(only.clone()),
            (Some(first), Some(second)) => Err(Error::invalid_input(format!(
                "without build ids, this correlated profile fits both {} and {}",
                first.label, second.label
            ))
            .help("link with -Wl,--build-id, or merge each program's profiles apart")),
            (None, _) => Err(self.unmatched(segment, ids)),
        }
    }

    fn unmatched(&self, segment: &Segment<'_>, ids: &[Vec<u8>]) -> Error {
        let wanted = match ids.first() {
            Some(id) => format!("build id {}", hex(id)),
            None => format!("no build id and {} bytes of counters", segment.counters.rest().len()),
        };
        let offered = match &self.named[..] {
            [only] => format!("but {}", only.describe()),
            _ => "and no program that was given fits it".into(),
        };
        let flag = match segment.flags.has(Flags::NEEDS_DEBUG_INFO) {
            true => "--debug-info",
            false => "--binary-file",
        };
        Error::invalid_input(format!("this correlated profile has {wanted}, {offered}")).help(
            format!(
                "name the very build that wrote it with {flag}, once for each program and library"
            ),
        )
    }
}

impl Correlator for Programs {
    fn correlate(&self, segment: &Segment<'_>) -> Result<Arc<Correlated>> {
        let ids = segment.build_ids()?;
        let program = match self.with_id(&ids).map_err(Error::invalid_input) {
            Ok(Some(program)) => Ok(program),
            Ok(None) => self.by_size(segment, &ids),
            Err(error) => Err(error),
        };
        program.and_then(|program| program.records_for(segment)).map_err(|e| e.at(segment.offset))
    }

    fn has_more_records(&self, segment: &Segment<'_>) -> bool {
        let ids = segment.build_ids().unwrap_or_default();
        let program =
            self.with_id(&ids).ok().flatten().or_else(|| self.by_size(segment, &ids).ok());
        program.is_some_and(|program| program.is_correlated())
    }
}
