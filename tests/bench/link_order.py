#!/usr/bin/env python3
"""Count the pages and simulated iTLB misses of programs before and after `layout`.

usage: link_order.py PGOKIT DIR [--wall-time]

Exits 1 if a relinked program prints something else or a target is missed. With --wall-time, times
the programs that an earlier run left in DIR instead. Needs x86-64, clang 22, lld, gcc, cargo and
valgrind.
"""
import dataclasses
import os
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from layout import measure, programs
from timing import best_of

MOST_SQLITE_PAGES = 118
MOST_SQLITE_MISSES = 0.25
MOST_RUST_PAGES = 125
MOST_GLOBALS_PAGES = 15


class Benchmark:
    def __init__(self, pgokit: Path):
        self.pgokit = pgokit
        self.missed: list[str] = []

    def expect(self, holds: bool, claim: str) -> None:
        if not holds:
            self.missed.append(claim)

    def relink(self, program, plain: Path, kind: str) -> tuple[Path, str]:
        """The program in the order that this kind of profile gives, and what `layout` said."""
        order = Path(f"{plain.name}.{kind}.order")
        profile = program.profile(kind)
        report = programs.run(self.pgokit, "layout", plain, "--profile", profile, "-o", order)
        print(f"{plain.name}, {kind} profile:", *report.splitlines(), sep="\n    ")
        ordered = program.link(f"by-{kind}", order)
        before, after = (programs.run(build, *program.training) for build in [plain, ordered])
        self.expect(before == after, f"{ordered.name} prints what it printed before")
        return ordered, report

    def sqlite(self, program, kinds: list[str]) -> None:
        def figures(build: Path) -> tuple[int, int, int]:
            pages = measure.text_pages(build, program.training)
            held_out = measure.text_pages(build, ["held-out.sql"])
            misses = measure.itlb_misses(build, ["held-out.sql"])
            data = measure.data_pages(build, ["short.sql"])
            print(f"{build.name}: {pages} text pages, {data} data pages; "
                  f"held out: {held_out} text pages, {misses} iTLB misses")
            return pages, misses, data

        plain = program.link("plain")
        _, misses_before, data_before = figures(plain)
        for kind in kinds:
            ordered, report = self.relink(program, plain, kind)
            pages, misses, data = figures(ordered)
            name = ordered.name
            self.expect(data <= data_before, f"the data pages of {name} do not grow")
            if program.variant == "pgo":
                self.expect("nothing to gain" in report, f"{name} is said to gain nothing")
            else:
                self.expect(pages <= MOST_SQLITE_PAGES, f"{name}: {MOST_SQLITE_PAGES} text pages")
                self.expect(misses <= misses_before * MOST_SQLITE_MISSES, f"{name}: iTLB misses")

    def pages(self, program, kind: str, count, most: int) -> None:
        plain = program.link("plain")
        ordered, _ = self.relink(program, plain, kind)
        before, after = (count(build, program.training) for build in [plain, ordered])
        print(f"{ordered.name}: {count.__name__} {before} before, {after} after")
        self.expect(after <= most, f"{ordered.name}: {most} pages")


def count_pages(pgokit: Path) -> list[str]:
    benchmark = Benchmark(pgokit)
    programs.write_queries()
    sqlite = programs.sqlite()
    with_pgo = ("clang-22", f"-fprofile-use={sqlite.profile('ir')}")
    benchmark.sqlite(sqlite, ["ir", "coverage"])
    benchmark.sqlite(dataclasses.replace(sqlite, variant="gcc", compiler=("gcc",)), ["coverage"])
    benchmark.sqlite(dataclasses.replace(sqlite, variant="pgo", compiler=with_pgo), ["ir"])
    benchmark.pages(programs.RustProgram(), "ir", measure.text_pages, MOST_RUST_PAGES)
    benchmark.pages(programs.many_globals(), "ir", measure.data_pages, MOST_GLOBALS_PAGES)
    return benchmark.missed


def time_programs() -> None:
    for ordered in sorted(Path().resolve().glob("*.by-*")):
        builds = [ordered.with_suffix(".plain"), ordered]
        before, after = best_of([[build, "held-out.sql"] for build in builds], rounds=50)
        print(f"{ordered.name}: {before.seconds * 1e3:.1f} ms before, {after.seconds * 1e3:.1f} ms after")


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[3:] not in ([], ["--wall-time"]):
        sys.exit(__doc__)
    pgokit = Path(sys.argv[1]).resolve()
    os.makedirs(sys.argv[2], exist_ok=True)
    os.chdir(sys.argv[2])
    if sys.argv[3:]:
        time_programs()
    elif missed := count_pages(pgokit):
        sys.exit("\n".join(f"missed: {claim}" for claim in missed))


if __name__ == "__main__":
    main()
