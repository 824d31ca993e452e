"""Code with neither tables nor frame pointers, such as musl's, is unwound to its entry."""

import subprocess

import pytest

from binaries import own_frames, tool
from harness import SOURCE, measure, needs_root, symbols, through

pytestmark = needs_root

BUILDS = {"dynamic": ["-O2"], "small": ["-Os"], "static": ["-O2", "-static"],
          "static-pie": ["-Os", "-fPIE"],
          "hardened": ["-O2", "-fstack-protector-all", "-fstack-clash-protection", "-fno-plt"]}

# From the function in libc that waits, outwards. In between are hidden functions, with no names.
PATHS = [["pthread_mutex_timedlock", "on_mutex"],
         ["pthread_rwlock_timedwrlock", "on_rwlock"],
         ["pthread_cond_timedwait", "on_condition"],
         ["sem_timedwait", "on_semaphore"],
         ["nanosleep", "nap", "in_endless_switch"],
         ["nanosleep", "nap", "on_signal", "raise", "compare_and_raise", "under_array",
          "wait_everywhere", "main"],
         ["nanosleep", "nap", "at_exit", "exit", "wait_everywhere", "main"]]


def link_static_pie(code, program):
    """musl-gcc knows no -static-pie."""
    libraries = f"/usr/lib/{tool('uname', '-m').strip()}-linux-musl"
    tool("gcc", "-nostdlib", "-static-pie", f"{libraries}/rcrt1.o", f"{libraries}/crti.o", code,
         f"{libraries}/libc.a", "-lgcc", f"{libraries}/crtn.o", "-o", program)


@pytest.fixture(scope="module", params=BUILDS)
def program(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("musl")
    code, path = directory / "passages.o", directory / "passages"
    flags = ["-D_GNU_SOURCE", "-fno-asynchronous-unwind-tables", *BUILDS[request.param]]
    tool("musl-gcc", *flags, "-c", SOURCE / "tests" / "workloads" / "passages.c", "-o", code)
    if request.param == "static-pie":
        link_static_pie(code, path)
    else:
        tool("musl-gcc", *flags, code, "-o", path)
    return path


@pytest.fixture(scope="module")
def stripped(program):
    path = program.parent / "stripped" / "passages"
    path.parent.mkdir()
    tool("strip", program, "-o", path)
    return path


def rows_of(program, kind):
    rows = measure("offcpu", "--", program, kind)[0]["rows"]
    # Until exec, the process is pxtop's. One that is starting or exiting has no frames of its own.
    return [row for row in rows if own_frames(row, "passages")]


def follows(names, path):
    rest = iter(names)
    return all(name in rest for name in path)


def assert_has_every_path(stacks):
    for path in PATHS:
        assert any(follows(names, path) for names in stacks), path


def test_waits_are_unwound_through_libc_signals_and_functions_that_never_return(program):
    rows = rows_of(program, "wait")
    assert_has_every_path([symbols(row) for row in rows])
    assert not [symbols(row) for row in rows if row["stack_truncated"]]


def test_a_waker_is_unwound_too(program):
    (row,) = [row for row in through("on_mutex", rows_of(program, "wait"))
              if "pthread_mutex_timedlock" in symbols(row) and row["state"] == "sleeping"]
    assert follows(symbols(row["waker"]), ["pthread_mutex_unlock", "release", "main"])
    assert not row["waker"]["stack_truncated"]


def names_by_addr2line(program, row):
    def name(frame):
        if frame["symbol"] or frame not in own_frames(row, "passages"):
            return frame["symbol"]
        return subprocess.check_output(["addr2line", "-fe", program, hex(frame["offset"] - 1)],
                                       text=True).split()[0].lstrip("_")

    return [name(frame) for frame in row["stack"]]


def test_a_stripped_program_has_the_same_frames(program, stripped):
    rows = rows_of(stripped, "wait")
    assert_has_every_path([names_by_addr2line(program, row) for row in rows])
    assert not [row for row in rows if row["stack_truncated"]]


def test_a_thread_that_is_preempted_anywhere(program, stripped):
    rows = [row for row in rows_of(program, "compute") if row["state"] == "preempted"]
    busy = through("compute", rows)
    assert len(busy) > 10
    for row in through("compare_texts", busy):
        assert follows(symbols(row), ["compare_texts", "qsort_r", "compute"])
    for row in through("vfprintf", busy):
        assert follows(symbols(row), ["vfprintf", "vsnprintf", "snprintf", "compute"])
    assert not [symbols(row) for row in rows if row["stack_truncated"]]
    assert not [row["stack"] for row in rows_of(stripped, "compute") if row["stack_truncated"]]
