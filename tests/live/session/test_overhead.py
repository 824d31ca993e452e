"""Under a budget, hooks run in bursts. The results are compared with the threads' own sums."""

import os
import re
import signal
import subprocess

import pytest

from harness import (MS, PXTOP, SECOND, json_lines, needs_root, read_view, run, running, snapshots,
                     through, total, workload)

pytestmark = needs_root

THREADS = ["ping", "pong", "phases", "staller", "holder", "waiter", "spawner"]


def percent_for(cpus):
    """The loads here do not grow with the machine."""
    return f"{100 * cpus / os.cpu_count():.3f}"


@pytest.fixture(scope="module")
def bustle():
    """It is quiet for its first second and its last two, so capture changes its way twice."""
    taken, (truth,) = snapshots("threads,offcpu,lock,kwork", "--overhead", percent_for(0.08),
                                "--interval", 0.5, "--threshold", "150ms", "--",
                                *workload("bustle", 7000, 1000, 1000, 5000))
    traced = [each["traced_percent"] for each in taken]
    assert min(traced) <= 50 and max(traced) == 100
    return taken, truth


def rows_of(taken, view, comm):
    return [row for each in taken for row in each["views"][view]["rows"] if row["comm"] == comm]


def test_hooks_are_detached_while_the_machine_is_busy_and_only_then():
    """The hooks' limit is a third of what they cost when it is busy, and thrice when it is not."""
    taken, (truth,) = snapshots("threads,offcpu,lock,kwork", "--overhead", percent_for(0.12),
                                "--interval", 0.5, "--",
                                *workload("bustle", 5500, 1000, 1000, 3500))

    def traced(first, last):
        return [each["traced_percent"] for each in taken
                if first * SECOND <= each["end_ns"] - truth["start_ns"] <= last * SECOND]
    assert set(traced(0, 1)) == {100}
    assert 0 < min(traced(1, 8)) and max(traced(2.4, 3.6)) <= 50
    assert traced(4.9, 8)[-1] == 100


@pytest.mark.parametrize("name", THREADS)
def test_no_time_or_wait_is_lost_as_capture_changes_its_way(bustle, name):
    taken, truth = bustle
    rows, own = rows_of(taken, "threads", name), truth[name]
    assert total(rows) == pytest.approx(own["life_ns"], abs=20 * MS)
    # The hooks count a wake-up's own time as runnable, and the scheduler as running.
    if name not in ("ping", "pong"):
        assert total(rows) - total(rows, "blocked_ns") - total(rows, "steal_ns") == pytest.approx(
            own["running_ns"] + own["queued_ns"], rel=0.05, abs=50 * MS)
    assert total(rows_of(taken, "offcpu", name), "count") == pytest.approx(own["switches"],
                                                                           rel=0.005, abs=20)


def test_threads_that_no_sweep_finds_are_counted(bustle):
    taken, truth = bustle
    rows = rows_of(taken, "threads", "brief")
    assert len({row["tid"] for row in rows}) == truth["briefs"]
    assert total(rows, "running_ns") + total(rows, "irq_ns") == pytest.approx(truth["brief_ns"],
                                                                              rel=0.15)


def test_a_process_that_dies_between_bursts_has_no_time_after_that(bustle):
    taken, _ = bustle
    assert total(rows_of(taken, "threads", "zombie")) == pytest.approx(3.5 * SECOND, abs=50 * MS)


def test_no_long_wait_is_missed(bustle):
    taken, truth = bustle
    stalls = [event for each in taken for event in each["views"]["offcpu"]["direct"]
              if event["comm"] == "staller"]
    assert len(stalls) == truth["stalls"]
    assert total(stalls, "duration_ns") == pytest.approx(truth["stalled_ns"], rel=0.03)
    assert len(through("stall", stalls)) >= len(stalls) - 1


def test_work_that_repeats_with_the_bursts_has_its_share(bustle):
    taken, truth = bustle
    rows = rows_of(taken, "offcpu", "phases")
    first, second = (total(through(name, rows)) for name in ("sleep_in_first", "sleep_in_second"))
    assert first / (first + second) == pytest.approx(0.5, abs=0.2)
    assert first + second == pytest.approx(truth["first_ns"] + truth["second_ns"], rel=0.1)


def lock_rows(taken):
    return through("waiter", [row for each in taken for row in each["views"]["lock"]["rows"]])


def test_a_lock_keeps_its_time_and_its_owner(bustle):
    taken, truth = bustle
    in_bursts = [each for each in taken if each["traced_percent"] < 100]
    rows = lock_rows(in_bursts)
    assert total(row for row in rows if row["owner"] and row["owner"]["comm"] == "holder"
                 ) > 0.9 * total(rows) > 0
    assert total(row for row in rows if row["estimated"]) > 0.9 * total(rows)
    assert total(lock_rows(taken)) == pytest.approx(truth["lock_ns"], rel=0.3)


def test_interrupts_that_are_counted_in_bursts_are_scaled_to_the_whole_time():
    def received():
        with open("/proc/softirqs") as counts:
            return sum(map(int, re.findall(r"NET_RX:(.*)", counts.read())[0].split()))

    with running(workload("flood", 60_000)):
        with running([PXTOP, "kwork", "--overhead", percent_for(0.02), "--interval", 0.25,
                      "--count", 9, "--format", "json"]) as watcher:
            watcher.stdout.readline()
            before = received()
            taken = json_lines("".join(watcher.stdout.readline() for _ in range(8)))
            expected = received() - before
    rows = [row for each in taken for row in each["views"]["kwork"]["rows"]
            if row["name"] == "NET_RX"]
    assert max(each["traced_percent"] for each in taken) <= 50
    assert all(row["estimated"] for row in rows)
    assert total(rows, "count") == pytest.approx(expected, rel=0.4)


def test_counters_for_prometheus_never_fall():
    text = run("--overhead", percent_for(0.02) + "%", "--interval", 0.2, "--format", "prometheus",
               "--", *workload("bustle", 1500, 1000)).stdout
    series = {}
    for name, value in re.findall(r"^(pxtop_\w+_total(?:\{.*\})?) (\S+)$", text, re.M):
        series.setdefault(name, []).append(float(value))
    assert series["pxtop_untraced_seconds_total"][-1] > 0.5
    assert len(series) > 50 and all(values == sorted(values) for values in series.values())


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """It is busy, and so in bursts, from its start."""
    directory = tmp_path_factory.mktemp("recorded")
    result = run("record", "offcpu", "--overhead", percent_for(0.02), "--",
                 *workload("bustle", 2000, 1000), cwd=directory)
    (truth,) = json_lines(result.stdout)
    return directory, truth


def test_a_recording_keeps_what_was_estimated(recorded):
    directory, _ = recorded
    (snapshot,), _ = snapshots("offcpu", "-i", directory / "perf.data")
    assert snapshot["traced_percent"] < 50 and snapshot["overhead_percent"] is None
    assert snapshot["promised_wait_ns"] >= 200 * MS
    rows = rows_of([snapshot], "offcpu", "pong")
    seen_singly = [row for row in rows if not row["estimated"]]
    assert total(seen_singly, "count") <= 5 and total(rows, "count") > 1000


def test_the_first_sweeps_take_enough_stacks_to_tell_phases_apart(recorded):
    directory, _ = recorded
    rows = read_view(directory, "offcpu")["rows"]
    first, second = (total(through(name, rows)) for name in ("sleep_in_first", "sleep_in_second"))
    assert first / (first + second) == pytest.approx(0.5, abs=0.2)


def test_in_bursts_a_threads_totals_are_the_schedulers(recorded):
    directory, truth = recorded
    rows = {row["comm"]: row for row in read_view(directory, "threads")["rows"]}
    for name in THREADS:
        row, own, slack = rows[name], truth[name], {"rel": 0.05, "abs": 10 * MS}
        assert row["total_ns"] == pytest.approx(own["life_ns"], abs=20 * MS)
        assert row["running_ns"] + (row["irq_ns"] or 0) == pytest.approx(own["running_ns"], **slack)
        assert row["runnable_ns"] - (row["steal_ns"] or 0) == pytest.approx(own["queued_ns"],
                                                                            **slack)


@pytest.mark.skipif(os.cpu_count() > 8, reason="its load is too light for so large a machine")
def test_only_a_run_with_no_end_takes_up_the_budget_and_only_after_ten_seconds():
    endings = {"none": [], "duration": ["--duration", 100], "lifted": ["--overhead", "off"]}
    with running(workload("switcher", 60_000)) as load:
        watchers = {name: subprocess.Popen(
            [PXTOP, "offcpu", "-p", str(load.pid), "--interval", "1", "--format", "json",
             "--entries", "1", *map(str, ending)], stdout=subprocess.PIPE, text=True)
            for name, ending in endings.items()}
        lines = [[watcher.stdout.readline() for watcher in watchers.values()] for _ in range(11)]
        for watcher in watchers.values():
            watcher.send_signal(signal.SIGINT)
            watcher.communicate()
    traced = [[each["traced_percent"] for each in json_lines("".join(second))] for second in lines]
    assert traced[:9] == [[100, 100, 100]] * 9
    assert traced[10][0] <= 50 and traced[10][1:] == [100, 100]
