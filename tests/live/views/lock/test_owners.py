"""Application locks, the names of kernel locks, and owners, on threads that time their waits."""

import os
import re
import signal
import subprocess

import pytest

from harness import (MS, SOURCE, measure, needs_root, run, running, snapshots, symbols, total,
                     wait_until, workload)

pytestmark = needs_root


def locks(scene, *options, milliseconds=1200, group="lock"):
    view, truth = measure("lock", "--group-by", group, *options, "--",
                          *workload("holders", scene, milliseconds))
    return view["rows"], truth


def futexes(rows):
    return [row for row in rows if row["type"] == "futex"]


def test_two_mutexes_get_two_named_rows_with_their_callers():
    rows, truth = locks("two", milliseconds=2000)
    cache, log = futexes(rows)
    assert (cache["name"], log["name"]) == ("cache_lock", "log_lock")
    assert [cache["total_ns"], log["total_ns"]] == pytest.approx(truth["waited_ns"], rel=0.03)
    assert cache["caller"].startswith("cache_get+0x") and log["caller"].startswith("log_append+0x")
    assert (log["owner"]["comm"], log["held_in"]) == ("flusher", "log_flush")


def test_the_thread_that_sleeps_holding_a_mutex_is_the_top_owner():
    """Each worker wakes the next, so three waits in four are ended by a blameless thread."""
    rows, truth = locks("two", group="owner")
    owner = rows[0]["owner"]
    assert (owner["comm"], owner["pid"], owner["reason"]) == ("refresher", truth["pid"], "timer")
    assert "cache_refresh" in symbols(owner)
    assert rows[0]["total_ns"] == pytest.approx(truth["waited_ns"][0], rel=0.05)


@pytest.mark.parametrize("scene, name, caller", [
    ("inheriting", "cache_lock", "cache_get"), ("robust", "cache_lock", "cache_get"),
    ("timed", "cache_lock", "cache_try"), ("rwlock", "table_lock", "table_use"),
    ("shared", None, "arena_use")])
def test_each_kind_of_lock_is_one_row_with_its_owner(scene, name, caller):
    rows, truth = locks(scene)
    (row,) = futexes(rows)
    assert (row["name"], row["caller"].split("+")[0]) == (name, caller)
    assert row["total_ns"] == pytest.approx(truth["waited_ns"][0], rel=0.03)
    assert row["owner"]["comm"] == "refresher"


def test_a_cpp_mutex_has_its_own_name_and_the_caller_of_its_guard(tmp_path):
    subprocess.run(["clang++", "-O0", "-g", "-pthread", "-o", tmp_path / "guarded",
                    SOURCE / "tests" / "workloads" / "guarded.cc"], check=True)
    (row,) = futexes(measure("lock", "-l", "--", tmp_path / "guarded")[0]["rows"])
    assert row["name"] == "store::guard" and row["caller"].startswith("store::update")


def test_a_storm_of_short_waits_is_counted_exactly_under_every_grouping():
    (snapshot,), _ = snapshots("lock,offcpu", "--group-by", "lock", "--",
                               *workload("holders", "storm", 1500))
    (row,) = futexes(snapshot["views"]["lock"]["rows"])
    asleep = [each for each in snapshot["views"]["offcpu"]["rows"]
              if each["comm"] == "worker" and each["state"] == "sleeping"]
    assert row["count"] > 10_000 and row["sampled"] and not row["estimated"]
    assert row["count"] == pytest.approx(total(asleep, "count"), abs=20)
    assert row["total_ns"] == pytest.approx(total(asleep), abs=20 * MS)


def test_parked_threads_are_no_contention_unless_they_are_asked_for():
    assert total(futexes(locks("pool", milliseconds=500)[0])) < 5 * MS
    rows, _ = locks("pool", "-Y", "parked", milliseconds=500, group="caller")
    assert {"await_work", "await_job"} <= {row["caller"].split("+")[0] for row in rows}


def test_a_futex_is_chosen_by_its_name_and_perfs_command_leaves_it_out():
    assert [row["name"] for row in locks("two", "-L", "log_lock", milliseconds=400)[0]] == [
        "log_lock"]
    command = workload("holders", "two", 400)
    assert "futex  " not in run("lock", "con", "-b", *command).stdout
    owners = run("lock", "con", "-b", "-o", "-Y", "futex", *command).stdout.splitlines()
    assert owners[1].endswith("owner") and owners[3].endswith("refresher")


def test_the_thread_that_maps_large_regions_is_the_top_owner_of_mmap_lock():
    rows, truth = locks("mapper")
    assert (rows[0]["name"], rows[0]["of"]) == ("mmap_lock", f"pid {truth['pid']}")
    owner = locks("mapper", "-L", "mmap_lock", group="owner")[0][0]["owner"]
    assert owner["comm"] == "mapper" and "map_and_unmap" in symbols(owner)


def test_the_lock_of_an_inode_is_named():
    (snapshot,), (file, _) = snapshots("lock", "-l", "--", *workload("holders", "writers", 800))
    top = snapshot["views"]["lock"]["rows"][0]
    assert (top["name"], top["of"]) == ("i_rwsem", f"inode {file['inode']}")
    assert top["owner"]["comm"] == "writer"


def test_the_lock_of_a_run_queue_is_named():
    rows, _ = locks("storm", "-L", "rq_lock", milliseconds=500)
    assert rows and {row["of"] for row in rows} <= {f"cpu {cpu}" for cpu in range(os.cpu_count())}
    assert len({row["of"] for row in rows}) == len(rows)


def test_the_owner_of_a_kernel_mutex_is_known_while_it_is_still_held():
    view, _ = measure("lock", "--duration", 2.5, "--", *workload("stuck", 100, 60_000))
    top = view["rows"][0]
    assert (top["type"], top["open"]) == ("mutex", 1)
    assert top["owner"]["comm"] == "stuck" and top["owner"]["stack"]


@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--fork", "--kill-child"]],
                         ids=["beside it", "in a container"])
def test_a_lock_that_was_taken_before_the_start_has_its_owner_and_where_it_is(prefix):
    with running([*prefix, *workload("holders", "chain", 60_000)]) as process:
        def rows():
            view, _ = measure("lock", "-l", "-p", process.pid, "--duration", 0.3)
            return {row["name"]: row for row in futexes(view["rows"])}

        wait_until(lambda: len(rows()) == 2)
        os.kill(process.pid, signal.SIGSTOP)
        os.kill(process.pid, signal.SIGCONT)
        owner = rows()["log_lock"]["owner"]
        assert open(f"/proc/{owner['pid']}/task/{owner['tid']}/comm").read() == "third\n"
        assert owner["reason"] == "timer" and "take_two" in symbols(owner)


@pytest.mark.parametrize("narrowing, kept", [
    (("-L", "cache_lock"), {"cache_lock"}), (("-Y", "spinlock"), set()),
    (("-S", "no_such_frame"), set())])
def test_findings_keep_to_what_the_options_choose(narrowing, kept):
    (snapshot,), _ = snapshots("lock", *narrowing, "--", *workload("holders", "two", 600))
    assert {name for finding in snapshot["findings"]
            for name in re.findall(r"waited .* for (\w+_lock)", finding["text"])} == kept


@pytest.fixture
def shared_site(tmp_path):
    (tmp_path / "rules").write_text(
        "lock queued: futex:await_turn\nparked idle: futex:await_reply\n")
    return "--reasons", tmp_path / "rules", "--", *workload("one_site")


def test_a_lock_that_shares_its_call_site_is_one_finding_and_not_its_own_cause(shared_site):
    (snapshot,), _ = snapshots("lock,threads", *shared_site)
    (finding,) = [finding for finding in snapshot["findings"] if finding["kind"] == "lock"]
    assert finding["culprit"]["name"].startswith("clerk")
    assert "waited for a lock" not in finding["text"]
    # Before its first turn a clerk waits for those ahead of it, and later for both others.
    assert finding["total_ns"] == pytest.approx((0 + 1 + 2 + 3 * 7 * 2) * 150 * MS, rel=0.15)


def test_the_lock_view_alone_finds_a_lock_at_a_site_that_was_parked(shared_site):
    view, _ = measure("lock", *shared_site)
    assert futexes(view["rows"])[0]["caller"].startswith("serve")
