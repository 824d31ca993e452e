"""Files that are empty, cut off, or lie about their sizes."""

import os
import struct

import pytest

import perfdata
from harness import MS, one_message, run
from made_up import BUSY_TOTALS, busy_machine, lock_begin, lock_end, softirq, totals
from perfdata import Recording


def patched(data, offset, value):
    return data[:offset] + struct.pack("Q", value) + data[offset + 8:]


@pytest.mark.parametrize("data, phrase", [
    (b"", "it is empty"),
    (b"PERF", "not a perf.data file"),
    (b"#!/bin/sh\necho hello, world\n", "not a perf.data file"),
    (b"PERFFILE" + bytes(200), "older than"),
    (b"PERFILE2", "cut off in its header"),
    (busy_machine().file()[:60], "cut off in its header"),
    (busy_machine().file()[:300], "cut off in its header"),
    (patched(busy_machine().file(), 16, 0), "size of an event"),
    (patched(busy_machine().file(), 16, 2**63), "size of an event"),
    (patched(busy_machine().file(), 32, 2**62), "more than 4096 events"),
    (patched(busy_machine().file(), 104 + 136, 2**40), "event ids"),
    (patched(busy_machine().file(), 40, 8), "at byte 8"),
    (Recording().pipe(), "no events"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_read_says_why(reader, data, phrase):
    for command in (["-i"], ["info"], ["kwork", "report", "-i"]):
        one_message(run(*command, reader.save(data)), 1, "perf.data", phrase)


def test_a_missing_file_and_a_wrong_directory_are_named(tmp_path):
    one_message(run("lock", "con", cwd=tmp_path), 1, "perf.data", "No such file", "pxtop record")
    one_message(run("-i", tmp_path), 1, "it is a directory")


def test_a_view_with_no_events_names_those_that_are_there_and_the_command(reader):
    recording = Recording()
    softirq(recording, 0, 5)
    one_message(reader.run(recording, "lock"), 1, "irq:softirq_entry, irq:softirq_exit",
                "pxtop lock record")
    one_message(reader.run(recording, "lock,offcpu"), 1, "irq:softirq_entry", "pxtop lock record")
    (snapshot,) = reader.snapshots(recording)
    assert "pxtop record offcpu" in snapshot["views"]["offcpu"]["unavailable"]
    assert list(totals(snapshot)) == ["kwork"] and reader.warnings == ""


def waits(count):
    recording = Recording()
    for n in range(count):
        lock_begin(recording, n * 2000)
        lock_end(recording, n * 2000 + 1000)
    return recording


def test_a_pipe_that_is_cut_off_gives_all_before_the_cut(reader):
    assert reader.view(waits(10).pipe()[:-3], "lock")["summary"]["total_ns"] == 9 * MS
    assert "cut off" in reader.warnings and reader.info(waits(10).pipe()[:-3])["truncated"]


def test_a_record_with_no_size_ends_the_file_there(reader):
    recording = waits(10)
    recording.records[8] = bytes(8) + recording.records[8][8:]
    assert reader.view(recording, "lock")["summary"]["total_ns"] == 4 * MS
    assert "no size" in reader.warnings


def test_a_sample_whose_sizes_lie_is_counted_as_lost(reader):
    recording = waits(10)
    recording.records[0] = patched(recording.records[0], 56, 2**61)
    view = reader.view(recording, "lock")
    assert (view["summary"]["count"], view["lost"], view["unmatched"]) == (9, 1, 1)


def test_a_file_that_is_cut_in_its_last_sections_keeps_its_records(reader):
    (snapshot,) = reader.snapshots(busy_machine().file()[:-5])
    assert totals(snapshot) == BUSY_TOTALS and "cut off after its last record" in reader.warnings


def test_formats_of_another_kernel_are_not_guessed(reader):
    unfinished = patched(busy_machine().file(), 48, 0)[:20_000]
    one_message(reader.run(unfinished), 1, "formats of its 7 tracepoints", "running kernel")
    info = reader.info(unfinished)
    assert info["truncated"] and info["samples"] > 100 and info["views"] == []


def test_a_format_that_lacks_a_field_names_it(reader):
    one_message(reader.run(waits(1).file().replace(b"lock_addr", b"lock_nope"), "lock"), 1,
                "no field 'lock_addr'")


def test_a_compression_bomb_is_refused(reader):
    recording = waits(1)
    # Each block repeats one byte 128 Ki times, and 0x48 makes records of a type to be skipped.
    bomb = perfdata.zstd_blocks(b"") + ((2**17 << 3 | 2).to_bytes(3, "little") + b"\x48") * 16000
    one_message(reader.run(recording.file([recording.record(perfdata.COMPRESSED, bomb)] * 50)), 1,
                "expand more than 2000 times")


def test_no_cut_crashes_it(reader):
    data = busy_machine(1).file()
    for size in range(0, len(data), 97):
        result = reader.run(data[:size])
        assert result.returncode in (0, 1) and result.stderr.startswith("pxtop: ")


def test_names_stay_text(reader):
    recording = waits(1)
    recording.task(7, b"=\x1b[2J,\n\xff")
    recording.release = "\x1b[2J"
    path = reader.save(recording)
    for command in ("info", "lock con -t -i", "lock con -t -x, -i", "lock -t -i"):
        result = run(*command.split(), path)
        assert "\\x1b[2J" in result.stdout and "\x1b" not in result.stdout + result.stderr
    assert ', "\'=\\x1b[2J,\\x0a\\xff"\n' in run("lock", "con", "-tx,", "-i", path).stdout


def test_no_privilege_is_needed(reader):
    prefix = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    result = run("lock", "-i", reader.save(waits(3)), prefix=prefix)
    assert result.returncode == 0 and "3 waits, 3.00 ms" in result.stdout


def test_a_cut_that_leaves_one_cpu_short_invents_no_long_wait(reader):
    """The records of CPU 1 follow all those of CPU 0, as a recorder writes them."""
    recording = busy_machine()
    for kept in range(600, 608):
        (snapshot,) = reader.snapshots(recording.pipe(recording.records[:kept])[:-3])
        assert max(row["max_ns"] for row in snapshot["views"]["lock"]["rows"]) == 2 * MS
        assert max(row["max_ns"] for row in snapshot["views"]["offcpu"]["rows"]) == 3 * MS


def test_off_cpu_samples_are_known_without_their_name(reader):
    recording = Recording()
    event = recording.declare("offcpu-time", perfdata.USUAL, perfdata.BPF_OUTPUT)
    for n in range(3):
        recording.sample(event, perfdata.SUMMED_TIME + n, tid=7, period=MS)
    data = recording.file()
    cut = data[:data.index(recording.records[2]) + 9]
    assert reader.view(cut, "offcpu")["summary"]["total_ns"] == 2 * MS
    one_message(reader.run(cut, "lock"), 1, "bpf-output, and is cut off")


def test_a_directory_that_lacks_a_part_says_so(tmp_path):
    (busy_machine().directory(tmp_path / "parts") / "data.1").unlink()
    result = run("info", tmp_path / "parts")
    assert "lacks its part data.1" in result.stderr and "samples       534," in result.stdout
