//! The C interface, on top of the public API. `include/pgokit.h` is generated from this module, and
//! the rules that every caller must keep are at the top of it (see `cbindgen.toml`).

// Every entry point trusts pointers from C, under those rules.
#![allow(unsafe_code, non_camel_case_types)]

mod boundary;
mod builder;
mod error;
mod facts;
mod limits;
mod merger;
mod names;
mod profile;
mod records;
