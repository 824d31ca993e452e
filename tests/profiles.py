"""Reads profiles: the shares of the cpu and wall views, and those of perf report."""

import re
from collections import Counter

from harness import through, total

PHASES = ("crunch", "hash", "doze", "queue")


def percents(amounts):
    whole = sum(amounts.values())
    return {name: 100 * amount / whole for name, amount in amounts.items()}


def phase_errors(view, truth, clock):
    """In points. Time of the phases' threads that has no stack counts against each phase."""
    rows = [row for row in view["rows"] if row["pid"] == truth["pid"]]
    shown = {phase: total(through(phase, rows) + through(f"{phase}_till", rows))
             for phase in PHASES}
    shown = percents({**shown, None: total(row for row in rows if not row["stack"])})
    right = percents({phase: truth["phases"][phase][clock] for phase in PHASES})
    return {phase: shown[phase] - right[phase] for phase in PHASES}


def whole_percent(view):
    """Of the running time, the part whose stack reaches its thread's entry."""
    whole = total(row for row in view["rows"] if row["stack"] and not row["stack_truncated"])
    return 100 * whole / view["summary"]["total_ns"]


def function_key(name, path):
    """perf gives a bare address where pxtop gives the file and an offset."""
    address = re.fullmatch(r"(?:.*\+)?0x([0-9a-f]+)", name)
    return path.replace("kernel.kallsyms", "kernel"), int(address[1], 16) if address else name


def own_shares(view):
    """From the cpu view, grouped by function."""
    shares = Counter()
    for row in view["rows"]:
        shares[function_key(row["function"], row["object"] or "[unknown]")] += row["share_percent"]
    return shares


def perf_shares(perf, event="cpu-clock"):
    report = perf.run("report --stdio -g none --no-children --no-inline -t ; -i perf.data",
                      "--sort", "dso,symbol")
    (section,) = [part for part in report.split("# Samples:") if f"of event '{event}" in part]
    shares = Counter()
    for share, path, name in re.findall(r"^ *([\d.]+)% *;(.*?) *;\[.\] (.*?) *(?:;|$)", section,
                                        re.M):
        shares[function_key(name, path)] += float(share)
    return shares


def top_ten_errors(ours, theirs):
    """In points. A function may have several names, of which perf prefers the one that is not weak
    and pxtop the public one. So a name that pxtop lacks is matched by one that perf lacks."""
    def error(function, share):
        aliases = [own for own in ours if own[0] == function[0] and own not in theirs]
        candidates = [function] if function in ours else aliases
        return min((abs(ours[own] - share) for own in candidates), default=share)

    return {function: error(function, share) for function, share in theirs.most_common(10)}
