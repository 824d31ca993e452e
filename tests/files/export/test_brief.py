"""The default report: the answer first, within 50 lines and the width."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest

from harness import ENVIRONMENT, PXTOP, SOURCE, json_lines, run
from made_up import SLEEPING, busy_machine, many_stuck_threads, switch
from perfdata import Recording
from stores import STORE_1

RECORDINGS = sorted((SOURCE / "tests/recordings").glob("*.data"))


def assert_fits(text, width):
    lines = text.splitlines()
    assert 3 <= len(lines) <= 50 and max(map(len, lines)) <= width, text


def on_a_terminal(columns, *arguments):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen([PXTOP, "--batch", *arguments], stdout=slave, env=ENVIRONMENT):
        os.close(slave)
        printed = b""
        with pytest.raises(OSError):  # A terminal has no other end of file.
            while True:
                printed += os.read(master, 65536)
    os.close(master)
    return printed.decode().replace("\r", "")


def test_the_verdict_and_findings_come_before_the_views_that_bear_on_them():
    (snapshot,) = json_lines(run("--demo", "--format", "json").stdout)
    text = run("--demo", "--batch").stdout
    prose = " ".join(text.split())
    assert prose.startswith(f"{snapshot['verdict']} Findings: - {snapshot['findings'][0]['text']}")
    assert all(finding["advice"] in prose for finding in snapshot["findings"])
    tables = re.findall(r"^[\w -]+ by \w+ \((\w+)", text, re.M)
    assert tables[0] == snapshot["findings"][0]["view"]
    assert set(tables) == {"threads"} | {finding["view"] for finding in snapshot["findings"]}


@pytest.mark.parametrize("path", [*RECORDINGS, STORE_1], ids=lambda path: path.name)
def test_in_a_pipe_it_fits_50_lines_and_120_columns(path):
    assert_fits(run("-i", path).stdout, 120)


@pytest.mark.parametrize("columns", [12, 40, 80, 200])
def test_on_a_terminal_it_fits_that_width(columns):
    text = on_a_terminal(columns, "--demo")
    assert_fits(text, columns)
    assert max(map(len, text.splitlines())) > columns * 0.7


def test_findings_that_do_not_fit_are_counted(reader):
    recording = many_stuck_threads()
    (snapshot,) = reader.snapshots(recording)
    text = on_a_terminal(60, "-i", reader.save(recording))
    assert_fits(text, 60)
    left_out = int(re.search(r"^\(and (\d+) more", text, re.M)[1])
    assert len(re.findall("^- ", text, re.M)) + left_out == len(snapshot["findings"]) > 5


def test_a_file_with_no_finding_shows_what_it_has(reader):
    text = reader.run(busy_machine(), "--batch").stdout
    assert_fits(text, 120)
    assert "NET_RX" in text or "unix_stream_sendmsg" in text


def test_hostile_names_stay_text_within_the_width(reader):
    recording = Recording()
    for tid, name in enumerate([b"\x1b[2J" * 3, b"a\nb", b"\xff" * 15], 7):
        switch(recording, tid, tid, SLEEPING, 0, comm=name)
        switch(recording, 1000 + tid, 0, 0, tid)
    text = on_a_terminal(60, "-i", reader.save(recording))
    assert_fits(text, 60)
    assert r"\x1b[2J" in text and "\x1b" not in text


@pytest.mark.parametrize("arguments", ["lock", "-v", "--entries 3", "--threshold 5ms"])
def test_a_named_view_or_an_option_for_tables_gives_the_full_ones(arguments):
    text = run(*arguments.split(), "--demo").stdout
    assert re.search(r"^ *TOTAL +COUNT +AVG +P99 +MAX +OPEN +TYPE +OWNER +CALLER$", text, re.M)
