"""The lock view, on workloads whose contention is known."""

import json
import re

import pytest

from harness import MS, measure, needs_root, run, running, snapshots, symbols, total, workload

pytestmark = needs_root
SEEKERS = workload("seekers", 700)


def test_the_position_mutex_is_on_top_under_its_real_caller():
    view, _ = measure("lock", "--", *SEEKERS)
    top = view["rows"][0]
    assert top["type"] == "mutex"
    assert "fdget_pos+0x" in top["caller"]
    assert top["total_ns"] > 0.8 * view["summary"]["total_ns"]
    assert top["min_ns"] <= top["p50_ns"] <= top["p99_ns"] <= top["max_ns"]
    assert not [name for name in symbols(top) if "bpf" in name or "trace" in name]


def test_grouping_by_lock_and_by_thread_is_exact():
    view, _ = measure("lock", "-l", "-Y", "mutex", "--", *SEEKERS)
    assert view["rows"][0]["address"].startswith("0xffff")
    assert view["rows"][0]["count"] > 0.99 * view["summary"]["count"]
    assert not any(row["estimated"] for row in view["rows"])
    view, truth = measure("lock", "-t", "--", *SEEKERS)
    assert len({row["tid"] for row in view["rows"]}) == len(view["rows"]) == 2
    assert {(row["pid"], row["comm"]) for row in view["rows"]} == {(truth["pid"], "seekers")}


@pytest.mark.parametrize("grouping", ["caller", "lock", "thread", "type", "cgroup"])
def test_a_known_wait_has_the_same_total_under_every_grouping(grouping):
    view, truth = measure("lock", "--group-by", grouping, "--", *workload("stuck", 50, 300))
    assert view["rows"][0]["total_ns"] == pytest.approx(truth["waited_ns"], rel=0.03)


def test_a_wait_counts_while_it_lasts_and_only_once():
    taken, reports = snapshots("lock", "--interval", "0.5", "--", *workload("stuck", 250, 1500))
    rows = [each["views"]["lock"]["rows"][0] for each in taken]
    assert [(row["count"], row["open"]) for row in rows] == [(1, 1), (0, 1), (0, 1), (0, 0)]
    assert rows[1]["total_ns"] == taken[1]["end_ns"] - taken[1]["start_ns"]
    assert total(rows) == rows[-1]["max_ns"] == pytest.approx(reports[-1]["waited_ns"], rel=0.03)
    assert {row["caller"].split("+")[0] for row in rows} == {"pipe_ioctl"}
    assert [len([event for event in each["views"]["lock"]["direct"]
                 if event["duration_ns"] > 100 * MS]) for each in taken] == [0, 0, 0, 1]


def test_a_wait_that_outlasts_the_run_is_open():
    (snapshot,), reports = snapshots("lock", "--duration", "1.5", "--",
                                     *workload("stuck", 500, 60000))
    view = snapshot["views"]["lock"]
    row = view["rows"][0]
    assert (row["count"], row["open"]) == (1, 1)
    assert row["total_ns"] == pytest.approx(snapshot["end_ns"] - reports[0]["start_ns"], rel=0.03)
    assert view["direct"][-1]["open"]


def test_an_end_whose_begin_came_before_the_run_is_unmatched():
    with running(workload("stuck", 50, 60000)) as process:
        json.loads(process.stdout.readline())
        view, _ = measure("lock", "-Y", "mutex", "-p", process.pid, "--",
                          "sh", "-c", f"kill -9 {process.pid}; sleep 0.2")
    assert view["unmatched"] == 1
    assert view["summary"]["total_ns"] < 10 * MS


def test_the_stack_filter_sees_frames_that_are_not_shown():
    assert "fdget_pos" in run("lock", "-S", "lseek,nothing", "--", *SEEKERS).stdout
    verbose = run("lock", "-v", "-S", "lseek", "--", *SEEKERS).stdout
    verbose = re.sub(r"    held by .*\n(        .*\n)*", "", verbose)
    assert "lseek+0x" in verbose and "ksys_read" not in verbose
    assert "fdget_pos" not in run("lock", "-S", "no_such_frame", "--", *SEEKERS).stdout


def test_types_and_addresses_filter():
    view, _ = measure("lock", "-Y", "spinlock,rwsem", "--", *SEEKERS)
    assert "mutex" not in {row["type"] for row in view["rows"]}
    view, _ = measure("lock", "-Y", "rwsem,mutex", "--", *SEEKERS)
    assert view["rows"][0]["type"] == "mutex"
    with running(workload("seekers", 60000)) as process:
        view, _ = measure("lock", "-l", "-p", process.pid, "--duration", 0.3)
        address = view["rows"][0]["address"]
        view, _ = measure("lock", "-l", "-L", address, "-p", process.pid, "--duration", 0.3)
        assert [row["address"] for row in view["rows"]] == [address]
        view, _ = measure("lock", "-L", "0x1000", "-p", process.pid, "--duration", 0.3)
        assert not view["rows"]


def test_exact_takes_a_stack_for_every_wait():
    # Too short to fill the ring, and long enough to exhaust the budget.
    view, _ = measure("lock", "--exact", "--", *workload("seekers", 100))
    assert view["rows"][0]["count"] > 100
    assert not view["rows"][0]["sampled"]
