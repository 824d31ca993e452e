"""Waits whose state, reason, length or name is easily got wrong."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from harness import (MS, SECOND, asleep, measure, needs_root, one_message, read_view, run, running,
                     snapshots, through, total, workload)

pytestmark = needs_root


@contextlib.contextmanager
def freezer(version, tmp_path, command=workload("sleeper", 100_000, 10_000)):
    """A cgroup of our own, and the commands that freeze and thaw it."""
    kind = "cgroup2" if version == 2 else r"cgroup \S*\bfreezer"
    mount = re.search(rf"^\S+ (\S+) {kind}\b", Path("/proc/mounts").read_text(), re.M)
    if not mount:
        pytest.skip(f"no freezer of cgroup v{version} is mounted")
    cgroup = Path(mount.group(1)) / f"pxtop-{os.getpid()}-{tmp_path.name[-8:]}"
    control, frozen, thawed = (("cgroup.freeze", 1, 0) if version == 2
                               else ("freezer.state", "FROZEN", "THAWED"))
    cgroup.mkdir()
    try:
        with running(command) as napper, running(["sleep", 100]) as sleeper:
            for process in napper, sleeper:
                (cgroup / "cgroup.procs").write_text(str(process.pid))
            try:
                yield (napper.pid, sleeper.pid, f"echo {frozen} >{cgroup / control}",
                       f"echo {thawed} >{cgroup / control}")
            finally:
                (cgroup / control).write_text(str(thawed))
    finally:
        cgroup.rmdir()


@pytest.mark.parametrize("version", [1, 2])
def test_a_task_that_is_frozen_during_the_run_is_stopped(tmp_path, version):
    with freezer(version, tmp_path) as (napper, sleeper, freeze, thaw):
        view, _ = measure("threads", "-p", f"{napper},{sleeper}", "--", "sh", "-c",
                          f"sleep 0.5; {freeze}; sleep 2; {thaw}; sleep 0.7")
    reasons = {row["pid"]: row["reasons"] for row in view["rows"]}
    assert reasons[napper]["stopped"] == pytest.approx(2 * SECOND, rel=0.1)
    # v1 freezes a sleeper where it lies, which only a tick can see.
    assert reasons[sleeper]["stopped"] == pytest.approx(2 * SECOND, abs=(1100 if version == 1
                                                                         else 200) * MS)
    assert reasons[sleeper].keys() == {"stopped", "timer"}


@pytest.mark.parametrize("version", [1, 2])
def test_a_task_that_was_frozen_before_the_start_is_stopped(tmp_path, version):
    with freezer(version, tmp_path) as (napper, sleeper, freeze, _):
        os.system(f"{freeze}; sleep 0.1")
        view, _ = measure("offcpu", "-p", f"{napper},{sleeper}", "--duration", 0.3)
    assert {row["state"] for row in view["rows"]} == {"stopped"}


@pytest.mark.parametrize("version", [1, 2])
def test_a_frozen_task_does_not_wait_for_its_lock(tmp_path, version):
    with freezer(version, tmp_path, workload("oddities", "deadlocks")) as (pid, _, freeze, _):
        view, _ = measure("lock", "-Y", "futex", "-p", pid, "--", "sh", "-c",
                          f"sleep 1.2; {freeze}; sleep 2")
    assert 1.9 * SECOND < total(view["rows"]) < 2.7 * SECOND


def test_idle_workers_that_wake_each_other_hold_no_lock():
    (snapshot,), _ = snapshots("lock", "-Y", "futex,futex-wait", "--",
                               *workload("oddities", "cascade", 16))
    assert snapshot["views"]["lock"]["rows"][0]["type"] == "futex-wait"
    assert not snapshot["findings"]


def test_the_last_reader_to_leave_is_said_to_be_no_more():
    (snapshot,), _ = snapshots("lock", "--", *workload("oddities", "readers"))
    assert re.search("for catalogue, held by .*, the last reader to leave",
                     snapshot["findings"][0]["text"])


@pytest.mark.parametrize("threads", [50, 600])
def test_a_holder_is_found_where_it_slept_though_few_sleeps_have_stacks(threads):
    (snapshot,), _ = snapshots("threads", "--", *workload("oddities", "napper", threads))
    assert re.search("by napper .*, which slept in nap_inside", snapshot["findings"][0]["text"])


def test_where_all_sleep_in_a_lock_any_one_stack_tells_where():
    (snapshot,), _ = snapshots("threads", "--", *workload("oddities", "nappers", 300))
    assert "which slept in nap_inside" in snapshot["findings"][0]["text"]


@pytest.mark.parametrize("threads", [30, 200])
def test_a_sleep_between_holds_is_not_said_to_be_in_one(threads):
    (snapshot,), _ = snapshots("threads", "--", *workload("oddities", "thinkers", threads))
    text = snapshot["findings"][0]["text"]
    assert "in compute_and_think, held" in text and "think_outside" not in text


def test_a_sleep_that_was_stopped_and_continued_is_a_timer():
    view, _ = measure("offcpu", "--", "sh", "-c",
                      "sleep 0.9 & sleep 0.1; kill -STOP $!; sleep 0.1; kill -CONT $!; wait")
    longest = next(row for row in view["rows"] if row["comm"] == "sleep")
    assert (longest["reason"], longest["idle"]) == ("timer", True)
    assert longest["total_ns"] > 600 * MS


@pytest.mark.parametrize("command, name", [
    (workload("oddities", "rename"), "second"),
    (["sh", "-c", "sleep 0.4; exec sleep 0.05"], "sleep")], ids=["prctl", "exec"])
def test_a_thread_goes_by_its_present_name(tmp_path, command, name):
    def names(*arguments):
        views = snapshots("threads,offcpu", *arguments)[0][0]["views"].values()
        first = min(row["pid"] for view in views for row in view["rows"])
        return {row["comm"] for view in views for row in view["rows"]
                if row["pid"] == first and row.get("state") != "preempted"}

    assert names("--group-by", "thread", "--", *command) == {name}
    assert names("--group-by", "process", "--", *command) == {name}
    run("record", "--", *command, cwd=tmp_path)
    assert names("--group-by", "thread", "-i", tmp_path / "perf.data") == {name}


def assert_one_whole_wait(view, milliseconds):
    (row,) = through("ProcSleep", asleep(view))
    assert (row["count"], row["reason"], row["waker"]["comm"]) == (1, "lock", "blocker")
    assert [row["max_ns"], row["total_ns"]] == pytest.approx([milliseconds * MS] * 2, rel=0.05)
    (event,) = through("ProcSleep", view["direct"])
    assert event["duration_ns"] == row["max_ns"]


@pytest.mark.parametrize("milliseconds", [600, 3300])
def test_a_wait_for_a_lock_that_a_timer_breaks_is_one_wait(milliseconds):
    (snapshot,), _ = snapshots("offcpu", "--", *workload("oddities", "retry", milliseconds))
    assert_one_whole_wait(snapshot["views"]["offcpu"], milliseconds)
    assert "in ProcSleep" not in "".join(each["text"] for each in snapshot["findings"][1:])
    assert "woken by blocker" in snapshot["findings"][0]["text"]


def test_so_it_is_in_a_recording(tmp_path):
    run("record", "--", *workload("oddities", "retry", 2400), cwd=tmp_path)
    assert_one_whole_wait(read_view(tmp_path, "offcpu"), 2400)


def test_a_hang_that_goes_on_past_its_time_out_has_no_timer_for_a_culprit():
    (snapshot,), _ = snapshots("offcpu", "--duration", 2.5, "--",
                               *workload("oddities", "retry", 3600))
    (event,) = through("ProcSleep", snapshot["views"]["offcpu"]["direct"])
    assert event["open"] and event["duration_ns"] == pytest.approx(2500 * MS, rel=0.05)
    assert "woken" not in snapshot["findings"][0]["text"]


def test_attempts_at_a_timed_mutex_are_joined():
    view, _ = measure("lock", "-Y", "futex", "--", *workload("oddities", "timed", 2800))
    (row,) = through("keep_trying", view["rows"])
    assert row["total_ns"] == pytest.approx(2800 * MS, rel=0.05) and row["max_ns"] > 1800 * MS


def test_every_deadlock_is_counted():
    text = run("threads", "--format", "prometheus", "--duration", 1.2, "--",
               *workload("oddities", "deadlocks", 11)).stdout
    assert "\npxtop_deadlocks 11\n" in text


def test_a_recording_of_offcpu_alone_has_a_finding_for_a_kernel_lock(tmp_path):
    run("record", "offcpu", "--", *workload("stuck", 100, 800), cwd=tmp_path)
    (snapshot,), _ = snapshots("threads", "-i", tmp_path / "perf.data")
    assert "for a lock" in snapshot["findings"][0]["text"]


def test_parked_time_that_overflows_its_table_is_no_contention():
    view, _ = measure("lock", "-Y", "parked,futex", "--group-by", "lock", "--",
                      *workload("oddities", "counters", 50_000))
    parked = [row for row in view["rows"] if row["type"] == "parked"]
    assert "[other]" in {row["name"] for row in parked}
    assert total(parked) > 0.9 * total(view["rows"])


@pytest.mark.parametrize("rule", ["*nanosleep*", "user:take_nap()", "take_n*", "user:t*e_*p",
                                  "kernel:hrtimer_nanosleep"])
def test_a_rule_matches_as_it_reads(tmp_path, rule):
    (tmp_path / "rules").write_text(f"network: {rule}\n")
    view, _ = measure("offcpu", "--reasons", tmp_path / "rules", "--",
                      *workload("sleeper", 1, 50_000))
    assert view["rows"][0]["reason"] == "network"


@pytest.mark.parametrize("rule", ['user:"take_nap"', "user:take_nap(int)", "usr:take_nap",
                                  "user:take_nap+0x1f", "user:take_na?", "user:_ZN5store6updateEv",
                                  "user:(anonymous namespace)::nap", "do_poll_[k]"])
def test_a_rule_that_can_never_match_is_refused_by_its_line(tmp_path, rule):
    (tmp_path / "rules").write_text(f"\nnetwork: {rule}\n")
    one_message(run("offcpu", "--reasons", tmp_path / "rules", "--", "true"), 1, "rules:2:",
                "can never match")
