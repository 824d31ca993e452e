"""Has pytest explain failed assertions in the helper modules too, and turns on the invariants."""

import pytest

pytest.register_assert_rewrite("harness", "binaries", "made_up", "peers")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    import harness  # only now, so that its assertions are rewritten

    # Those in files/ read recordings that are made up or damaged, and need not add up.
    harness.checks_invariants = item.path.parent.name != "files"
