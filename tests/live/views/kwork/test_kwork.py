"""The kwork view against the kernel's own counters."""

import re
import subprocess

import pytest

from harness import (MS, kernel_counts, measure, needs_root, run, snapshots, total, wait_until,
                     words, workload)

pytestmark = needs_root


def test_counts_match_proc_softirqs_and_interrupts(tmp_path):
    flood = " ".join(words(workload("flood", 4000, 2)))
    read = f"cat /proc/softirqs /proc/interrupts >>{tmp_path}/counters"
    view, _ = measure("kwork", "--", "sh", "-c", f"{read}; {flood}; {read}")
    counters = (tmp_path / "counters").read_text()
    for label, name in (("NET_RX", "NET_RX"), ("LOC", "local_timer")):
        before, after = kernel_counts(counters, label)
        counted = total([row for row in view["rows"] if row["name"] == name], "count")
        assert sum(after) - sum(before) > 300
        assert counted == pytest.approx(sum(after) - sum(before), rel=0.01)


@pytest.fixture(scope="module")
def flooded():
    (snapshot,), _ = snapshots("kwork", "--threshold", "20us", "--", *workload("flood", 1000, 2))
    return snapshot


def test_a_row_is_consistent_with_itself(flooded):
    for row in flooded["views"]["kwork"]["rows"]:
        if not row["open"] and row["class"] != "workqueue":
            assert row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] <= row["total_ns"]
            assert row["self_ns"] <= row["total_ns"]
            assert row["max_end_ns"] - row["max_start_ns"] == row["max_ns"]
            assert flooded["start_ns"] - MS < row["max_end_ns"] < flooded["end_ns"] + 20 * MS


def test_interrupts_inside_net_rx_are_not_its_self_time(flooded):
    rows = [row for row in flooded["views"]["kwork"]["rows"] if row["name"] == "NET_RX"]
    assert total(rows) / 2 < total(rows, "self_ns") < total(rows)
    assert all(0 < row["delay_avg_ns"] <= row["delay_max_ns"] for row in rows)


def test_direct_events_reach_the_threshold(flooded):
    direct = flooded["views"]["kwork"]["direct"]
    assert direct and all(event["duration_ns"] >= 20_000 for event in direct)


def test_a_work_item_that_sleeps_has_wall_and_cpu_time_apart():
    script = "for i in 1 2 3 4 5; do unshare -n true; sleep 0.3; done"
    view, _ = measure("kwork", "-n", "cleanup_net", "--group-by", "name", "--", "sh", "-c", script)
    (row,) = view["rows"]
    assert row["count"] >= 3
    assert 0 < row["self_ns"] < row["total_ns"] / 2
    assert row["delay_count"] == row["count"]


def test_a_work_item_is_clipped_to_each_interval():
    taken, _ = snapshots("kwork", "-n", "cleanup_net", "--group-by", "name", "--interval", "0.01",
                         "--", "sh", "-c", "for i in 1 2 3; do unshare -n true; sleep 0.2; done")
    rows = [(each["end_ns"] - each["start_ns"], row)
            for each in taken for row in each["views"]["kwork"]["rows"]]
    assert any(row["open"] for _, row in rows)
    assert all(row["total_ns"] <= length + MS for length, row in rows)
    assert total([row for _, row in rows], "count") < len(rows)


def test_filters_choose_cpu_and_class():
    view, _ = measure("kwork", "-C", "1", "-k", "softirq,vector", "--", *workload("seekers", 300))
    assert {row["cpu"] for row in view["rows"]} == {1}
    assert {row["class"] for row in view["rows"]} == {"softirq", "vector"}


@pytest.mark.parametrize("keys, fields", [("max,freq", ("max_ns", "count")),
                                          ("freq,max", ("count", "max_ns"))])
def test_rows_are_sorted_by_several_keys(keys, fields):
    view, _ = measure("kwork", "-s", keys, "--", *workload("flood", 300))
    order = [[row[field] for field in fields] for row in view["rows"]]
    assert len(order) > 3 and order == sorted(order, reverse=True)


def test_the_summary_gives_load_as_a_percentage():
    text = run("kwork", "-S", "--", *workload("flood", 500)).stdout
    figures = dict(re.findall(r"^(Total count|Total runtime|Self time|Load|Time span): +([\d.]+)",
                              text, re.M))
    assert int(figures["Total count"]) > 1000
    assert float(figures["Load"]) == pytest.approx(
        100 * float(figures["Self time"]) / float(figures["Time span"]), abs=0.01)


def test_perf_still_gets_the_same_tracepoints(tmp_path):
    # perf mounts tracefs, so it gets a mount namespace of its own.
    perf = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"',
            "-", "perf", "record", "-q", "-a", "-m", "32M", "-o", tmp_path / "perf.data",
            "-e", "irq:softirq_entry", "--filter", "vec == 3", "--"]
    view, _ = measure("kwork", "-n", "NET_RX", "--", *perf, *workload("flood", 200))
    recorded = subprocess.run(["perf", "script", "-i", tmp_path / "perf.data", "-F", "cpu"],
                              capture_output=True, check=True).stdout.count(b"\n")
    assert recorded > 1000
    assert recorded == pytest.approx(view["summary"]["count"], rel=0.01)


@pytest.fixture
def busy_loop_device(tmp_path):
    """Its worker has many short runs, and now and then one that outlasts a tick."""
    with open(tmp_path / "disk", "wb") as disk:
        disk.truncate(64 << 20)
    device = subprocess.check_output(["losetup", "--find", "--show", tmp_path / "disk"], text=True)
    write = f"dd if=/dev/zero of={device.strip()} oflag=direct status=none"
    yield f"for i in 1 2 3 4; do {write} bs=4k count=300; {write} bs=32M count=2; done"
    subprocess.run(["losetup", "--detach", device.strip()], check=True)


@pytest.mark.parametrize("options", [[], ["--group-by", "name"], ["--source", "perf"]])
def test_percentiles_fit_the_count_and_total_when_some_runs_are_long(busy_loop_device, options):
    def mixed_rows():
        taken, _ = snapshots("kwork", *options, "--interval", 0.05, "--", "sh", "-c",
                             busy_loop_device)
        rows = [row for each in taken for row in each["views"]["kwork"]["rows"]]
        return any(row["open"] and row["count"] > 20 for row in rows) and rows

    for row in wait_until(mixed_rows, "a long run among short ones", timeout=60):
        assert row["p50_ns"] <= row["p99_ns"] <= row["max_ns"]
        assert row["self_ns"] <= row["total_ns"]
        # Half of the runs are as long as the median. A few may lie partly outside the window.
        if row["count"] > 20:
            assert row["p50_ns"] * (row["count"] / 2 - 5) <= 1.1 * row["total_ns"]
