"""Builds the sorter workload in the forms that programs are shipped in."""

import re
import subprocess

from harness import SOURCE, symbols, words

SORTER = SOURCE / "tests" / "workloads" / "sorter.c"


def tool(*command, **options):
    return subprocess.run(words(command), check=True, capture_output=True, text=True,
                          **options).stdout


def build(path, *flags, compare="compare_slowly", compiler="gcc"):
    path.parent.mkdir(parents=True, exist_ok=True)
    tool(compiler, "-D_GNU_SOURCE", f"-DCOMPARE={compare}", "-O2", "-fomit-frame-pointer",
         "-Wl,--build-id", *flags, SORTER, "-o", path)
    return path


def split(program, debug_file, link=True):
    """Moves the symbols and DWARF to a file of their own."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    linking = [f"--add-gnu-debuglink={debug_file}"] if link else []
    tool("objcopy", "--strip-all", *linking, program)
    return program


def build_id(program):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", program)).group(1)


def build_id_path(program):
    return f"usr/lib/debug/.build-id/{build_id(program)[:2]}/{build_id(program)[2:]}.debug"


def naps(view, comm=None):
    """The rows in which a thread called nanosleep."""
    return [row for row in view["rows"] if row["state"] == "sleeping"
            and comm in (None, row["comm"]) and "hrtimer_nanosleep" in symbols(row)]


def own_frames(row, name):
    """The real, not inlined, frames in the object of this name."""
    return [frame for frame in row["stack"]
            if (frame["object"] or "").endswith("/" + name) and not frame.get("inlined")]


def assert_whole(row, name="sorter", compare="compare_slowly"):
    assert [frame["symbol"] for frame in own_frames(row, name)] == [
        compare, "sort_numbers", "main", "_start"]
    assert any("qsort" in (symbol or "") for symbol in symbols(row))
    assert not row["stack_truncated"]


def assert_nameless(row, name="sorter"):
    frames = own_frames(row, name)
    assert frames and not any(frame["symbol"] or "file" in frame for frame in frames)
