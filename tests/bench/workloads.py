"""The inputs of the merge benchmark. Each is made when first asked for, and kept."""
import os
import shutil
import subprocess
import sys
from pathlib import Path

PROFDATA = "llvm-profdata-22"
RIPGREP = "ripgrep@15.2.0"


def ripgrep_source() -> Path:
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    pattern = "registry/src/*/" + RIPGREP.replace("@", "-")
    if not any(home.glob(pattern)):
        subprocess.run(["cargo", "info", "--quiet", RIPGREP], check=True, stdout=subprocess.DEVNULL)
    return next(home.glob(pattern))


def searches(count: int) -> list[list]:
    """Arguments for ripgrep that take it through many of its modes, on its own source."""
    patterns = [r"fn \w+", "TODO", "(?i)error", r"\bimpl\b.*for", "[0-9]{3,}", r"self\.\w+\(",
                "^use ", r"\p{Greek}", "unwrap|expect", "pub (struct|enum)"]
    flags = "-n -c -l --json -w -C2 -U --stats -o -v --sort=path -trust -F".split()
    haystack = ripgrep_source() / "crates/core/flags"
    return [["-j1", flags[run % len(flags)], "-e", patterns[run % len(patterns)], haystack]
            for run in range(count)]


class Workloads:
    def __init__(self, root: Path):
        self.root = root

    def files(self, name: str) -> list[Path]:
        directory, mark = self.root / name, self.root / f"{name}.done"
        if not mark.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            self.make(name, directory)
            mark.touch()
        return sorted(directory.iterdir())

    def make(self, name: str, directory: Path) -> None:
        match name:
            case "coverage":
                run_ripgrep(directory, "-Cinstrument-coverage", "--debug")
            case "pgo":
                run_ripgrep(directory, "-Cprofile-generate")
            case "distinct":
                synthesize(directory, binaries=60, modules=150, pool=1000)
            case "large":
                synthesize(directory, binaries=1, modules=550, pool=550)
            case "huge":
                synthesize(directory, binaries=1, modules=5500, pool=5500)
            case "indexed":
                for raw in self.files("distinct"):
                    subprocess.run([PROFDATA, "merge", raw, "-o", directory / f"{raw.stem}.profdata"], check=True)


def run_ripgrep(directory: Path, rustflags: str, *install_flags: str) -> None:
    root = directory.with_suffix(".build")
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    subprocess.run(["cargo", "install", "--quiet", "--locked", RIPGREP, "--root", root, "--target", host,
                    *install_flags], env=os.environ | {"RUSTFLAGS": rustflags}, check=True)
    for run, search in enumerate(searches(500)):
        variables = os.environ | {"LLVM_PROFILE_FILE": str(directory / f"run-{run}.profraw")}
        # Status 1 only says that nothing matched.
        if subprocess.run([root / "bin/rg", *search], env=variables, stdout=subprocess.DEVNULL).returncode > 1:
            sys.exit(f"ripgrep failed on {search}")


def synthesize(directory: Path, binaries: int, modules: int, pool: int) -> None:
    # In a process of its own: a child's peak memory starts from its parent's.
    script = Path(__file__).with_name("synthetic.py")
    subprocess.run([sys.executable, script, directory, *map(str, [binaries, modules, pool])], check=True)
