"""Code that a program has moved onto anonymous memory keeps its names and its unwinding rules."""

import pytest

from binaries import naps, own_frames, tool
from harness import SOURCE, measure, needs_root, running

pytestmark = needs_root

LAYOUTS = {"pie": [], "fixed-address": ["-no-pie"], "code-first": ["-Wl,-z,noseparate-code"],
           "huge-alignment": ["-Wl,-z,max-page-size=0x200000"], "gold": ["-fuse-ld=gold"],
           "library": ["-shared", "-fPIC"]}


@pytest.fixture(params=LAYOUTS)
def mover(request, tmp_path):
    tool("gcc", "-D_GNU_SOURCE", "-O2", *LAYOUTS[request.param],
         SOURCE / "tests" / "workloads" / "mover.c", "-o", tmp_path / "mover")
    if request.param != "library":
        return tmp_path / "mover"
    tool("gcc", tmp_path / "mover", "-o", tmp_path / "starter")
    return tmp_path / "starter"


def assert_named(view):
    (row,) = naps(view)
    assert [frame["symbol"] for frame in own_frames(row, "mover")][:2] == [
        "nap_in_moved_code", "main"]
    assert not row["stack_truncated"]


def test_code_that_was_moved_before_the_run(mover):
    with running([mover, 60000], ready=True) as process:
        with open(f"/proc/{process.pid}/maps") as maps:
            assert not [line for line in maps if " r-xp " in line and line.endswith("/mover\n")]
        assert_named(measure("offcpu", "-p", process.pid, "--duration", "0.1")[0])


def test_code_that_is_moved_during_the_run(mover):
    assert_named(measure("offcpu", "--", mover, 400)[0])
