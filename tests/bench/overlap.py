#!/usr/bin/env python3
"""Time `overlap` on two large indexed profiles beside llvm-profdata.

usage: overlap.py PGOKIT PROFILE DIR

PROFILE is merged into DIR twice, with different weights. Exits 1 if the reports differ or the
target is missed.
"""
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from timing import best_of

PEER = "llvm-profdata-22"
LEAST_SPEED_UP = 5


def main(pgokit: str, profile: str, directory: str) -> int:
    Path(directory).mkdir(parents=True, exist_ok=True)
    inputs = [f"{directory}/overlap-{weight}.profdata" for weight in (1, 3)]
    for weight, path in zip((1, 3), inputs):
        subprocess.run([pgokit, "merge", f"--weighted-input={weight},{profile}", "-o", path], check=True)
    reports = [Path(directory, name) for name in ("ours.txt", "theirs.txt")]
    ours, theirs = best_of(
        [[tool, "overlap", *inputs, "-o", report] for tool, report in zip((pgokit, PEER), reports)]
    )
    speed_up = theirs.seconds / ours.seconds
    are_equal = reports[0].read_bytes() == reports[1].read_bytes()
    for tool, cost in (("pgokit", ours), (PEER, theirs)):
        print(f"{tool}: {cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB")
    print(f"{speed_up:.1f} times as fast (target {LEAST_SPEED_UP}); reports {'equal' if are_equal else 'DIFFER'}")
    return int(speed_up < LEAST_SPEED_UP or not are_equal)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
