"""Reports and traces of real workloads, against what those say of themselves."""

import re

import pytest

from harness import MS, json_lines, needs_root, read_view, run, script, workload
from perfetto import Trace

pytestmark = needs_root


def succeed(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return json_lines(result.stdout)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_trace_has_each_nap_and_the_timer_that_ended_it(tmp_path, is_recorded):
    data, path = tmp_path / "perf.data", tmp_path / "out.pftrace"
    naps = ["--", *workload("sleeper", 40, 5000)]
    if is_recorded:
        (truth,) = succeed("record", "-o", data, *naps)
        succeed("-i", data, "-o", path)
        # The short waits that it keeps for a trace are not listed unasked.
        assert not read_view(tmp_path, "offcpu")["direct"]
    else:
        (truth,) = succeed("offcpu", "-o", path, *naps)
    trace = Trace(path)
    waits = [wait for wait in trace.of("offcpu") if wait.name == "timer in take_nap"]
    assert len(waits) == 40 and {wait.track.tid for wait in waits} == {truth["pid"]}
    assert truth["off_ns"] - MS <= sum(wait.length for wait in waits) <= truth["elapsed_ns"]
    arrows = [(waker, woken) for waker, woken in trace.flows if woken.parent in waits]
    # Now and then a wake-up is not seen, and its wait then has neither a waker nor an arrow.
    assert len(arrows) == sum("waker" in wait.arguments for wait in waits) >= 36
    for waker, woken in arrows:
        assert waker.track.name.startswith("irq") and woken.name == "runnable"
        assert woken.parent.start + 4 * MS < waker.start < woken.parent.end


def test_the_timeline_of_a_live_run_outlasts_the_merging_of_ticks(tmp_path):
    path = tmp_path / "report.html"
    succeed("cpu", "-o", path, "--",
            *script(workload("sleeper", 1, 600_000), workload("switcher", 600)))
    strip = re.search(r'class="strip">.*?</svg>', path.read_text(), re.DOTALL)[0]
    busy = [float(x) for x, height in re.findall(r'x="([\d.]+)%".* height="([\d.]+)%"', strip)
            if float(height) > 50]
    assert len(busy) >= 2 and min(busy) > 30


@pytest.mark.parametrize("name", ["out.html", "out.svg", "out.pftrace"])
def test_a_commands_arguments_stay_out_of_what_is_shared(tmp_path, name):
    command = ["--", "sh", "-c", "sleep 0.05", "--password=hunter2"]
    succeed("record", "-o", tmp_path / "perf.data", *command)
    for source in (command, ["-i", tmp_path / "perf.data"]):
        succeed("-o", tmp_path / name, *source)
        written = (tmp_path / name).read_bytes()
        assert b"sleep" in written and b"hunter2" not in written
