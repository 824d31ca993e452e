"""--cgroup with a directory of cgroup v1."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from harness import (PXTOP, measure, needs_root, one_message, read_view, run, running, wait_until,
                     workload)

pytestmark = needs_root


def v1_mount(option):
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options, *_ = line.split()
        if kind == "cgroup" and option in options.split(","):
            return Path(point)
    return None


@pytest.fixture(params=["a controller's", "a named"])
def hierarchy(request, tmp_path):
    """A machine that has only v2 can still mount a v1 hierarchy with no controller."""
    mounted = v1_mount("pids" if request.param == "a controller's" else "name=systemd")
    if mounted:
        yield mounted
        return
    (point := tmp_path / "hierarchy").mkdir()
    subprocess.run(["mount", "-t", "cgroup", "-o", "none,name=pxtop", "none", point], check=True)
    yield point
    subprocess.run(["umount", point], check=True)


@pytest.fixture
def cgroup(hierarchy):
    """It has a child, `below`, and a sibling whose name begins with its own."""
    top = hierarchy / f"pxtop-test-{os.getpid()}"
    made = [top, top / "below", top.with_name(top.name + "x")]
    for directory in made:
        directory.mkdir()
    yield top
    for directory in reversed(made):
        with contextlib.suppress(FileNotFoundError):
            directory.rmdir()


@pytest.fixture
def members(cgroup):
    """The pids that are in the cgroup or below it. One more process is beside it."""
    with contextlib.ExitStack() as stack:
        pids = []
        for directory in (cgroup, cgroup / "below", cgroup.with_name(cgroup.name + "x")):
            pids.append(stack.enter_context(running(workload("crowd", 1), ready=True)).pid)
            (directory / "cgroup.procs").write_text(str(pids[-1]))
        yield set(pids[:2])


def pids_in(view):
    return {row["pid"] for row in view["rows"]}


@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_the_target_is_the_cgroup_and_those_below_it(cgroup, members, source):
    view, _ = measure("offcpu", "--source", source, "--cgroup", cgroup, "--group-by", "process",
                      "--duration", "0.2")
    assert pids_in(view) == members


def test_a_task_that_moves_in_is_seen_and_a_name_will_do(cgroup):
    view, truth = measure("offcpu", "--cgroup", cgroup.name, "--group-by", "process", "--", "sh",
                          "-c", f'echo $$ >{cgroup}/below/cgroup.procs; exec "$@"', "-",
                          *workload("sleeper", 3, 50_000))
    assert pids_in(view) == {truth["pid"]} and view["rows"][0]["count"] >= 3


def test_it_is_recorded(cgroup, members, tmp_path):
    result = run("record", "--cgroup", cgroup, "--duration", "0.2", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert pids_in(read_view(tmp_path, "offcpu", "--group-by", "process")) == members


def test_an_empty_one_is_recorded_with_bpf_and_refused_without(cgroup, tmp_path):
    one_message(run("offcpu", "--source", "perf", "--cgroup", cgroup), 1, "perf_event hierarchy")
    result = run("record", "--cgroup", cgroup, "--", "sh", "-c",
                 f"echo $$ >{cgroup}/cgroup.procs; exec sleep 0.1", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "sleep" in {row["comm"] for row in read_view(tmp_path, "offcpu")["rows"]}


def test_the_run_ends_when_the_cgroup_is_removed(cgroup):
    with running([PXTOP, "offcpu", "--interval", "0.1", "--cgroup", cgroup / "below"],
                 stderr=subprocess.PIPE) as pxtop:
        assert pxtop.stdout.readline()
        (cgroup / "below").rmdir()
        wait_until(lambda: pxtop.poll() is not None)
        assert "cgroup has been removed" in pxtop.stderr.read()
