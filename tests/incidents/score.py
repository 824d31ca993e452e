"""Repeats the incidents and the healthy services, and prints how often pxtop was right.

Usage: [OVERHEAD=1] score.py RUNS [NAME]...
"""

import sys
from collections import Counter

from diff_trial import CHANGES, try_change
from stall_trial import STALLS, try_stall
from trial import INCIDENTS, LOADS, SERVICES, said, try_once

SECONDS = 5
STALL_PERIOD = 20
PASS_MARK = 19 / 20


def score(script, load, runs):
    right = Counter()
    shown = None
    for _ in range(runs):
        ways = (try_stall(script, STALL_PERIOD) if script in STALLS
                else try_once(script, SECONDS, load))
        for way, snapshot in ways.items():
            right[way] += snapshot["is_right"]
            if not shown or (shown["is_right"] and not snapshot["is_right"]):
                shown = snapshot
    print(f"{script.stem} {load}".ljust(32),
          *(f"{way} {count}/{runs}" for way, count in right.items()),
          f"traced {shown['traced_percent']:.0f}%", sep="  ")
    print("   ", said(shown).replace("\n", "\n    "), flush=True)
    return min(right.values()) >= PASS_MARK * runs


def score_change(name, runs):
    comparisons = sorted((try_change(name, SECONDS) for _ in range(runs)),
                         key=lambda each: each["is_right"])
    right = sum(each["is_right"] for each in comparisons)
    print(f"diff {name}".ljust(32), f"{right}/{runs}", sep="  ")
    for each in comparisons[:max(runs - right, 1)]:
        print("   ", each["verdict"], flush=True)
    return right >= PASS_MARK * runs


def main(runs, *names):
    cases = [*((script, "") for script in INCIDENTS + STALLS),
             *((script, load) for script in SERVICES for load in LOADS)]
    passed = [score(script, load, int(runs)) for script, load in cases
              if not names or {script.stem, script.parent.name, load} & set(names)]
    passed += [score_change(name, int(runs)) for name in CHANGES
               if not names or {name, "diff"} & set(names)]
    print(f"{sum(passed)} of {len(passed)} were right in at least {PASS_MARK:.0%} of their runs")
    return not passed or not all(passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
