"""The cost of each event, the memory and the keys, in large problems and in a tenth of each.

A run with an end is traced fully.
"""

import random
import time
from collections import defaultdict

from harness import running, workload
from meter import BUILDS, ROUNDS, Screen, counted, print_change, ratio, sittings, spread

SIZES = {"threads": 10_000, "stacks": 100_000, "locks": 100_000, "forks": 1000}
SECONDS = 1


def measure(kind: str, size: int, build: str, rounds: int, figures: dict[str, list[float]]) -> None:
    with running(workload("many", kind, size, 10**9), ready=True) as load:
        with Screen("--duration", 3600, "-p", load.pid, build=build) as screen:
            load.stdin.write("\n")
            load.stdin.flush()
            with screen.drained():
                time.sleep(12)
                for _ in range(rounds):
                    parts = screen.meter.cost(
                        SECONDS, lambda: counted("processes" if kind == "forks" else "ctxt"))
                    figures["ns"].append(sum(parts.values()))
                    figures["ns in hooks"].append(sum(parts.values()) - parts["cpu"])
            for _ in range(2 * rounds):
                figures["ms for a key"].append(screen.answer_ms(b"j"))
                screen.idle(0.2 + random.random() / 10)
            figures["MB"].append(screen.meter.megabytes())


def main() -> None:
    for kind, size in SIZES.items():
        small: dict[str, list[float]] = defaultdict(list)
        large: dict[str, dict[str, list[float]]] = {build: defaultdict(list) for build in BUILDS}
        measure(kind, size // 10, "pxtop", ROUNDS, small)
        for build, rounds in sittings():
            measure(kind, size, build, rounds, large[build])
        for count, figures in ((size // 10, small), (size, large["pxtop"])):
            print(f"{count:,} {kind}: " + "; ".join(f"{spread(values)} {name}"
                                                    for name, values in figures.items()))
        print(f"  ratio {ratio(large['pxtop']['ns'], small['ns'])}", flush=True)
        for name in ("ns", "ns in hooks", "MB"):
            print_change(name, {build: figures[name] for build, figures in large.items()})
