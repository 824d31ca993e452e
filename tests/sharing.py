"""The cases of cache-line sharing whose verdict is known, for the tests and the benchmark."""

from harness import measure, workload

# The verdict, and the fields that it must name.
CONTENDED = {
    "globals": ("false", {"stats.hits", "stats.misses"}),
    "branches": ("false", {"stats.hits", "stats.misses"}),
    "heap": ("false", {None}),
    "atomics": ("false", {"stats.hits", "stats.misses"}),
    "reader": ("false", {"stats.hits", "stats.misses"}),
    "slots": ("false", {"slots[2].sum", "slots[2].count", "slots[3].sum", "slots[3].count"}),
    "spinlocks": ("false", {"spinlocks.first", "spinlocks.second"}),
    "processes": ("false", {None}),
    "bits": ("false", {"flags.busy", "flags.done"}),
    "generations": ("false", {"stats.hits", "stats.misses"}),
    "one-atomic": ("true", {"stats.hits"}),
    "mutex": ("true", {"queue.mutex"}),
    "beside-mutex": ("mixed", {"queue.done[0]", "queue.done[1]"}),
}
INNOCENT = ["padded", "read-only", "one-thread", "one-cpu", "chase", "turns", "forked"]


def examine(case, *options, milliseconds=1000):
    return measure("c2c", "--engine", "software", *options, "--",
                   *workload("sharers", case, milliseconds))


def confirmed(view):
    return [row for row in view["rows"] if row["sharing"] != "unconfirmed"]


def is_right_line(case, row, truth):
    """Two processes have different addresses for it, and either may be given."""
    if case == "processes":
        return row["mapping"] == "/memfd:counters" and len({a["pid"] for a in row["accesses"]}) == 2
    return (row["address"], row["pid"]) == (truth["address"], truth["pid"])
