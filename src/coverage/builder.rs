//! Writing a mapping, for a compiler or interpreter that is not LLVM.

use hashbrown::{HashMap, HashSet};

use super::body::{GAP_BIT, MAX_LINE, Operand, head};
use super::records::MappingVersion;
use super::region::Span;
use crate::base::bytes::{padding, put_uleb128};
use crate::base::error::{Error, Result, quoted};
use crate::instr::model::FunctionHash;
use crate::names::{Compression, Guid, NameTable};

/// A source file of a [`MappingBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(u32);

/// What a region counts: zero, one of its function's counters, or a sum or difference of such.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter(Term);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Term {
    Zero,
    Counter(u32),
    /// An expression of the builder's function with this number.
    Expression(usize, Operand),
}

impl Counter {
    /// For code that cannot run, and for an outcome that a condition cannot have.
    pub const ZERO: Counter = Counter(Term::Zero);

    /// The function's counter with this index in the profile.
    pub fn new(index: u32) -> Counter {
        Counter(Term::Counter(index))
    }
}

/// A section to put in an object file, aligned to 8 bytes. It needs no relocation and no symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    names: [&'static str; 2],
    bytes: Vec<u8>,
}

impl Section {
    /// Its name in ELF and Mach-O.
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// Its name in COFF.
    pub fn coff_name(&self) -> &'static str {
        self.names[1]
    }

    /// Its contents, for a little-endian target.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

#[derive(Debug)]
struct Draft {
    guid: Guid,
    hash: FunctionHash,
    file: FileId,
    expressions: Vec<[Operand; 2]>,
    /// Each with its head and the counters that follow that.
    regions: Vec<(Span, bool, Vec<u32>)>,
}

/// Makes the sections from which llvm-cov and pgokit report. A [`ProfileBuilder`](crate::ProfileBuilder)
/// makes the profile that goes with them.
///
/// ```
/// use pgokit::coverage::{Counter, MappingBuilder, Span};
/// let mut builder = MappingBuilder::new(b"/project");
/// let file = builder.add_file(b"src/sign.toy");
/// builder.add_function(b"sign", 7.into(), file)?;
/// let (calls, negative) = (Counter::new(0), Counter::new(1));
/// let positive = builder.subtract(calls, negative)?;
/// builder.add_code(Span::new((1, 1), (6, 4)), calls)?;
/// builder.add_branch(Span::new((2, 6), (2, 11)), negative, positive)?;
/// builder.add_code(Span::new((3, 5), (3, 14)), negative)?;
/// builder.add_code(Span::new((5, 5), (5, 13)), positive)?;
///
/// let sections = builder.finish()?;
/// assert!(sections.iter().map(|it| it.name()).eq(["__llvm_covmap", "__llvm_covfun", "__llvm_prf_names"]));
/// # Ok::<(), pgokit::Error>(())
/// ```
#[derive(Debug)]
pub struct MappingBuilder {
    /// The directory, and then the files.
    paths: Vec<Vec<u8>>,
    files: HashMap<Vec<u8>, FileId>,
    names: NameTable,
    guids: HashSet<Guid>,
    functions: Vec<Draft>,
}

impl MappingBuilder {
    /// Relative paths start from `directory`.
    pub fn new(directory: &[u8]) -> MappingBuilder {
        let (paths, files, guids) = (vec![directory.to_vec()], HashMap::new(), HashSet::new());
        MappingBuilder { paths, files, names: NameTable::default(), guids, functions: Vec::new() }
    }

    /// A path that was added before gets the same id.
    pub fn add_file(&mut self, path: &[u8]) -> FileId {
        *self.files.entry_ref(path).or_insert_with(|| {
            self.paths.push(path.to_vec());
            FileId(self.paths.len() as u32 - 1)
        })
    }

    /// Starts a function. Expressions and regions go to the one started last. The profile must have
    /// its counters under this name and hash; change the hash whenever their meaning changes.
    ///
    /// # Errors
    /// If the name is empty, has the byte 1 or was added before, or if `file` is another builder's.
    pub fn add_function(
        &mut self,
        name: &[u8],
        hash: FunctionHash,
        file: FileId,
    ) -> Result<(), Error> {
        if file.0 as usize >= self.paths.len() {
            return Err(Error::invalid_input("the file was not added to this builder"));
        }
        if self.guids.contains(&Guid::of(name)) {
            let error = Error::invalid_input(format!("function {} was added before", quoted(name)));
            return Err(error.help("put a local function's file before its name"));
        }
        let guid = self.names.push(name)?;
        self.guids.insert(guid);
        self.functions.push(Draft {
            guid,
            hash,
            file,
            expressions: Vec::new(),
            regions: Vec::new(),
        });
        Ok(())
    }

    /// The sum of two counts.
    ///
    /// # Errors
    /// Here and below: if no function was started, if a counter is another function's expression or
    /// has an index of 2^30 or more, or if a span has a 0, ends before its start or lies past line
    /// 10,000,000.
    pub fn add(&mut self, left: Counter, right: Counter) -> Result<Counter, Error> {
        self.expression(left, right, Operand::SUM)
    }

    /// One count less another.
    pub fn subtract(&mut self, left: Counter, right: Counter) -> Result<Counter, Error> {
        self.expression(left, right, Operand::DIFFERENCE)
    }

    /// Adds code that runs `count` times. Regions nest, and the innermost counts. The count of the
    /// region that starts first is the function's.
    pub fn add_code(&mut self, span: Span, count: Counter) -> Result<(), Error> {
        self.region(span, false, vec![self.operand(count)?.0])
    }

    /// Adds blank space whose count holds for the lines that start within it.
    pub fn add_gap(&mut self, span: Span, count: Counter) -> Result<(), Error> {
        self.region(span, true, vec![self.operand(count)?.0])
    }

    /// Adds text that is no code, such as a comment within a function.
    pub fn add_skipped(&mut self, span: Span) -> Result<(), Error> {
        self.region(span, false, vec![head::SKIPPED])
    }

    /// Adds a condition with the counts of its two outcomes.
    pub fn add_branch(
        &mut self,
        span: Span,
        if_true: Counter,
        if_false: Counter,
    ) -> Result<(), Error> {
        self.region(
            span,
            false,
            vec![head::BRANCH, self.operand(if_true)?.0, self.operand(if_false)?.0],
        )
    }

    fn operand(&self, counter: Counter) -> Result<Operand> {
        match counter.0 {
            Term::Zero => Ok(Operand::default()),
            Term::Counter(index) if index < 1 << 30 => Ok(Operand(index << 2 | Operand::COUNTER)),
            Term::Counter(index) => {
                Err(Error::invalid_input(format!("the counter index {index} is too large")))
            }
            Term::Expression(function, operand) => {
                let last = self.functions.last().filter(|_| function == self.functions.len());
                let is_own = last.is_some_and(|last| operand.index() < last.expressions.len());
                is_own
                    .then_some(operand)
                    .ok_or_else(|| Error::invalid_input("the expression is another function's"))
            }
        }
    }

    fn last(&mut self) -> Result<&mut Draft> {
        self.functions.last_mut().ok_or_else(|| Error::invalid_input("add a function first"))
    }

    fn expression(&mut self, left: Counter, right: Counter, tag: u32) -> Result<Counter> {
        let (operands, function) =
            ([self.operand(left)?, self.operand(right)?], self.functions.len());
        let expressions = &mut self.last()?.expressions;
        let operand = Operand((expressions.len() as u32) << 2 | tag);
        expressions.push(operands);
        Ok(Counter(Term::Expression(function, operand)))
    }

    fn region(&mut self, span: Span, is_gap: bool, head: Vec<u32>) -> Result<()> {
        let Span { start, end } = span;
        let are_columns_valid = [start, end].iter().all(|at| (1..GAP_BIT).contains(&at.column));
        if start.line == 0 || start > end || end.line > MAX_LINE || !are_columns_valid {
            let cause =
                format!("the span from {:?} to {:?} is not valid", span.start(), span.end());
            return Err(Error::invalid_input(cause).help("lines and columns start at 1"));
        }
        self.last()?.regions.push((span, is_gap, head));
        Ok(())
    }

    /// The file table, the function records and the name table, for LLVM 13 and later.
    ///
    /// # Errors
    /// If a function has no region of code.
    pub fn finish(self) -> Result<Vec<Section>, Error> {
        let (mut plain, mut table) = (Vec::new(), Vec::new());
        for path in &self.paths {
            put_uleb128(&mut plain, path.len() as u64);
            plain.extend_from_slice(path);
        }
        [self.paths.len(), plain.len(), 0]
            .iter()
            .for_each(|&size| put_uleb128(&mut table, size as u64));
        table.append(&mut plain);
        let header = [0, table.len() as u32, 0, MappingVersion::WITH_DIRECTORY.stored()];
        let mut map = [header.map(u32::to_le_bytes).as_flattened(), &table].concat();
        pad(&mut map);

        let (mut records, digest) = (Vec::new(), u64::from(Guid::of(&table)));
        for (mut function, name) in self.functions.into_iter().zip(self.names.iter()) {
            let is_code = |(_, is_gap, head): &(Span, bool, Vec<u32>)| {
                !is_gap && ![head::SKIPPED, head::BRANCH].contains(&head[0])
            };
            if !function.regions.iter().any(is_code) {
                return Err(Error::invalid_input(format!(
                    "function {} has no region of code",
                    quoted(name.bytes())
                )));
            }
            let mapping = function.encode();
            records.extend(u64::from(function.guid).to_le_bytes());
            records.extend((mapping.len() as u32).to_le_bytes());
            records.extend([function.hash.into(), digest].map(u64::to_le_bytes).as_flattened());
            records.extend(mapping);
            pad(&mut records);
        }
        Ok(vec![
            Section { names: ["__llvm_covmap", ".lcovmap$M"], bytes: map },
            Section { names: ["__llvm_covfun", ".lcovfun$M"], bytes: records },
            Section {
                names: ["__llvm_prf_names", ".lprfn$M"],
                bytes: self.names.encode(Compression::None),
            },
        ])
    }
}

impl Draft {
    fn encode(&mut self) -> Vec<u8> {
        self.regions.sort_by_key(|region| region.0.rank());
        let mut numbers = vec![1, self.file.0, self.expressions.len() as u32];
        numbers.extend(self.expressions.iter().flatten().map(|operand| operand.0));
        numbers.push(self.regions.len() as u32);
        let mut line = 0;
        for (Span { start, end }, is_gap, head) in &self.regions {
            numbers.extend(head);
            let end_column = end.column | if *is_gap { GAP_BIT } else { 0 };
            numbers.extend([start.line - line, start.column, end.line - start.line, end_column]);
            line = start.line;
        }
        let mut mapping = Vec::new();
        numbers.into_iter().for_each(|number| put_uleb128(&mut mapping, number.into()));
        mapping
    }
}

fn pad(section: &mut Vec<u8>) {
    section.resize(section.len() + padding(section.len() as u64) as usize, 0);
}
