"""Batch output: its formats, its timing, and how a run ends."""

import contextlib
import csv
import fcntl
import io
import json
import os
import re
import signal
import unicodedata
from pathlib import Path

import pytest

from harness import (ENVIRONMENT, MS, OWN_NAMESPACE, PXTOP, json_lines, needs_root, run, running,
                     snapshots, wait_until, workload)

pytestmark = needs_root
NAMES = [b"\x1b[2Jesc", b"new\nline", "c1\u009b".encode(), b'quo"te', b"semi;colon", b"=1+2",
         b"bad\xff\xfe", "日本語".encode()]


@pytest.fixture(scope="module")
def hostile():
    with running(workload("crowd", 0, *NAMES), ready=True) as crowd:
        yield ["offcpu", "-p", crowd.pid, "--duration", "0.1"]


def has_controls(text):
    return any(unicodedata.category(character) == "Cc" for character in text.replace("\n", ""))


def test_names_stay_text_and_line_up_in_text(hostile):
    text = run(*hostile).stdout
    assert not has_controls(text)
    lines = [line for line in text.splitlines() if "sleeping" in line]
    assert len(lines) == len(NAMES) + 1 and "日本語" in text and "new\\x0aline" in text
    assert len({sum(1 + (unicodedata.east_asian_width(character) == "W")
                    for character in line[:line.index("sleeping")]) for line in lines}) == 1
    assert run(*hostile, env={**ENVIRONMENT, "LC_ALL": "C"}).stdout.isascii()


def test_names_stay_text_in_json(hostile):
    text = run(*hostile, "--format", "json").stdout
    assert not has_controls(text)
    names = {row["comm"] for row in json.loads(text)["views"]["offcpu"]["rows"]}
    assert names == {"crowd", *(name.decode(errors="backslashreplace") for name in NAMES)}


def test_names_stay_text_in_csv(hostile):
    text = run(*hostile, "--format", "csv").stdout
    assert not has_controls(text)
    names = {row["comm"] for row in csv.DictReader(io.StringIO(text))}
    assert len(names) == len(NAMES) + 1
    assert {"'=1+2", 'quo"te', "semi;colon", "日本語"} < names


def test_csv_is_one_table_across_views_and_intervals():
    text = run("--format", "csv", "--interval", "0.2", "--count", "2", "--", "sleep", "9").stdout
    header, *rows = csv.reader(io.StringIO(text))
    assert {len(row) for row in rows} == {len(header)} and header not in rows
    naps = [dict(zip(header, row)) for row in rows if "nanosleep" in row[-1]]
    assert len({row["start_ns"] for row in naps}) == 2
    assert all(row["view"] == "offcpu" and int(row["total_ns"]) > 100 * MS for row in naps)


def test_perf_s_field_options_choose_columns():
    header = run("lock", "-x", ";", "-F", "contended,wait_max", "--", "true").stdout.splitlines()[0]
    assert header.endswith(";count;max_ns;stack") and "total_ns" not in header


def test_with_no_arguments_a_pipe_gets_the_default_report_of_two_seconds():
    text = run(prefix=OWN_NAMESPACE).stdout
    assert re.search(r"^Over 2\.\d\d s", text, re.M) and len(text.splitlines()) <= 50
    assert re.findall(r"^(\w+), over ", run("-v", "--", "true").stdout, re.M) == [
        "kwork", "lock", "offcpu", "threads", "cpu"]


def test_text_shows_twenty_rows_and_says_how_many_more():
    command = ["--", *workload("forest", 30, 1000)]
    text = run("offcpu", "--callstack-filter", "leaf", *command).stdout
    assert len(re.findall(r" (?:sleeping|preempted) .*\n", text)) == 20
    assert re.search(r"\(1\d more rows", text)
    text = run("offcpu", "--callstack-filter", "leaf", "--entries", "3", *command).stdout
    assert len(re.findall(r" (?:sleeping|preempted) .*\n", text)) == 3


def test_intervals_adjoin():
    taken, _ = snapshots("kwork", "--interval", "0.2", "--duration", "0.6")
    assert len(taken) == 3 and all(each["schema"] == 1 for each in taken)
    assert [each["start_ns"] for each in taken[1:]] == [each["end_ns"] for each in taken[:-1]]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_what_was_gathered_and_ends_the_command(stop):
    with running([PXTOP, "offcpu", "--format", "json", "--", *workload("crowd", 1)],
                 ready=True) as pxtop:
        pxtop.send_signal(stop)
        (snapshot,) = json_lines(pxtop.stdout.read())
        assert pxtop.wait() == 128 + signal.SIGTERM
    assert snapshot["views"]["offcpu"]["summary"]["count"] > 0


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_a_command_that_ends_at_once_gives_its_status(script, status):
    result = run("--", "sh", "-c", script)
    assert result.returncode == status and "\nOver " in result.stdout


def test_the_command_starts_with_the_signals_and_descriptors_that_pxtop_had():
    text = run("lock,offcpu", "-o", "/dev/null", "--", "grep", "SigBlk", "/proc/self/status").stdout
    assert text.split() == ["SigBlk:", "0" * 16]
    assert run("-o", "/dev/null", "--", "ls", "/proc/self/fd").stdout.split() == list("0123")


def test_a_reader_that_leaves_ends_the_run_quietly():
    with running([PXTOP, "kwork", "--interval", "0.05"]) as pxtop:
        pxtop.stdout.readline()
        pxtop.stdout.close()
        wait_until(lambda: pxtop.poll() is not None)
        assert pxtop.returncode == 0


@pytest.mark.parametrize("is_opened", [False, True])
def test_an_output_that_nobody_reads_does_not_block_a_signal(tmp_path, is_opened):
    os.mkfifo(tmp_path / "fifo")
    with contextlib.ExitStack() as stack:
        if is_opened:
            reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
            stack.callback(os.close, reader)
            fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        pxtop = stack.enter_context(running([PXTOP, "kwork", "--interval", "0.01", "-o",
                                             tmp_path / "fifo"]))
        wait_until(lambda: "_sys_poll" in Path(f"/proc/{pxtop.pid}/stack").read_text())
        pxtop.terminate()
        assert pxtop.wait(timeout=20) == 1


def test_the_default_report_says_where_an_idle_target_sleeps():
    with running(workload("sleeper", 1, 60_000_000)) as process:
        text = run("-p", process.pid, "--duration", 0.3).stdout
    assert re.search(r"sleeper +timer .*take_nap", text) and len(text.splitlines()) <= 50
