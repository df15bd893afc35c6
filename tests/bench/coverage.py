#!/usr/bin/env python3
"""Time `cov` beside llvm-cov-22, and check that their reports agree.

usage: coverage.py PGOKIT DIR [coverage] [gtest] [tokio] [growth]

Needs cargo, clang-22, llvm-22 and apt-get. The workloads are made in DIR and kept: 800 MB, in some minutes.
"""
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import Command, best_of
from workloads import PROFDATA, Workloads

COV = "llvm-cov-22"
CLANG = ["clang++-22", "-w", "-fprofile-instr-generate", "-fcoverage-mapping"]
# None of these needs a network.
TOKIO_TESTS = {
    "io": "buf_reader buf_writer chain copy lines mem_stream read read_buf read_exact split take write_all",
    "macros": "join select try_join",
    "sync": "barrier broadcast broadcast_weak errors mpsc mpsc_weak mutex mutex_owned notify notify_owned "
            "once_cell oneshot rwlock semaphore semaphore_owned set_once watch",
    "task": "abort id join_set local",
    "time": "interval pause sleep timeout",
}
GOOGLE_TESTS = ["gtest_unittest", "googletest-printers-test", "gmock-actions_test", "gmock-matchers-arithmetic_test",
                "gmock-matchers-comparisons_test", "gmock-matchers-containers_test"]


def run(command: Command, directory: Path, **variables: str) -> None:
    subprocess.run(command, cwd=directory, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)


def output(command: Command) -> bytes:
    return subprocess.run(command, capture_output=True, check=True).stdout


def build_gtest(source: Path, programs: Path) -> None:
    run(["apt-get", "-qq", "download", "googletest=1.12.1-0.2"], source)
    run(["dpkg-deb", "--extract", next(source.glob("*.deb")), "."], source)
    root = source / "usr/src/googletest"
    clang = [*CLANG, "-std=c++17", *(f"-Igoogle{it}{part}" for it in ["test", "mock"] for part in ["", "/include"])]
    library = ["gtest-all", "gmock-all", "gmock_main"]
    run([*clang, "-c", *(next(root.glob(f"*/src/{name}.cc")) for name in library)], root)
    run(["ar", "rc", "library.a", *(f"{name}.o" for name in library)], root)
    for name in GOOGLE_TESTS:
        run([*clang, next(root.glob(f"*/test/{name}.cc")), "library.a", "-o", programs / name], root)


def build_tokio(source: Path, programs: Path) -> None:
    run(["cargo", "info", "--quiet", "tokio@1.47.1"], source)
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    shutil.copytree(next(home.glob("registry/src/*/tokio-1.47.1")), source, dirs_exist_ok=True)
    with open(source / "Cargo.toml", "a") as manifest:
        manifest.write("\n[workspace]\n")
    tests = [f"{group}_{name}" for group, names in TOKIO_TESTS.items() for name in names.split()]
    run(["cargo", "test", "--quiet", "--locked", "--no-run", "--features=full,test-util", "--target-dir=target",
         *(f"--test={name}" for name in tests)], source, RUSTFLAGS="-Cinstrument-coverage",
        CARGO_INCREMENTAL="0", CARGO_PROFILE_DEV_DEBUG="0", LLVM_PROFILE_FILE=os.devnull)
    for name in tests:
        shutil.move(next(source.glob(f"target/debug/deps/{name}-{'?' * 16}")), programs / name)
    shutil.rmtree(source / "target")


def synthetic(files: int) -> Callable[[Path, Path], None]:
    """One program of 500 functions for each file, of which a third never run."""
    def build(source: Path, programs: Path) -> None:
        for file in range(files):
            names = [f"f{file}_{number}" for number in range(500)]
            text = "".join(f"int {name}(int n) {{\n  for (int i = 0; i < n; i++)\n    if (i % 3 && n > {len(name)})\n"
                           "      return i;\n  return 0;\n}\n" for name in names)
            calls = " + ".join(f"{name}({number % 20})" for number, name in enumerate(names) if number % 3)
            (source / f"{file}.cc").write_text(f"{text}int sum{file} = {calls};\n{'' if file else 'int main() {}'}\n")
        run([*CLANG, *source.glob("*.cc"), "-o", programs / "program"], source)
    return build


BUILDS = {"gtest": build_gtest, "tokio": build_tokio, "small": synthetic(10), "tenfold": synthetic(100)}


def workload(top: Path, name: str) -> tuple[list[str], list[Path]]:
    """The arguments that name its programs, and its raw profiles."""
    if name == "coverage":
        return [str(top / "coverage.build/bin/rg")], Workloads(top).files(name)
    directory, source = top / name, top / f"{name}.src"
    if not (directory / "objects").exists():
        for path in source, directory / "bin":
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir(parents=True)
        BUILDS[name](source, directory / "bin")
        programs = sorted((directory / "bin").iterdir())
        for program in programs:
            # Some of the tests depend on timing, and a failed one leaves a good profile too.
            variables = os.environ | {"LLVM_PROFILE_FILE": f"{directory / program.name}-%m.profraw"}
            subprocess.run([program], cwd=source, env=variables, capture_output=True, check=False)
        (directory / "objects").write_text("".join(f"{program}\n" for program in programs))
    objects = (directory / "objects").read_text().splitlines()
    return [f"-object={it}" for it in objects], sorted(directory.glob("*.profraw"))


def compare(pgokit: str, top: Path, name: str, scratch: Path) -> None:
    objects, raw = workload(top, name)
    merged = [f"-instr-profile={scratch}/sum"]
    (merge,) = best_of([[PROFDATA, "merge", "-sparse", *raw, "-o", scratch / "sum"]], rounds=3)
    # Raw files also have the records that -sparse drops, and those change what llvm-cov calls mismatched.
    run([PROFDATA, "merge", *raw, "-o", "whole"], scratch)
    lcov, whole = ["export", "-format=lcov"], [f"-instr-profile={scratch}/whole"]
    for job, words, profiles, before in [
        ("raw to lcov", lcov, [f"-instr-profile={it}" for it in raw], merge.seconds),
        ("lcov", lcov, merged, 0),
        ("JSON", ["export"], merged, 0),
        ("HTML", ["show", "-format=html"], merged, 0),
    ]:
        commands = [[pgokit, "cov", *words, *objects, *profiles], [COV, *words, *objects, *merged]]
        if job == "HTML":
            commands = [[*command, f"-output-dir={scratch}/{at}"] for at, command in enumerate(commands)]
        elif output([*commands[0], "--llvm-figures"]) != output([COV, *words, *objects, *(whole if before else merged)]):
            sys.exit(f"{name}, {job}: the reports differ")
        ours, peer = best_of(commands)
        print(f"{name}, {job}: {ours.seconds:.2f} s, {ours.mebibytes:.0f} MiB; LLVM {before + peer.seconds:.2f} s, "
              f"{peer.mebibytes:.0f} MiB; {(before + peer.seconds) / ours.seconds:.1f} times as fast")


def growth(pgokit: str, top: Path, scratch: Path) -> None:
    inputs = [[*objects, f"-instr-profile={raw[0]}"] for objects, raw in (workload(top, it) for it in ("small", "tenfold"))]
    for words in ["export", "-format=lcov"], ["export"], ["show", "-format=html", f"-output-dir={scratch}/pages"]:
        small, large = best_of([[pgokit, "cov", *words, *it] for it in inputs])
        print(f"{' '.join(words[:2])}, 5,000 to 50,000 functions: from {small.seconds:.3f} s, {small.mebibytes:.0f} MiB "
              f"to {large.seconds:.3f} s, {large.mebibytes:.0f} MiB")


def main() -> None:
    known = ["coverage", "gtest", "tokio", "growth"]
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(known):
        sys.exit(__doc__)
    pgokit, top = sys.argv[1], Path(sys.argv[2]).resolve()
    for part in sys.argv[3:] or known:
        with tempfile.TemporaryDirectory() as scratch:
            if part == "growth":
                growth(pgokit, top, Path(scratch))
            else:
                compare(pgokit, top, part, Path(scratch))


if __name__ == "__main__":
    main()
