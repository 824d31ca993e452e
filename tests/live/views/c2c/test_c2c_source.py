"""An access through an atomic is shown at the program's own line, and not at the library's."""

import os
import subprocess

import pytest

from harness import SOURCE, measure, needs_root, read_view, run

pytestmark = needs_root
OPTIONS = ["--engine", "software", "--no-watch"]
BUILDS = {
    "g++": ("tallies.cc", "g++ -O2 -g -pthread"),
    "clang++": ("tallies.cc", "clang++ -O2 -g -pthread"),
    "g++, not inlined": ("tallies.cc", "g++ -g -pthread"),
    "rustc, not inlined": ("tallies.rs", "rustc -g"),
    "gcc, not inlined": ("tallies.c", "gcc -D_GNU_SOURCE -g -pthread"),
    "gcc": ("tallies.c", "gcc -D_GNU_SOURCE -O2 -g -pthread"),
    "rustc": ("tallies.rs", "rustc -O -g"),
}


def build(name, directory):
    """Returns the program, and the file and line of the access at each offset."""
    file, command = BUILDS[name]
    source = SOURCE / "tests" / "workloads" / file
    subprocess.run([*command.split(), source, "-o", directory / "tallies"], check=True)
    marks = {line.rpartition("// ")[2]: number
             for number, line in enumerate(source.read_text().splitlines(), 1)}
    return directory / "tallies", {(0, file, marks["hits"]), (8, file, marks["misses"])}


def places(view):
    return {(access["offset"], os.path.basename(access["file"]), access["line"])
            for access in view["rows"][0]["accesses"]}


@pytest.mark.parametrize("name", BUILDS)
def test_an_atomic_access_is_at_the_line_that_asked_for_it(name, tmp_path):
    program, expected = build(name, tmp_path)
    assert places(measure("c2c", *OPTIONS, "--", program, 500)[0]) == expected


def test_a_recording_and_the_text_have_the_same_lines(tmp_path):
    program, expected = build("g++", tmp_path)
    assert run("c2c", "record", *OPTIONS, "--", program, 500, cwd=tmp_path).returncode == 0
    assert places(read_view(tmp_path, "c2c")) == expected
    for command in ("c2c -v --batch -i perf.data", "c2c report --stdio"):
        text = run(*command.split(), cwd=tmp_path).stdout
        assert all(f"{file}:{line}" in text for _, file, line in expected)
        assert "atomic_base.h" not in text
