//! The file by which a watch outlives a crash: a line of JSON, and then the sum so far.
//!
//! It is replaced in one step, so the sum and the list of the files in it always agree.

use std::fs;

use serde::{Deserialize, Serialize};

use super::disk::{Disk, if_found};
use super::place::Place;
use crate::base::error::Error;
use crate::host::{InFile, Result};

const VERSION: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Journal {
    /// The id of the watch, and its directory for messages.
    pub(super) watch: u64,
    pub(super) directory: String,
    /// The numbers of the claims that are in the sum, and may not have been deleted yet.
    pub(super) counted: Vec<u64>,
    /// The output has one of these checksums, unless something else has written it since.
    pub(super) outputs: Vec<Checksum>,
    /// The watch came to its end, but left runs out of the output. There is then no sum.
    pub(super) has_failed: bool,
    /// A profile, or nothing.
    #[serde(skip)]
    pub(super) sum: Vec<u8>,
}

/// A length and a CRC-32.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Checksum(u64, u32);

impl Checksum {
    pub(super) fn of(bytes: &[u8]) -> Checksum {
        let mut crc = flate2::Crc::new();
        crc.update(bytes);
        Checksum(bytes.len() as u64, crc.sum())
    }
}

#[derive(Serialize, Deserialize)]
struct HeaderJson<T> {
    version: u32,
    sum: Checksum,
    state: T,
}

#[derive(Deserialize)]
struct VersionJson {
    version: u32,
}

impl Journal {
    pub(super) fn read(place: &Place) -> Result<Option<Journal>> {
        let path = place.journal();
        let bytes = if_found(fs::read(&path)).in_file(&path)?;
        bytes.map(Journal::parse).transpose().in_file(&path)
    }

    fn parse(mut bytes: Vec<u8>) -> Result<Journal, Error> {
        let damaged = || {
            Error::malformed("the journal of an unfinished watch is damaged")
                .help("remove it, and pass --append to add to the output as it is")
        };
        let sum = bytes.split_off(memchr::memchr(b'\n', &bytes).ok_or_else(damaged)? + 1);
        let VersionJson { version } = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        if version != VERSION {
            return Err(Error::unsupported(format!("this journal has version {version}"))
                .help("finish the watch with the pgokit that began it"));
        }
        let header = serde_json::from_slice::<HeaderJson<Journal>>(&bytes).ok();
        let header = header.filter(|header| header.sum == Checksum::of(&sum));
        Ok(Journal { sum, ..header.ok_or_else(damaged)?.state })
    }

    pub(super) fn write(&self, place: &Place, disk: &dyn Disk) -> Result<()> {
        let header = HeaderJson { version: VERSION, sum: Checksum::of(&self.sum), state: self };
        let line = serde_json::to_vec(&header).map_err(std::io::Error::from)?;
        disk.replace(&place.journal(), &place.draft(), &[&line, b"\n", &self.sum])
    }
}
