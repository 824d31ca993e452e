"""The cpu and wall views, against programs that time themselves and against perf."""

import json
import os
import subprocess
from collections import Counter

import pytest

from harness import (MS, SECOND, SOURCE, measure, needs_root, read_view, run, running,
                     snapshots, through, total, workload)
from profiles import (own_shares, percents, perf_shares, phase_errors, top_ten_errors,
                      whole_percent)

pytestmark = needs_root


def record(directory, *arguments):
    result = run("record", "-o", directory / "perf.data", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_phases_are_right(views, truth):
    for view, clock in (("cpu", "cpu_ns"), ("wall", "wall_ns")):
        errors = phase_errors(views[view], truth, clock)
        assert max(map(abs, errors.values())) <= 3, (view, errors)


@pytest.mark.parametrize("load", ["cycle 1", "cycle 500", "periodic 100", "periodic 1000"])
def test_each_phase_has_its_share(load):
    (snapshot,), (truth,) = snapshots("cpu,wall", "--", *workload("phases", *load.split(), 3000))
    assert_phases_are_right(snapshot["views"], truth)


@pytest.mark.parametrize("threads", [1, 500])
def test_a_recording_has_the_shares_and_perf_shows_its_samples(tmp_path, perf, threads):
    truth = json.loads(record(tmp_path, "--", *workload("phases", "cycle", threads, 3000)))
    (snapshot,), _ = snapshots("cpu,wall", "-i", tmp_path / "perf.data")
    assert_phases_are_right(snapshot["views"], truth)

    ours = own_shares(read_view(tmp_path, "cpu", "--group-by", "function"))
    theirs = perf_shares(perf)
    for function in ("crunch", "hash"):
        assert theirs["phases", function] == pytest.approx(ours["phases", function], abs=3)


def test_the_three_states_sum_to_each_threads_life():
    view, truth = measure("wall", "--group-by", "thread", "--",
                          *workload("phases", "cycle", 4, 1500))
    lives = Counter()
    for row in view["rows"]:
        assert row["state"] in ("running", "runnable", "blocked") and not row["estimated"]
        lives[str(row["tid"])] += row["total_ns"]
    assert len(truth["lives"]) == 4
    for tid, life_ns in truth["lives"].items():
        assert lives[tid] == pytest.approx(life_ns, rel=0.01)


def test_a_hot_function_is_a_finding_and_has_its_lines():
    (snapshot,), (truth,) = snapshots("cpu", "--group-by", "function", "--",
                                      *workload("phases", "hot", 600))
    text = snapshot["findings"][0]["text"]
    assert "is not waiting" in text and text.endswith("in compute inlined in crunch")

    view = snapshot["views"]["cpu"]
    assert view["summary"]["total_ns"] == pytest.approx(truth["phases"]["crunch"]["cpu_ns"],
                                                        rel=0.03)
    by_name = {row["function"]: row for row in view["rows"] if row["object"] == "phases"}
    assert view["rows"][0] == by_name["crunch"] and by_name["crunch"]["samples"] > 100
    assert by_name["main"]["self_ns"] == 0 and by_name["main"]["total_share_percent"] > 97

    hottest = by_name["crunch"]["hot_lines"][0]["frame"]
    source = (SOURCE / "tests" / "workloads" / "phases.c").read_text().splitlines()
    assert hottest["file"].endswith("phases.c")
    assert "the hot line" in source[hottest["line"] - 1]


def test_a_program_that_sleeps_is_not_called_busy():
    (snapshot,), _ = snapshots("cpu", "--", *workload("phases", "periodic", 100, 500))
    assert not [finding for finding in snapshot["findings"] if finding["view"] == "cpu"]


def test_latency_makes_a_serial_stretch_stand_out(tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("parallel work needs two CPUs")
    truth = json.loads(record(tmp_path, "--", *workload("phases", "serial", 600)))["phases"]
    elapsed = {"crunch": truth["crunch"]["wall_ns"], "hash": truth["hash"]["wall_ns"] / 2}

    for view in ("cpu", "wall"):
        def shares(*arguments):
            rows = read_view(tmp_path, view, *arguments)["rows"]
            rows = [row for row in rows if row.get("state", "running") == "running"]
            return percents({phase: total(through(phase, rows)) for phase in elapsed})

        assert shares()["crunch"] == pytest.approx(100 / 3, abs=3)
        assert shares("--weight", "latency") == pytest.approx(percents(elapsed), abs=5)
    by_latency = read_view(tmp_path, "wall", "--weight", "latency")
    assert by_latency["summary"]["total_ns"] == pytest.approx(by_latency["summary"]["span_ns"],
                                                              rel=0.05)


@pytest.mark.parametrize("views", ["lock", "threads"])
def test_an_owner_is_blamed_only_for_what_it_runs_inside_the_lock(views):
    (snapshot,), _ = snapshots(views, "--", *workload("phases", "owner", 800))
    text = snapshot["findings"][0]["text"]
    assert "released it in run_owner, after running in compute inlined in checksum" in text
    assert "prepare" not in text


def test_a_recording_says_where_an_owner_ran(tmp_path):
    record(tmp_path, "--", *workload("phases", "owner", 600))
    assert "checksum" in read_view(tmp_path, "lock")["rows"][0]["owner"]["ran_in"]


def test_an_owner_that_never_lets_go_is_seen_running():
    with running(workload("phases", "stuck_owner", 60_000)) as program:
        (snapshot,), _ = snapshots("lock", "-p", program.pid, "--duration", 2.5)
    assert snapshot["findings"][0]["text"].endswith("which runs in compute inlined in checksum")


def test_a_waker_is_seen_running():
    view, _ = measure("offcpu", "--", *workload("phases", "producer", 500))
    assert "checksum" in through("consumer", view["rows"])[0]["waker"]["ran_in"]


def test_the_filter_and_idle_time_apply_to_wall(tmp_path):
    record(tmp_path, "--", *workload("phases", "periodic", 100, 500))
    whole = read_view(tmp_path, "wall")
    busy = read_view(tmp_path, "wall", "--idle", "hide")
    dozing = [row for row in through("doze_till", whole["rows"]) if row["state"] == "blocked"]
    assert total(dozing) > 200 * MS
    assert busy["summary"]["hidden_idle_ns"] >= total(dozing)
    assert not [row for row in through("doze_till", busy["rows"]) if row["state"] == "blocked"]

    for view in ("cpu", "wall"):
        kept = read_view(tmp_path, view, "--callstack-filter", "crunch")["rows"]
        assert total(kept) == total(through("crunch", read_view(tmp_path, view)["rows"])) > 0

    folded = run("wall", "--format", "folded", "-i", tmp_path / "perf.data").stdout.splitlines()
    states = {line.rsplit(" ", 1)[0].rsplit(";", 1)[1] for line in folded}
    assert states == {"[running]", "[runnable]", "[blocked]"}
    assert sum(int(line.rsplit(" ", 1)[1]) for line in folded) == whole["summary"]["total_ns"]


def test_a_stripped_program_has_whole_stacks_and_a_row_for_each_function(tmp_path):
    record(tmp_path, "cpu", "--", "sh", "-c", "seq 250000 | xz >/dev/null")
    assert whole_percent(read_view(tmp_path, "cpu")) >= 98
    rows = read_view(tmp_path, "cpu", "--group-by", "function")["rows"]
    assert rows[0]["object"].startswith("liblzma") and rows[0]["share_percent"] > 25


def test_the_budget_holds_on_a_busy_machine():
    with running(workload("phases", "cycle", 8, 60_000)) as program:
        shots, _ = snapshots("cpu", "-p", program.pid, "--interval", 1, "--count", 5)
    last = shots[-1]["views"]["cpu"]["summary"]
    assert 200 < last["count"] * SECOND / last["span_ns"] < 2000


@pytest.mark.parametrize("stacks", ["-g", "--call-graph dwarf", ""])
def test_the_top_functions_of_perfs_file_are_perf_reports(tmp_path, perf, stacks):
    perf.record(f"record -e cpu-clock -F 999 {stacks}", *workload("phases", "cycle", 4, 700))
    view = read_view(tmp_path, "cpu", "--group-by", "function")
    errors = top_ten_errors(own_shares(view), perf_shares(perf))
    assert len(errors) > 3 and max(errors.values()) <= 0.011, errors
    if "dwarf" in stacks:
        assert whole_percent(read_view(tmp_path, "cpu")) >= 98


def test_a_file_with_off_cpu_time_opens_in_wall(tmp_path):
    truth = json.loads(record(tmp_path, "--off-cpu", "--",
                              *workload("phases", "periodic", 100, 1000)))
    view = read_view(tmp_path, "wall")
    by_state = Counter()
    for row in view["rows"]:
        by_state[row["state"]] += row["total_ns"]
    assert by_state["running"] == pytest.approx(
        sum(phase["cpu_ns"] for phase in truth["phases"].values()), rel=0.1)
    assert by_state["blocked"] == pytest.approx(truth["phases"]["doze"]["wall_ns"], rel=0.1)


def test_perf_events_serve_without_bpf():
    view, truth = measure("cpu", "--source", "perf", "--group-by", "function", "--",
                          *workload("phases", "hot", 500))
    assert view["source"] == "perf" and view["summary"]["estimated"]
    assert view["rows"][0]["function"] == "crunch"
    assert view["summary"]["total_ns"] == pytest.approx(truth["phases"]["crunch"]["cpu_ns"],
                                                        rel=0.1)


def test_time_before_an_exec_stays_with_the_first_program():
    view, _ = measure("cpu", "--", "sh", "-c", 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; '
                      'exec "$0" hot 300', *workload("phases"))
    assert total(through("crunch", view["rows"])) == pytest.approx(300 * MS, rel=0.05)
    assert total(row for row in view["rows"] if row["comm"] == "sh") > 20 * MS


def test_a_waker_is_blamed_for_all_of_a_long_wait(tmp_path):
    record(tmp_path, "--interval", 0.1, "--", *workload("phases", "slow_producer", 1000))
    waker = through("consumer", read_view(tmp_path, "offcpu")["rows"])[0]["waker"]
    assert waker["ran_in"].startswith("compute inlined in prepare")


def test_stacks_that_differ_only_in_their_callers_are_not_taken_for_each_other():
    """Each of the gauge's paths ends at one instruction and one stack pointer."""
    view, _ = measure("cpu", "--", "sh", "-c", 'echo 1500 | "$0" varied', *workload("gauge"))
    rows = through("sum_gaps", view["rows"])
    assert total(rows, "samples") > 300 and len(rows) > 0.95 * total(rows, "samples")


def test_by_latency_a_lull_is_the_sleepers_and_not_that_of_waits_for_a_running_owner():
    view, truth = measure("wall", "--weight", "latency", "--", *workload("phases", "lull", 400))
    assert total(through("doze", view["rows"])) == pytest.approx(
        truth["phases"]["doze"]["wall_ns"], rel=0.1)


def test_work_that_moves_from_thread_to_thread_is_a_finding():
    (snapshot,), _ = snapshots("cpu", "--", *workload("phases", "relay", 800))
    text = snapshot["findings"][0]["text"]
    assert text.startswith("3 threads of phases are not waiting") and "crunch" in text


def test_overloads_have_a_row_each(tmp_path):
    (tmp_path / "sums.cc").write_text("""
        volatile long sink;
        [[gnu::noinline]] void add(int count) { while (count--) sink += 1; }
        [[gnu::noinline]] void add(long count) { while (count--) sink += 2; }
        int main() { add(100000000); add(100000000L); }""")
    subprocess.run(["g++", "-O1", "-o", "sums", "sums.cc"], cwd=tmp_path, check=True)
    view, _ = measure("cpu", "--group-by", "function", "--", tmp_path / "sums")
    assert [row["function"] for row in view["rows"][:2]] == ["add", "add"]


@pytest.mark.skipif(os.nice(0), reason="pxtop keeps a priority that its user has chosen")
def test_the_thread_that_loads_files_has_the_unwinders_priority():
    """A busy machine would otherwise hold it up until a short program's names had gone."""
    script = "sleep 1; cut -d ' ' -f 19 /proc/$PPID/task/*/stat"
    niceness = run("cpu", "-o", "/dev/null", "--", "sh", "-c", script).stdout.split()
    assert niceness.count("-10") >= 3


def test_a_command_does_not_inherit_pxtops_priority():
    assert run("cpu", "-o", "/dev/null", "--", "nice").stdout == f"{os.nice(0)}\n"
