"""pxtop beside real perf, on the files that real perf records."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from harness import (ENVIRONMENT, LIBC, MS, PXTOP, asleep, json_lines, needs_root, one_message,
                     read_view, run, running, script, symbols, through, through_place, total,
                     wait_until, workload)
from peers import interrupt_lines, lock_lines

pytestmark = needs_root
NAPS = workload("sleeper", 20, 10_000)


def test_irqs_and_softirqs_equal_perf_kwork_report(each_perf, tmp_path):
    disk = f"dd if=/dev/zero of={tmp_path}/block bs=4k count=50 oflag=dsync status=none"
    each_perf.record("kwork record", *script(disk.split(), workload("flood", 300)))
    start = json.loads(run("info", "--format", "json", cwd=tmp_path).stdout)["end_ns"] / 1e9 - 0.2
    for options in ("", "-C 1", f"--time {start:.6f},", f"--time {start:.6f},{start + 0.1:.6f}"):
        theirs = interrupt_lines(each_perf.run(f"kwork report -i perf.data {options}"))
        ours = interrupt_lines(run("kwork", "report", *options.split(), cwd=tmp_path).stdout)
        assert ours == theirs and ours


@pytest.mark.parametrize("options", ["", "-z", "--threads", "-a --kernel-callchains"])
def test_locks_equal_perf_lock_contention(perf, tmp_path, options):
    perf.record(f"lock record {options}", *workload("seekers", 150))
    theirs = lock_lines(perf.run("lock contention -l -x, -i perf.data"))
    ours = lock_lines(run("lock", "contention", "-l", "-x,", cwd=tmp_path).stdout)
    if "-a" in options:
        # To perf, the tasks outside its namespace are all one, and their waits overlap.
        ours, theirs = ({max(each, key=each.get): max(each.values())} for each in (ours, theirs))
    assert ours == theirs and max(ours.values())[0] > 100
    assert "fdget_pos" in read_view(tmp_path, "lock")["rows"][0]["caller"]


def test_off_cpu_time_equals_perf_report(perf, tmp_path):
    (truth,) = json_lines(perf.run("record -q --off-cpu -o perf.data --", *NAPS))
    view = read_view(tmp_path, "offcpu")
    assert total(view["rows"]) == perf.event_total("offcpu-time")
    naps = max(through_place(LIBC, view["rows"]), key=lambda row: row["total_ns"])
    # perf's own file lacks a nap whose switch the kernel hid from tracepoints.
    assert 0.75 * truth["off_ns"] < naps["total_ns"] < 1.02 * truth["off_ns"]


@pytest.mark.parametrize("line, place", [
    ("record -e sched:sched_switch --switch-events -g", LIBC),
    ("record -e sched:sched_switch --switch-events --call-graph dwarf -z", "take_nap"),
    ("record -e sched:sched_switch --switch-events --call-graph dwarf --buildid-mmap", "main"),
    ("sched record --switch-events -g --kernel-callchains", "hrtimer_nanosleep"),
])
def test_switches_give_the_time_that_the_workload_measured(each_perf, tmp_path, line, place):
    (truth,) = json_lines(each_perf.record(line, *NAPS))
    view = read_view(tmp_path, "offcpu", "-p", truth["pid"])
    (row,) = through("hrtimer_nanosleep", through_place(place, asleep(view)))
    assert (row["count"], row["comm"]) == (20, "sleeper")
    assert row["total_ns"] == pytest.approx(truth["off_ns"], rel=0.02)
    assert "__schedule" not in symbols(row) and not row["estimated"]


def test_perf_sched_record_needs_no_further_option(each_perf, tmp_path):
    """Some kernels hide a few switches from tracepoints, and those waits are then unmatched."""
    (truth,) = json_lines(each_perf.record("sched record", *NAPS))
    view = read_view(tmp_path, "offcpu", "-p", truth["pid"])
    (row,) = [row for row in view["rows"] if (row["comm"], row["state"]) == ("sleeper", "sleeping")]
    assert 10 <= row["count"] <= 20 <= row["count"] + view["unmatched"]
    # A nap that is unmatched lasted at least its 10 ms, and perhaps much longer.
    most_ns = truth["off_ns"] - (20 - row["count"]) * 10 * MS
    assert row["count"] * 10 * MS * 0.97 < row["total_ns"] < most_ns * 1.03


def test_waits_whose_ends_were_not_recorded_are_marked(perf, tmp_path):
    (truth,) = json_lines(perf.record("record -e sched:sched_switch -g", *NAPS))
    result = run("offcpu", "--format", "json", "-i", tmp_path / "perf.data")
    rows = through("hrtimer_nanosleep", json.loads(result.stdout)["views"]["offcpu"]["rows"])
    assert truth["off_ns"] < total(rows) < truth["off_ns"] * 1.1 and rows[0]["estimated"]
    assert "--switch-events" in result.stderr


def test_a_pipe_from_perf(each_perf):
    command = each_perf.command("lock record -q -o -", *workload("seekers", 100))
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=each_perf.environment) as recorder:
        result = subprocess.run([PXTOP, "lock", "con", "-i", "-"], stdin=recorder.stdout,
                                capture_output=True, text=True, env=ENVIRONMENT)
    assert "fdget_pos" in result.stdout.splitlines()[2] and result.stderr == ""


def test_a_replaced_binary_gives_no_wrong_names(perf, tmp_path):
    program = shutil.copy(NAPS[0], tmp_path / "program")
    perf.record("record -e sched:sched_switch --switch-events --call-graph dwarf --buildid-all",
                program, 3, 1000)
    program.unlink()
    shutil.copy(workload("sorter")[0], program)
    frames = [frame for row in read_view(tmp_path, "offcpu")["rows"] for frame in row["stack"]]
    assert {frame["symbol"] for frame in frames if frame["object"] == str(program)} == {None}
    assert through("take_nap", read_view(tmp_path, "offcpu", env=perf.environment)["rows"])
    (tmp_path / "root" / tmp_path.relative_to("/")).mkdir(parents=True)
    shutil.copy(NAPS[0], tmp_path / "root" / program.relative_to("/"))
    assert through("take_nap", read_view(tmp_path, "offcpu", "--symfs", tmp_path / "root")["rows"])


def test_a_killed_perf_is_read_with_the_formats_of_this_kernel(perf, tmp_path):
    data = tmp_path / "perf.data"
    with running(workload("seekers", 60_000)) as load:
        with running(perf.command("lock record -q -o", data, "-p", load.pid),
                     env=perf.environment) as recorder:
            wait_until(lambda: data.exists() and data.stat().st_size > 1 << 20)
            os.kill(recorder.pid, signal.SIGKILL)
    result = run("lock", "con", cwd=tmp_path)
    assert "fdget_pos" in result.stdout.splitlines()[2]
    assert "unfinished" in result.stderr and "running kernel's tracepoint formats" in result.stderr
    one_message(run("lock", "con", cwd=tmp_path, prefix=["setpriv", "--bounding-set=-all"]), 1,
                "formats of its 2 tracepoints", "as root")
