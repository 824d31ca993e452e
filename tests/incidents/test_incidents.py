"""Each incident and each healthy service, once. `make score` repeats them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import invariants
from diff_trial import try_change
from harness import needs_root
from stall_trial import STALLS, try_stall
from trial import INCIDENTS, SERVICES, fetch_servers, said, try_once

pytestmark = needs_root

# These hardly use a CPU, and so are staged side by side.
HANGS = [script for script in INCIDENTS if script.stem in (
    "dead_fuse_server", "exited_owner", "frozen_file_system", "old_flock", "open_transaction",
    "small_pool", "snapshots", "sqlite_busy", "stopped_reader", "wrapped_job", "asyncio_sleep",
    "go_blocking_call", "go_blocking_call_stripped", "go_mutex", "java_lock", "java_lock_deadlock",
    "java_monitor", "java_monitor_deadlock", "node_exec_sync", "python_deadlock", "python_lock",
    "python_own_clients")]


def name_of(script):
    return script.stem


def assert_right(snapshots):
    for way, snapshot in snapshots.items():
        invariants.check(snapshot)
        assert snapshot["is_right"], f"{way}: {said(snapshot)}"


@pytest.fixture(scope="module")
def hangs():
    fetch_servers()
    with ThreadPoolExecutor(4) as pool:
        return {script: pool.submit(try_once, script, 3) for script in HANGS}


@pytest.mark.parametrize("script", HANGS, ids=name_of)
def test_the_first_finding_names_the_cause_of_a_hang(script, hangs):
    assert_right(hangs[script].result())


@pytest.mark.parametrize("script", sorted({*INCIDENTS} - {*HANGS}), ids=name_of)
def test_the_first_finding_names_the_cause_of_slowness(script):
    assert_right(try_once(script, 2.5))


@pytest.mark.parametrize("script", SERVICES, ids=name_of)
def test_a_healthy_service_has_no_finding(script):
    assert_right(try_once(script, 2, "moderate"))


def test_a_stall_is_named_live_and_from_a_store_after_a_kill():
    with ThreadPoolExecutor() as pool:
        for snapshots in pool.map(try_stall, STALLS, [12] * len(STALLS)):
            assert_right(snapshots)
            assert snapshots["stored"]["printed"].startswith("At ")


@pytest.mark.parametrize("change", ["fixed_lock", "slower_function", "new_quota", "same_lock"])
def test_a_comparison_names_the_change_first(change):
    comparison = try_change(change, 4 if change == "slower_function" else 2)
    assert comparison["is_right"], comparison["changes"]
