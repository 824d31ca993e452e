"""The software engine, on threads whose sharing is known."""

import csv
import io
import os
import random
import re
import shutil
import subprocess

import pytest

from harness import (OWN_NAMESPACE, PXTOP, SECOND, helper_threads, json_lines, measure, needs_root,
                     read_view, run, running, snapshots, wait_until, workload)
from sharing import CONTENDED, INNOCENT, confirmed, examine, is_right_line

pytestmark = needs_root
SOFTWARE = ["--engine", "software"]


@pytest.mark.parametrize("case", CONTENDED)
def test_the_right_line_is_first_with_its_verdict_and_fields(case):
    view, truth = examine(case)
    verdict, fields = CONTENDED[case]
    first = view["rows"][0]
    assert is_right_line(case, first, truth) and confirmed(view) == [first]
    assert (first["sharing"], first["threads"]) == (verdict, 10 if case == "generations" else 2)
    assert fields <= {access["field"] for access in first["accesses"]}


@pytest.mark.parametrize("case", INNOCENT)
def test_nothing_is_confirmed_without_contention(case):
    view, _ = examine(case)
    assert view["stats"]["records"] > 500 and not confirmed(view)


def test_a_line_has_its_time_its_bytes_and_its_code_and_no_hitm():
    view, truth = examine("atomics")
    (row,) = view["rows"]
    assert (view["engine"], row["symbol"], row["comm"]) == ("software", "stats", "sharers")
    assert row["total_ns"] == pytest.approx(2 * SECOND, rel=0.15) and row["share_percent"] > 85
    assert row["hitm_local"] is row["hitm_remote"] is view["stats"]["hitm_local"] is None
    assert {(each["offset"], each["size"], each["write"], each["tid"] == truth["pid"],
             *each["cpus"], each["symbol"], os.path.basename(each["file"]))
            for each in row["accesses"]} == {
        (0, 8, True, True, 0, "add_atomically", "sharers.c"),
        (8, 8, True, False, 1, "add_atomically", "sharers.c")}


@pytest.fixture
def fighters():
    with running(workload("sharers", "atomics", 60_000), ready=True) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 2)
        yield process
        assert process.poll() is None


def test_a_stripped_process_that_is_already_running_is_named_by_its_mapping(tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "bare", *workload("sharers")], check=True)
    with running([tmp_path / "bare", "slots", 60_000], ready=True) as process:
        view, _ = measure("c2c", *SOFTWARE, "-p", process.pid, "--duration", 1)
    first = view["rows"][0]
    assert (first["sharing"], first["symbol"], first["pid"]) == ("false", None, process.pid)
    assert first["data"] in ("bare", "[anon]")


def test_a_target_of_many_threads_has_the_line_of_its_child_and_not_a_bystander_s(tmp_path):
    """The command is outside the target. It fights, and then has the target do the same."""
    fight = f"{workload('sharers')[0]} atomics 500"
    os.mkfifo(tmp_path / "go")
    os.mkfifo(tmp_path / "done")
    with running(workload("crowd", 300), ready=True) as crowd, \
            running(["sh", "-c", f"read line <go; {fight} >done"], cwd=tmp_path) as parent:
        view, truth = measure("c2c", *SOFTWARE, "-p", f"{crowd.pid},{parent.pid}", "--", "sh", "-c",
                              f"{fight}; echo >go; cat done", cwd=tmp_path)
    assert {row["pid"] for row in view["rows"]} == {truth["pid"]}
    assert (view["rows"][0]["sharing"], view["rows"][0]["symbol"]) == ("false", "stats")


def test_without_dwarf_a_field_is_an_offset_in_its_variable(tmp_path):
    subprocess.run(["strip", "-g", "-o", tmp_path / "bare", *workload("sharers")], check=True)
    view, _ = measure("c2c", *SOFTWARE, "--", tmp_path / "bare", "atomics", 500)
    assert view["rows"][0]["data"] == "stats, stats+0x8"


def test_a_target_that_exits_quickly_has_its_result():
    view, truth = examine("atomics", milliseconds=150)
    assert is_right_line("atomics", view["rows"][0], truth)
    assert (view["rows"][0]["sharing"], view["rows"][0]["symbol"]) == ("false", "stats")


def test_busy_debug_registers_leave_the_line_unconfirmed(fighters):
    with running(workload("watcher", fighters.pid), ready=True):
        result = run("c2c", *SOFTWARE, "-p", fighters.pid, "--duration", 1, "--format", "json")
    (row,) = json_lines(result.stdout)[0]["views"]["c2c"]["rows"]
    assert (row["sharing"], row["symbol"]) == ("unconfirmed", "stats")
    assert "debug registers" in result.stderr


@pytest.mark.parametrize("options, watches", [([], True), (["--no-watch"], False)])
def test_the_target_gets_no_signal_and_watching_can_be_turned_off(fighters, options, watches):
    calls = run("c2c", *SOFTWARE, *options, "-p", fighters.pid, "--duration", 1,
                prefix=["strace", "-f", "-e", "%signal,ptrace,process_vm_writev,perf_event_open"])
    assert ("PERF_TYPE_BREAKPOINT" in calls.stderr) == watches
    assert (" false " if watches else " unconfirmed ") in calls.stdout
    assert not re.search(r"kill\(.*SIG|ptrace\(|writev\(|sigtrap=1", calls.stderr)


def test_a_killed_pxtop_leaves_the_debug_registers_free(fighters):
    with running([PXTOP, "c2c", *SOFTWARE, "-p", fighters.pid, "--interval", 0.05]) as pxtop:
        wait_until(lambda: " false " in pxtop.stdout.readline())
        # Of two calls in a row, at least one sets a watchpoint. It dies at the next.
        calls = subprocess.run(
            ["strace", "-e", "perf_event_open", "-e", "inject=perf_event_open:signal=KILL:when=3",
             *(f"-p{tid}" for tid in helper_threads(pxtop.pid))],
            capture_output=True, text=True, timeout=60).stderr
        assert re.search(r"PERF_TYPE_BREAKPOINT.* = \d", calls) and pxtop.wait() == -9
    with running(workload("watcher", fighters.pid), ready=True):
        pass


def test_every_interval_has_the_verdict(fighters):
    taken, _ = snapshots("c2c", *SOFTWARE, "-p", fighters.pid, "--interval", 0.5, "--count", 3)
    assert [each["views"]["c2c"]["rows"][0]["sharing"] for each in taken] == ["false"] * 3


def test_a_line_that_was_private_is_found_soon_after_a_second_thread_comes():
    taken, _ = snapshots("c2c", *SOFTWARE, "--interval", 1, "--",
                         *workload("sharers", "late", 4900))
    assert [bool(confirmed(each["views"]["c2c"])) for each in taken] == [False] * 4 + [True]


def test_a_line_of_the_kernel_is_shown_and_never_confirmed():
    view, _ = measure("c2c", *SOFTWARE, "-k", "--", *workload("seekers", 1500))
    assert view["rows"] and not confirmed(view)
    first = view["rows"][0]
    assert (first["mapping"], first["threads"]) == ("[kernel]", 2) and "kernel" in first["advice"]
    assert any(each["write"] and each["symbol"] for each in first["accesses"])


def test_the_whole_machine_is_searched_without_a_target():
    view, truth = measure("c2c", *SOFTWARE, "-a", "--", *workload("sharers", "slots", 1000),
                          prefix=OWN_NAMESPACE)
    assert is_right_line("slots", view["rows"][0], truth) and view["rows"][0]["sharing"] == "false"


def test_stress_ng_is_found(tmp_path):
    view, _ = measure("c2c", *SOFTWARE, "--", "stress-ng", "-q", "--cacheline", 2,
                      "--cacheline-method", "atomicinc", "-t", 2, cwd=tmp_path)
    first = view["rows"][0]
    assert first["sharing"] == "false" and first["share_percent"] > 50
    assert len({each["pid"] for each in first["accesses"]}) > 1


def test_xz_is_clean(tmp_path):
    choose = random.Random(1)
    vocabulary = [choose.randbytes(6).hex() for _ in range(5000)]
    (tmp_path / "text").write_text(" ".join(choose.choices(vocabulary, k=600_000)))
    view, _ = measure("c2c", *SOFTWARE, "--", "xz", "-T2", "--block-size=1MiB", tmp_path / "text")
    assert view["stats"]["records"] > 500 and not confirmed(view)


def test_a_recording_has_the_verdict_and_the_names_once_the_program_is_gone(tmp_path):
    program = shutil.copy(*workload("sharers"), tmp_path / "program")
    result = run("c2c", "record", *SOFTWARE, "--", program, "beside-mutex", 1500, cwd=tmp_path)
    program.unlink()
    view = read_view(tmp_path, "c2c")
    (row,) = confirmed(view)
    assert is_right_line("beside-mutex", row, json_lines(result.stdout)[0])
    assert (view["engine"], row["sharing"], row["symbol"]) == ("software", "mixed", "queue")
    assert "(queue.done[0], queue.done[1]) off the line" in run("c2c", "rep", cwd=tmp_path).stdout

    def verdicts(*options):
        text = run("c2c", "-i", "perf.data", "--format", "csv", *options, cwd=tmp_path).stdout
        return [each["sharing"] for each in csv.DictReader(io.StringIO(text))]

    assert verdicts("--callstack-filter", "count_beside") == ["mixed"]
    assert verdicts("--callstack-filter", "queue.done") == ["mixed"]
    assert "mixed" not in verdicts("--callstack-filter", "!queue")
    assert not verdicts("--min-share", "100")
