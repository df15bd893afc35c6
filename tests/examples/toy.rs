//! An interpreter that is not LLVM, with coverage that llvm-cov and pgokit can report on.
//!
//! usage: toy SCRIPT OBJECT PROFILE
//!
//! A script has one statement on each line: `say TEXT`, or `repeat N` with a body up to `end`.

use std::error::Error;
use std::{env, fs};

use object::write::Object;
use object::{Architecture, BinaryFormat, Endianness, SectionKind};
use pgokit::coverage::{Counter, MappingBuilder, Span};
use pgokit::{Guid, Instrumentation, ProfileBuilder, WriteOptions};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

enum Statement<'s> {
    Say(&'s str),
    Repeat(u64, Block<'s>),
}

struct Block<'s> {
    /// The index of the counter of its runs.
    counter: u32,
    statements: Vec<Statement<'s>>,
}

struct Parser<'s> {
    lines: std::iter::Zip<std::ops::RangeFrom<u32>, std::str::Lines<'s>>,
    /// Where the last line that was read ends.
    end: (u32, u32),
    mapping: MappingBuilder,
    counters: u32,
}

impl<'s> Parser<'s> {
    /// Reads up to the next `end`, and gives the block's text a counter.
    fn block(&mut self) -> Result<Block<'s>> {
        let (counter, mut statements) = (self.counters, Vec::new());
        let (opening, start, mut end) = (self.end, (self.end.0 + 1, 1), self.end);
        self.counters += 1;
        while let Some((number, line)) = self.lines.next() {
            self.end = (number, line.len() as u32 + 1);
            statements.push(match line.trim().split_once(' ') {
                Some(("say", text)) => Statement::Say(text),
                Some(("repeat", times)) => Statement::Repeat(times.parse()?, self.block()?),
                None if line.trim() == "end" => break,
                _ => return Err(format!("line {number} is no statement").into()),
            });
            end = self.end;
        }
        if !statements.is_empty() {
            self.mapping.add_code(Span::new(start, end), Counter::new(counter))?;
        }
        // Without a gap up to its start, a body's first line would have the count of the `repeat`.
        if !statements.is_empty() && counter > 0 {
            self.mapping.add_gap(Span::new(opening, start), Counter::new(counter))?;
        }
        Ok(Block { counter, statements })
    }
}

fn run(block: &Block<'_>, counters: &mut [u64]) {
    counters[block.counter as usize] += 1;
    for statement in &block.statements {
        match statement {
            Statement::Say(text) => println!("{text}"),
            Statement::Repeat(times, body) => (0..*times).for_each(|_| run(body, counters)),
        }
    }
}

fn main() -> Result<()> {
    let [script, object_path, profile_path] = &Vec::from_iter(env::args().skip(1))[..] else {
        return Err("usage: toy SCRIPT OBJECT PROFILE".into());
    };
    let text = fs::read_to_string(script)?;
    // A hash of the text keeps old counts from applying to an edited script.
    let hash = u64::from(Guid::of(text.as_bytes())).into();
    let mut mapping = MappingBuilder::new(env::current_dir()?.as_os_str().as_encoded_bytes());
    let file = mapping.add_file(script.as_bytes());
    mapping.add_function(b"main", hash, file)?;
    let mut parser = Parser { lines: (1..).zip(text.lines()), end: (0, 0), mapping, counters: 0 };
    let program = parser.block()?;

    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    for section in parser.mapping.finish()? {
        let id = object.add_section(Vec::new(), section.name().into(), SectionKind::ReadOnlyData);
        object.append_section_data(id, section.bytes(), 8);
    }
    fs::write(object_path, object.write()?)?;

    let mut counters = vec![0; parser.counters as usize];
    run(&program, &mut counters);
    let mut profile = ProfileBuilder::new(Instrumentation::FrontEnd);
    profile.add_function(b"main", hash, &counters)?;
    profile.finish().0.write(&mut fs::File::create(profile_path)?, &WriteOptions::indexed())?;
    Ok(())
}
