#!/usr/bin/env bash
# Builds basic.cc with each clang, and keeps what llvm-cov 22 says of it.
# Needs llvm-22, pgokit for the old raw versions, and clang-N or CLANG_N for each N below.
set -euo pipefail
cd "$(dirname "$0")"
# Every clang takes this for its directory, so no path of the machine is kept.
export PWD=/proc/self/cwd
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
flags=(-w -fno-ident -fno-exceptions -fprofile-instr-generate -fcoverage-mapping)

# sample NAME COMPILER FLAG...
sample() {
  "$2" "${flags[@]}" "${@:3}" -c basic.cc -o "$1.o"
  "$2" -fprofile-instr-generate "$1.o" -o "$work/program"
  LLVM_PROFILE_FILE=$1.profraw "$work/program"
  pgokit merge "$1.profraw" -o "$work/$1"
  llvm-cov-22 show -show-branches=count -show-mcdc -show-instantiations=false "$1.o" -instr-profile "$work/$1" >"$1.txt"
}

for release in 9 12 14 18; do
  variable=CLANG_$release more=()
  ((release < 18)) || more=(-fcoverage-mcdc)
  sample "clang-$release" "${!variable:-clang-$release}" "${more[@]}"
done
sample single-byte clang-22 -mllvm -enable-single-byte-coverage
sample basic clang-22 -fcoverage-mcdc

cov() { llvm-cov-22 "$@" basic.o -instr-profile "$work/basic"; }
cov export >basic.json
cov export -format=lcov >basic.lcov
cov report -show-mcdc-summary -show-instantiation-summary >basic.report
cov show -show-expansions -show-line-counts-or-regions -show-branches=percent -use-color >basic.colours

# These fit basic.profraw.
for target in arm64-apple-macos11 x86_64-apple-macos11 x86_64-w64-mingw32 wasm32-wasip1 powerpc-linux-gnu; do
  clang-22 "${flags[@]}" -fcoverage-mcdc --target=$target -c basic.cc -o "$work/$target.o"
done
llvm-lipo-22 -create "$work"/*-apple-*.o -output universal.o
mv "$work"/{x86_64-w64,wasm32,powerpc}-*.o .
