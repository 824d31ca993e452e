"""The store that the first release wrote, as tests/tools/make-store made it."""

import shutil

from harness import ENVIRONMENT, SOURCE, json_lines, run

STORE_1 = SOURCE / "tests" / "recordings" / "store-1"
IN_UTC = {**ENVIRONMENT, "TZ": "UTC"}
DAY = "2027-01-02"
# What janitor.c said of the two stalls that it holds. An earlier one fell between two sweeps.
PLANTED = [1798874097.293, 1798874112.293]
# Times of janitor without a stall, and one of till, which ran after it.
CALM, CALM_AGAIN, CONTENDED = "07:14:40..07:14:50", "07:15:00..07:15:10", "07:15:21..07:15:35"


def copy(directory):
    return shutil.copytree(STORE_1, directory / "store")


def ask(*arguments, **options):
    return run(*arguments, **{"env": IN_UTC, **options})


def read(store, *arguments, warning="", **options):
    result = ask("-i", store, "--format", "json", *arguments, **options)
    assert result.returncode == 0 and warning in result.stderr and (warning or not result.stderr)
    (snapshot,) = json_lines(result.stdout)
    return snapshot


def stalls(snapshot):
    return [finding for finding in snapshot["findings"] if finding["stall"]]


def span_seconds(snapshot):
    return (snapshot["end_ns"] - snapshot["start_ns"]) / 1e9
