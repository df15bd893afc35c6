#!/bin/bash
# Makes the binary profiles in this directory from the text ones.
set -eu
cd "$(dirname "$0")"
merge() { llvm-profdata-22 merge --sample "$@"; }

merge lines.txt --binary -o lines.binary
merge lines.txt --prof-sym-list=<(printf '%s\n' main _Z3mixii _Z6unusedv) -o lines.extbinary
merge lines.txt --use-md5 -o lines.md5
merge lines.txt --compress-all-sections --gen-partial-profile --profile-isfs -o lines.compressed
merge lines.txt --split-layout -o lines.split
merge contexts.txt -o contexts.extbinary
merge contexts.txt --convert-sample-profile-layout=nest -o nested.extbinary
merge vtables.txt --extbinary-write-vtable-type-prof -o vtables.extbinary
llvm-profdata-14 merge --sample lines.txt --compbinary -o lines.compact

# No LLVM tool writes GCC's format. `step` comes twice, as the aliases of a function do.
python3 - > small.gcov <<'END'
import struct, sys
def words(*values): return struct.pack(f"<{len(values)}I", *values)
def name(text): return words(len(text) // 4 + 1) + text.ljust(len(text) // 4 * 4 + 4, b"\0")
def line(offset, discriminator, count, *calls):
    targets = b"".join(words(7, callee, 0, count, 0) for callee, count in calls)
    return words(offset << 16 | discriminator, len(calls), count, 0) + targets
step = words(5, 0, 2, 1, 0) + line(1, 0, 90)
sys.stdout.buffer.write(
    b"adcg*704" + words(0, 0xAA000000, 0, 4) + b"".join(map(name, [b"", b"main", b"step", b"mix"]))
    + words(0xAC000000, 0, 3)
    + words(1, 0, 1, 2, 1) + line(1, 0, 10) + line(2, 3, 50, (2, 30), (3, 20))
    + words(4 << 16 | 1, 3, 1, 0) + line(0, 0, 400)
    + step + step)
END
