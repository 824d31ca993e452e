"""Each incident and each healthy service, once. `make score` repeats them."""

import pytest

import invariants
from harness import needs_root
from trial import INCIDENTS, SERVICES, said, try_once

pytestmark = needs_root


def assert_right(script, seconds, load=""):
    for way, snapshot in try_once(script, seconds, load).items():
        invariants.check(snapshot)
        assert snapshot["is_right"], f"{way}: {said(snapshot)}"


@pytest.mark.parametrize("script", INCIDENTS, ids=lambda script: script.stem)
def test_the_first_finding_names_the_planted_cause(script):
    assert_right(script, 3)


@pytest.mark.parametrize("script", SERVICES, ids=lambda script: script.stem)
def test_a_healthy_service_has_no_finding(script):
    assert_right(script, 2, "moderate")
