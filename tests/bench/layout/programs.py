"""Builds and profiles the programs of the link-order benchmark. What is already built is kept."""
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import inputs

HERE = Path(__file__).resolve().parent
SECTIONS = ["-ffunction-sections", "-fdata-sections"]
INSTRUMENTATION = {
    "ir": ["-O2", "-fprofile-generate"],
    "coverage": ["-O0", "-fprofile-instr-generate", "-fcoverage-mapping"],
}


def run(*command, **environment) -> str:
    return subprocess.run(
        list(map(str, command)), env=os.environ | environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def train(instrumented: Path, profile: Path, arguments: list[str]) -> None:
    raw = profile.with_suffix(".profraw")
    run(instrumented.resolve(), *arguments, LLVM_PROFILE_FILE=str(raw))
    run("llvm-profdata-22", "merge", raw, "-o", profile)


def write_queries() -> None:
    Path("train.sql").write_text(inputs.queries(1, 1000, untrained=False))
    Path("held-out.sql").write_text(inputs.queries(2, 700, untrained=True))
    Path("short.sql").write_text(inputs.queries(3, 30, untrained=False))


@dataclass
class CProgram:
    name: str
    sources: list[Path]
    flags: list[str]
    training: list[str]
    # A name for the build that is ordered, and its compiler. Profiles always come from clang.
    variant: str = "clang"
    compiler: tuple[str, ...] = ("clang-22",)

    def profile(self, kind: str) -> Path:
        profile = Path(f"{self.name}.{kind}.profdata")
        if not profile.exists():
            program = Path(f"{self.name}.{kind}.instrumented")
            flags = [*self.flags, *INSTRUMENTATION[kind]]
            run("clang-22", "-fuse-ld=lld", *flags, *self.sources, "-o", program, "-lm")
            train(program, profile, self.training)
        return profile

    def link(self, label: str, order: Path | None = None) -> Path:
        objects = [Path(f"{self.name}.{self.variant}.{source.stem}.o") for source in self.sources]
        for source, compiled in zip(self.sources, objects):
            if not compiled.exists():
                run(*self.compiler, "-c", *self.flags, *SECTIONS, source, "-o", compiled)
        program = Path(f"{self.name}.{self.variant}.{label}")
        ordering = [f"-Wl,--symbol-ordering-file={order}"] if order else []
        run("clang-22", "-fuse-ld=lld", *ordering, *objects, "-o", program, "-lm")
        return program.resolve()


def sqlite() -> CProgram:
    if not Path("sqlite3.c").exists():
        manifest = HERE / "rust-app/Cargo.toml"
        metadata = run("cargo", "metadata", "-q", "--locked", "--all-features", "--format-version=1",
                       "--manifest-path", manifest)
        package = next(p for p in json.loads(metadata)["packages"] if p["name"] == "libsqlite3-sys")
        for name in ["sqlite3.h", "sqlite3.c"]:
            shutil.copy(Path(package["manifest_path"]).with_name("sqlite3") / name, name)
    return CProgram("sqlite", [HERE / "sqlite-driver.c", Path("sqlite3.c")], ["-O2", "-I."], ["train.sql"])


def many_globals() -> CProgram:
    Path("globals.c").write_text(inputs.many_globals())
    return CProgram("globals", [Path("globals.c")], ["-O1"], [])


class RustProgram:
    name = "rust"
    training = ["train.sql"]

    def build(self, directory: str, rustflags: str, *last_flags: str) -> Path:
        host = run("rustc", "--print", "host-tuple").strip()
        run("cargo", "rustc", "-q", "--locked", "--release", "--target", host, "--target-dir", directory,
            "--manifest-path", HERE / "rust-app/Cargo.toml", "--", *last_flags, RUSTFLAGS=rustflags)
        return Path(directory, host, "release/rust-app")

    def profile(self, kind: str) -> Path:
        profile = Path(f"rust.{kind}.profdata")
        if not profile.exists():
            flag = {"ir": "-Cprofile-generate", "coverage": "-Cinstrument-coverage"}[kind]
            train(self.build(f"rust.{kind}.build", flag), profile, self.training)
        return profile

    def link(self, label: str, order: Path | None = None) -> Path:
        ordering = [f"-Clink-arg=-Wl,--symbol-ordering-file={order.resolve()}"] if order else []
        # cargo does not know that the ordering file is an input.
        for stale in Path("rust.build").glob("*/release/.fingerprint/rust-app-*"):
            shutil.rmtree(stale)
        return Path(shutil.copy(self.build("rust.build", "", *ordering), f"rust.{label}")).resolve()
