"""The offcpu view, on workloads that time themselves."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import (MS, OWN_NAMESPACE, PXTOP, SECOND, asleep, measure, needs_root, running,
                     snapshots, through, total, wait_until, words, workload)

pytestmark = needs_root


@pytest.mark.parametrize("count, microseconds", [(20, 50_000), (2000, 800)])
def test_totals_match_what_the_workload_measured(count, microseconds):
    view, truth = measure("offcpu", "--", *workload("sleeper", count, microseconds))
    naps = asleep(view)
    assert 0.97 * truth["off_ns"] < total(naps) < 1.005 * truth["elapsed_ns"]
    assert total(naps, "count") == pytest.approx(count, rel=0.01)
    assert total(through("take_nap", naps)) > 0.97 * total(naps)


def test_a_wait_ends_whichever_task_had_the_cpu_before():
    """The workers of a busy machine follow all kinds of task, even those that run no hook."""
    view, _ = measure("offcpu", "--", "sh", "-c", 'for i in $(seq 16); do "$@" & done; wait', "-",
                      *workload("sleeper", 1000, 2000))
    assert view["summary"]["count"] > 15_000 and view["unmatched"] == 0


@pytest.mark.parametrize("options, expected", [([], 3), (["--off-cpu-thresh", "824"], 0),
                                               (["--off-cpu-thresh=824", "--threshold=1ms"], 0)])
def test_waits_that_reach_the_threshold_are_direct_and_counted_once(options, expected):
    view, truth = measure("offcpu", *options, "--", *workload("sleeper", 3, 600_000))
    (row,) = through("take_nap", asleep(view))
    assert (row["count"], row["open"], row["estimated"]) == (3, 0, False)
    assert row["total_ns"] == pytest.approx(truth["off_ns"], rel=0.03)
    assert len(through("take_nap", view["direct"])) == len(view["direct"]) == expected
    for index, event in enumerate(view["direct"]):
        assert event["start_ns"] == pytest.approx(truth["start_ns"] + index * 600 * MS, abs=50 * MS)
        assert event["duration_ns"] == pytest.approx(600 * MS, rel=0.03)


def test_sampled_stacks_get_their_shares_right_despite_a_fixed_rhythm():
    view, truth = measure("offcpu", "--", *workload("rhythm", 6000))
    short, long = (total(through(site, view["rows"])) for site in ("short_site", "long_site"))
    assert long / (short + long) == pytest.approx(
        truth["long_ns"] / (truth["short_ns"] + truth["long_ns"]), abs=0.05)
    assert all(row["estimated"] for row in through("long_site", view["rows"])[:1])
    # Far more waits than the budget has stacks, on however slow a machine.
    assert truth["waits"] > 100_000


def test_threshold_zero_under_a_flood_keeps_totals_exact_and_counts_what_it_drops():
    view, truth = measure("offcpu", "--off-cpu-thresh", "0", "--group-by", "process", "--",
                          *workload("switcher", 1500))
    assert view["summary"]["count"] == pytest.approx(truth["switches"], abs=20)
    assert len(view["direct"]) + view["direct_dropped"] == view["summary"]["count"]
    assert 1000 < len(view["direct"]) < 10_000
    assert (view["lost"], view["unmatched"]) == (0, 0)
    assert not any(row["estimated"] for row in view["rows"])


def test_threads_that_never_wake_appear_with_their_stacks():
    with running(workload("crowd", 1), ready=True) as crowd:
        poke = f"echo >/proc/{crowd.pid}/fd/0; exec sleep 3"
        (snapshot,), _ = snapshots("offcpu", "-p", crowd.pid, "--", "sh", "-c", poke)
        asleep_ns = json.loads(crowd.stdout.readline())["asleep_ns"]
    view = snapshot["views"]["offcpu"]
    (old,) = through("parked", view["rows"])
    (late,) = through("latecomer", asleep(view))
    assert (old["count"], old["open"], old["at_least"]) == (1, 1, True)
    assert old["total_ns"] == old["max_ns"] == snapshot["end_ns"] - snapshot["start_ns"]
    assert (late["count"], late["open"], late["at_least"]) == (1, 1, False)
    assert late["total_ns"] == pytest.approx(snapshot["end_ns"] - asleep_ns, rel=0.03)
    assert late["total_ns"] == pytest.approx(2 * SECOND, rel=0.1)
    assert [event["open"] for event in through("parked", view["direct"])] == [True]


def test_an_open_wait_is_clipped_to_each_interval_and_listed_at_the_last():
    with running(workload("crowd", 1), ready=True) as crowd:
        taken, _ = snapshots("offcpu", "-p", crowd.pid, "--interval", "0.3", "--count", "3")
    rows = [through("parked", each["views"]["offcpu"]["rows"])[0] for each in taken]
    assert [row["count"] for row in rows] == [1, 0, 0]
    assert [row["total_ns"] for row in rows] == [
        each["end_ns"] - each["start_ns"] for each in taken]
    assert rows[-1]["max_ns"] == total(rows)
    assert [len(each["views"]["offcpu"]["direct"]) for each in taken] == [0, 0, 2]


def test_a_command_takes_in_its_threads_and_children_and_nobody_else():
    with running(workload("sleeper", 100000, 1000)):
        (snapshot,), members = snapshots("offcpu", "--group-by", "thread", "--",
                                         *workload("family"))
    rows = snapshot["views"]["offcpu"]["rows"]
    sleepers = {row["tid"]: row for row in through("member", rows) if row["state"] == "sleeping"}
    assert len(members) == 8 and set(sleepers) == {member["tid"] for member in members}
    assert all(row["total_ns"] == pytest.approx(200 * MS, rel=0.1) for row in sleepers.values())
    assert {row["pid"] for row in rows} == {member["pid"] for member in members}


def test_a_pid_takes_in_descendants_present_and_future(tmp_path):
    crowd, sleeper = workload("crowd")[0], workload("sleeper")[0]
    os.mkfifo(tmp_path / "go")
    script = f"exec 3<&0; (sh -c '{crowd} 1; :' <&3; :) & read x <{tmp_path}/go; {sleeper} 1 100000"
    with running(["sh", "-c", script], ready=True) as shell:
        view, _ = measure("offcpu", "-p", shell.pid, "--",
                          "sh", "-c", f"echo >{tmp_path}/go; sleep 0.5")
    assert through("parked", view["rows"]) and through("take_nap", view["rows"])
    assert "sleep" not in {row["comm"] for row in view["rows"]}


def test_a_tid_takes_in_only_that_thread():
    with running(workload("crowd", 3), ready=True) as crowd:
        tid = max(int(task) for task in os.listdir(f"/proc/{crowd.pid}/task"))
        view, _ = measure("offcpu", "--tid", tid, "--group-by", "thread", "--duration", "0.2")
    assert [row["tid"] for row in view["rows"]] == [tid]


def test_states_are_kept_apart():
    view, truth = measure("offcpu", "--group-by", "thread", "--", *workload("states"))
    spent = {row["state"]: row["total_ns"] for row in view["rows"] if row["tid"] == truth["pid"]}
    for state in ("sleeping", "uninterruptible", "stopped"):
        assert spent[state] == pytest.approx(300 * MS, rel=0.1)
    assert spent["preempted"] == pytest.approx(truth["preempted_ns"], rel=0.1)


def test_a_cpu_filter_keeps_waits_that_begin_there():
    pinned = ["taskset", "-c", "1", *workload("sleeper", 5, 10_000)]
    assert through("take_nap", measure("offcpu", "-C", "1", "--", *pinned)[0]["rows"])
    assert not through("take_nap", measure("offcpu", "-C", "0", "--", *pinned)[0]["rows"])


def test_five_thousand_threads_with_one_stack_are_one_row():
    with running(workload("crowd", 5000), ready=True) as crowd:
        (snapshot,), _ = snapshots("offcpu", "-p", crowd.pid, "--duration", "1")
    (row,) = through("parked", snapshot["views"]["offcpu"]["rows"])
    assert (row["count"], row["open"]) == (5000, 5000)
    assert row["total_ns"] == 5000 * (snapshot["end_ns"] - snapshot["start_ns"])


def test_twenty_thousand_distinct_stacks_are_all_kept_with_exact():
    view, truth = measure("offcpu", "--exact", "--", *workload("forest", 20_000, 2500))
    rows = through("leaf", asleep(view))
    # A timer can expire before its thread has left the CPU.
    assert len(rows) == total([row for row in view["rows"] if row["reason"] == "timer"], "count")
    assert len(rows) > 19_900
    assert len(through("walk", rows)) == len(rows) and not any(
        row["stack_truncated"] for row in rows)
    assert view["summary"]["total_ns"] == pytest.approx(truth["off_ns"], rel=0.03)
    assert view["lost"] == 0


def test_in_a_pid_namespace_the_numbers_and_tasks_are_that_namespace_s():
    view, truth = measure("offcpu", "-a", "--", *workload("sleeper", 2, 50_000),
                          prefix=OWN_NAMESPACE)
    assert truth["pid"] < 10
    assert {row["pid"] for row in view["rows"]} == {truth["pid"]}
    assert through("take_nap", view["rows"])


def test_pxtop_stays_idle_after_a_traced_thread_exits():
    with running(workload("crowd", 4), ready=True) as crowd, running(["cat"]) as survivor, \
            running([PXTOP, "-p", f"{crowd.pid},{survivor.pid}", "--interval", "0.5", "--format",
                     "json"]) as pxtop:
        pxtop.stdout.readline()
        crowd.stdin.close()
        wait_until(lambda: len(json.loads(pxtop.stdout.readline())["views"]["offcpu"]["rows"]) == 1)

        def idleness():
            status = Path(f"/proc/{pxtop.pid}/status").read_text()
            fields = Path(f"/proc/{pxtop.pid}/stat").read_text().split()
            return "State:\tS" in status, int(fields[13]) + int(fields[14])

        _, before = idleness()
        for _ in range(4):
            pxtop.stdout.readline()
        # A loop that spun would have used 200 ticks.
        assert idleness()[1] - before < 50
        wait_until(lambda: idleness()[0])
        pxtop.send_signal(signal.SIGINT)
        assert pxtop.wait() == 0


def test_a_full_ring_costs_stacks_and_no_time():
    crowd = " ".join([*words(workload("sleeper", 1000, 1500)), "&"] * 40)
    script = f"kill -STOP $PPID; {crowd} wait; kill -CONT $PPID"
    (snapshot,), reports = snapshots("offcpu", "--exact", "--", "sh", "-c", script)
    view = snapshot["views"]["offcpu"]
    naps = [row for row in view["rows"] if (row["comm"], row["state"]) == ("sleeper", "sleeping")]
    assert view["lost"] > 0
    assert total(naps) == pytest.approx(total(reports, "off_ns"), rel=0.03)
    assert any(row["estimated"] for row in through("take_nap", naps))


def test_a_thread_that_a_tick_finds_on_its_way_off_the_cpu_has_its_kernel_frames():
    load = " & ".join([" ".join(words(workload("sleeper", 10_000, 300)))] * 8)
    taken, _ = snapshots("offcpu", "--exact", "--interval", 0.01, "--", "sh", "-c", f"{load}; wait")
    naps = [row for each in taken for row in through("take_nap", each["views"]["offcpu"]["rows"])
            if row["state"] == "sleeping"]
    assert len(naps) > 50 and {row["reason"] for row in naps} == {"timer"}
