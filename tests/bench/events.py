"""The cost of each event, and the workload's slowdown, under pxtop and under its peers."""

import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from harness import BUILD, running, workload
from meter import (BUILDS, ROUNDS, WITH_TRACEFS, attached, builds_in_turn, print_change, ratio,
                   spread)
from peers import newer_perf

FOR_EVER = 10**9
WARM_UP_SECONDS, RATE_SECONDS, COST_SECONDS = 1.5, 1, 2


def switches(pid: int) -> int:
    return sum(int(count) for task in Path(f"/proc/{pid}/task").iterdir()
               for count in re.findall(r"ctxt_switches:\s+(\d+)", (task / "status").read_text()))


def reads(pid: int) -> int:
    return int(re.findall(r"syscr: (\d+)", Path(f"/proc/{pid}/io").read_text())[0])


def softirqs(pid: int) -> int:
    return sum(map(int, re.findall(r" (\d+)", Path("/proc/softirqs").read_text())))


@dataclass
class Case:
    name: str
    load: list
    steps: Callable[[int], int]
    tools: dict[str, list]
    # The programs that run once for each event, where that is no step of the load.
    counter: str = ""


def cases() -> list[Case]:
    perf = [*WITH_TRACEFS, newer_perf()]

    def builds(*arguments: str) -> dict[str, list]:
        return {name: [program, *arguments, "--duration", 3600, "--batch"]
                for name, program in BUILDS.items()}

    return [
        Case("offcpu, a switch",
             ["taskset", "-c", 0, newer_perf(), "bench", "sched", "pipe", "-T", "-l", FOR_EVER],
             switches,
             {**builds("offcpu", "-p", "PID"),
              "perf": [*perf, *"record --off-cpu -e dummy -o perf.data -p PID".split()],
              "offcputime": [*WITH_TRACEFS, "offcputime", "-p", "PID"],
              "floor": [sys.executable, Path(__file__).parent / "attach.py",
                        BUILD / "tests" / "bench" / "floor.bpf.o"]}),
        Case("lock, a contention", workload("seekers", FOR_EVER), reads,
             {**builds("lock", "-p", "PID"),
              "perf": [*perf, "lock", "contention", "-ab"]}, "lock_wait_end|contention_end"),
        Case("kwork, a softirq", workload("flood", FOR_EVER), softirqs,
             {**builds("kwork"), "perf": [*perf, "kwork", "report", "-b"]}),
    ]


def rate(steps: Callable[[], int]) -> float:
    first, start = steps(), time.monotonic()
    time.sleep(RATE_SECONDS)
    return (steps() - first) / (time.monotonic() - start)


def compare(case: Case, directory: Path) -> None:
    costs: dict[str, list[dict[str, float]]] = defaultdict(list)
    slowdowns: dict[str, list[float]] = defaultdict(list)
    with running(case.load) as load:
        def steps() -> int:
            return case.steps(load.pid)

        peers = [name for name in case.tools if name not in BUILDS]
        for round_number in range(ROUNDS):
            for name in builds_in_turn(round_number) + peers:
                tool, alone = case.tools[name], rate(steps)
                with attached([load.pid if word == "PID" else word for word in tool],
                              directory) as meter:
                    time.sleep(WARM_UP_SECONDS)
                    slowdowns[name].append(100 * (1 - rate(steps) / alone))
                    costs[name].append(meter.cost(COST_SECONDS, None if case.counter else steps,
                                                  case.counter))
                time.sleep(0.3)
    totals = {name: [sum(parts.values()) for parts in rounds] for name, rounds in costs.items()}
    print(case.name)
    for name, rounds in costs.items():
        parts = {part: statistics.median(each[part] for each in rounds) for part in rounds[0]}
        print(f"  {name}: {spread(totals[name])} ns; {spread(slowdowns[name])}% slower"
              + (f"; pxtop's ratio {ratio(totals['pxtop'], totals[name])}" * (name in peers)))
        print("    " + ", ".join(f"{part} {ns:.0f}" for part, ns in parts.items() if ns >= 1),
              flush=True)
    print_change("ns for each event", totals)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for case in cases():
            if case.name.startswith(os.environ.get("VIEW", "")):
                compare(case, Path(directory))
