//! Link order from a profile: branch references, call-graph clusters and groups of globals.

mod activity;
mod cluster;
mod graph;
mod groups;
mod input_sections;
mod kinship;
mod name_match;
pub(crate) mod order;
mod ordering_file;
mod packed;
mod pages;
mod plan;
mod reach;
mod refs;

pub(crate) use self::groups::{Group, Mode, Rules};
pub(crate) use self::kinship::foreign_profile;
pub(crate) use self::name_match::NameMatch;
pub(crate) use self::ordering_file::{Format, write_mach_o_order, write_ordering_file};
pub(crate) use self::pages::Pages;
pub(crate) use self::plan::{Plan, groups_by_use};
pub(crate) use self::refs::{Place, Reference, globals_of, references};
