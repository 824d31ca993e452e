"""Each incident and each healthy service, once. `make score` repeats them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import invariants
from harness import needs_root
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
