#!/usr/bin/env bash
# Links every case of x86.s and a64.s into DIR (default: beside this script). Needs clang 22, lld
# and GNU ld. The relocations that -q keeps are for BOLT, the tests' oracle.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "${1:-$here}"

link() { # NAME CASE FLAGS...; the name starts with that of the source
  local name=$1 case=$2 source=${1%%-*} target=x86_64
  shift 2
  [ "$source" = x86 ] || target=aarch64
  clang-22 --target=$target-linux-gnu -nostdlib -fuse-ld=lld -Wl,-q,-z,max-page-size=4096 \
    -Wa,-defsym,"$case"=1 "$here/$source.s" -o "$name.elf" "$@"
  chmod -x "$name.elf"
}

for target in x86_64 aarch64; do
  echo 'void ext(void) {}' |
    clang-22 --target=$target-linux-gnu -nostdlib -fuse-ld=lld -shared -xc - -o $target.so
done
for case in ENTRY SECONDARY MIDINSN PADDING NONCODE UNMAPPED ADDRPAD ADDRINNER FRAGMENT PASTEND LABEL; do
  link "x86-${case,,}" $case -static
done
link x86-plt PLT ./x86_64.so
link x86-pltgot PLTGOT ./x86_64.so -fuse-ld=bfd
link x86-pltsec PLT ./x86_64.so -fuse-ld=bfd -Wl,-z,ibtplt
for case in ENTRY SECONDARY ISLAND VENEER VENEERX17 PADDING NONCODE UNMAPPED; do
  link "a64-${case,,}" $case -static -Wl,--no-relax
done
link a64-plt PLT ./aarch64.so
link a64-veneer-relaxed VENEER -static
# With .data between them, the two code sections get a segment each and the gap stays off the disk.
echo 'SECTIONS { .text 0x400000 : { *(.text) } .data 0x500000 : { *(.data) }
  .far 0x20000000 : { *(.far) } }' >far.lds
link a64-thunk-abs THUNK -static -T far.lds
link a64-thunk-pie THUNK -pie -T far.lds
rm x86_64.so aarch64.so far.lds

sections=(-O1 -fno-inline -ffunction-sections -fdata-sections)
cp "$here"/app-{main,util}.c . 2>/dev/null || [ "$PWD" = "$here" ]
for target in x86_64 aarch64; do
  clang-22 --target=$target-linux-gnu -nostdlib -fuse-ld=lld -pie -Wl,-e,main,-z,max-page-size=4096 \
    "${sections[@]}" app-main.c app-util.c -o app-$target.elf
done
clang-22 -nostdlib -fuse-ld=lld -pie -Wl,-e,main -O1 -fno-inline app-main.c app-util.c -o app-one-section.elf
chmod -x app-*.elf
for kind in ir:-fprofile-generate fe:-fprofile-instr-generate; do
  clang-22 "${kind#*:}" app-main.c app-util.c -o app
  LLVM_PROFILE_FILE=app.profraw ./app
  llvm-profdata-22 merge --text app.profraw -o "app-${kind%%:*}.proftext"
done
rm app app.profraw
