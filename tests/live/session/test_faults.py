"""pxtop is killed, stopped, starved and run twice, and its target leaves or forks wildly."""

import contextlib
import ctypes
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import (IS_SANITIZED, MS, PXTOP, SECOND, bpf_ids, helper_threads, json_lines, measure,
                     needs_root, run, running, snapshots, through, total, wait_until, workload)

pytestmark = needs_root


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[1][0]


def existing(kind):
    listing = subprocess.check_output(["bpftool", "-j", kind],
                                      env={"PATH": os.environ["PATH"] + ":/usr/sbin"})
    return {each["id"] for each in json.loads(listing)}


def start(load):
    load.stdin.write("\n")
    load.stdin.flush()


def test_kill_9_leaves_no_bpf_object_and_no_stopped_child():
    with running([PXTOP, "kwork,lock,offcpu,c2c", "--", "sh", "-c", "echo $$; read line; echo on"]
                 ) as pxtop:
        child = int(pxtop.stdout.readline())
        held = {kind: bpf_ids(pxtop.pid, kind) for kind in ("prog", "map", "link")}
        pxtop.kill()
        for kind, ids in held.items():
            assert len(ids) > 10
            wait_until(lambda: not ids & existing(kind), f"its {kind}s to go")
        assert state_of(child) == "S"
        start(pxtop)
        assert pxtop.stdout.readline() == "on\n"


def test_ten_seconds_of_being_stopped_overflow_every_ring_and_cost_no_time():
    load = " & ".join(" ".join(map(str, command)) for command in [
        workload("sleeper", 4000, 2000), workload("seekers", 10_000), workload("flood", 10_000),
        ["stress-ng -q --fork 1 -t 10"]])
    (snapshot,), reports = snapshots(
        "kwork,lock,offcpu", "--exact", "--threshold", 0, "--group-by", "thread", "--",
        "sh", "-c", f"kill -STOP $PPID; {load}; wait; kill -CONT $PPID")
    kwork, lock, offcpu = snapshot["views"].values()
    assert snapshot["end_ns"] - snapshot["start_ns"] > 10 * SECOND
    assert kwork["direct_dropped"] and lock["lost"] and offcpu["lost"]
    (truth,) = [report for report in reports if "off_ns" in report]
    naps = [row for row in offcpu["rows"] if row["comm"] == "sleeper"]
    lost_in_death = [row for row in offcpu["rows"] if row["tid"] is None]
    assert total(naps) <= truth["off_ns"] * 1.1
    assert total(naps) + total(lost_in_death) >= truth["off_ns"] * 0.97


@contextlib.contextmanager
def resolver_held_up(pxtop):
    """As a large or hanging file would do. Its threads are stopped while they wait for work."""
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    # They are the first two. The main thread may need the watchdog's workers, which come later.
    ptrace, tids = ctypes.CDLL(None).ptrace, helper_threads(pxtop.pid)[:2]
    for tid in tids:
        wait_until(lambda: state_of(tid) == "S")
        assert not ptrace(seize, tid, None, None) and not ptrace(interrupt, tid, None, None)
        os.waitpid(tid, any_thread)
    try:
        yield
    finally:
        for tid in tids:
            ptrace(detach, tid, None, None)


@contextlib.contextmanager
def tracing_on_cue(command, *arguments):
    """The command starts at a line on standard input."""
    with running([PXTOP, *arguments, "--", "sh", "-c", 'echo ready; read cue; "$@"; read end', "-",
                  *command], ready=True, stderr=subprocess.PIPE) as pxtop:
        yield pxtop


def test_a_snapshot_that_waits_for_names_still_drains_the_rings(tmp_path):
    output = tmp_path / "output"
    with tracing_on_cue(workload("sleeper", 3500, 1000), "offcpu", "--format", "json", "-o", output,
                        "--interval", 0.2) as pxtop:
        wait_until(lambda: "\n" in output.read_text())
        with resolver_held_up(pxtop):
            start(pxtop)
            (truth,) = json_lines(pxtop.stdout.readline())
        pxtop.communicate("\n")
    taken = [each["views"]["offcpu"] for each in json_lines(output.read_text())]
    assert max(view["summary"]["span_ns"] for view in taken) > 2 * SECOND
    assert total(taken, "lost") == 0
    assert total([row for view in taken for row in through("take_nap", view["rows"])]
                 ) > 0.9 * truth["off_ns"]


def test_a_signal_during_the_wait_for_names_is_not_lost_on_a_full_pipe(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDWR | os.O_NONBLOCK), "r+b", 0) as pipe, \
            tracing_on_cue(workload("sleeper", 1000, 1000), "offcpu", "-o", tmp_path / "fifo",
                           "--interval", 0.2) as pxtop:
        wait_until(pipe.read)
        with resolver_held_up(pxtop):
            start(pxtop)
            pxtop.stdout.readline()
            while pipe.write(b"x"):
                pass
            pxtop.terminate()
            wait_until(lambda: re.search(r"ShdPnd:\s+0+\n",
                                         Path(f"/proc/{pxtop.pid}/status").read_text()))
        assert pxtop.wait(timeout=20) == 1


def test_a_recording_goes_on_while_names_hang(tmp_path):
    def recorded():
        result = run("offcpu", "--format", "json", "-i", tmp_path / "perf.data")
        return [row for each in json_lines(result.stdout)
                for row in each["views"]["offcpu"]["rows"]]

    with tracing_on_cue(workload("sleeper", 5, 100_000), "record", "--off-cpu", "-o",
                        tmp_path / "perf.data") as pxtop:
        wait_until(recorded)
        with resolver_held_up(pxtop):
            start(pxtop)
            (truth,) = json_lines(pxtop.stdout.readline())
            assert "no names" in pxtop.stderr.readline()
            naps = wait_until(lambda: [row for row in recorded() if row["comm"] == "sleeper"])
    assert total(naps) == pytest.approx(truth["off_ns"], rel=0.03)


def test_more_locks_than_a_bank_holds_keep_their_count_under_other():
    with running(workload("many", "locks", 100_000, 1000), ready=True) as load:
        go = f"echo >/proc/{load.pid}/fd/0; sleep 1.3"
        view, _ = measure("lock", "-Y", "futex", "-l", "-p", load.pid, "--", "sh", "-c", go)
        (truth,) = json_lines(load.stdout.readline())
    assert view["summary"]["count"] == pytest.approx(truth["sleeps"], rel=0.01)
    assert [row for row in view["rows"] if row["name"] == "[other]"]


@pytest.mark.skipif(IS_SANITIZED, reason="ASan has its own heap")
def test_at_the_cap_on_memory_rows_are_summed_and_each_moment_is_still_counted():
    with running(workload("many", "threads", 10_000, 60_000), ready=True) as load:
        start(load)
        result = run("offcpu", "--format", "json", "--group-by", "process", "--max-memory", 64,
                     "--duration", 4, "-p", load.pid)
    summary = json_lines(result.stdout)[0]["views"]["offcpu"]["summary"]
    assert "--max-memory" in result.stderr
    assert summary["total_ns"] == pytest.approx(10_000 * summary["span_ns"], rel=0.02)


# As a command's perf events are freed it can wait for another tracer, which they no longer show.
@pytest.mark.alone
@pytest.mark.parametrize("limit, values, phrase", [
    ("--nofile", [4, 7, 10, 16, 25, 40, 60, 90, 120, 1024], "open files"),
    pytest.param("--data", [megabytes << 20 for megabytes in (4, 20, 28, 36, 48, 64, 1024)],
                 "memory|threads", marks=pytest.mark.skipif(IS_SANITIZED, reason="ASan's shadow"))])
def test_running_out_gives_a_result_or_the_cause(limit, values, phrase):
    results = [run("--format", "json", "--", "sleep", 0.01, prefix=["prlimit", f"{limit}={value}"])
               for value in values]
    for result in results:
        assert result.returncode in (0, 1), result.stderr
        assert bool(json_lines(result.stdout)) == (result.returncode == 0)
        assert result.returncode == 0 or re.search(phrase, result.stderr), result.stderr
    assert (results[0].returncode, results[-1].returncode) == (1, 0)


def test_a_limit_on_the_size_of_files_does_not_stop_a_run_that_writes_none():
    result = run("lock", "--format", "json", "--", "true", prefix=["prlimit", "--fsize=0"])
    assert [each["views"]["lock"]["source"] for each in json_lines(result.stdout)] == ["bpf"]


def test_a_target_that_exits_keeps_its_time_and_names():
    with running(workload("sleeper", 1, 60_000_000)) as target:
        with running([PXTOP, "offcpu", "--format", "json", "--interval", 0.2, "-p", target.pid]
                     ) as pxtop:
            taken = []

            def rows():
                taken.extend(json_lines(pxtop.stdout.readline()))
                return taken[-1]["views"]["offcpu"]["rows"]

            wait_until(lambda: through("take_nap", rows()))
            taken.clear()
            rows()
            time.sleep(0.1)
            killed_ns = time.monotonic_ns()
            target.kill()
            taken.extend(json_lines(pxtop.stdout.read()))
            naps = [row for each in taken
                    for row in through("take_nap", each["views"]["offcpu"]["rows"])]
            assert total(naps) == pytest.approx(killed_ns - taken[0]["start_ns"], abs=30 * MS)
            assert pxtop.wait() == 0


def test_every_child_of_a_target_that_forks_wildly_is_counted():
    view, truth = measure("offcpu", "--group-by", "process", "--",
                          *workload("many", "forks", 5000, 1000))
    assert truth["events"] == 5000
    assert len({row["pid"] for row in view["rows"]}) == pytest.approx(5000, rel=0.01)


def test_two_at_once_both_get_everything(tmp_path):
    load = " ".join(map(str, [*workload("seekers", 500), ";", *workload("sleeper", 5, 100_000)]))
    (outer,), reports = snapshots("lock,offcpu", "--", PXTOP, "--format", "json", "-o",
                                  tmp_path / "inner", "--", "sh", "-c", load)
    (inner,) = json_lines((tmp_path / "inner").read_text())
    mutexes = []
    for views in (outer["views"], inner["views"]):
        assert total(through("take_nap", views["offcpu"]["rows"])) == pytest.approx(
            reports[-1]["off_ns"], rel=0.03)
        mutexes.append(total([row for row in views["lock"]["rows"] if row["type"] == "mutex"],
                             "count"))
    assert mutexes[0] > 1000 and mutexes[0] == pytest.approx(mutexes[1], rel=0.01)
