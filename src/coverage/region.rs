//! Stretches of source text, and what is counted for them.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

/// A stretch of a source file. Lines and columns start at 1, columns count bytes, and the end is
/// exclusive.
///
/// ```
/// let span = pgokit::coverage::Span::new((3, 5), (7, 2));
/// assert_eq!((span.start(), span.end()), ((3, 5), (7, 2)));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub(crate) start: Position,
    pub(crate) end: Position,
}

impl Span {
    /// From one line and column to another.
    pub fn new(start: (u32, u32), end: (u32, u32)) -> Span {
        let [start, end] = [start, end].map(|(line, column)| Position { line, column });
        Span { start, end }
    }

    /// The line and column of the first byte.
    pub fn start(&self) -> (u32, u32) {
        (self.start.line, self.start.column)
    }

    /// The line and column after the last byte.
    pub fn end(&self) -> (u32, u32) {
        (self.end.line, self.end.column)
    }

    /// Sorts spans by their start, and the outer before the inner.
    #[inline]
    pub(super) fn rank(&self) -> u128 {
        let word = |at: Position| u64::from(at.line) << 32 | u64::from(at.column);
        u128::from(word(self.start)) << 64 | u128::from(!word(self.end))
    }

    pub(super) fn contains(&self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// What a region stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RegionKind {
    // In the order of their numbers in llvm-cov's JSON.
    /// Code with a count.
    Code,
    /// The use of a macro, whose own regions lie where it is defined.
    Expansion,
    /// Text that was not compiled, such as comments and `#if 0`.
    Skipped,
    /// Blank space that carries a count to the following lines.
    Gap,
    /// A condition, with a count for each outcome.
    Branch,
    /// A boolean expression that is measured for MC/DC.
    Decision,
    /// A branch that is part of a decision.
    Condition,
}

/// A region of a function.
///
/// ```
/// use pgokit::coverage::{Mapping, RegionKind};
/// let mut mapping = Mapping::default();
/// mapping.add_object(&std::fs::read("testdata/coverage/basic.o")?)?;
/// let body = mapping.functions().next().unwrap().regions().next().unwrap();
/// assert!(body.path().ends_with(b"basic.cc"));
/// assert_eq!((body.kind(), body.count()), (RegionKind::Code, None));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region<'a> {
    pub(super) path: &'a [u8],
    pub(super) span: Span,
    pub(super) kind: RegionKind,
    pub(super) count: Option<u64>,
}

impl<'a> Region<'a> {
    /// The source file that it lies in.
    pub fn path(&self) -> &'a [u8] {
        self.path
    }

    /// Where in that file.
    pub fn span(&self) -> Span {
        self.span
    }

    /// What it stands for.
    pub fn kind(&self) -> RegionKind {
        self.kind
    }

    /// How often it ran. `None` for a skipped region, and in a mapping that was not evaluated.
    pub fn count(&self) -> Option<u64> {
        self.count
    }
}

/// A condition, with all instantiations of its function summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub(crate) line: u32,
    /// When true, and when false.
    pub(crate) counts: [Option<u64>; 2],
}

impl Branch {
    /// Its line, or the line that uses the macro in which it lies.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// How often it had this outcome. `None` if the compiler saw that it never can.
    pub fn count(&self, outcome: bool) -> Option<u64> {
        self.counts[usize::from(!outcome)]
    }
}
