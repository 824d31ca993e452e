"""The same events give the same figures, however they were written down."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest

import perfdata
from harness import ENVIRONMENT, PXTOP, json_lines, run
from made_up import BUSY_TOTALS, busy_machine, totals

PUBLIC_SAMPLES = {
    "ibs-epyc9254.data": 27447, "weight_struct.data": 14, "sched-switch.data": 539,
    "armv7-3.4.data": 3893, "i686-3.4.data": 703, "hybrid_topology.data": 7,
    "lost_samples-4.4.data": 191, "intel_pt-4.14.data": 15, "raw_callgraph_branch-3.4.data": 513,
    "piped.no_attr_ids-4.14.data": 7, "piped.header_features-4.16.data": 2, "zstd-piped.data": 8,
    "zstd-record83.data": 7,
}
needs_public_files = pytest.mark.skipif(
    "PXTOP_RECORDINGS" not in os.environ,
    reason="PXTOP_RECORDINGS does not name a folder of other people's recordings")


def test_the_plain_form_gives_the_known_figures(reader):
    (snapshot,) = reader.snapshots(busy_machine())
    assert totals(snapshot) == BUSY_TOTALS and reader.warnings == ""
    assert {view["source"] for view in snapshot["views"].values()} == {"file"}
    assert not [view for view in snapshot["views"].values() if view["lost"] or view["unmatched"]]


@pytest.mark.parametrize("shape", ["file", "pipe", "zstd", "zstd2", "zstd pipe"])
@pytest.mark.parametrize("form", [{}, {"order": ">"}, {"long_size": 4}, {"attr_size": 64},
                                  {"order": ">", "long_size": 4}, {"attr_size": 200}], ids=str)
def test_every_form_gives_the_same_snapshot(reader, shape, form):
    recording = busy_machine(**form)
    kind = perfdata.COMPRESSED2 if shape == "zstd2" else perfdata.COMPRESSED
    records = recording.compressed(kind) if "zstd" in shape else None
    data = recording.pipe(records) if "pipe" in shape else recording.file(records)
    assert reader.snapshots(data) == reader.snapshots(busy_machine())


def test_a_directory_is_read_as_one_file(reader, tmp_path):
    directory = busy_machine().directory(tmp_path / "parts")
    result = run("-i", directory, "--kallsyms", reader.kallsyms, "--format", "json")
    assert json_lines(result.stdout) == reader.snapshots(busy_machine())
    assert "Give its directory" in run("-i", directory / "data").stderr


@pytest.mark.parametrize("shape", ["file", "pipe"])
def test_either_mode_comes_through_standard_input(shape):
    result = subprocess.run([PXTOP, "-i", "-", "--format", "json"], env=ENVIRONMENT, check=True,
                            input=getattr(busy_machine(), shape)(), capture_output=True)
    assert totals(json.loads(result.stdout)) == BUSY_TOTALS


def test_unknown_records_and_events_with_other_sample_types_change_nothing(reader):
    recording = busy_machine()
    faults = recording.declare("faults", perfdata.USUAL | perfdata.ADDR | perfdata.ID, config=2)
    for index in range(0, 500, 7):
        recording.sample(faults, 100_100_000_000)
        recording.records.insert(index, recording.record(40 + index % 2 * 160, bytes(40)))
    assert reader.snapshots(recording) == reader.snapshots(busy_machine())
    assert {"name": "faults", "samples": 72} in reader.info(recording)["events"]


@pytest.mark.parametrize("rounds", [50, 20_000])
def test_records_in_any_order_give_the_same_result(reader, rounds):
    """The larger file is too scattered to merge in memory, and is sorted on disk."""
    recording = busy_machine(rounds)
    expected = reader.snapshots(recording, "--threshold", "1s")
    samples = recording.records[5:]
    random.Random(1).shuffle(samples)
    for index in range(0, len(samples), len(samples) // 9):
        samples.insert(index, recording.record(perfdata.ROUND, b""))
    shuffled = recording.file(recording.records[:5] + samples)
    assert reader.snapshots(shuffled, "--threshold", "1s") == expected
    no_room = run("-i", reader.path, env={**ENVIRONMENT, "TMPDIR": "/no/such"})
    assert ("Set TMPDIR" in no_room.stderr) == (rounds > 50)


def test_info_describes_the_file(reader):
    info = reader.info(busy_machine(order=">"))
    assert (info["samples"], info["truncated"], info["views"]) == (
        800, False, [*BUSY_TOTALS, "threads", "wall"])
    assert info["events"][0] == {"name": "irq:softirq_entry", "samples": 100}
    assert (info["kernel"], info["form"]) == ("1.2.3-made-up", "file, big-endian")
    assert "     200  sched:sched_switch\n" in run("info", cwd=reader.path.parent).stdout


@needs_public_files
@pytest.mark.parametrize("name, samples", PUBLIC_SAMPLES.items())
def test_public_recordings_give_their_sample_counts(name, samples):
    result = run("info", "--format", "json", Path(os.environ["PXTOP_RECORDINGS"]) / name)
    info = json.loads(result.stdout)
    assert (info["samples"], info["truncated"], result.stderr) == (samples, False, "")
    assert sum(event["samples"] for event in info["events"]) == samples


@needs_public_files
def test_a_recording_from_a_pid_namespace_shows_the_tasks_outside_it():
    path = Path(os.environ["PXTOP_RECORDINGS"]) / "sched-switch.data"
    (snapshot,) = json_lines(run("offcpu", "--format", "json", "-i", path).stdout)
    names = {(row["pid"], row["comm"]) for row in snapshot["views"]["offcpu"]["rows"]}
    assert {(2002, "perf"), (16, "rcu_preempt")} <= names
