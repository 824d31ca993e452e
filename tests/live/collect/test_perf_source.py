"""The three views from perf mmap pages, against workloads that measure themselves."""

import re
import shlex
import signal
import subprocess

import pytest

from harness import (LIBC, MS, PXTOP, SECOND, asleep, json_lines, kernel_counts, measure,
                     needs_root, run, running, snapshots, through, through_place, total, with_mount,
                     words, workload)

pytestmark = needs_root
PERF = ["--source", "perf"]


def test_kwork_counts_match_proc(tmp_path):
    flood = " ".join(words(workload("flood", 1500)))
    read = f"cat /proc/softirqs /proc/interrupts >>{tmp_path}/counters"
    view, _ = measure("kwork", *PERF, "--", "sh", "-c", f"{read}; {flood}; {read}")
    assert (view["source"], view["lost"]) == ("perf", 0)
    for label, name in (("NET_RX", "NET_RX"), ("LOC", "local_timer")):
        before, after = kernel_counts((tmp_path / "counters").read_text(), label)
        counted = total([row for row in view["rows"] if row["name"] == name], "count")
        assert counted == pytest.approx(sum(after) - sum(before), rel=0.02)


def test_a_lock_wait_that_spans_ticks_is_counted_once():
    taken, reports = snapshots("lock", *PERF, "--interval", "0.2", "--",
                               *workload("stuck", 100, 700))
    rows = [row for each in taken for row in each["views"]["lock"]["rows"]
            if "pipe" in row["caller"]]
    assert total(rows, "count") == 1 and total(rows, "open") >= 2
    assert total(rows) == pytest.approx(reports[-1]["waited_ns"], rel=0.02)


@pytest.mark.parametrize("options, place", [([], LIBC), (["--stack-size", "8"], "main")])
def test_sleeps_are_timed(options, place):
    view, truth = measure("offcpu", *PERF, *options, "--", *workload("sleeper", 20, 20_000))
    (row,) = through("hrtimer_nanosleep", asleep(view))
    assert row["count"] == 20 and row["total_ns"] == pytest.approx(truth["off_ns"], rel=0.02)
    assert through_place(place, [row]) and row["stack_truncated"] == (not options)


def test_the_target_is_the_command_and_its_descendants():
    with running(workload("sleeper", 1000, 10_000)):
        view, _ = measure("offcpu", *PERF, "--group-by", "thread", "--", *workload("family"))
    assert {row["comm"] for row in view["rows"]} == {"family"}
    naps = through("hrtimer_nanosleep", view["rows"])
    assert len([row for row in naps if row["max_ns"] == pytest.approx(200 * MS, rel=0.05)]) == 8


def test_a_thread_that_was_already_asleep_is_shown():
    with running(workload("crowd", 0, "early"), ready=True) as process:
        view, _ = measure("offcpu", *PERF, "-p", process.pid, "--duration", "0.5")
    (row,) = [row for row in view["rows"] if row["comm"] == "early"]
    assert row["open"] == 1 and row["at_least"] and row["stack"][0]["kernel"]
    assert row["total_ns"] == view["summary"]["span_ns"]


def test_a_stall_is_reported_and_invents_no_long_wait():
    """The switcher's CPU writes no later record, so the kernel may never report the loss there."""
    stall = f"kill -STOP $PPID; {shlex.join(words(workload('switcher', 700)))}; kill -CONT $PPID"
    for _ in range(4):  # The kernel does report it if a small record still fits.
        view, _ = measure("offcpu", *PERF, "--", "taskset", "-c", "1", "sh", "-c",
                          f"{stall}; sleep 0.1")
        assert view["lost"] > 1000
        assert max(row["max_ns"] for row in view["rows"] if row["comm"] == "switcher") < 300 * MS


def test_a_sleeper_is_picked_up_again_after_a_loss():
    stall = f"kill -STOP $PPID; {shlex.join(words(workload('switcher', 700)))}; kill -CONT $PPID"
    view, _ = measure("offcpu", *PERF, "--", "sh", "-c", f"sleep 3 & sleep 0.1; {stall}; wait")
    assert view["lost"] and total([row for row in view["rows"] if row["comm"] == "sleep"]) > SECOND


def test_auto_falls_back_and_says_so():
    result = run("--format", "json", "--", *workload("seekers", 100),
                 prefix=with_mount("-t tmpfs none /sys/kernel/btf"))
    views = json_lines(result.stdout)[-1]["views"].values()
    assert all(view["source"] == "perf" and view["rows"] for view in views)
    (message,) = result.stderr.splitlines()
    assert "using perf events" in message and "CONFIG_DEBUG_INFO_BTF" in message


def test_tracefs_is_not_left_mounted():
    check = f"umount /sys/kernel/tracing; {PXTOP} kwork --source perf -- cat /proc/mounts"
    mounts = subprocess.run(["unshare", "--mount", "sh", "-c", check], capture_output=True,
                            text=True)
    assert "kwork, over" in mounts.stdout and " /sys/kernel/tracing " not in mounts.stdout


def test_lock_contention_with_b_traces_a_command():
    result = run("lock", "con", "-abv", "-S", "net", *workload("flood", 500, 2))
    rows = re.split(r"\n(?= +\d)", result.stdout)
    assert "contended" in rows[0] and len(rows) > 1 and all("net" in row for row in rows[1:])


@pytest.mark.parametrize("word, pattern", [("report", r"NET_RX:3 "), ("latency", r"NET_RX:3 "),
                                           ("top", r"ms  flood")])
def test_kwork_with_b_reports_at_ctrl_c(word, pattern):
    with running([PXTOP, "kwork", word, "-b"], stderr=subprocess.PIPE) as tracer:
        assert "Ctrl-C" in tracer.stderr.readline()
        subprocess.run(words(workload("flood", 200)), check=True)
        tracer.send_signal(signal.SIGINT)
        assert re.search(pattern, tracer.stdout.read()) and tracer.wait() == 0
