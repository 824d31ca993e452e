"""The trace for Perfetto, against made-up events and against JSON."""

import pytest

import stores
from harness import MS, SOURCE, one_message, run, snapshots
from made_up import (HEADER, HOSTILE_NAMES, OFFCPU_DIRECT, PAYLOAD, SLEEPING, TICK, US, at,
                     busy_machine, hostile_machine, switch)
from perfdata import Recording
from perfetto import Trace

IN_HARD_IRQ = 0x08


@pytest.fixture
def trace(reader, tmp_path):
    def trace(recording, *arguments):
        result = reader.run(recording, *arguments, "-o", tmp_path / "out.pftrace")
        assert result.returncode == 0, result.stderr
        return Trace(tmp_path / "out.pftrace")

    return trace


def trace_of(tmp_path, *arguments):
    result = stores.ask(*arguments, "-o", tmp_path / "out.pftrace")
    assert result.returncode == 0, result.stderr
    return Trace(tmp_path / "out.pftrace")


def test_an_arrow_leads_from_the_waker_to_the_runnable_end_of_the_wait(trace):
    recording = Recording()
    recording.task(7, "client")
    recording.task(8, "server")
    for start, flags in ((0, 0), (1000, IN_HARD_IRQ)):
        switch(recording, start, 7, SLEEPING, 8, comm=b"client")
        recording.trace("sched:sched_waking", at(start + 40), tid=8, pid=8, common_flags=flags,
                        fields={"pid": 7})
        switch(recording, start + 50, 0, 0, 7)
    result = trace(recording, "offcpu")
    assert [(wait.track.name, wait.track.tid, wait.start, wait.end) for wait in result.of("offcpu")
            ] == [("client", 7, at(0), at(50)), ("client", 7, at(1000), at(1050))]
    (waker, first), (interrupt, second) = result.flows
    assert (waker.track.tid, waker.name, waker.start) == (8, "wakes client", at(40))
    assert (first.name, first.start, first.end) == ("runnable", at(40), at(50))
    assert interrupt.track.parent.name == "Wake-ups by interrupts"
    assert [first.parent, second.parent] == result.of("offcpu")
    assert result.processes == {7: "client", 8: "server"}
    assert result.note("offcpu") == "offcpu: 2 of 2 waits are drawn, with 100.0% of their time."


def test_each_view_has_its_events_on_tracks_of_its_own(trace):
    result = trace(busy_machine(), "--threshold", "1us")
    assert [wait.length for wait in result.of("offcpu")] == [3 * MS] * 100
    assert [wait.length for wait in result.of("lock")] == [2 * MS] * 100
    assert {wait.track.parent.tid for wait in result.of("lock")} == {7, 8}
    assert "unix_stream_sendmsg" in result.of("lock")[0].arguments["stack"]
    assert {(run.track.name, run.name, run.length) for run in result.of("kwork")} == {
        (cpu, *each) for cpu in ("CPU 0", "CPU 1")
        for each in (("NET_RX", 100 * US), ("eth0", 5 * US))}
    loads = result.counters["lock load (threads)"]
    ends = [time for time, _ in loads[1:]] + [result.of("pxtop")[0].end]
    assert sum(load * (end - time) for (time, load), end in zip(loads, ends)) == pytest.approx(
        200 * MS)


def test_it_says_what_it_leaves_out(trace):
    result = trace(busy_machine(), "lock,offcpu", "--threshold", "2.5ms", "--entries", "25")
    assert result.note("lock") == ("lock: 0 of 100 waits are drawn, with 0.0% of their time. "
                                   "Those under 2.5 ms are not.")
    assert result.note("offcpu").startswith("offcpu: 25 of 100 waits are drawn, with 25.0% of")


def test_a_wait_is_cut_at_the_ends_of_the_time_and_says_so(trace):
    result = trace(busy_machine(), "offcpu", "--tid", "7", "--time", "100.005,100.006")
    (wait,) = result.of("offcpu")
    assert (wait.start, wait.end) == (at(5000), at(6000))
    assert {"began", "ended"} < set(wait.arguments)


def test_hostile_names_stay_text(trace):
    result = trace(hostile_machine())
    names = list(HOSTILE_NAMES.values())
    waits, locks = result.of("offcpu"), result.of("lock")
    assert {wait.track.name for wait in waits} == set(names) <= set(result.processes.values())
    assert {waker.track.name for waker, _ in result.flows} == set(names)
    for wait in waits:
        name = wait.track.name
        assert wait.arguments["cgroup"] == f"/cgroup{name}{PAYLOAD}"
        assert wait.arguments["stack"].startswith(f"symbol{name}{PAYLOAD}")
        assert f"/path{name}{PAYLOAD}" in wait.name
        assert any(f"lock{name}{PAYLOAD}" in lock.name for lock in locks)


def test_the_demo_has_the_waits_and_findings_of_json(tmp_path):
    result = trace_of(tmp_path, "--demo")
    (snapshot,), _ = snapshots("--demo")
    for view in ("lock", "offcpu"):
        listed = {(each["tid"], each["start_ns"], each["duration_ns"])
                  for each in snapshot["views"][view]["direct"]
                  if each["start_ns"] >= snapshot["start_ns"]}
        assert listed and listed <= {(wait.arguments["tid"], wait.start, wait.length)
                                     for wait in result.of(view)}
    assert [each.name for each in result.banners("Findings")] == [
        snapshot["verdict"], *(each["text"] for each in snapshot["findings"])]
    assert any("cache_lock" in wait.name for wait in result.of("lock"))
    assert any(waker.track.tid and waker.arguments.get("stack") for waker, _ in result.flows)


def test_a_wake_up_whose_time_was_not_recorded_says_so(trace):
    recording = Recording()
    recording.note(0, HEADER, {1: 1, 8: 1})
    recording.note(at(900), OFFCPU_DIRECT, {2: 7, 3: 7, 5: "client", 9: at(100), 10: at(600),
                                            21: {2: 8, 3: 8, 4: "server", 5: 1}})
    recording.note(at(900), TICK, {1: at(0), 2: at(900)})
    ((waker, woken),) = trace(recording, "offcpu").flows
    assert waker.start == woken.parent.end == at(600) and "not recorded" in waker.arguments["note"]


def test_a_stall_is_marked_where_it_happened(tmp_path):
    marks = trace_of(tmp_path, "-i", stores.STORE_1).banners("Stalls")
    lengths = [each["duration_ns"] for stall in stores.stalls(stores.read(stores.STORE_1))
               for each in stall["times"]]
    assert marks and sorted(mark.length for mark in marks) == sorted(lengths)


def test_a_trace_needs_a_view_that_lists_events(tmp_path):
    result = run("cpu,threads", "--demo", "-o", tmp_path / "out.pftrace")
    assert result.returncode == 2 and "name kwork, lock or offcpu" in result.stderr
    only_memory = SOURCE / "tests" / "recordings" / "format-1-c2c.data"
    one_message(run("-i", only_memory, "-o", tmp_path / "out.pftrace"), 1, "pxtop record")
    assert not list(tmp_path.iterdir())
