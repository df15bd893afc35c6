//! The crate's one error type, and warnings.

use std::borrow::Cow;
use std::{fmt, io};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong. Kinds are stable; the wording of messages is not.
///
/// ```
/// use pgokit::{ErrorKind, NameTable};
/// let error = NameTable::decode(b"\x09\x00main").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Truncated);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The data ends before something that it announces.
    Truncated,
    /// The data contradicts itself or its format.
    Malformed,
    /// The data uses a version or feature that pgokit does not handle.
    Unsupported,
    /// Valid data cannot be combined, or cannot be written in the form asked for.
    Incompatible,
    /// The data is larger than [`Limits`](crate::Limits) or memory allow.
    LimitExceeded,
    /// The caller passed an unusable argument.
    InvalidInput,
    /// Reading or writing failed.
    Io,
}

/// A failure: its cause, where in the input it lies, and what to do about it.
///
/// ```
/// let error = pgokit::NameTable::decode(b"\x09\x00main").unwrap_err();
/// assert_eq!(error.offset(), Some(2));
/// println!("{error}");
/// ```
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    cause: String,
    offset: Option<u64>,
    line: Option<usize>,
    remedy: Option<Cow<'static, str>>,
    /// Takes the place of `remedy` in the program, whose flags a user of the library does not have.
    flag_remedy: Option<&'static str>,
    source: Option<io::Error>,
}

impl Error {
    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The byte offset in the input. For a fault in compressed data, where that data starts.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// Advice for the person who has the input.
    pub fn remedy(&self) -> Option<&str> {
        self.0.remedy.as_deref()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<String>) -> Error {
        Error(Box::new(Details {
            kind,
            cause: cause.into(),
            offset: None,
            line: None,
            remedy: None,
            flag_remedy: None,
            source: None,
        }))
    }

    pub(crate) fn malformed(cause: impl Into<String>) -> Error {
        Error::new(ErrorKind::Malformed, cause)
    }

    pub(crate) fn unsupported(cause: impl Into<String>) -> Error {
        Error::new(ErrorKind::Unsupported, cause)
    }

    pub(crate) fn incompatible(cause: impl Into<String>) -> Error {
        Error::new(ErrorKind::Incompatible, cause)
    }

    pub(crate) fn too_large(cause: impl Into<String>) -> Error {
        Error::new(ErrorKind::LimitExceeded, cause)
    }

    pub(crate) fn invalid_input(cause: impl Into<String>) -> Error {
        Error::new(ErrorKind::InvalidInput, cause)
    }

    /// Sets the offset, unless code closer to the fault already has.
    pub(crate) fn at(mut self, offset: usize) -> Error {
        self.0.offset.get_or_insert(offset as u64);
        self
    }

    /// Says in what the fault lies, such as a function.
    pub(crate) fn within(mut self, place: &str) -> Error {
        self.0.cause = format!("{place}: {}", self.0.cause);
        self
    }

    pub(crate) fn on_line(mut self, line: usize) -> Error {
        self.0.line.get_or_insert(line);
        self
    }

    /// Sets the remedy, unless code closer to the fault already has.
    pub(crate) fn help(mut self, remedy: impl Into<Cow<'static, str>>) -> Error {
        self.0.remedy.get_or_insert(remedy.into());
        self
    }

    /// Like `help`, in one wording for the library and one for the program, which may name flags.
    pub(crate) fn help_each(mut self, in_library: &'static str, in_program: &'static str) -> Error {
        if self.0.remedy.is_none() {
            (self.0.remedy, self.0.flag_remedy) = (Some(in_library.into()), Some(in_program));
        }
        self
    }

    /// The remedy as the program prints it.
    pub(crate) fn program_remedy(&self) -> Option<&str> {
        self.0.flag_remedy.or(self.remedy())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.line, self.0.offset) {
            (Some(line), Some(offset)) => write!(f, "line {line} (byte {offset:#x}): ")?,
            (Some(line), None) => write!(f, "line {line}: ")?,
            (None, Some(offset)) => write!(f, "byte {offset:#x}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.0.cause)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_ref().map(|source| source as _)
    }
}

impl From<io::Error> for Error {
    fn from(source: io::Error) -> Error {
        let kind = match source.kind() {
            io::ErrorKind::OutOfMemory => ErrorKind::LimitExceeded,
            _ => ErrorKind::Io,
        };
        let mut error = Error::new(kind, source.to_string());
        error.0.source = Some(source);
        error
    }
}

/// Bytes from an input as they appear in a message: quoted, and cut if long.
pub(crate) fn quoted(bytes: &[u8]) -> String {
    const SHOWN: usize = 200;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]);
    let ellipsis = if bytes.len() > SHOWN { "..." } else { "" };
    format!("`{}{ellipsis}`", text.replace('\n', "\\n"))
}

/// Something that the person who has the profiles should know.
///
/// ```
/// use std::num::NonZeroU64;
/// let mut merger = pgokit::Merger::default();
/// merger.add(b"f\n7\n1\n10\n", NonZeroU64::MIN)?;
/// merger.add(b"f\n7\n2\n10\n20\n", NonZeroU64::MIN)?; // the same function with more counters
/// let (_, warnings) = merger.finish();
/// assert_eq!(warnings[0].inputs(), [1]);
/// println!("{}", warnings[0]);
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    inputs: Vec<usize>,
    message: String,
    remedy: Option<&'static str>,
}

impl Warning {
    /// The inputs of a merge that this is about, numbered from 0 in the order they were offered.
    /// Empty if it is about the result as a whole.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub(crate) fn new(message: impl Into<String>) -> Warning {
        Warning { inputs: Vec::new(), message: message.into(), remedy: None }
    }

    pub(crate) fn help(self, remedy: &'static str) -> Warning {
        Warning { remedy: Some(remedy), ..self }
    }

    pub(crate) fn remedy(&self) -> Option<&'static str> {
        self.remedy
    }

    pub(crate) fn about(mut self, input: usize) -> Warning {
        self.inputs.push(input);
        self
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
