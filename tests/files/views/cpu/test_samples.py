"""The cpu and wall views on made-up files of perf's."""

import pytest

from harness import MS, SECOND
from perfdata import CALLCHAIN, KERNEL_CONTEXT, USUAL, Recording

HARDWARE, CYCLES, INSTRUCTIONS, CPU_CLOCK = 0, 0, 1, 0
START = 100 * SECOND
HOT, COLD, CALLER = 0xffffffff81000100, 0xffffffff81000200, 0xffffffff81000300


def sampled(name, pmu, config, units_per_ms):
    """One thread runs for 400 ms, three quarters of it at HOT. Its periods differ, as under -F."""
    recording = Recording()
    event = recording.declare(name, USUAL | CALLCHAIN, config, pmu=pmu)
    recording.task(7, "solver")
    time = START
    for _ in range(100):
        for address, length_ms in ((HOT, 3), (COLD, 1)):
            time += length_ms * MS
            recording.sample(event, time, tid=7, period=length_ms * units_per_ms, ip=address,
                             chain=[KERNEL_CONTEXT, address, CALLER, CALLER])
    return recording


def functions(reader, recording):
    (snapshot,) = reader.snapshots(recording, "cpu", "--group-by", "function")
    return {int(row["function"].rpartition("0x")[2], 16): row
            for row in snapshot["views"]["cpu"]["rows"]}


@pytest.mark.parametrize("event", [("cpu-clock", 1, CPU_CLOCK, MS),
                                   ("cycles", HARDWARE, CYCLES, 2_500_000),
                                   ("cpu_atom/cycles/P", HARDWARE, 10 << 32, 2_500_000)])
def test_samples_are_weighted_by_their_periods(reader, event):
    rows = functions(reader, sampled(*event))
    assert (rows[HOT]["self_ns"], rows[COLD]["self_ns"]) == (300 * MS, 100 * MS)
    assert rows[HOT]["samples"] == rows[COLD]["samples"] == 100 and rows[HOT]["estimated"]


def test_a_function_that_recurses_has_its_callees_time_once(reader):
    caller = functions(reader, sampled("cpu-clock", 1, CPU_CLOCK, MS))[CALLER]
    assert (caller["self_ns"], caller["total_ns"]) == (0, 400 * MS)


def test_an_event_that_is_no_time_is_not_shown_as_time(reader):
    assert reader.info(sampled("instructions", HARDWARE, INSTRUCTIONS, MS))["views"] == []


def test_threads_that_run_together_count_alike_whatever_their_periods(reader):
    recording = Recording()
    event = recording.declare("cpu-clock", USUAL, CPU_CLOCK)
    for step in range(800):
        recording.sample(event, START + step * MS // 8, cpu=0, tid=10, period=MS // 8, ip=HOT)
        if step % 8 == 0:
            recording.sample(event, START + step * MS // 8 + 1, cpu=1, tid=11, period=MS, ip=HOT)
    rows = reader.view(recording, "cpu", "--weight", "latency")["rows"]
    assert [row["share_percent"] for row in rows] == pytest.approx([50, 50], abs=1)


def test_threads_that_run_together_count_for_less_by_latency(reader):
    recording = Recording()
    event = recording.declare("cpu-clock", USUAL, CPU_CLOCK)
    for tid in range(10, 15):
        recording.task(tid, "serial" if tid == 10 else "parallel")
    for step in range(200):
        for tid in [10] if step < 100 else range(11, 15):
            recording.sample(event, START + step * MS + tid, cpu=tid % 4, tid=tid, period=MS,
                             ip=HOT)

    def serial_percent(*arguments):
        (snapshot,) = reader.snapshots(recording, "cpu", *arguments)
        return sum(row["share_percent"] for row in snapshot["views"]["cpu"]["rows"]
                   if row["comm"] == "serial")

    assert serial_percent() == pytest.approx(20)
    assert serial_percent("--weight", "latency") == pytest.approx(50, abs=1)
