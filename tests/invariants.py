"""What must hold in any JSON snapshot, whatever was measured. harness.py applies it."""

import math
import re

# A percentile is within a bucket of the histogram.
HISTOGRAM_ERROR = 1.125
# Views are collected apart, so their clocks and their windows' edges differ a little.
BETWEEN_VIEWS, BETWEEN_VIEWS_NS = 1.02, 5_000_000
BETWEEN_ESTIMATES = 1.05
# Waits for these kernel locks are spent on a CPU, in whole or in part, and so are no delay.
SPINNING_TYPES = {"spinlock", "rwlock:R", "rwlock:W", "mutex", "rt-mutex"}
THREAD_PARTS = ("running_ns", "irq_ns", "runnable_ns", "blocked_ns")
# In each, no figure may exceed a later one.
ORDERS = [
    ("min_ns", "p50_ns", "p99_ns", "max_ns"),
    ("avg_ns", "max_ns"),
    ("runnable_ns", "total_ns"),
    ("self_ns", "total_ns"),
    ("delay_avg_ns", "delay_max_ns"),
    ("steal_ns", "runnable_ns", "delay_ns", "total_ns"),
    ("idle_time_ns", "blocked_ns"),
]


def total(rows, field="total_ns"):
    return sum(row.get(field) or 0 for row in rows)


def order_faults(row):
    for order in ORDERS:
        known = [field for field in order if row.get(field) is not None]
        for lesser, greater in zip(known, known[1:]):
            if row[lesser] > row[greater]:
                yield f"{lesser} exceeds {greater}"


def carried_waits(row):
    """At most how many waits were counted in an earlier window. The mean is over those too."""
    if row["count"] and row["avg_ns"] == row["total_ns"] // row["count"]:
        return 0
    return max(row["total_ns"] // max(row["avg_ns"], 1) - row["count"], 0)


def fit_faults(row):
    """Whether any set of waits could have this count, total and these percentiles."""
    if any(row.get(field) is None for field in ("count", "avg_ns", "p50_ns", "p99_ns", "max_ns")):
        return
    carried = carried_waits(row)
    waits = row["count"] + carried
    if row["avg_ns"] * row["count"] > row["total_ns"]:
        yield "count times avg_ns exceeds total_ns"

    # A wait that began before the window has its whole length everywhere but in the total.
    if not row.get("at_least"):
        if not carried and (row.get("min_ns") or 0) > row["avg_ns"]:
            yield "min_ns exceeds avg_ns"
        if not carried and not row.get("estimated") and row["max_ns"] > row["total_ns"]:
            yield "max_ns exceeds total_ns"
        for field, share in (("p50_ns", 0.5), ("p99_ns", 0.01)):
            if (share * waits - carried) * row[field] > HISTOGRAM_ERROR * row["total_ns"]:
                yield f"{field} is too large for the count and total"

    # Samples may miss the long waits that make up the total.
    if not row.get("sampled") and not row.get("estimated"):
        above_p50, above_p99 = waits // 2, math.floor(0.01 * waits)
        most_ns = ((waits - above_p50) * row["p50_ns"] + (above_p50 - above_p99) * row["p99_ns"]
                   + above_p99 * row["max_ns"])
        if row["total_ns"] > HISTOGRAM_ERROR * most_ns:
            yield "the percentiles are too small for the count and total"


def thread_faults(row):
    if sum(row[part] or 0 for part in THREAD_PARTS) != row["total_ns"]:
        yield "the parts do not sum to total_ns"
    if sum(row["reasons"].values()) != row["blocked_ns"]:
        yield "the reasons do not sum to blocked_ns"
    if row["delay_ns"] + row["idle_time_ns"] > row["total_ns"]:
        yield "some time is both delay and idle"


def sum_faults(view, has_all_rows):
    for field in ("total_ns", "count", "self_ns", "open"):
        whole = view["summary"].get(field)
        # The threads view has a count in its summary, and none in its rows.
        if whole is None or any(row.get(field) is None for row in view["rows"]):
            continue
        # A function's total has that of its callees too.
        is_of_functions = field == "total_ns" and view["group_by"] == "function"
        summed = total(view["rows"], "self_ns" if is_of_functions else field)
        if summed > whole or (has_all_rows and summed < whole):
            yield f"the rows' {field} sums to {summed}, and the summary has {whole}"


def view_faults(name, view, has_all_rows):
    yield from sum_faults(view, has_all_rows)
    for row in view["rows"]:
        faults = [*order_faults(row), *(thread_faults if name == "threads" else fit_faults)(row)]
        for fault in faults:
            figures = {field: value for field, value in row.items()
                       if value is not None and not isinstance(value, (list, dict))}
            yield f"{fault} in {figures}"


def spinning_ns(views):
    """At most how much of the lock findings' time was spent on a CPU."""
    if "lock" not in views or views["lock"]["group_by"] not in ("caller", "lock", "type"):
        return math.inf
    return total(row for row in views["lock"]["rows"] if row["type"] in SPINNING_TYPES)


def time_held_up_ns(views):
    """At most how long the threads were held up. It is infinite if no view says."""
    if "threads" in views:
        rows = views["threads"]["rows"]
        on_cpu_ns = total(rows) - total(rows, "runnable_ns") - total(rows, "blocked_ns")
        unknown_ns = sum(row["reasons"].get("unknown", 0) for row in rows)
        return total(rows, "delay_ns") + unknown_ns + min(spinning_ns(views), on_cpu_ns)
    return math.inf


def is_of_one_stall(finding):
    """Whether all of its time is of its own view, and in the threads view's delay.

    A wait for another process is no delay, whatever kind of cause holds that process up.
    """
    return (finding.get("kind") not in ("peer", "loop", "stopped", "filesystem", "memory", "pause")
            and not re.search(r"In all, that held up|for another thread|for replies| via "
                              r"|\(pid \d+\), which", finding["text"]))


def finding_faults(findings, views, has_all_rows):
    def exceed(claims, sources, limit_ns):
        claims = [finding for finding in claims if finding["view"] in sources]
        # Two views estimate the same time from different samples.
        slack = BETWEEN_ESTIMATES if any(each.get("estimated") for each in claims) else 1
        return total(claims) > slack * BETWEEN_VIEWS * limit_ns + BETWEEN_VIEWS_NS

    stalls = list(filter(is_of_one_stall, findings))
    waits = {"lock", "offcpu", "threads"}
    for finding in findings:
        if "estimated" in finding and finding["estimated"] != ("~" in finding["text"]):
            yield f"`estimated` and the ~ disagree in {finding}"
    for name, field in (("lock", "total_ns"), ("kwork", "self_ns")):
        limit_ns = views[name]["summary"].get(field) if name in views else None
        if limit_ns is not None and exceed(stalls, {name}, limit_ns):
            yield f"those of {name} exceed the view's {limit_ns} ns: {findings}"
    # A goroutine that waits takes no thread's time.
    stalls, findings = ([each for each in claims if not re.match(r"~\d+ goroutine", each["text"])]
                        for claims in (stalls, findings))
    if has_all_rows and exceed(stalls, waits, time_held_up_ns(views)):
        yield (f"some time is in two, since threads were held up for only "
               f"{time_held_up_ns(views)} ns: {findings}")
    elif has_all_rows and "threads" in views and exceed(findings, waits,
                                                        total(views["threads"]["rows"])):
        yield f"some time is in two, since they exceed the threads' lives: {findings}"


def faults_of(snapshot, has_all_rows=True):
    """Sentences on what is wrong. c2c's rows are a selection of samples, and are not checked."""
    views = {name: view for name, view in snapshot["views"].items()
             if "rows" in view and name != "c2c"}
    faults = [f"{name}: {fault}" for name, view in views.items()
              for fault in view_faults(name, view, has_all_rows)]
    return faults + [f"findings: {fault}"
                     for fault in finding_faults(snapshot["findings"] or [], views, has_all_rows)]


class Broken(AssertionError):
    """No load on the machine excuses it."""


def check(snapshot, has_all_rows=True):
    faults = faults_of(snapshot, has_all_rows)
    if faults:
        raise Broken("\n".join([f"the snapshot breaks {len(faults)} invariants:", *faults[:10]]))
