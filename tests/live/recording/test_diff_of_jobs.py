"""Comparisons of commands that have a fixed amount of work, and of one that has none."""

import json
import re

import pytest

from harness import ENVIRONMENT, needs_root, run, workload

pytestmark = needs_root


def record(path, *command, **variables):
    assert run("record", "-o", path, "--", *command,
               env={**ENVIRONMENT, **variables}).returncode == 0
    return path


def compare(before, after):
    result = run("diff", before, after, "--format", "json", "--fail-above", "25%")
    return result.returncode, json.loads(result.stdout)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return record(tmp_path_factory.mktemp("job") / "usual", *workload("job", 6, 6))


def test_a_faster_function_is_no_regression_of_its_neighbour(usual, tmp_path):
    status, comparison = compare(usual, record(tmp_path / "faster", *workload("job", 1, 6)))
    assert re.match("job spends .* less running in parse in each run", comparison["verdict"])
    assert (status, comparison["per"]) == (0, "run")


def test_a_job_that_is_slower_throughout(usual, tmp_path):
    status, comparison = compare(usual, record(tmp_path / "slower", *workload("job", 6, 6),
                                               FACTOR="3"))
    assert re.match("job spends .* more running in (parse|render) in each", comparison["verdict"])
    assert status == 3


def test_a_longer_run_is_no_change(usual, tmp_path):
    status, comparison = compare(usual, record(tmp_path / "longer", *workload("job", 12, 12)))
    assert (status, comparison["per"]) == (0, "second")
