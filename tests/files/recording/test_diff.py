"""pxtop diff, on times of a store and on recordings. tests/incidents has real changes."""

import csv
import io
import json

import pytest

from harness import SECOND, SOURCE, one_message
from stores import CALM, CALM_AGAIN, CONTENDED, STORE_1, ask

RECORDING = SOURCE / "tests" / "recordings" / "format-1.data"


def diff(before, after, *arguments):
    return ask("diff", "-i", STORE_1, before, after, *arguments)


def changes(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["changes"]


def test_the_largest_change_leads_and_its_reverse_is_no_regression():
    worse = changes(diff(CALM, CONTENDED, "--format", "json"))
    better = changes(diff(CONTENDED, CALM, "--format", "json"))
    assert "more waiting for stock_lock" in worse[0]["text"] and worse[0]["regression"]
    assert "less waiting for stock_lock" in better[0]["text"] and not better[0]["regression"]
    assert worse[0]["after_ns"] == better[0]["before_ns"] == pytest.approx(2 * SECOND, rel=0.05)
    sizes = [abs(change["after_ns"] - change["before_ns"]) for change in worse]
    assert len(sizes) > 1 and sizes == sorted(sizes, reverse=True)


def test_two_calm_times_do_not_differ():
    assert diff(CALM, CALM_AGAIN).stdout.startswith("No change is larger than the noise.\n")


def test_a_recording_does_not_differ_from_itself():
    assert changes(ask("diff", RECORDING, RECORDING, "--format", "json")) == []


def test_a_store_can_be_named_with_each_time():
    named = ask("diff", f"{STORE_1}@{CALM}", f"{STORE_1}@{CONTENDED}")
    assert named.stdout == diff(CALM, CONTENDED).stdout != ""


def test_tables_and_stacks():
    rows = csv.DictReader(io.StringIO(diff(CALM, CONTENDED, "lock", "--format", "csv").stdout))
    (changed,) = [row for row in rows if row["changed"] == "true"]
    assert "update_stock" in changed["name"] and changed["before_ns"] == "0"
    folded = diff(CALM, CONTENDED, "lock", "--format", "folded").stdout.splitlines()
    stack, before, after = max((line.rsplit(" ", 2) for line in folded), key=lambda x: int(x[2]))
    assert "update_stock" in stack and before == "0" and int(after) > 0


@pytest.mark.parametrize("before, after, limit, status", [
    (CALM, CONTENDED, [], 0), (CALM, CONTENDED, ["--fail-above", "10%"], 3),
    (CALM, CONTENDED, ["--fail-above", "1.5s"], 3), (CALM, CONTENDED, ["--fail-above", "3s"], 0),
    (CONTENDED, CALM, ["--fail-above", "10%"], 0), (CALM, CALM_AGAIN, ["--fail-above", "0%"], 0)])
def test_the_status_fails_only_when_asked(before, after, limit, status):
    result = diff(before, after, *limit)
    assert result.returncode == status and result.stdout


def test_a_side_that_is_missing():
    one_message(ask("diff", RECORDING, "/nonexistent"), 1, "/nonexistent")
    assert ask("diff", RECORDING).returncode == 2


def test_unrelated_programs_are_not_builds_of_each_other_and_an_overlap_is_told():
    assert "another build" not in diff(CALM, CONTENDED).stdout
    assert " in common." in diff("07:14:40", "07:14:50").stdout
