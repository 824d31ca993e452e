"""Has pytest explain failed assertions in the helper modules too, turns on the invariants, and
gives a second run to a test that the hypervisor disturbed."""

from pathlib import Path

import pytest

import invariants

pytest.register_assert_rewrite("harness", "binaries", "made_up", "peers", "specification")

STEAL_COLUMN = 8


def suite_of(item):
    """The folder under tests/, which says what a test needs: files, live, ui, incidents or vm."""
    return item.path.relative_to(Path(__file__).parent).parts[0]


def stolen_ticks():
    return int(Path("/proc/stat").read_text().split()[STEAL_COLUMN])


def was_disturbed(failure, name, item, plugin):
    """A CPU that is taken away for 10 ms is enough to upset a workload's own clock."""
    error_type = failure[0]
    return item.stolen_ticks > 0 and not issubclass(error_type, invariants.Broken)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    before = stolen_ticks()
    yield
    item.stolen_ticks = stolen_ticks() - before


def pytest_collection_modifyitems(items):
    for item in items:
        if suite_of(item) in ("live", "ui", "incidents"):
            item.add_marker(pytest.mark.flaky(max_runs=2, rerun_filter=was_disturbed))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    import harness  # only now, so that its assertions are rewritten

    # Those in files/ read recordings that are made up or damaged, and need not add up.
    harness.checks_invariants = suite_of(item) != "files"
    item.stolen_ticks = 0
