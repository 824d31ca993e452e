"""What must hold for any recording, tried on some that are made up from a seed."""

import random
from collections import Counter

import pytest

from harness import SECOND, total
from made_up import MUTEX, SLEEPING, SPIN, UNINTERRUPTIBLE, at, interrupt, lock_begin, lock_end
from made_up import softirq, switch
from perfdata import Recording

GROUPINGS = {"kwork": ["cpu", "name"],
             "lock": ["caller", "lock", "thread", "owner", "type", "cgroup"],
             "offcpu": ["stack", "thread", "process", "reason", "waker", "cgroup"]}
pytestmark = pytest.mark.parametrize("seed", range(4))


def made_up(seed):
    """A recording, with each view's true count and total. Each thread has a CPU to itself."""
    dice, recording, counts, totals = random.Random(seed), Recording(), Counter(), Counter()
    for cpu in range(dice.randrange(2, 9)):
        tid, now = 10 + cpu, cpu
        recording.task(tid, f"thread{cpu % 3}", pid=10 + cpu // 2 * 2)
        for _ in range(60):
            view = dice.choice(list(GROUPINGS))
            start, end = now + 1, now + 1 + int(10 ** dice.uniform(0, 5))
            if view == "kwork":
                dice.choice([softirq, interrupt])(recording, start, end, cpu=cpu)
            elif view == "lock":
                lock = 0x1000 * dice.randrange(1, 6)
                lock_begin(recording, start, tid, lock, dice.choice([SPIN, MUTEX]), cpu=cpu)
                lock_end(recording, end, tid, lock, cpu=cpu)
            else:
                switch(recording, start, tid, dice.choice([0, SLEEPING, UNINTERRUPTIBLE]), 0, cpu)
                switch(recording, end, 0, 0, tid, cpu)
            counts[view] += 1
            totals[view] += at(end) - at(start)
            now = end + dice.randrange(1000)
    return recording.file(), {view: (counts[view], totals[view]) for view in GROUPINGS}


def by_row(views, name):
    sums = Counter()
    for view in views:
        for row in view[name]["rows"]:
            key = tuple(row.get(field) for field in ("tid", "cpu", "name", "state"))
            sums.update({(*key, "count"): row["count"], (*key, "total"): row["total_ns"]})
    return +sums


def test_totals_are_true_under_every_grouping(reader, seed):
    data, truth = made_up(seed)
    for view, groupings in GROUPINGS.items():
        for grouping in groupings:
            rows = reader.view(data, view, "--group-by", grouping)["rows"]
            assert (total(rows, "count"), total(rows)) == truth[view], (view, grouping)


def test_adjacent_intervals_add_up_to_their_union(reader, seed):
    data, _ = made_up(seed)
    (whole,) = reader.snapshots(data, "--group-by", "thread")
    parts = reader.snapshots(data, "--group-by", "thread", "--interval", 0.013 * (seed + 1))
    assert len(parts) > 5
    assert [part["start_ns"] for part in parts[1:]] == [part["end_ns"] for part in parts[:-1]]
    for name in GROUPINGS:
        assert by_row([part["views"] for part in parts], name) == by_row([whole["views"]], name)


def test_the_time_on_each_side_of_a_cut_adds_up(reader, seed):
    data, truth = made_up(seed)
    cut = f"{at(random.Random(seed).randrange(50_000, 300_000)) / SECOND:.6f}"
    for view in ("lock", "offcpu"):
        sides = [reader.view(data, view, "--time", side)["rows"] for side in (f",{cut}", f"{cut},")]
        assert all(sides) and sum(map(total, sides)) == truth[view][1]
