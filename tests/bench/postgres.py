"""pgbench's transactions under the default views on screen, beside those with no profiler."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import AS_NOBODY, running, wait_until, words
from meter import (BASELINE, ROUNDS, Screen, builds_in_turn, counted, enter_own_namespace,
                   print_change, spread)

SECONDS = 2


def main() -> None:
    if not enter_own_namespace("postgres"):
        return
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not programs:
        sys.exit("bench: install postgresql")
    losses, costs, switches, durations = (defaultdict(list) for _ in range(4))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        shutil.chown(directory, 65534)
        os.chdir(directory)

        def command(program: str, *arguments: object) -> list[str]:
            return words([*AS_NOBODY, programs / program, *arguments])

        def pgbench(*arguments: object) -> subprocess.CompletedProcess:
            return subprocess.run(command("pgbench", "-h", directory, *arguments, "postgres"),
                                  capture_output=True, text=True)

        def transactions() -> float:
            report = pgbench("-n", "-c", 8, "-j", 2, "-T", SECONDS).stdout
            return float(re.findall(r"tps = ([\d.]+)", report)[0])

        def switch_ns(screen: Screen) -> float:
            """Unlike the rate of transactions, it is steady enough to compare two builds by."""
            with ThreadPoolExecutor() as background:
                background.submit(pgbench, "-n", "-c", 8, "-j", 2, "-T", 1)
                return sum(screen.meter.cost(1, lambda: counted("ctxt")).values())

        subprocess.run(command("initdb", "-N", "data"), check=True, capture_output=True)
        with running(command("postgres", "-D", "data", "-k", directory, "-h", ""),
                     stderr=subprocess.DEVNULL):
            wait_until(lambda: not pgbench("-i", "-s", 10).returncode)
            transactions()
            alone = [transactions()]
            for round_number in range(3 * ROUNDS):
                for build in builds_in_turn(round_number):
                    with Screen(build=build) as screen, screen.drained():
                        pgbench("-n", "-c", 8, "-j", 2, "-T", 1)
                        cpu_ns, watched = screen.meter.cpu_ns(), transactions()
                        costs[build].append((screen.meter.cpu_ns() - cpu_ns) / SECONDS / 1e7)
                        if BASELINE:
                            switches[build].append(switch_ns(screen))
                    alone.append(transactions())
                    losses[build].append(100 * (1 - 2 * watched / sum(alone[-2:])))
                    durations[build].append(1e6 / watched)
    low, median, high = statistics.quantiles(losses["pxtop"])
    print(f"{spread(alone)} a second alone; {median:.1f}% fewer (quartiles {low:.1f} to "
          f"{high:.1f}); pxtop's threads take {spread(costs['pxtop'], 1)}% of a CPU")
    print_change("ns for each switch, in hooks and threads", switches)
    print_change("% of a CPU in pxtop's threads", costs, 1)
    print_change("us for each transaction", durations)
