#!/bin/sh
# usage: src/capi/build.sh [--release] [OTHER CARGO OPTIONS]
# Builds libpgokit.a and libpgokit.so, and prints their directory.
#
# As cargo leaves it, the archive also exports Rust's runtime and its own sqrt, fmod and so on, which
# clash with other Rust libraries and replace the host's. So it is linked into one object that
# exports only what pgokit.h declares. For another target, set LD, OBJCOPY and AR.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
fail() { echo "$0: $1" >&2; exit 1; }

messages=$("${CARGO:-cargo}" rustc --manifest-path "$root/Cargo.toml" --lib --no-default-features \
  --features capi --crate-type staticlib,cdylib --message-format json-render-diagnostics "$@")
archive=$(printf '%s\n' "$messages" | sed -n 's|.*"\([^"]*/libpgokit\.a\)".*|\1|p')
directory=${archive%/*}
[ -f "$directory/libpgokit.so" ] ||
  fail "only an ELF archive can hide its symbols; on this target, link the shared library that cargo built"

work=$(mktemp -d "$directory/pgokit.XXXXXX")
trap 'rm -rf "$work"' EXIT
# Moved, so that a failure below leaves no archive that looks finished.
mv "$archive" "$work/whole.a"
sed -n 's/^[^/]*\(pgokit_[a-z_]*\)(.*/\1/p' "$root/include/pgokit.h" >"$work/exports"
# shellcheck disable=SC2046 # One word for each function.
"${LD:-ld}" -r --gc-sections $(sed 's/^/-u /' "$work/exports") "$work/whole.a" -o "$work/pgokit.o"
# Without groups, the linker cannot trade our sections for another Rust library's.
"${OBJCOPY:-objcopy}" --keep-global-symbols="$work/exports" -R .group -R .llvmbc -R .llvmcmd "$work/pgokit.o"
"${AR:-ar}" rcsD "$work/libpgokit.a" "$work/pgokit.o"
mv "$work/libpgokit.a" "$archive"
echo "$directory"
