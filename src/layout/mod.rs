//! Link order from a profile: branch references, call-graph clusters and groups of globals.

mod activity;
mod cluster;
mod decode;
mod elf;
mod flow;
mod graph;
mod groups;
mod input_sections;
mod mapping;
mod ordering_file;
mod packed;
mod pages;
mod plan;
mod program;
mod reach;
mod refs;

pub(crate) use decode::Code;
pub(crate) use groups::{Group, Mode, Rules};
pub(crate) use mapping::Mapping;
pub(crate) use ordering_file::{Format, write_ordering_file};
pub(crate) use pages::Pages;
pub(crate) use plan::{Plan, advice_on_mismatch, groups_by_use};
pub(crate) use program::{Machine, Program};
pub(crate) use refs::{Place, Reference, globals_of, references};
