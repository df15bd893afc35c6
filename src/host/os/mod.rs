//! Everything that differs between operating systems. Each module here offers the same functions
//! as its stand-in in `portable`.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(unix)]
mod unix;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::*;
#[cfg(unix)]
pub(crate) use unix::*;

/// Whether a backslash escapes the next byte of a response file. In Windows paths it cannot.
pub(crate) const BACKSLASH_ESCAPES: bool = !cfg!(windows);
