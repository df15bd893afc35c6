#!/usr/bin/env bash
# Rebuilds these files on x86-64 Linux. Those of LLVM 23 are rebuilt only if CLANG_23 names that compiler.
set -euo pipefail
cd "$(dirname "$0")"
trap 'rm -f app app.o runtime.o' EXIT

PLAIN=(-fno-ident -ffile-compilation-dir=.)
COVERAGE=(-fprofile-instr-generate -fcoverage-mapping)
MCDC=("${COVERAGE[@]}" -fcoverage-mcdc)
IN_BINARY=(-mllvm -profile-correlate=binary)
IN_DWARF=(-g -mllvm -profile-correlate=debug-info)

# windows NAME TARGET RUNTIME FLAGS...
windows() {
  clang-22 --target="$2" "${PLAIN[@]}" "${@:4}" -c conditions.c -o app.o
  clang-22 --target="$2" "${PLAIN[@]}" -D"$3" -c runtime.c -o runtime.o
  lld-link-22 /brepro /nodefaultlib /opt:noref /entry:main /subsystem:console app.o runtime.o /out:app
  install -m 644 app "$1.exe"
}
windows markers x86_64-windows-msvc MARKERS "${MCDC[@]}"
windows markers-bytes x86_64-windows-msvc MARKERS "${COVERAGE[@]}" -mllvm -enable-single-byte-coverage
windows msvc x86_64-windows-msvc MSVC "${MCDC[@]}"
windows msvc-i386 i686-windows-msvc MSVC "${MCDC[@]}"
windows msvc-arm64 aarch64-windows-msvc MSVC "${MCDC[@]}"
windows msvc-binary x86_64-windows-msvc MSVC "${MCDC[@]}" "${IN_BINARY[@]}"
windows uefi x86_64-unknown-uefi NONE "${MCDC[@]}"
windows uefi-ir x86_64-unknown-uefi NONE -fprofile-generate -mllvm -pgo-instrument-entry

clang-22 --target=arm64-apple-macos13 "${PLAIN[@]}" -c conditions.c -o app.o
ld64.lld-22 -arch arm64 -platform_version macos 13 13 -no_adhoc_codesign app.o -o app
install -m 644 app plain.macho

# linux NAME COMPILER FLAGS...: runs the program, and keeps its profile.
linux() {
  $2 "${PLAIN[@]}" -Wl,--build-id "${@:3}" conditions.c -o app
  rm -f "$1.profraw"
  LLVM_PROFILE_FILE=$1.profraw ./app
}
keep_dwarf() { objcopy --only-keep-debug -R .comment app "$1.debug" && chmod -x "$1.debug"; }
linux mcdc clang-22 "${MCDC[@]}"
linux mcdc-22 clang-22 "${MCDC[@]}" "${IN_DWARF[@]}"
keep_dwarf mcdc-22
linux front-end clang-22 "${COVERAGE[@]}" "${IN_DWARF[@]}"
objcopy -R .comment -R .text app front-end.elf && chmod -x front-end.elf

[ -n "${CLANG_23:-}" ] || exit 0
linux mcdc-23 "$CLANG_23" "${MCDC[@]}" "${IN_DWARF[@]}" -rtlib=compiler-rt
keep_dwarf mcdc-23
$CLANG_23 --target=arm64-apple-macos13 -O1 -fno-ident -fpseudo-probe-for-profiling -c conditions.c -o probes-23.o
