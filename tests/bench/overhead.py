"""What pxtop takes from loads that fill the machine when it is left running, beside the goals."""

import os
import statistics
import time

from harness import running, workload
from loads import LOADS, Odometer, enter_own_network
from meter import Screen
from stage import Stage

# A whole number of pxtop's refreshes, which come every second or every other.
SLICE_SECONDS = 2
SETTLING_SECONDS = 2.25
TEARDOWN_SECONDS = 0.15
LEAST_PAIRS = 10
MOST_PAIRS = int(os.environ.get("PAIRS", 150))
WANTED_MARGIN = 0.5
BUDGET = os.environ.get("OVERHEAD", 1)


def rate(odometer: Odometer) -> float:
    first, start = odometer(), time.monotonic()
    time.sleep(SLICE_SECONDS)
    return (odometer() - first) / (time.monotonic() - start)


def rate_beside(odometer: Odometer, has_profiler: bool) -> float:
    if not has_profiler:
        time.sleep(SETTLING_SECONDS)
        return rate(odometer)
    with Screen("--overhead", BUDGET) as screen, screen.drained():
        time.sleep(SETTLING_SECONDS)
        return rate(odometer)


def trimmed_mean(values: list[float]) -> tuple[float, float]:
    """Without a fifth at each end, since the host has stalls. With its 95% margin, by Yuen."""
    ranked, cut = sorted(values), len(values) // 5
    kept = ranked[cut:len(ranked) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = statistics.stdev(winsorized) * len(values) ** 0.5 / len(kept)
    students_t = 1.96 + 2.7 / (len(kept) - 1)
    return statistics.mean(kept), students_t * error


def slowdown(odometer: Odometer, has_profiler: bool) -> str:
    """Switches pxtop on and off until the margin is small. Each slice is between two without."""
    losses: list[float] = []
    before = rate(odometer)
    while len(losses) < LEAST_PAIRS or (len(losses) < MOST_PAIRS
                                        and trimmed_mean(losses)[1] > WANTED_MARGIN):
        watched = rate_beside(odometer, has_profiler)
        time.sleep(TEARDOWN_SECONDS)
        after = rate(odometer)
        losses.append(100 * (1 - 2 * watched / (before + after)))
        before = after
    return "{:.2f}% +- {:.2f} in {} pairs; untrimmed {:.2f}%".format(
        *trimmed_mean(losses), len(losses), statistics.mean(losses))


def left_running(*arguments: object, seconds: int) -> tuple[float, float]:
    """The percentage of one CPU, and the megabytes, of the default screen from its 22nd second."""
    with Screen(*arguments) as screen, screen.drained():
        screen.meter.cost(22)
        return 100 * sum(screen.meter.cost(seconds).values()), screen.meter.megabytes()


def row(work: str, figure: str, goal: str) -> None:
    print(f"{work:<34}{figure:<52}{goal}", flush=True)


def measure_load(name: str) -> None:
    with Stage() as on:
        odometer = LOADS[name](on)
        percent, _ = left_running(seconds=10)
        row(name, f"{percent / len(os.sched_getaffinity(0)):.2f}% of the machine", "1%")
        row("  its throughput", slowdown(odometer, True), "1.5%")
        if name in os.environ.get("CONTROLS", "pipe").split():
            row("  the same with no profiler", slowdown(odometer, False), "0")


def measure_threads() -> None:
    with running(workload("many", "threads", 10_000, 10**9), ready=True) as load:
        load.stdin.write("\n")
        load.stdin.flush()
        percent, megabytes = left_running("-p", load.pid, seconds=30)
    row("10,000 busy threads", f"{percent:.1f}% of a CPU, {megabytes:.0f} MB", "5%, 128 MB")


def main() -> None:
    if not enter_own_network("overhead"):
        return
    row("Left running over", "Costs", "At most")
    for name in os.environ.get("LOADS", " ".join([*LOADS, "threads"])).split():
        if name == "threads":
            measure_threads()
        else:
            measure_load(name)
