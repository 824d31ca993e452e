"""The time to start and stop the lock view around `true`, and that until the screen has rows."""

import subprocess
import time
from collections import defaultdict

from harness import OWN_NAMESPACE, running, workload
from meter import (BUILDS, ROUNDS, WITH_TRACEFS, Screen, builds_in_turn, print_change, ratio,
                   spread)
from peers import newer_perf


def seconds(*command: str) -> float:
    """A tool can miss the end of so short a command. That is reported, and the run made again."""
    time.sleep(0.3)
    start = time.monotonic()
    try:
        subprocess.run([*OWN_NAMESPACE, *WITH_TRACEFS, *command], check=True, capture_output=True,
                       timeout=3)
    except subprocess.TimeoutExpired:
        print(f"{command[0]} hung", flush=True)
        return seconds(*command)
    return time.monotonic() - start


def seconds_to_rows(build: str) -> float:
    with running(workload("crowd", 0, "firstrow"), ready=True) as target:
        time.sleep(0.3)
        start = time.monotonic()
        with Screen("-p", target.pid, build=build) as screen:
            if b"firstrow" not in screen.seen:
                screen.await_text(b"firstrow")
            return time.monotonic() - start


def main() -> None:
    to_rows: dict[str, list[float]] = defaultdict(list)
    for round_number in range(2 * ROUNDS + 1):
        for build in builds_in_turn(round_number):
            to_rows[build].append(seconds_to_rows(build))
    print(f"{spread(to_rows['pxtop'], 3)} s to a screen with rows")
    print_change("seconds", to_rows, 3)
    times: dict[str, list[float]] = defaultdict(list)
    for round_number in range(2 * ROUNDS + 1):
        for build in builds_in_turn(round_number):
            times[build].append(seconds(BUILDS[build], "lock", "-a", "--", "true"))
        times["perf"].append(seconds(newer_perf(), "lock", "contention", "-ab", "--", "true"))
    ours, theirs = times["pxtop"], times["perf"]
    print(f"pxtop {spread(ours, 3)} s; perf {spread(theirs, 3)} s; ratio {ratio(ours, theirs)}")
    print_change("seconds", times, 3)
