"""Wakers, reasons, the threads view, chains and findings."""

import csv
import io
import re
from pathlib import Path

import pytest

from harness import (MS, OWN_NAMESPACE, SECOND, json_lines, measure, needs_root, one_message,
                     read_view, run, running, script, snapshots, symbols, through, total,
                     wait_until, workload)

pytestmark = needs_root
PARTS = ("running_ns", "irq_ns", "runnable_ns", "blocked_ns")


def kernel_counts_steal():
    """Each of these members comes with one of the two options that it needs."""
    types = Path("/sys/kernel/btf/vmlinux").read_bytes()
    return b"\0prev_steal_time_rq\0" in types and b"\0my_q\0" in types


def snapshot_of(*arguments, views="threads", **options):
    (snapshot,), _ = snapshots(views, *arguments, **options)
    return snapshot


def by_name(snapshot):
    return {row["comm"]: row for row in snapshot["views"]["threads"]["rows"]}


def texts(snapshot):
    return [re.sub(r" \(tid \d+\)", "", finding["text"]) for finding in snapshot["findings"]]


@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_a_pipe_reader_is_woken_by_its_writer_and_a_sleeper_by_an_interrupt(source):
    view, _ = measure("offcpu", "--source", source, "--stack-size", 16, "-a", "--",
                      *workload("holders", "pipe", 500), prefix=OWN_NAMESPACE)
    reader, writer = (through(name, [row for row in view["rows"] if row["state"] == "sleeping"])[0]
                      for name in ("consume", "produce"))
    assert (reader["reason"], reader["idle"], writer["reason"]) == ("pipe", False, "timer")
    assert (reader["waker"]["context"], reader["waker"]["comm"]) == ("task", "writer")
    assert any("pipe_write" in (name or "") for name in symbols(reader["waker"]))
    assert (writer["waker"]["context"], writer["waker"]["tid"]) == ("irq", None)
    assert "hrtimer_wakeup" in symbols(writer["waker"])
    assert 0 < reader["runnable_ns"] < reader["total_ns"] / 4
    if source == "bpf":
        assert "produce" in symbols(reader["waker"]) and writer["waker"]["comm"] == "local_timer"


def test_an_interrupt_is_the_waker_and_not_the_busy_task_that_it_lands_on():
    view, _ = measure("offcpu", "--group-by", "waker", "--callstack-filter", "take_nap", "--",
                      "taskset", "-c", 0, "sh", "-c",
                      "timeout 0.6 sh -c 'while :; do :; done' & " + script(
                          workload("sleeper", 50, 10_000))[2] + "; wait")
    top = view["rows"][0]
    assert (top["waker"]["comm"], top["count"]) == ("local_timer", 50)
    assert all(frame["kernel"] for frame in top["waker"]["stack"])


def test_a_waker_outside_the_target_is_named_but_its_memory_is_not_read():
    with running(workload("holders", "pipe", 60_000)) as process:
        tasks = Path(f"/proc/{process.pid}/task")
        names = {}
        wait_until(lambda: names.update({(task / "comm").read_text().strip(): int(task.name)
                                         for task in tasks.iterdir()}) or len(names) == 3)
        view, _ = measure("offcpu", "--tid", names["reader"], "--duration", 0.5)
    waker = view["rows"][0]["waker"]
    assert (waker["pid"], waker["tid"], waker["comm"]) == (process.pid, names["writer"], "writer")
    assert waker["stack"] and all(frame["kernel"] for frame in waker["stack"])


def test_reasons_come_from_the_stack_and_from_a_users_rules(tmp_path):
    def reasons(*options):
        view, _ = measure("offcpu", "--group-by", "reason", *options, "--", *script(
            workload("sleeper", 2, 50_000), workload("holders", "plain", 300),
            ["dd", "if=/dev/zero", f"of={scratch}", "bs=1M", "count=8", "conv=fsync"]))
        scratch.unlink()
        return {row["reason"]: row["idle"] for row in view["rows"]}

    scratch = Path("/var/tmp") / f"pxtop-{tmp_path.name}"
    assert {"timer", "child", "lock", "parked", "disk"} <= reasons().keys()
    (tmp_path / "rules").write_bytes(b"\xef\xbb\xbf# Mine\r\n  Page  Fault : user:take_* \r\n")
    found = reasons("--reasons", tmp_path / "rules")
    assert (found["page fault"], found["timer"], found["lock"]) == (False, True, False)


@pytest.mark.parametrize("text, phrase", [
    ("\nnap: take_nap", ":2: 'nap' is none of"), ("lock idle: x", "never idle"),
    ("disk read_page", ":1: expected a reason"), ("disk:", "no name"), ("a\0b", "not text")])
def test_a_mistake_in_the_rules_names_its_line(tmp_path, text, phrase):
    (tmp_path / "rules").write_text(text)
    one_message(run("offcpu", "--reasons", tmp_path / "rules", "--", "true"), 1, "rules", phrase)


def test_hiding_idle_waits_shows_their_total_and_never_hides_a_stall():
    view, _ = measure("offcpu", "--idle", "hide", "--", *script(
        workload("sleeper", 1, 300_000), workload("states"), workload("holders", "plain", 300)))
    assert view["summary"]["hidden_idle_ns"] > 300 * MS
    assert {row["state"] for row in through("take_nap", view["rows"])} <= {"preempted"}
    assert {"uninterruptible", "stopped"} <= {row["state"] for row in view["rows"]}
    assert through("cache_get", view["rows"])


@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_the_parts_add_up_to_the_window_and_running_is_the_kernels_own(source):
    """The kernel's figures are read by the command, which lasts as long as the window."""
    with running(workload("parts"), ready=True) as process:
        (snapshot,), (accounts,) = snapshots("threads", "--source", source, "-p", process.pid, "--",
                                             *workload("accounts", 3000, process.pid))
    window = snapshot["end_ns"] - snapshot["start_ns"]
    rows = snapshot["views"]["threads"]["rows"]
    assert sorted(row["comm"] for row in rows) == ["alternator", "parts", "rival", "rival"]
    for row in rows:
        kernel = accounts[str(row["tid"])]
        assert sum(row[part] or 0 for part in PARTS) == pytest.approx(window, rel=0.02)
        assert sum(row["reasons"].values()) == row["blocked_ns"]
        assert sum(row[part] or 0 for part in ("running_ns", "irq_ns", "steal_ns")) == (
            pytest.approx(kernel["on_cpu_ns"], abs=window * 0.02))
        if source == "bpf":
            assert row["running_ns"] == pytest.approx(kernel["scheduled_ns"], abs=window * 0.02)
        assert (row["steal_ns"] is not None) == (source == "bpf" and kernel_counts_steal())
        if row["comm"] == "rival":
            assert row["runnable_ns"] - (row["steal_ns"] or 0) == pytest.approx(window / 2, rel=0.1)
    alternator = by_name(snapshot)["alternator"]
    kernel = accounts[str(alternator["tid"])]
    asleep_ns = window - kernel["on_cpu_ns"] - kernel["queued_ns"]
    assert alternator["reasons"]["timer"] == pytest.approx(asleep_ns, abs=window * 0.05)


def test_interrupts_are_taken_out_of_running_time():
    snapshot = snapshot_of("--group-by", "process", "--", *workload("flood", 1000),
                           views="kwork,threads")
    (row,) = snapshot["views"]["threads"]["rows"]
    received = total([each for each in snapshot["views"]["kwork"]["rows"]
                      if each["name"] == "NET_RX"], "self_ns")
    assert received > 50 * MS and row["irq_ns"] == pytest.approx(received, abs=40 * MS)
    assert "The softirq NET_RX took" in " ".join(texts(snapshot))


def test_the_top_finding_names_the_lock_its_owner_and_where_it_slept():
    snapshot = snapshot_of("--", *workload("holders", "two", 1000))
    assert re.fullmatch(r"[45] threads of holders waited [\d.]+ s \(\d+% of their time\) for "
                        r"cache_lock, held by refresher, which slept in cache_refresh",
                        texts(snapshot)[0])
    assert snapshot["findings"][0]["view"] == "lock"
    text = run("--", *workload("holders", "two", 500)).stdout
    assert re.search(r"^Findings:\n- .* for cache_lock, held by refresher", text, re.M)


@pytest.mark.parametrize("length, waits, sleeps", [(600, "waited", "slept"),
                                                   (60_000, "waits", "sleeps")])
def test_a_chain_of_three_threads_is_followed_to_its_end(length, waits, sleeps):
    snapshot = snapshot_of("--duration", 1.5, "--", *workload("holders", "chain", length))
    first, second, third = (by_name(snapshot)[name] for name in ("first", "second", "third"))
    assert [first["blocked_by"], second["blocked_by"], third["blocked_by"]] == [
        second["tid"], third["tid"], None]
    assert first["chain"] == (
        f"{waits} for cache_lock, held by second (tid {second['tid']}), which {waits} for "
        f"log_lock, held by third (tid {third['tid']}), which {sleeps} in take_two")
    (text,) = texts(snapshot)
    assert re.search(f"cache_lock.*log_lock, held by third, which {sleeps} in take_two", text)
    assert not any(row["deadlock"] for row in by_name(snapshot).values())


def test_a_chain_follows_the_wait_inside_the_hold_and_not_the_owners_longest():
    rows = by_name(snapshot_of("--", *workload("holders", "detour", 200)))
    assert "which waited for log_lock, held by third" in rows["first"]["chain"]
    assert rows["second"]["chain"].startswith("waited for table_lock, held by fourth")


def assert_deadlock(snapshot, waits):
    assert {name: row["deadlock"] for name, row in by_name(snapshot).items()} == {
        "holders": False, "first": False, "second": True, "third": True}
    assert [finding["deadlock"] for finding in snapshot["findings"]] == [True]
    assert texts(snapshot) == [f"Deadlock: second {waits} for log_lock, held by third, "
                               f"which {waits} for cache_lock, held by second"]


def test_a_deadlock_that_formed_before_the_start_is_found():
    with running(workload("holders", "deadlock", 60_000), ready=True) as process:
        wait_until(lambda: sum("futex" in (task / "wchan").read_text()
                               for task in Path(f"/proc/{process.pid}/task").iterdir()) == 3)
        assert_deadlock(snapshot_of("-p", process.pid, "--duration", 0.5), "waits")


def test_a_deadlock_is_still_reported_once_its_process_has_been_ended():
    assert_deadlock(snapshot_of("--", *workload("holders", "deadlock", 2500)), "waited")


def test_an_idle_pool_gives_no_finding():
    snapshot = snapshot_of("--", *workload("holders", "pool", 1500))
    assert snapshot["findings"] == []
    assert by_name(snapshot)["worker"]["reasons"]["parked"] > 1.4 * SECOND


def test_a_recording_carries_owners_wakers_parts_and_deadlocks(tmp_path):
    result = run("record", "--interval", 0.3, "--", *script(
        workload("holders", "two", 800), workload("holders", "pipe", 300),
        workload("holders", "mapper", 500)), cwd=tmp_path)
    truth = json_lines(result.stdout)[0]
    locks = {row["name"]: row for row in read_view(tmp_path, "lock", "-l")["rows"][::-1]}
    assert locks["cache_lock"]["total_ns"] == pytest.approx(truth["waited_ns"][0], rel=0.03)
    assert "cache_refresh" in symbols(locks["cache_lock"]["owner"])
    assert locks["mmap_lock"]["owner"]["comm"] == "mapper"
    reader = through("consume", read_view(tmp_path, "offcpu")["rows"])[0]
    assert "produce" in symbols(reader["waker"]) and reader["runnable_ns"]
    text = run("threads", "-i", "perf.data", "--format", "csv", cwd=tmp_path).stdout
    (flusher,) = [row for row in csv.DictReader(io.StringIO(text)) if row["comm"] == "flusher"]
    assert int(flusher["running_ns"]) > 100 * MS and int(flusher["irq_ns"]) > 0
    assert "cache_lock" not in run("lock", "-l", "-i", "perf.data", "--source", "perf",
                                   cwd=tmp_path).stdout

    run("record", "--duration", 1.2, "--", *workload("holders", "deadlock", 60_000), cwd=tmp_path)
    assert_deadlock(snapshot_of("-i", tmp_path / "perf.data"), "waits")


def test_a_recording_of_perf_sched_has_wakers_and_running_time(perf, tmp_path):
    perf.record("sched record -g", *workload("holders", "pipe", 500))
    view = read_view(tmp_path, "offcpu", "--group-by", "thread")
    reader = next(row for row in view["rows"] if row["comm"] == "reader")
    assert reader["waker"]["comm"] == "writer" and reader["runnable_ns"]
    row = by_name(snapshot_of("-i", tmp_path / "perf.data"))["reader"]
    assert row["irq_ns"] is None and 0 < row["running_ns"] < 50 * MS
    # Some kernels hide a few switches from tracepoints, and those waits, of 10 ms, are unmatched.
    assert 450 * MS - min(view["unmatched"], 25) * 10 * MS < row["reasons"]["pipe"] < 550 * MS
