"""Raw profiles like those of a large C++ code base, whose binaries share object files.

usage: synthetic.py DIR BINARIES MODULES_PER_BINARY MODULES_IN_ALL

A module has a compressed chunk of 200 names. Twenty of them are inline functions that other modules
name too, and that have one record in a binary.
"""
import hashlib
import random
import struct
import sys
import zlib
from functools import cache
from pathlib import Path

MAGIC = 0xFF6C70726F667281
VERSION_10_IR = 10 | 1 << 56
RECORD_SIZE = 64
WORDS = """Alloc Array Binding Buffer Cache Callback Client Codec Context Cursor Decoder Delegate
Element Event Factory Frame Handle Host Image Index Layout Manager Message Node Observer Parser
Policy Queue Reader Render Request Scope Service Session Socket State Stream Style Task Token
Tree Value Vector View Widget Writer""".split()

Function = tuple[bytes, int, int, int]  # name, GUID, structure hash, number of counters


def uleb128(value: int) -> bytes:
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


def component(rng: random.Random) -> str:
    word = "".join(rng.choices(WORDS, k=rng.randint(1, 3)))
    return f"{len(word)}{word}"


def function(rng: random.Random, prefix: str, scope: str, serial: str) -> Function:
    arguments = "".join(f"PN{component(rng)}E" for _ in range(rng.randint(0, 6))) or "v"
    name = f"{prefix}_ZN{scope}{component(rng)}{len(serial)}{serial}E{arguments}".encode()
    guid = int.from_bytes(hashlib.md5(name).digest()[:8], "little")
    return name, guid, rng.getrandbits(60), min(200, int(rng.paretovariate(0.9)))


@cache
def inline_function(index: int) -> Function:
    return function(random.Random(f"inline {index}"), "", "3std", f"i{index}")


@cache
def module(index: int) -> tuple[list[Function], bytes]:
    rng = random.Random(f"module {index}")
    scope = component(rng) + component(rng)
    local = f"src/{rng.choice(WORDS).lower()}/unit_{index}.cc;"
    functions = [function(rng, local if i % 5 == 0 else "", scope, f"m{index}f{i}") for i in range(180)]
    functions += [inline_function(i) for i in rng.sample(range(5000), 20)]
    names = b"\x01".join(f[0] for f in functions)
    packed = zlib.compress(names, 9)
    return functions, uleb128(len(names)) + uleb128(len(packed)) + packed


def profile(rng: random.Random, modules: list[int]) -> bytes:
    functions = list({f[1]: f for index in modules for f in module(index)[0]}.values())
    names = b"".join(module(index)[1] for index in modules)
    counters_delta = len(functions) * RECORD_SIZE
    records, counters = bytearray(), bytearray()
    for _, guid, structure_hash, count in functions:
        relative = counters_delta + len(counters) - len(records)
        records += struct.pack("<QQq24xI12x", guid, structure_hash, relative, count)
        ran = rng.random() < 0.25
        values = [int(rng.paretovariate(0.4)) % 10**9 if ran else 0 for _ in range(count)]
        counters += struct.pack(f"<{count}Q", *values)
    header = struct.pack(
        "<16Q", MAGIC, VERSION_10_IR, 0, len(functions), 0, len(counters) // 8, 0, 0, 0,
        len(names), counters_delta, 0, 0, 0, 0, 2,
    )
    return header + records + counters + names + bytes(-len(names) % 8)


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    out = Path(sys.argv[1])
    binaries, per_binary, pool = map(int, sys.argv[2:])
    out.mkdir(parents=True, exist_ok=True)
    for index in range(binaries):
        rng = random.Random(f"binary {index}")
        (out / f"binary-{index}.profraw").write_bytes(profile(rng, rng.sample(range(pool), per_binary)))


if __name__ == "__main__":
    main()

