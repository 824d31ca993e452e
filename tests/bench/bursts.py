"""What a budget of 1% does to the shares, and how soon it holds again when the load jumps."""

import os
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import running, snapshots, symbols, workload
from loads import LOADS, enter_own_network
from meter import ROUNDS, Screen, spread
from stage import Stage

SECONDS = 30
# Bursts come once in a second, or once in two.
PERIODS_MS = [1000, 2000]
# Of the window. A name whose threads lived for less has too few samples to be judged.
LEAST_LIFE = 0.5
# The scheduler often skips its clock between a wake-up and the switch, which the hooks do not.
# That microsecond is much of the time of threads that only wake each other.
ONLY_SWITCHING = {"ping", "pong"}


def shares(rows: list[dict]) -> dict[tuple, float]:
    """The percentage of each thread name's time, by state, reason and function of the workload."""
    amounts: Counter = Counter()
    lives: Counter = Counter()
    for row in rows:
        phase = next((name for name in symbols(row) if name and name.startswith("sleep_in_")), "")
        amounts[row["comm"], row["state"], row["reason"], phase] += row["total_ns"]
        lives[row["comm"]] += row["total_ns"]
    return {key: 100 * amount / lives[key[0]] for key, amount in amounts.items()
            if lives[key[0]] >= LEAST_LIFE * SECONDS * 1e9 and not key[0].startswith("pxtop")}


def differences(*target: object) -> dict[tuple, float]:
    """Two pxtops watch the same seconds. Returns how far apart their shares are, in points."""
    def watch(overhead: str) -> dict:
        (snapshot,), _ = snapshots("wall", "--idle", "show", "--overhead", overhead,
                                   "--duration", SECONDS, *target)
        return snapshot

    with ThreadPoolExecutor() as pool:
        traced, sampled = pool.map(watch, ["off", "1"])
    assert sampled["traced_percent"] < 50
    right, shown = (shares(each["views"]["wall"]["rows"]) for each in (traced, sampled))
    return {key: abs(shown.get(key, 0) - right.get(key, 0)) for key in {*right, *shown}}


def print_worst(name: str, rounds: list[dict[tuple, float]], keys: set[tuple]) -> None:
    worst = [max((each.get(key, 0), key) for key in keys) for each in rounds]
    print(f"{name}: the worst share is off by {spread([points for points, _ in worst], 1)} "
          f"points; most at {max(worst)[1]}", flush=True)


def print_shares(name: str, *target: object) -> None:
    rounds = [differences(*target) for _ in range(ROUNDS)]
    keys = set().union(*rounds)
    only_switching = {key for key in keys if key[0] in ONLY_SWITCHING}
    print_worst(name, rounds, keys - only_switching)
    if only_switching:
        print_worst("  threads that only switch", rounds, only_switching)


def costs_after_jump() -> tuple[float, float]:
    """The percentage of the machine in the two seconds after the jump, and in the next four."""
    with Screen() as screen, screen.drained():
        screen.meter.cost(11 + random.random())
        with Stage() as on:
            LOADS["pipe"](on)
            first, then = (100 * sum(screen.meter.cost(seconds).values()) for seconds in (2, 4))
    cpus = len(os.sched_getaffinity(0))
    return first / cpus, then / cpus


def main() -> None:
    if not enter_own_network("bursts"):
        return
    for period_ms in PERIODS_MS:
        with running(workload("bustle", 10**8, period_ms), stdout=subprocess.DEVNULL) as load:
            print_shares(f"work that repeats in {period_ms} ms", "-p", load.pid)
    with Stage() as on:
        LOADS["pgbench"](on)
        time.sleep(1)
        print_shares("pgbench")
    first, then = zip(*(costs_after_jump() for _ in range(ROUNDS)))
    print(f"a jump from idle to full: {spread(first, 2)}% of the machine for 2 s, and then "
          f"{spread(then, 2)}%")
