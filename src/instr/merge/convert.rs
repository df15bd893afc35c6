//! Writing a profile, after any conversion that its compiler needs. Records can become one on the
//! way, so a conversion is a merge.

use std::io::Write;
use std::num::NonZeroU64;

use super::Merger;
use super::total::Total;
use super::traces::TraceLimits;
use crate::base::error::{Error, Result, Warning};
use crate::instr::format::{Conversion, Plan, WriteOptions, cleared};
use crate::instr::model::Profile;

impl Profile {
    /// Writes the profile, and returns what its user should know about the result.
    ///
    /// For a compiler before LLVM 18, an IR profile's `file;name` becomes `file:name`.
    ///
    /// # Errors
    /// If `out` fails, if the chosen form cannot hold the data, or if a compiler would ignore some
    /// of it in that version; then nothing was written.
    pub fn write(
        &self,
        mut out: impl Write,
        options: &WriteOptions,
    ) -> Result<Vec<Warning>, Error> {
        self.write_converted(&mut out, options)
    }

    fn write_converted(&self, out: &mut dyn Write, options: &WriteOptions) -> Result<Vec<Warning>> {
        let plan = Plan::new(self, options)?;
        let converted = plan.conversion().map(|conversion| self.converted(conversion));
        match converted.transpose()?.flatten() {
            Some((profile, warnings)) => Ok([plan.write(&profile, out)?, warnings].concat()),
            None => plan.write(self, out),
        }
    }

    /// `None` if there is nothing to convert.
    fn converted(&self, conversion: Conversion) -> Result<Option<(Profile, Vec<Warning>)>> {
        let mut merger = Merger::default();
        let mut contents = match conversion {
            Conversion::ColonsInNames => {
                // A path may hold a `;`, but no symbol does.
                for name in self.names.iter().map(|name| name.bytes()) {
                    if let Some(at) = memchr::memrchr(b';', name) {
                        merger.rename(name, &[&name[..at], b":", &name[at + 1..]].concat())?;
                    }
                }
                if merger.shared.renames.is_empty() {
                    return Ok(None);
                }
                self.contents.clone()
            }
            Conversion::ClearedDigests => {
                let mut contents = self.contents.clone();
                contents.records.hashes_mut().for_each(|hash| *hash = cleared(*hash));
                contents
            }
        };
        let names = Vec::from_iter(self.names.iter().map(|name| (name.guid(), name.bytes())));
        let known = merger.shared.pool.intern_all(&names)?;
        contents.records.names_mut().for_each(|name| *name = known[name.index()].id);
        merger.shared.renames.apply(&mut contents)?;
        merger.total = Total::new(TraceLimits::NONE);
        merger.total.add(None, contents, NonZeroU64::MIN)?;
        Ok(Some(merger.finish_unsorted()))
    }
}
