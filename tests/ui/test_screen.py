"""Every key, against the live program."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import PXTOP, bpf_ids, needs_root, running, wait_until, workload

pytestmark = needs_root
FAST = ["--interval", "0.2"]
NAMES = [f"thread{number:02}" for number in range(30)]


@pytest.fixture
def crowd(terminal):
    """The offcpu view of thirty named threads, in order of name."""
    with running(workload("crowd", 0, *NAMES), ready=True) as process:
        terminal.start("offcpu", *FAST, "--sort", "comm", "-p", process.pid)
        terminal.shows("thread00 .* parked")
        yield process


def test_the_header_and_hints_fit_80_by_24(terminal, crowd):
    terminal.shows(r"\A 1 kwork   2 lock  \[3 offcpu\]  4 c2c   5 threads   6 cpu   7 wall +"
                   rf"pid {crowd.pid}\n"
                   r"Off-CPU time by stack: .* last [\d.]+ s  cost ~[\d.]+%\n"
                   r"threshold \[━+●─+\] 500 ms lists \d+ of \d+ waits +filter \[ +\]\n"
                   r" *TOTAL +SHARE +COUNT .*COMMAND.* REASON +WHERE *\n(.*\n){19}"
                   r"F1 Help .*F4 Filter .*F5 Flames .*F10 Quit")


def test_digits_and_tab_switch_views_and_start_them(terminal, crowd):
    terminal.press("1")
    terminal.shows(r"\[1 kwork\](.|\n)*local_timer")
    terminal.press("2")
    terminal.shows(r"\[2 lock\](.|\n)*by caller")
    terminal.press("Tab")
    terminal.shows(r"\[3 offcpu\]")
    terminal.press(*["Tab"] * 5)
    terminal.shows(r"\[1 kwork\]")
    terminal.press("3")
    terminal.shows("thread00")


def test_a_view_that_starts_late_sees_the_threads_that_are_already_blocked(terminal):
    terminal.start("lock", *FAST, "--", *workload("sleeper", 1, 60_000_000))
    terminal.shows("by caller")
    terminal.press("3")
    terminal.shows(r"sleeper +timer +take_nap")


def test_keys_move_the_selection(terminal, crowd):
    for key, name in [("Down", "thread00"), ("j", "thread01"), ("NPage", "thread11"),
                      ("k", "thread10"), ("Up", "thread09"), ("End", "thread29"),
                      ("PPage", "thread19"), ("Home", "crowd")]:
        terminal.press(key)
        terminal.selects(name)


def test_the_pane_and_the_opened_row_show_the_stack(terminal, crowd):
    terminal.press("Down")
    terminal.shows(r"^parked\+0x\w+ +crowd\.c:\d+")
    terminal.shows(r"now +>[\d.]+ m?s +thread00")
    terminal.press("Enter")
    terminal.shows(r"^Stack(.|\n)*parked\+0x(.|\n)*^COMMAND +thread00")
    terminal.press("End")
    terminal.shows("^Long waits")
    terminal.press("Escape")
    terminal.selects("thread00")


def test_the_keys_answer_while_a_debug_file_is_slow_to_come(terminal, tmp_path):
    subprocess.run(["strip", workload("sorter")[0], "-o", tmp_path / "sorter"], check=True)
    # It accepts connections, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as server:
        terminal.start("offcpu", *FAST, "--debuginfod", "--", tmp_path / "sorter", 60000,
                       prefix=f"DEBUGINFOD_URLS=http://127.0.0.1:{server.getsockname()[1]} "
                              f"DEBUGINFOD_CACHE_PATH={tmp_path}/cache no_proxy=127.0.0.1")
        terminal.shows("not named yet")
        terminal.press("r")
        terminal.shows(r"TOTAL▲(.|\n)*not named yet")
        terminal.shows(r"sorter\+0x")
        terminal.press("q")
        terminal.shows("^status 143")


def test_sorting_changes_and_the_selection_follows_its_row(terminal, crowd):
    terminal.press("Down", "Down", "r")
    terminal.shows(r"COMMAND▼(.|\n)*thread03 .*\n.*thread02 .*\n.*thread01")
    terminal.selects("thread01")
    terminal.press(">")
    terminal.shows("REASON▲")
    terminal.press("<", "<")
    terminal.shows("PID▲")
    terminal.selects("thread01")


def test_the_selection_follows_its_row_across_refreshes(terminal):
    with running(workload("crowd", 0, "chosen"), ready=True) as process:
        terminal.start("offcpu", *FAST, "--sort", "tid", "--group-by", "thread", "-p", process.pid)
        terminal.shows("chosen")
        terminal.press("r", "Home")
        terminal.selects("chosen")
        process.stdin.write("\n")
        process.stdin.flush()
        terminal.shows(r"latecomer(.|\n)*chosen .*parked")
        terminal.selects("chosen")


def test_a_very_short_run_does_not_begin_at_minus_zero(terminal):
    terminal.start("offcpu", "--", "true")
    assert terminal.shows(r"ENDED(?:.|\n)*\noffcpu +(\S+) s .* end").group(1) != "-0.0"


def test_grouping_needs_no_new_capture(terminal):
    terminal.start("lock", *FAST, "--", *workload("seekers", 500))
    totals = terminal.shows(r"by caller: (.*?) +ENDED, status 0").group(1)
    for grouping, column in [("lock", "NAME"), ("thread", "seekers"), ("owner", "seekers"),
                             ("type", "mutex"), ("cgroup", "CGROUP"), ("caller", "fdget_pos")]:
        terminal.press("g")
        terminal.shows(rf"by {grouping}: {re.escape(totals)}(.|\n)*{column}")


def test_the_filter_works_as_it_is_typed(terminal, crowd):
    terminal.type("/park")
    terminal.shows("of 30 rows")
    terminal.type("q")
    terminal.shows("Nothing matches")
    terminal.press("BSpace", "Enter")
    terminal.shows(r"filter \[park +\](.|\n)*of 30 rows")
    terminal.press("/", "C-u")
    terminal.type("!parked")
    terminal.shows(r"^1 row\b")
    terminal.press("Escape")
    terminal.shows(r"filter \[ +\](.|\n)*of 31 rows")


def test_the_slider_takes_effect_in_the_kernel_with_no_reload(terminal):
    terminal.start("offcpu", *FAST, "--", *workload("sleeper", 100_000, 3000))
    terminal.shows(r"take_nap(.|\n)*long waits: 0")
    pid = terminal.pxtop_pid()
    loaded = bpf_ids(pid, "prog")
    terminal.press("+")
    terminal.shows(r"\] 1 s ")
    terminal.press(*"-" * 8)
    terminal.shows(r"\] 2 ms (.|\n)*long waits: \d{3}")
    terminal.type("tsoon\n")
    terminal.shows("'soon' is not a duration")
    terminal.press("C-u")
    terminal.type("1.5s\n")
    terminal.shows(r"\] 1.5 s (.|\n)*long waits: 0")
    terminal.type("t7")
    terminal.press("Escape")
    terminal.shows(r"\] 1.5 s ")
    assert loaded and loaded <= bpf_ids(pid, "prog")


def window_seconds(terminal):
    return float(terminal.shows(r"  (?:last )?([\d.]+) s(  cost.*)?$").group(1))


def test_pause_holds_the_window_while_capture_goes_on_and_reset_empties_it(terminal, crowd):
    terminal.press("Space")
    terminal.shows("PAUSED")
    held = terminal.text().splitlines()[2:12]
    seconds = window_seconds(terminal)
    crowd.stdin.write("\n")
    crowd.stdin.flush()
    assert "asleep_ns" in crowd.stdout.readline()
    assert terminal.text().splitlines()[2:12] == held
    terminal.press("Space")
    terminal.until(lambda: window_seconds(terminal) >= seconds + 0.8)
    terminal.shows("latecomer")
    terminal.press("z")
    terminal.until(lambda: window_seconds(terminal) < 0.8)
    terminal.shows(r": 0 waits, .* 32 ongoing")


def test_help_lists_keys_and_columns(terminal, crowd):
    terminal.press("?")
    terminal.shows(r"OBJECT +The file")
    terminal.press("NPage")
    terminal.shows(r"F5 +Show or leave the flame graph")
    terminal.press("Escape")
    terminal.shows("thread00")


def test_any_size_is_survived_and_more_room_is_used(terminal, crowd):
    for size in [(1, 1), (38, 10), (2, 50), (200, 2), (500, 200)]:
        terminal.resize(*size)
        terminal.press("?", "Escape")
        terminal.press("Enter", "Left", "j")
    terminal.shows(r"AVG +MAX(.|\n)*thread29 .*parked")
    terminal.resize(38, 10)
    terminal.shows(r"TOTAL(.|\n)*thread")
    terminal.lacks("AVG")


def test_hostile_names_stay_text_and_line_up(terminal):
    with running(workload("crowd", 0, "\x1b[2J\x1b]0;x", "a\nb\u009b", "日本語", b"\xff"),
                 ready=True) as process:
        terminal.resize(120, 24)
        terminal.start("offcpu", "-p", process.pid)
        terminal.shows(r"\\x1b\[2J\\x1b\]0;x +signal")
        lines = [line.replace("日本語", "......") for line in terminal.text().splitlines()[4:9]]
    assert len({re.search("signal|pipe", line).start() for line in lines}) == 1


def test_a_command_s_output_waits_until_the_screen_has_closed(terminal):
    script = "while :; do echo noi$0; echo noi$0 >&2; echo noi$0 >/dev/tty; sleep 0.1; done"
    terminal.start("offcpu", *FAST, "--", "sh", "-c", script, "se")
    terminal.until(lambda: window_seconds(terminal) > 0.5)
    assert "noise" not in terminal.text()
    terminal.press("q")
    terminal.shows(r"^noise(.|\n)*^status 143")


@pytest.mark.parametrize("how, status", [("q", 0), ("C-c", 0), (signal.SIGTERM, 0),
                                         (signal.SIGSEGV, 139), (signal.SIGABRT, 134)])
def test_the_terminal_is_restored_however_pxtop_ends(terminal, how, status):
    # Unlike bash, sh does not repair the terminal after a program that a signal has killed.
    terminal.type(f"sh -c 'ulimit -c 0; trap : INT; stty -g; {PXTOP} kwork; echo status $?; "
                  "stty -g; echo done'\n")
    terminal.shows("local_timer")
    if isinstance(how, str):
        terminal.press(how)
    else:
        os.kill(terminal.pxtop_pid(), how)
    terminal.shows(rf"^status {status}\n(.|\n)*^done")
    before, after = re.findall(r"^\w+(?::\w+){20,}", terminal.tmux("capture-pane", "-pJ"), re.M)
    assert before == after and terminal.is_restored()


def test_ctrl_z_gives_the_terminal_back_and_fg_takes_it_again(terminal):
    terminal.start("kwork", *FAST)
    for _ in range(2):
        terminal.press("C-z")
        terminal.until(terminal.is_restored)
        terminal.shows(r"Stopped(.|\n)*shell>\s*\Z")
        terminal.type("clear; fg\n")
        terminal.shows("local_timer")
    terminal.press("q")
    terminal.until(terminal.is_restored)


@pytest.mark.parametrize("prefix", ["", "trap '' HUP;"])
def test_pxtop_ends_when_its_terminal_closes(terminal, prefix):
    terminal.start("kwork", prefix=prefix)
    stat = Path(f"/proc/{terminal.pxtop_pid()}/stat")
    terminal.close()
    wait_until(lambda: not stat.exists() or ") Z " in stat.read_text())


def test_a_plain_locale_gets_plain_characters(terminal):
    terminal.start("kwork", prefix="LC_ALL=C")
    terminal.shows(r"\[=+O-+\] 1 ms(.|\n)*local_timer")
    assert terminal.text().isascii()


def test_an_unknown_terminal_is_an_error(terminal):
    terminal.type(f"TERM=nonesuch {PXTOP} kwork; echo status $?\n")
    terminal.shows(r"type 'nonesuch'(.|\n)*status 1")


def test_perf_events_are_named_in_the_header(terminal):
    terminal.start("offcpu", "--source", "perf", *FAST, "--", *workload("sleeper", 1000, 10_000))
    terminal.shows(r"\A.*\n.*via perf(.|\n)*sleeper .*(clock_nanosleep|libc\.so)")
