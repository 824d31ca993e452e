"""Estimates from samples, where there are far more threads than stacks to go round."""

import re
import subprocess

import pytest

from harness import (asleep, json_lines, measure, needs_root, read_view, run, snapshots, through,
                     total, workload)

pytestmark = needs_root
SITES = ["site_often", "site_twin", "site_medium", "site_seldom"]


def snapshot_of(views, *arguments):
    (snapshot,), (truth,) = snapshots(views, *arguments)
    return snapshot, truth


def assert_sites_fit(rows, truth):
    by_site = [through(site, rows) for site in SITES]
    whole_ns = sum(map(total, by_site))
    for found, waited_ns, waits in zip(by_site, truth["waited_ns"], truth["waits"]):
        assert total(found) / whole_ns == pytest.approx(waited_ns / sum(truth["waited_ns"]),
                                                        abs=0.03)
        assert total(found, "count") == pytest.approx(waits, rel=0.2)
    assert total(row for row in rows if not row["stack"]) < 0.02 * total(rows)
    assert all(found[0]["estimated"] for found in by_site[:2])


@pytest.mark.parametrize("scene, threads, unit_us", [
    ("sites", 8, 200), ("sites", 500, 5000), ("sites", 5000, 30_000), ("brief", 200, 4000)])
def test_each_site_has_its_share_and_its_count(scene, threads, unit_us):
    view, truth = measure("offcpu", "--", *workload("throng", scene, threads, 5000, unit_us))
    assert_sites_fit(asleep(view), truth)


def test_a_recording_has_the_same_estimates_and_so_has_perf(tmp_path, perf):
    result = run("record", "offcpu", "--", *workload("throng", "sites", 500, 5000, 5000),
                 cwd=tmp_path)
    (truth,) = json_lines(result.stdout)
    assert_sites_fit(asleep(read_view(tmp_path, "offcpu")), truth)
    script = subprocess.check_output([perf.program, "script", "-F", "period,ip,sym"], text=True,
                                     cwd=tmp_path)
    samples = [(int(each.split()[0]), each) for each in script.strip().split("\n\n")]
    assert sum(period for period, stack in samples if "site_" in stack) == pytest.approx(
        sum(truth["waited_ns"]), rel=0.05)


def test_a_crowd_that_sleeps_is_idle():
    view, truth = measure("offcpu", "--idle", "hide", "--",
                          *workload("throng", "sites", 1000, 2000, 20_000))
    assert view["summary"]["hidden_idle_ns"] > 0.98 * sum(truth["waited_ns"])


@pytest.mark.parametrize("threads, nap_us", [(500, 20_000), (5000, 500_000)])
def test_the_holder_that_caused_most_of_the_wait_is_named(threads, nap_us):
    snapshot, truth = snapshot_of("lock", "--",
                                  *workload("throng", "holders", threads, 3000, nap_us))
    assert truth["waited_ns"][0] > 1.5 * truth["waited_ns"][1]
    rows = [row for row in snapshot["views"]["lock"]["rows"] if row["type"] == "futex"]
    assert rows[0]["caller"].startswith("look_up") and rows[0]["owner"]["comm"] == "hog"
    assert total(row for row in rows if not row["stack"]) < 0.02 * total(rows)
    (finding,) = [each for each in snapshot["findings"] if "table_lock" in each["text"]]
    assert finding["estimated"]
    assert re.search(r"waited ~.* for table_lock, held (longest )?by hog", finding["text"])


def test_a_rows_labels_hold_for_most_of_its_time():
    command = workload("throng", "holders", 500, 1500, 20_000)
    owners, _ = measure("lock", "--group-by", "owner", "--", *command)
    assert [(row["owner"]["comm"], row["type"]) for row in owners["rows"][:2]] == [
        ("hog", "futex"), ("rival", "futex")]
    wakers, _ = measure("offcpu", "--group-by", "waker", "--", *command)
    assert (wakers["rows"][0]["waker"]["context"], wakers["rows"][0]["reason"]) == ("irq", "timer")


def test_only_the_threads_that_queue_for_a_file_are_said_to():
    snapshot, truth = snapshot_of("threads", "--",
                                  *workload("throng", "halves", 1000, 2000, 100_000))
    finding = snapshot["findings"][0]
    threads = int(re.match(r"(\d+) threads of throng waited ~.* lock of .* in take_file",
                           finding["text"]).group(1))
    assert threads == pytest.approx(500, abs=10) and finding["estimated"]
    assert finding["total_ns"] == pytest.approx(truth["waited_ns"][0], rel=0.1)
    waiters = [row for row in snapshot["views"]["threads"]["rows"] if row["reasons"].get("lock")]
    assert len(waiters) == pytest.approx(500, abs=10)


@pytest.mark.alone
def test_a_wait_for_a_kernel_lock_is_in_one_finding():
    snapshot, _ = snapshot_of("threads", "--", *workload("throng", "mappers", 300, 1500))
    texts = [finding["text"] for finding in snapshot["findings"]]
    assert "for mmap_lock of pid" in texts[0]
    assert not [text for text in texts[1:] if re.search("uninterruptibly|for a lock|frozen", text)]


@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_the_wait_before_a_threads_first_run_counts(source):
    """A thread has its creator's name until it has run."""
    view, truth = measure("threads", "--source", source, "--",
                          *workload("throng", "requests", 100, 1000))
    served = [row for row in view["rows"] if row["tid"] != truth["pid"]]
    assert total(served, "runnable_ns") == pytest.approx(truth["waited_ns"][0], rel=0.1)
