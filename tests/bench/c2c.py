"""How much the software engine slows a busy target, and how often its verdict is right."""

import statistics
import subprocess
from collections import defaultdict

from harness import json_lines, measure, words, workload
from meter import BUILDS, ROUNDS, builds_in_turn, print_change
from sharing import CONTENDED, INNOCENT, confirmed, examine, is_right_line

# By default, 101 and 20.
SLOWDOWN_ROUNDS, RUNS = 14 * ROUNDS + 3, 3 * ROUNDS - 1
MILLISECONDS = 1000


def slowdown(case: str) -> None:
    """Each round runs the target under pxtop, between two runs without it."""
    def alone() -> int:
        output = subprocess.check_output(words(workload("sharers", case, MILLISECONDS)), text=True)
        return json_lines(output)[0]["steps"]

    def under(build: str) -> int:
        return measure("c2c", "--engine", "software", "--",
                       *workload("sharers", case, MILLISECONDS), program=BUILDS[build])[1]["steps"]

    losses, before = [], alone()
    step_ns: dict[str, list[float]] = defaultdict(list)
    for round_number in range(SLOWDOWN_ROUNDS):
        watched = {build: under(build) for build in builds_in_turn(round_number)}
        after = alone()
        losses.append(100 * (1 - 2 * watched["pxtop"] / (before + after)))
        before = after
        for build, steps in watched.items():
            step_ns[build].append(1e6 * MILLISECONDS / steps)
    low, median, high = statistics.quantiles(losses)
    print(f"{case}: {median:.1f}% fewer steps (quartiles {low:.1f} to {high:.1f})", flush=True)
    print_change("ns for each of the target's steps", step_ns, 2)


def rate(case: str) -> None:
    right = alarms = 0
    for _ in range(RUNS):
        view, truth = examine(case)
        rows = confirmed(view)
        is_hit = case in CONTENDED and rows and rows[0] is view["rows"][0] and is_right_line(
            case, rows[0], truth) and rows[0]["sharing"] == CONTENDED[case][0]
        right += bool(is_hit)
        alarms += any(case in INNOCENT or not is_right_line(case, row, truth) for row in rows)
    hits = f"{right} of {RUNS} right, " if case in CONTENDED else ""
    print(f"{case}: {hits}{alarms} of {RUNS} with a false alarm", flush=True)


def main() -> None:
    for name in ("padded", "read-only"):
        slowdown(name)
    for name in (*CONTENDED, *INNOCENT):
        rate(name)
