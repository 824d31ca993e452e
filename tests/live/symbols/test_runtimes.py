"""The frames of Go, Python, Java and JavaScript, against each runtime's own account of them."""

import json
import os
import re

import pytest

from harness import (OWN_NAMESPACE, needs_root, read_view, run, running, snapshots, symbols,
                     through, with_mount)
from languages import conda_program, shop, stripped_go_flags, versions_to_test

pytestmark = needs_root


def each_version(language):
    return pytest.mark.parametrize("version", versions_to_test(language))


def frames_in(language, stack):
    return [[frame["symbol"], os.path.basename(frame["file"]), frame["line"]]
            for frame in stack if frame["language"] == language and "file" in frame]


def observe(command, *options, views="offcpu"):
    """Returns the rows of the views, and the stacks that the program has printed."""
    with running(command) as process:
        expected = json.loads(process.stdout.readline())
        (snapshot,), _ = snapshots(views, "-p", process.pid, "--duration", 0.6, "--idle=show",
                                   "--group-by", "stack", *options)
    return [row for view in snapshot["views"].values() for row in view["rows"]], expected


def row_of(thread, rows):
    row = max((row for row in rows if row["comm"] == thread), key=lambda row: row["total_ns"])
    assert not row["stack_truncated"]
    return row


def unqualified(frames):
    return [[name.split(".")[-1], file, line] for name, file, line in frames]


@each_version("python")
def test_pythons_stacks_are_faulthandlers(version):
    rows, expected = observe(shop("python", "stacks", version=version))
    assert len(expected) == 4
    for thread, frames in expected.items():
        assert unqualified(frames_in("python", row_of(thread, rows)["stack"])) == frames
    assert {thread: row_of(thread, rows)["reason"] for thread in ("locker", "taker")} == {
        "locker": "lock", "taker": "parked"}


@each_version("python")
def test_pythons_wait_for_a_queue_is_told_from_one_for_a_lock(version):
    rows, _ = observe(shop("python", "acquire", version=version))
    assert {thread: row_of(thread, rows)["reason"] for thread in ("locker", "taker")} == {
        "locker": "lock", "taker": "parked"}


@each_version("java")
def test_javas_stacks_are_the_jvms(version):
    rows, expected = observe(shop("java", "stacks", version=version, flags=["-Xbatch"]))
    assert len(expected) == 4
    for thread, frames in expected.items():
        stack = row_of(thread, rows)["stack"]
        seen = frames_in("java", stack)
        # The JVM hides this one from 21 on.
        assert [frame for frame in seen if frame[0] != "java.lang.Thread.runWith"] == [
            frame for frame in frames if frame[0] != "java.lang.Thread.runWith"]
        assert any(frame["symbol"] == "Shop.inlined" and frame["inlined"] for frame in stack)
    assert {thread: row_of(thread, rows)["reason"] for thread in expected} == {
        "sleeper": "timer", "enterer": "lock", "locker": "lock", "reader": "pipe"}


@each_version("javascript")
def test_nodes_stack_is_that_of_an_error(version):
    rows, expected = observe(shop("javascript", "stacks", version=version))
    (row,) = [row for row in rows if "block" in symbols(row)]
    assert not row["stack_truncated"]
    assert frames_in("javascript", row["stack"]) == [
        [name or "<anonymous>", file, line] for name, file, line in expected["main"]]
    assert any(frame["symbol"] == "inlined" and frame["inlined"] for frame in row["stack"])


def without_runtime(frames):
    """A dump leaves out the runtime's own functions, and has a system call where it began."""
    return [frame for frame in frames
            if not re.match(r"(internal/)?runtime[./]|syscall.(Raw)?Syscall", frame[0])]


@each_version("go")
def test_gos_stacks_are_those_of_its_goroutine_dump(version):
    rows, expected = observe(shop("go", "stacks", version=version,
                                  flags=stripped_go_flags(version)),
                             views="offcpu,lock")
    assert len(expected) == 4
    for function, frames in expected.items():
        (row,) = [row for row in rows
                  if any((name or "").endswith(f".{function}") for name in symbols(row))]
        assert not row["stack_truncated"]
        assert without_runtime(frames_in("go", row["stack"])) == without_runtime(frames)
    assert sorted(row["kind"] for row in rows if row.get("type") == "goroutine") == [
        "mutex", "rwlock"]


@pytest.mark.parametrize("language, mode, version", [
    ("python", "deadlock", "3.9"), ("python", "deadlock", "3.14"),
    ("java", "monitor_deadlock", "25"), ("java", "lock_deadlock", "25")])
def test_the_owners_of_locks_are_found_in_a_container(language, mode, version):
    command = [*OWN_NAMESPACE, *with_mount("-t tmpfs none /mnt"),
               *shop(language, mode, version=version)]
    with running(command, ready=True) as container:
        (snapshot,), _ = snapshots("threads", "-p", container.pid, "--duration", 2.2)
    first = snapshot["findings"][0]
    assert first["kind"] == "deadlock"
    assert sorted(victim["comm"] for victim in first["victims"]) == ["pay-1", "pay-2"]


def test_a_recording_has_the_frames_and_folds_their_plumbing_unless_asked(tmp_path):
    with running(shop("python", "stacks")) as process:
        expected = json.loads(process.stdout.readline())["locker"]
        assert run("record", "-p", process.pid, "--duration", 0.5, cwd=tmp_path).returncode == 0
    (folded,), (whole,) = (through("get_user", read_view(tmp_path, "offcpu", *options)["rows"])
                           for options in (["--callstack-filter", "get_user"], ["--plumbing"]))
    for row in (folded, whole):
        assert unqualified(frames_in("python", row["stack"])) == expected
    assert "_PyEval_EvalFrameDefault" in set(symbols(whole)) - set(symbols(folded))
    assert {frame["language"] for frame in folded["stack"]} == {"kernel", "native", "python"}
    assert ";generate;" in run("offcpu", "--format", "folded", "-i", tmp_path / "perf.data").stdout


def test_a_version_that_is_not_known_has_native_frames_and_one_notice():
    code = "import os, time; os.fork(); time.sleep(0.3)"
    result = run("offcpu", "--format", "json", "--", conda_program("python", "3.8", "python3"),
                 "-c", code)
    (notice,) = result.stderr.splitlines()
    assert re.search(r"before 3.9 in \S+ gets only native frames: pxtop reads CPython 3.9", notice)
    rows = through("_PyEval_EvalFrameDefault", json.loads(result.stdout)["views"]["offcpu"]["rows"])
    assert {frame["language"] for row in rows for frame in row["stack"]} == {"kernel", "native"}
