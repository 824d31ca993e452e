"""Output that nobody reads holds up neither collection, nor the command, nor a signal."""

import contextlib
import fcntl
import os
import subprocess
import termios

import pytest

from harness import (ENVIRONMENT, PXTOP, json_lines, needs_root, read_until, running, through,
                     total, wait_until, workload)

pytestmark = needs_root


def after_a_cue(directory, command):
    """It leaves the file `began`, waits for `cue`, and writes the command's output to `report`."""
    return ["sh", "-c", f'cd {directory}; touch began; until [ -e cue ]; do sleep 0.02; done; '
            '"$@" >part; mv part report; exec sleep 600', "-", *command]


@contextlib.contextmanager
def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
    with open(reader) as reading, open(writer, "w") as writing:
        yield reading, writing


@pytest.fixture
def pty():
    master, slave = os.openpty()
    yield master, slave
    os.close(master)
    os.close(slave)


@contextlib.contextmanager
def pxtop_on(terminal, *arguments):
    with running([PXTOP, *arguments], stdin=terminal, stdout=terminal, stderr=terminal,
                 env={**ENVIRONMENT, "TERM": "xterm"}, start_new_session=True) as pxtop:
        try:
            yield pxtop
        finally:
            pxtop.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                pxtop.wait(timeout=10)


def test_nothing_is_lost_while_a_pipe_is_full(tmp_path):
    with full_pipe() as (reading, writing), \
            running([PXTOP, "offcpu", "--format", "json", "--interval", 0.1, "--",
                     *after_a_cue(tmp_path, workload("sleeper", 3000, 1000))],
                    stdout=writing) as pxtop:
        writing.close()
        (tmp_path / "cue").touch()
        wait_until((tmp_path / "report").exists)
        pxtop.terminate()
        taken = json_lines(reading.read())
    (truth,) = json_lines((tmp_path / "report").read_text())
    views = [snapshot["views"]["offcpu"] for snapshot in taken]
    assert len(taken) <= 3, "the intervals that nobody read are joined, and not queued"
    assert all(one["end_ns"] == next_one["start_ns"] for one, next_one in zip(taken, taken[1:]))
    assert total(views, "lost") == 0
    assert total([row for view in views for row in through("take_nap", view["rows"])]
                 ) > 0.9 * truth["off_ns"]


def test_a_signal_ends_a_run_whose_messages_nobody_reads_either(tmp_path):
    with full_pipe() as (_, writing), \
            running([PXTOP, "offcpu", "--interval", 0.1, "--",
                     *after_a_cue(tmp_path, ["true"])], stdout=writing, stderr=writing) as pxtop:
        wait_until((tmp_path / "began").exists)
        pxtop.terminate()
        (tmp_path / "cue").touch()
        assert pxtop.wait(timeout=10) == 1


def test_a_stopped_terminal_holds_up_neither_the_command_nor_a_signal(tmp_path, pty):
    master, slave = pty
    modes = termios.tcgetattr(slave)
    # The screen takes the command's output through a pipe, which pxtop must go on emptying.
    talker = ["sh", "-c", "sleep 0.5; seq 200000 >&2"]
    with pxtop_on(slave, "offcpu", "--interval", 0.1, "--",
                  *after_a_cue(tmp_path, talker)) as pxtop:
        read_until(master, b"threshold")
        termios.tcflow(slave, termios.TCOOFF)
        (tmp_path / "cue").touch()
        wait_until((tmp_path / "report").exists)
        pxtop.terminate()
        pxtop.wait(timeout=10)
    assert termios.tcgetattr(slave) == modes


def test_a_terminal_that_is_started_again_shows_what_happened_meanwhile(tmp_path, pty):
    master, slave = pty
    with pxtop_on(slave, "offcpu", "--interval", 0.1, "--",
                  *after_a_cue(tmp_path, workload("sleeper", 100, 10_000))):
        read_until(master, b"threshold")
        termios.tcflow(slave, termios.TCOOFF)
        (tmp_path / "cue").touch()
        wait_until((tmp_path / "report").exists)
        termios.tcflow(slave, termios.TCOON)
        read_until(master, b"sleeper")
