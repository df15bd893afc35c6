//! A name table as a list that people and scripts edit. What is written reads back the same.

use super::NameTable;
use crate::base::error::{Error, Result, quoted};
use crate::base::lines::lines;

/// What ends each name in a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Blank lines and white space around a name mean nothing.
    LineBreak,
    /// Every other byte belongs to a name.
    Nul,
}

pub(crate) fn parse(list: &[u8], ending: Ending) -> Result<NameTable> {
    let mut table = NameTable::default();
    if ending == Ending::Nul {
        let mut offset = 0;
        for item in list.split_inclusive(|&byte| byte == 0) {
            table.push(item.strip_suffix(b"\0").unwrap_or(item)).map_err(|it| it.at(offset))?;
            offset += item.len();
        }
        return Ok(table);
    }
    for line in lines(list) {
        if line.text.contains(&0) {
            return Err(line
                .locate(Error::invalid_input("this is no list of names: it holds a 0 byte"))
                .help(
                    "give text with one name a line, or pass --null if a 0 byte ends each name",
                ));
        }
        table.push(line.text).map_err(|error| line.locate(error))?;
    }
    Ok(table)
}

/// Refuses a table with a name that `parse` would not get back.
pub(crate) fn write(table: &NameTable, ending: Ending) -> Result<Vec<u8>> {
    const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
    let mut list = Vec::new();
    for name in table.iter().map(|name| name.bytes()) {
        let refusal = |reason| {
            Error::incompatible(format!("a list cannot hold the name {}: {reason}", quoted(name)))
        };
        if name.contains(&0) {
            return Err(refusal("it has a 0 byte").help("--json prints any name"));
        }
        let obstacle = if ending == Ending::Nul {
            None
        } else if memchr::memchr2(b'\n', b'\r', name).is_some() {
            Some("it has a line break")
        } else if name.trim_ascii() != name {
            Some("it starts or ends with white space")
        } else if list.is_empty() && BYTE_ORDER_MARKS.iter().any(|mark| name.starts_with(mark)) {
            Some("it starts like a byte-order mark")
        } else {
            None
        };
        if let Some(reason) = obstacle {
            return Err(refusal(reason).help("pass --null, both to `unpack` and to `pack`"));
        }
        list.extend_from_slice(name);
        list.push(if ending == Ending::Nul { 0 } else { b'\n' });
    }
    Ok(list)
}
