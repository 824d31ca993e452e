"""Time and memory to report a large recording, beside perf."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import workload
from meter import BUILDS, MB, ROUNDS, builds_in_turn, print_change
from peers import Perf, newer_perf


@dataclass
class Case:
    tool: str
    word: str
    load: str
    megabytes: int


CASES = [Case("lock", "contention", "seekers", 300), Case("kwork", "report", "flood", 140)]


def record(perf: Perf, case: Case) -> int:
    """Returns the size, which is about the one that the case asks for."""
    data = perf.directory / "perf.data"
    perf.record(f"{case.tool} record", *workload(case.load, 1000))
    milliseconds = round(1000 * case.megabytes * MB / data.stat().st_size)
    perf.record(f"{case.tool} record", *workload(case.load, milliseconds))
    os.sync()
    return data.stat().st_size


def cost(command: list[str], perf: Perf) -> tuple[float, float, float]:
    """Seconds on the wall and of CPU, and the peak of resident megabytes."""
    # A child's peak starts at its parent's size, so its parent must be smaller than Python.
    peak, start = perf.directory / "peak", time.monotonic()
    process = subprocess.Popen(["time", "-f", "%M", "-o", peak, *command], cwd=perf.directory,
                               env=perf.environment, stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"bench: {command} failed")
    return (time.monotonic() - start, usage.ru_utime + usage.ru_stime,
            int(peak.read_text()) * 1024 / MB)


def describe(costs: list[tuple[float, float, float]]) -> str:
    walls, cpus, sizes = zip(*costs)
    return (f"{statistics.median(walls):.2f} s ({min(walls):.2f}-{max(walls):.2f}), "
            f"{statistics.median(cpus):.2f} s of CPU, {max(sizes):.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        perf = Perf(newer_perf(), Path(directory))
        for case in CASES:
            size = record(perf, case)
            line = f"{case.tool} {case.word} -i perf.data"
            costs: dict[str, list[tuple[float, float, float]]] = {build: [] for build in BUILDS}
            ours, theirs = costs["pxtop"], []
            for round_number in range(ROUNDS):
                for build in builds_in_turn(round_number):
                    command = Perf(BUILDS[build], perf.directory).command(line)
                    costs[build].append(cost(command, perf))
                theirs.append(cost(perf.command(line), perf))
            ratio = (statistics.median(each[0] for each in ours)
                     / statistics.median(each[0] for each in theirs))
            print(f"{case.tool} {case.word}, {size / MB:.0f} MB: pxtop {describe(ours)}; "
                  f"perf {describe(theirs)}; ratio {ratio:.2f}", flush=True)
            for index, name in enumerate(("seconds", "seconds of CPU", "MB")):
                print_change(name, {build: [each[index] for each in rounds]
                                    for build, rounds in costs.items()}, 2)
