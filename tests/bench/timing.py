"""Timing of whole commands, for the benchmarks."""
import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def measure(command: list) -> Cost:
    """Run `command` once, with its output discarded. A failure ends the benchmark."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = status
    if status:
        sys.exit(f"{command[0]} failed with wait status {status}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def best_of(commands: list[list], rounds: int = 3) -> list[Cost]:
    """Run the commands in turn, `rounds` times over, and return the fastest run of each."""
    runs = [[measure(command) for command in commands] for _ in range(rounds)]
    return [min(costs) for costs in zip(*runs)]
