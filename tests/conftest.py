"""Has pytest explain failed assertions in the helper modules too, turns on the invariants, and
gives a second run to a test that the hypervisor or a neighbouring lane disturbed."""

import contextlib
import fcntl
import os
from pathlib import Path

import pytest

import invariants

pytest.register_assert_rewrite("harness", "binaries", "made_up", "peers", "perfetto",
                               "specification")

STEAL_COLUMN = 8
# A file that the lanes lock, if this is one of several whose tests a neighbour can upset.
TURNS = os.environ.get("PXTOP_TURNS")


def suite_of(item):
    """The folder under tests/, which says what a test needs: files, live, ui, incidents or vm."""
    return item.path.relative_to(Path(__file__).parent).parts[0]


def stolen_ticks():
    return int(Path("/proc/stat").read_text().split()[STEAL_COLUMN])


def was_disturbed(failure, name, item, plugin):
    """A CPU that is taken away for 10 ms is enough to upset a workload's own clock."""
    error_type = failure[0]
    return item.may_be_disturbed and not issubclass(error_type, invariants.Broken)


@contextlib.contextmanager
def turn(is_alone):
    """While one test waits to be alone, the gate keeps others from starting."""
    with open(TURNS, "w") as machine:
        with open(f"{TURNS}.gate", "w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(machine, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    is_alone = not TURNS or hasattr(item, "has_run") or bool(item.get_closest_marker("alone"))
    item.has_run = True
    with turn(is_alone) if TURNS else contextlib.nullcontext():
        before = stolen_ticks()
        yield
        item.may_be_disturbed = not is_alone or stolen_ticks() > before


def pytest_collection_modifyitems(items):
    for item in items:
        if suite_of(item) in ("live", "ui", "incidents"):
            item.add_marker(pytest.mark.flaky(max_runs=2, rerun_filter=was_disturbed))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    import harness  # only now, so that its assertions are rewritten

    # Those in files/ read recordings that are made up or damaged, and need not add up.
    harness.checks_invariants = suite_of(item) != "files"
    item.may_be_disturbed = False
