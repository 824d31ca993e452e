"""What the screen says of pxtop's own cost, and of the end of a command or a target."""

import contextlib
import ctypes
import os
import platform
import re
import statistics
import time
from pathlib import Path

from harness import PXTOP, descriptors_info, needs_root, running, wait_until, workload

pytestmark = needs_root
BPF_CALL = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32


@contextlib.contextmanager
def kernel_times_bpf():
    fd = ctypes.CDLL(None).syscall(BPF_CALL, BPF_ENABLE_STATS, bytes(4), 4)
    assert fd >= 0
    yield
    os.close(fd)


def seconds_spent(pid):
    """In the process's threads, and in its BPF programs."""
    threads = sum(int(path.read_text().split()[0])
                  for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    programs = sum(map(int, re.findall(r"^run_time_ns:\s*(\d+)", descriptors_info(pid), re.M)))
    return threads / 1e9, programs / 1e9


def await_loaded_symbols(pid):
    """The top line is a refresh behind, so what they cost must have left it."""
    def threads_are_calm():
        before = seconds_spent(pid)[0]
        time.sleep(1)
        return seconds_spent(pid)[0] - before < 0.08
    wait_until(threads_are_calm)


def test_the_cost_has_the_time_of_the_hooks(terminal):
    with running(workload("switcher", 60_000)) as load:
        terminal.start("offcpu", "--interval", "0.5", "--overhead", "off", "-p", load.pid)
        terminal.shows(r"cost ~")
        pid, shown = terminal.pxtop_pid(), []
        with kernel_times_bpf():
            await_loaded_symbols(pid)
            start, before = time.monotonic(), seconds_spent(pid)
            while time.monotonic() < start + 2.5:
                shown.append(float(terminal.shows(r"cost ~([\d.]+)%")[1]) * os.cpu_count())
                time.sleep(0.25)
            threads, hooks = (100 * (now - then) / (time.monotonic() - start)
                              for now, then in zip(seconds_spent(pid), before))
    assert hooks / 2 < statistics.mean(shown) - threads < hooks * 2


def test_the_share_that_is_traced_is_shown_and_a_view_can_still_join(terminal):
    with running(workload("switcher", 60_000)) as load:
        terminal.start("kwork,offcpu", "--overhead", "0.05", "--window", "1s", "-p", load.pid)
        terminal.shows(r"traced [1-4]?\d% +cost ~")
        terminal.press("5")
        terminal.shows(r"switcher")


def test_a_cost_that_cannot_be_measured_is_a_lower_bound(terminal):
    terminal.start("kwork", "--source", "perf", "--interval", "0.2")
    terminal.shows(r"via perf +last [1-9][\d.]* s .*cost >[\d.]+%")


def test_the_screen_says_that_the_target_has_exited(terminal):
    with running(workload("crowd", 1), ready=True) as target:
        terminal.start("offcpu", "--interval", "0.2", "-p", target.pid)
        terminal.shows("parked")
    terminal.shows(r"ENDED, the target has exited(.|\n)*parked")
    terminal.press("q")
    terminal.shows("^status 0")


def test_a_command_that_the_screen_ends_has_not_succeeded(terminal):
    terminal.start("kwork", "--", "sleep", "100")
    terminal.press("q")
    terminal.shows("pxtop ended it.*\nstatus 143")
    terminal.start("kwork", "--duration", "1.5", "--", "sleep", "100")
    terminal.shows("pxtop ended it.*\nstatus 0")


def test_a_recording_keeps_its_size_on_the_terminal(terminal):
    terminal.type(f"{PXTOP} record kwork\n")
    terminal.shows(r"^[\d.]+ MB, [\d.]+ MB/s")
    terminal.press("C-c")
    terminal.shows("pxtop: wrote perf.data")
