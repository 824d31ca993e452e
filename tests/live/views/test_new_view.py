"""A view that is one folder, tests/views/oncpu, and one line in the list gets all the rest."""

import json
import os
import re

import sys

import pytest

from harness import BUILD, MS, needs_root, run, running
from specification import decode, raw_samples
from terminal import Terminal

PROGRAM = BUILD / "tests" / "pxtop-oncpu"
# For each line that it reads, it computes for 300 ms by its own clock, and then answers.
SPINNER = """
import sys, time
open("/proc/self/comm", "w").write("spinner")
print("ready", flush=True)
for line in open(sys.argv[1], "r+b", 0):
    end = time.process_time() + 0.3
    while time.process_time() < end:
        pass
    open(sys.argv[2], "w").write("done")
"""
SPIN_NS = pytest.approx(300 * MS, rel=0.05)


@pytest.fixture
def spin(tmp_path):
    """The arguments with which pxtop watches one spin, and ends."""
    go, done = tmp_path / "go", tmp_path / "done"
    os.mkfifo(go)
    os.mkfifo(done)
    with running([sys.executable, "-c", SPINNER, go, done], ready=True) as spinner:
        yield ["-p", spinner.pid, "--", "sh", "-c", f"echo >{go}; cat {done} >/dev/null"]


def output(*arguments):
    result = run(*arguments, program=PROGRAM)
    assert result.returncode == 0, result.stderr
    return result.stdout


def rows(*arguments):
    return json.loads(output("oncpu", "--format", "json", *arguments))["views"]["oncpu"]["rows"]


def test_pxtop_itself_lacks_it_and_the_other_build_lists_it():
    assert "oncpu" not in run("--help").stdout
    assert "cpu, wall or oncpu" in output("--help")


def test_it_has_json(spin):
    (row,) = rows(*spin)
    assert (row["comm"], row["total_ns"]) == ("spinner", SPIN_NS)


def test_it_has_the_other_formats(spin):
    assert "spinner" in output("oncpu", "--batch", *spin).splitlines()[-1]
    assert ",spinner," in output("oncpu", "--format", "csv", *spin)
    name, weight = output("oncpu", "--format", "folded", *spin).rsplit(maxsplit=1)
    assert name.startswith("spinner (tid") and int(weight) == SPIN_NS


def test_doctor_tries_it():
    assert re.search(r"oncpu +from each thread's schedstat", run("doctor", program=PROGRAM).stdout)


def test_it_has_the_filter(spin):
    assert len(rows("--callstack-filter", "spin", *spin)) == 1
    assert rows("--callstack-filter", "!spin", *spin) == []


@needs_root
def test_it_is_recorded_beside_the_other_views(spin, tmp_path):
    path = tmp_path / "perf.data"
    output("record", "-o", path, *spin)
    (row,) = rows("-i", path)
    assert (row["comm"], row["total_ns"]) == ("spinner", SPIN_NS)
    assert sum(entry["total_ns"] for entry in decode(path)["view_entry"]
               if "oncpu" in entry["view"]) == row["total_ns"]
    assert "oncpu" in json.loads(output("info", "--format", "json", path))["views"]
    # A pxtop that lacks the view skips its records.
    assert "spinner" in run("offcpu", "-i", path).stdout


@needs_root
def test_its_records_are_never_read_as_those_of_a_view_that_has_no_ticks(spin, tmp_path):
    path = tmp_path / "perf.data"
    output("record", "oncpu", "-o", path, *spin)
    assert "it holds the oncpu view" in run("kwork", "-i", path).stderr
    path.write_bytes(path.read_bytes().replace(b"oncpu\0", b"kwork\0"))
    result = run("kwork", "-i", path)
    assert result.returncode == 1 and "has nothing for this view" in result.stderr


@needs_root
def test_damage_to_any_byte_of_its_records_is_survived(spin, tmp_path):
    path, damaged = tmp_path / "perf.data", tmp_path / "damaged.data"
    output("record", "oncpu", "-o", path, *spin)
    data = path.read_bytes()
    places = [data.index(raw) + offset for raw in raw_samples(data) if b"oncpu\0" in raw
              for offset in range(len(raw))]
    assert len(places) > 50
    for place in places[-300:]:
        damaged.write_bytes(data[:place] + bytes([data[place] ^ 0xff]) + data[place + 1:])
        assert run("oncpu", "-i", damaged, program=PROGRAM).returncode in (0, 1), place


def test_it_has_the_screen(spin, tmp_path):
    terminal = Terminal(tmp_path, columns=100)
    try:
        terminal.start("oncpu", *spin, program=PROGRAM)
        terminal.shows(r"\[8 oncpu\][\s\S]*ENDED[\s\S]* (29|30|31)\d ms .* spinner")
        terminal.shows(r"^filter \[")
        terminal.press("f")
        terminal.shows(r"spinner \(tid")
        terminal.press("f", "/")
        terminal.type("other")
        terminal.shows("Nothing matches the filter")
    finally:
        terminal.close()
