"""The frames of Go, Python, Java and JavaScript, against each runtime's own account of them."""

import json
import os
import re

import pytest

from harness import needs_root, run, running, snapshots, symbols, total
from languages import VERSIONS, program, shop, versions_to_test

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


GO_BUILDS = {"plain": [], "stripped-pie": ["-buildmode=pie", "-ldflags=-s -w"]}


def without_runtime(frames):
    """A goroutine dump leaves out the runtime's own functions, and some of those that cgo makes."""
    return [frame for frame in frames
            if not re.match(r"runtime\.|runtime/internal|internal/runtime|syscall.RawSys", frame[0])]


@each_version("go")
@pytest.mark.parametrize("build", GO_BUILDS)
def test_gos_stacks_are_those_of_its_goroutine_dump(version, build):
    rows, expected = observe(shop("go", "stacks", version=version, flags=GO_BUILDS[build]),
                             views="offcpu,lock")
    assert len(expected) == 4
    for function, frames in expected.items():
        (row,) = [row for row in rows
                  if any((name or "").endswith(f".{function}") for name in symbols(row))]
        assert not row["stack_truncated"]
        assert without_runtime(frames_in("go", row["stack"])) == without_runtime(frames)
    assert sorted(row["kind"] for row in rows if row.get("type") == "goroutine") == [
        "mutex", "rwlock"]
