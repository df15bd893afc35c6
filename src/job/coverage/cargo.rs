//! Having Cargo build a workspace's own crates for coverage.
//!
//! A wrapper around rustc adds the flag. RUSTFLAGS would displace the flags in Cargo's configuration,
//! and would instrument the dependencies too.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;
use serde::Deserialize;

use super::show::pattern;
use crate::base::error::Error;
use crate::host::{Host, InFile, Result, os, toolchain};

/// Other workspaces, which tests may build, are left alone. The procedural macros that rustc runs
/// would count only when they are run anew, so they never do.
const RUSTC: &str = r#"#!/bin/sh
export LLVM_PROFILE_FILE=/dev/null
case "$CARGO_CRATE_NAME:$CARGO_MANIFEST_DIR/" in
build_script_*) ;;
*:"$PGOKIT_WORKSPACE"/*) set -- "$@" -Cinstrument-coverage ;;
esac
exec ${PGOKIT_RUSTC_WORKSPACE_WRAPPER:+"$PGOKIT_RUSTC_WORKSPACE_WRAPPER"} "$@"
"#;

/// rustdoc deletes a doctest's program, and its mapping with it.
const RUSTDOC: &str = r#"#!/bin/sh
LLVM_PROFILE_FILE=/dev/null exec "${PGOKIT_RUSTDOC:-rustdoc}" "$@"
"#;

/// Where the standard library and dependencies lie. Their macros put code into any crate.
const FOREIGN: [&str; 4] = [
    "^/rustc/[0-9a-f]{40}/",
    "/lib/rustlib/src/rust/",
    "/registry/src/[^/]+-[0-9a-f]{16}/",
    "/git/checkouts/[^/]+-[0-9a-f]{16}/",
];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
}

pub(super) struct Workspace {
    /// The deepest directory that holds all its members.
    root: PathBuf,
    /// Within the user's target directory, and apart from their own builds.
    pub(super) target: PathBuf,
    /// Where the command builds, which is `target` unless it says otherwise.
    pub(super) output: PathBuf,
}

/// The values of one of Cargo's own flags.
fn values_of<'c>(command: &'c [OsString], flag: &'c str) -> impl Iterator<Item = OsString> {
    let mut words = command.iter().take_while(|word| *word != "--");
    std::iter::from_fn(move || {
        let rest = words.find_map(|word| {
            word.as_encoded_bytes()
                .strip_prefix(flag.as_bytes())
                .filter(|it| matches!(it, [] | [b'=', ..]))
        })?;
        rest.get(1..).map(os::os_string).or_else(|| words.next().cloned())
    })
}

impl Workspace {
    /// `None` unless the command is Cargo.
    pub(super) fn of(command: &[OsString]) -> Result<Option<Workspace>> {
        if command
            .first()
            .and_then(|word| Path::new(word).file_stem())
            .is_none_or(|name| name != "cargo")
        {
            return Ok(None);
        }
        let has_toolchain =
            command.get(1).is_some_and(|word| word.as_encoded_bytes().starts_with(b"+"));
        let mut words = command[..1 + usize::from(has_toolchain)].to_vec();
        words.extend(["metadata", "--no-deps", "--format-version=1"].map(OsString::from));
        for flag in ["--manifest-path", "--config"] {
            words.extend(values_of(command, flag).flat_map(|value| [flag.into(), value]));
        }
        let metadata = serde_json::from_slice(&toolchain::filter(&words, &[])?);
        let Metadata { packages, workspace_root: mut root, target_directory } = metadata
            .map_err(|error| Error::malformed(format!("its metadata: {error}")))
            .in_file(&words[0])?;
        while !packages.iter().all(|it| it.manifest_path.starts_with(&root)) && root.pop() {}
        let target = target_directory.join("pgokit-cov");
        let output =
            values_of(command, "--target-dir").last().map_or(target.clone(), PathBuf::from);
        Ok(Some(Workspace { root, target, output }))
    }

    /// Writes the wrappers, and returns the variables under which Cargo uses them.
    pub(super) fn prepare(&self, host: &Host) -> Result<Vec<(&'static str, OsString)>> {
        host.make_directory(&self.target)?;
        let mut variables = vec![
            ("PGOKIT_WORKSPACE", self.root.to_string_lossy().trim_end_matches('/').into()),
            ("CARGO_TARGET_DIR", self.output.clone().into()),
            ("CARGO_BUILD_BUILD_DIR", std::path::absolute(&self.output)?.into()),
        ];
        for (name, script, variable, users) in [
            (
                "instrumenting-rustc",
                RUSTC,
                "RUSTC_WORKSPACE_WRAPPER",
                "PGOKIT_RUSTC_WORKSPACE_WRAPPER",
            ),
            ("uncounted-rustdoc", RUSTDOC, "RUSTDOC", "PGOKIT_RUSTDOC"),
        ] {
            let path = self.target.join(name);
            if !fs::read(&path).is_ok_and(|old| old == script.as_bytes()) {
                host.output(&path)?.write(|out| out.write_all(script.as_bytes()))?;
            }
            os::make_executable(&path).in_file(&path)?;
            let own =
                env::var_os(variable).filter(|it| Path::new(it).file_name() != path.file_name());
            variables.extend(own.map(|own| (users, own)));
            variables.push((variable, path.into()));
        }
        Ok(variables)
    }

    /// The paths of code that is not the workspace's own, or that a build has generated.
    pub(super) fn foreign_paths(&self) -> Result<Vec<Regex>> {
        let generated =
            format!("^{}/", regex::escape(&std::path::absolute(&self.output)?.to_string_lossy()));
        let mut patterns =
            FOREIGN.iter().map(|text| pattern(text)).collect::<Result<Vec<_>, _>>()?;
        patterns.retain(|it| !it.is_match(self.root.join("").as_os_str().as_encoded_bytes()));
        patterns
            .push(Regex::new(&generated).map_err(|error| Error::invalid_input(error.to_string()))?);
        Ok(patterns)
    }

    /// A build script that links one of the workspace's libraries writes a profile whenever it is
    /// run anew, which says nothing of the tests.
    pub(super) fn is_build_script(program: &Path) -> bool {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        name.replace('-', "_").starts_with("build_script_")
    }
}
