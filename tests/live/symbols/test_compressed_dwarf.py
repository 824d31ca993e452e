"""Lines and inlined frames come from DWARF that is compressed with zstd."""

import re
import struct

import pytest

from binaries import assert_whole, build, naps, tool
from harness import measure, needs_root

pytestmark = needs_root

ZSTD = "-Wl,--compress-debug-sections=zstd"


def nap_of(program):
    (row,) = naps(measure("offcpu", "--", program, 30)[0])
    assert_whole(row)
    return row


def assert_has_source(row):
    (frame,) = [frame for frame in row["stack"] if frame["symbol"] == "inlined_nap"]
    assert frame["inlined"] and frame["file"].endswith("sorter.c") and frame["line"]


@pytest.mark.parametrize("flags", [[], ["-fno-asynchronous-unwind-tables"]],
                         ids=["eh_frame", "debug_frame"])
def test_in_the_object(tmp_path, flags):
    assert_has_source(nap_of(build(tmp_path / "sorter", "-g", ZSTD, *flags)))


def test_in_a_separate_debug_file(tmp_path):
    program, debug_file = build(tmp_path / "sorter", "-g"), tmp_path / "sorter.debug"
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", program, debug_file)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)
    assert_has_source(nap_of(program))


@pytest.mark.parametrize("size", [1, 1 << 20, 1 << 60])
def test_a_section_that_lies_about_its_size_costs_only_the_lines(tmp_path, size):
    program = build(tmp_path / "sorter", "-g", ZSTD)
    offset = re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", tool("readelf", "-SW", program))[1]
    contents = bytearray(program.read_bytes())
    struct.pack_into("<Q", contents, int(offset, 16) + 8, size)
    program.write_bytes(contents)
    assert "inlined_nap" not in [frame["symbol"] for frame in nap_of(program)["stack"]]
