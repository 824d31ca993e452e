"""CPU time and memory of the default views on screen, over 200 sleeping threads."""

from collections import defaultdict

from harness import running, workload
from meter import Screen, enter_own_namespace, print_change, sittings, spread


def main() -> None:
    if not enter_own_namespace("quiet"):
        return
    percents: dict[str, list[float]] = defaultdict(list)
    megabytes: dict[str, list[float]] = defaultdict(list)
    with running(workload("crowd", 200), ready=True):
        for build, rounds in sittings():
            with Screen(build=build) as screen, screen.drained():
                screen.meter.cost(12)
                percents[build] += [100 * sum(screen.meter.cost(4).values()) for _ in range(rounds)]
                megabytes[build].append(screen.meter.megabytes())
    print(f"{spread(percents['pxtop'], 2)}% of one CPU; {max(megabytes['pxtop']):.1f} MB")
    print_change("% of one CPU", percents, 2)
    print_change("MB", megabytes, 1)
