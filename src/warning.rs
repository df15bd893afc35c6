//! Problems that do not stop the work.

use std::fmt;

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
}

impl Warning {
    /// The inputs of a merge that this is about, numbered from 0 in the order they were offered.
    /// Empty if it is about the result as a whole.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub(crate) fn new(message: impl Into<String>) -> Warning {
        Warning { inputs: Vec::new(), message: message.into() }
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
