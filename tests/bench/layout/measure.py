"""What a run touches, as valgrind sees it."""
import re
import subprocess
import tempfile
from pathlib import Path

from .programs import run

DATA_SECTIONS = {".rodata", ".data.rel.ro", ".data", ".bss"}
# Where valgrind loads a position-independent program on x86-64.
LOAD_ADDRESS = 0x108000


def valgrind(tool: str, flags: list[str], program: Path, arguments: list[str]) -> str:
    with tempfile.NamedTemporaryFile("r") as out:
        subprocess.run(
            ["valgrind", "-q", f"--tool={tool}", f"--{tool}-out-file={out.name}", *flags, program, *arguments],
            check=True, capture_output=True,
        )
        return out.read()


def executed(program: Path, arguments: list[str]) -> set[int]:
    """The addresses of the program's own instructions that ran."""
    flags = ["--dump-instr=yes", "--compress-pos=no", "--compress-strings=no"]
    addresses, is_ours = set(), False
    for line in valgrind("callgrind", flags, program, arguments).splitlines():
        if line.startswith("ob="):
            is_ours = line[3:] == str(program)
        elif is_ours and line.startswith("0x"):
            addresses.add(int(line.split()[0], 16))
    return addresses


def text_pages(program: Path, arguments: list[str]) -> int:
    return len({address >> 12 for address in executed(program, arguments)})


def itlb_misses(program: Path, arguments: list[str]) -> int:
    """Misses of an instruction cache with 64 lines of a page each, which is what an iTLB is."""
    caches = ["--cache-sim=yes", "--I1=262144,64,4096", "--D1=262144,64,4096", "--LL=8388608,16,4096"]
    report = valgrind("cachegrind", caches, program, arguments)
    events, totals = (re.search(f"^{key}: (.*)", report, re.M)[1].split() for key in ["events", "summary"])
    return int(totals[events.index("I1mr")])


def data_pages(program: Path, arguments: list[str]) -> int:
    sections = re.findall(r"^ *\d+ (\S+) +(\w+) (\w+)", run("llvm-objdump-22", "-h", program), re.M)
    spans = [(LOAD_ADDRESS + int(start, 16), int(size, 16)) for name, size, start in sections
             if name in DATA_SECTIONS]
    command = ["valgrind", "-q", "--tool=lackey", "--trace-mem=yes", program, *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        accesses = {line for line in process.stderr if line.startswith(b" ")}
    addresses = {int(line[3:].split(b",")[0], 16) for line in accesses}
    pages = {a >> 12 for a in addresses if any(start <= a < start + size for start, size in spans)}
    if process.returncode or not pages:
        raise RuntimeError(f"valgrind traced no data of {program}")
    return len(pages)
