"""A file, mount or process that does not answer costs only its own names."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from binaries import assert_nameless, assert_whole, build, naps, split
from harness import (ENVIRONMENT, PXTOP, SECOND, helper_threads, json_lines, needs_root, read_until,
                     running, symbols, wait_until, words, workload)
from stalling_fs import mounted

pytestmark = needs_root
FOREVER_MS = 600_000
# Far more than a run takes on a busy machine. A stalled one took 16 s, or never ended.
LIMIT_S = 10


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def mount(tmp_path, cleanup):
    """It ends before the processes do, some of which cannot die while it holds their requests."""
    with mounted(tmp_path) as served:
        yield served


@pytest.fixture
def start(cleanup):
    def start_asleep(*command, ready=True):
        process = cleanup.enter_context(running(command, ready=ready))
        wait_until(lambda: "nanosleep" in Path(f"/proc/{process.pid}/stack").read_text())
        return process.pid
    return start_asleep


@pytest.fixture
def pxtop(cleanup):
    def start_pxtop(*arguments, prefix=()):
        # What a stuck worker may yet use is not freed at exit.
        environment = {**ENVIRONMENT, "ASAN_OPTIONS": "detect_leaks=0"}
        process = subprocess.Popen(words([*prefix, PXTOP, *arguments]), env=environment, text=True,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process
    return start_pxtop


def finish(process):
    """As a shell does, it waits for both pipes to close and for the process to be reaped."""
    output, messages = process.communicate(timeout=LIMIT_S)
    assert process.returncode == 0, messages
    return json_lines(output), [line for line in messages.splitlines() if "no names" in line]


def watch(pxtop, *pids):
    (snapshot,), warnings = finish(pxtop("offcpu", "--format", "json", "--duration", 0.3, "-p",
                                         ",".join(map(str, pids))))
    return snapshot["views"]["offcpu"], warnings


def serve_sorter(mount, name="served"):
    shutil.copy(workload("sorter")[0], mount.source / name)
    return [*mount.enter, mount.path / name, FOREVER_MS]


def assert_only_its_own_names_are_missing(row, name="served"):
    assert_nameless(row, name)
    assert any("nanosleep" in frame["symbol"] for frame in row["stack"]
               if frame["symbol"] and "libc" in frame["object"])


@pytest.mark.parametrize("how", ["stopped", "getattr", "open", "read", "flush"])
def test_a_binary_on_a_stalled_mount_costs_only_its_own_names(mount, start, pxtop, how):
    pids = start(*serve_sorter(mount)), start(*workload("sorter", FOREVER_MS))
    mount.stall(how)
    view, (warning,) = watch(pxtop, *pids)
    assert str(mount.path / "served") in warning
    assert_whole(*naps(view, "sorter"))
    assert_only_its_own_names_are_missing(*naps(view, "served"))


def test_other_files_of_the_mount_are_named_if_its_server_answers_for_them(mount, start, pxtop):
    pids = start(*serve_sorter(mount)), start(*serve_sorter(mount, "other"))
    mount.stall("open", pattern="served")
    view, _ = watch(pxtop, *pids)
    assert_only_its_own_names_are_missing(*naps(view, "served"))
    assert_whole(*naps(view, "other"), name="other")


def test_the_files_of_a_dead_mount_are_not_all_waited_for(mount, start, pxtop):
    pids = [start(*serve_sorter(mount, f"served{number}")) for number in range(20)]
    mount.stall("open")
    view, (_,) = watch(pxtop, *pids)
    assert len(naps(view)) == 20
    assert mount.hold("open") < 5


@pytest.mark.parametrize("how", ["lookup", "read"])
def test_a_stalled_debug_file_leaves_the_binary_its_own_tables(tmp_path, mount, start, pxtop, how):
    program = split(build(tmp_path / "sorter", "-g"), mount.source / "sorter.debug")
    (tmp_path / ".debug").symlink_to(mount.path)
    pid = start(*mount.enter, program, FOREVER_MS)
    mount.stall(how)
    view, (warning,) = watch(pxtop, pid)
    (row,) = naps(view)
    assert "sorter.debug" in warning and not row["stack_truncated"]
    assert_only_its_own_names_are_missing(row, "sorter")
    mount.resume()
    view, warnings = watch(pxtop, pid)
    assert_whole(*naps(view))
    assert not warnings


def test_a_container_s_root_on_a_stalled_mount(mount, start, pxtop):
    build(mount.source / "served", "-static")
    pids = (start(*mount.enter, "chroot", mount.path, "/served", FOREVER_MS),
            start(*workload("sorter", FOREVER_MS)))
    mount.stall("stopped")
    view, (_,) = watch(pxtop, *pids)
    assert_whole(*naps(view, "sorter"))
    assert_nameless(*naps(view, "served"), "served")


@pytest.mark.parametrize("how", ["lookup", "read"])
def test_a_stalled_perf_map(mount, start, pxtop, how):
    directory = Path(workload("jit")[0]).parent
    pid = start(*mount.enter, "unshare", "--mount", "sh", "-c",
                f"cd {directory} && mount --bind {mount.path} /tmp && exec ./jit {FOREVER_MS}",
                ready=False)
    (mount.source / f"perf-{pid}.map").write_text("70000000 10 generated\n")
    mount.stall(how)
    view, (warning,) = watch(pxtop, pid)
    assert f"perf-{pid}.map" in warning
    assert {"nap", "main"} <= set(symbols(*naps(view)))
    mount.resume()
    assert "generated" in symbols(*naps(watch(pxtop, pid)[0]))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_run_whose_request_the_server_has_taken(mount, start, pxtop, stop):
    pid = start(*serve_sorter(mount))
    mount.stall("flush")
    process = pxtop("offcpu", "--interval", 0.1, "-p", pid)
    wait_until(lambda: mount.hold("flush"))
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: os.waitpid(process.pid, os.WUNTRACED | os.WNOHANG)[0], "it to stop")
    process.send_signal(signal.SIGCONT)
    process.send_signal(stop)
    process.communicate(timeout=LIMIT_S)
    assert process.returncode == (0 if stop == signal.SIGTERM else -stop)


def test_names_come_once_the_server_is_back(mount, start, pxtop):
    shutil.copy(workload("sleeper")[0], mount.source)
    local = start(*workload("sorter", FOREVER_MS))
    pid = start(*mount.enter, mount.path / "sleeper", 10_000, 50_000, ready=False)
    mount.stall("open")
    process = pxtop("offcpu", "--format", "json", "--interval", 0.2, "-p", f"{pid},{local}")

    def next_view():
        return json_lines(process.stdout.readline())[0]["views"]["offcpu"]

    view = next_view()
    assert_whole(*naps(view, "sorter"))
    assert_nameless(naps(view, "sleeper")[0], "sleeper")
    mount.resume()
    wait_until(lambda: any("take_nap" in symbols(row) for row in naps(next_view())))


def test_a_recording_is_made_and_read_beside_a_stalled_mount(tmp_path, mount, start, pxtop):
    pids = f"{start(*serve_sorter(mount))},{start(*workload('sorter', FOREVER_MS))}"
    mount.stall("stopped")
    _, (warning,) = finish(pxtop("record", "--off-cpu", "--duration", 0.3, "-p", pids, "-o",
                                 tmp_path / "perf.data"))
    assert str(mount.path / "served") in warning
    (snapshot,), _ = finish(pxtop("offcpu", "--format", "json", "-i", tmp_path / "perf.data",
                                  prefix=mount.enter))
    assert_whole(*naps(snapshot["views"]["offcpu"], "sorter"))
    assert_only_its_own_names_are_missing(*naps(snapshot["views"]["offcpu"], "served"))


@pytest.mark.parametrize("how", ["lookup", "flush"])
def test_a_file_of_perf_s_that_names_a_stalled_path(tmp_path, mount, pxtop, how):
    data = tmp_path / "perf.data"
    served = " ".join(words(serve_sorter(mount)[-2:-1]))
    subprocess.run(words([*mount.enter, "perf", "record", "-q", "-N", "-o", data, "-e",
                          "sched:sched_switch", "--switch-events", "--call-graph", "dwarf", "--",
                          "sh", "-c", f"{served} 50; {workload('sorter')[0]} 50"]),
                   check=True, stdout=subprocess.DEVNULL)
    mount.stall(how)
    (snapshot,), (warning,) = finish(pxtop("offcpu", "--format", "json", "-i", data,
                                           prefix=mount.enter))
    assert served in warning
    assert_whole(*naps(snapshot["views"]["offcpu"], "sorter"))
    assert_only_its_own_names_are_missing(*naps(snapshot["views"]["offcpu"], "served"))


@pytest.fixture
def locked_pid(mount, cleanup):
    """A process whose mmap_lock is held by a thread that faults on the mount."""
    (mount.source / "page").write_bytes(bytes(4096))
    process = cleanup.enter_context(
        running([*mount.enter, *workload("pinned_map", mount.path / "page")], ready=True))
    mount.stall("read")
    print(file=process.stdin, flush=True)
    wait_until(lambda: mount.hold("read"))
    print(file=process.stdin, flush=True)
    wait_until(lambda: "vm_mmap_pgoff" in Path(f"/proc/{process.pid}/stack").read_text())
    return process.pid


@pytest.mark.parametrize("records", [False, True])
def test_a_held_mmap_lock_stalls_no_other_process(tmp_path, locked_pid, start, pxtop, records):
    source = ["--duration", 0.3, "-p", f"{locked_pid},{start(*workload('sorter', FOREVER_MS))}"]
    if records:
        finish(pxtop("record", "--off-cpu", "-o", tmp_path / "perf.data", *source))
        source = ["-i", tmp_path / "perf.data"]
    (snapshot,), _ = finish(pxtop("offcpu", "--format", "json", *source))
    view = snapshot["views"]["offcpu"]
    assert_whole(*naps(view, "sorter"))
    assert any("vm_mmap_pgoff" in symbols(row) for row in view["rows"])
    assert snapshot["end_ns"] - snapshot["start_ns"] < 3 * SECOND


def test_a_held_mmap_lock_does_not_stall_the_search_for_a_name(locked_pid, pxtop):
    _, message = pxtop("-p", "pinned_mpa").communicate(timeout=LIMIT_S)
    assert f"pinned_map (pid {locked_pid})" in message


def test_an_exec_that_waits_for_the_mount_stalls_no_other_process(tmp_path, mount, cleanup, start,
                                                                  pxtop):
    """exec closes files with a lock held that /proc/PID/stat takes too."""
    (mount.source / "file").touch()
    mount.stall("flush")
    code = f"import os; os.open('{mount.path}/file', os.O_RDONLY); os.execlp('true', 'true')"
    stuck = cleanup.enter_context(running([*mount.enter, sys.executable, "-c", code]))
    wait_until(lambda: mount.hold("flush"))
    pids = f"{stuck.pid},{start(*workload('sorter', FOREVER_MS))}"
    finish(pxtop("record", "--off-cpu", "--duration", 0.3, "-p", pids, "-o", tmp_path / "data"))
    (snapshot,), _ = finish(pxtop("offcpu", "--format", "json", "-i", tmp_path / "data"))
    assert_whole(*naps(snapshot["views"]["offcpu"], "sorter"))
    assert any("fuse_flush" in symbols(row) for row in snapshot["views"]["offcpu"]["rows"])


def test_the_screen_names_the_file_and_quits(mount, start, cleanup):
    pids = f"{start(*serve_sorter(mount))},{start(*workload('sorter', FOREVER_MS))}"
    mount.stall("open")
    master, slave = os.openpty()
    for fd in master, slave:
        cleanup.callback(os.close, fd)
    termios.tcsetwinsize(slave, (24, 250))
    process = cleanup.enter_context(running([PXTOP, "offcpu", "-p", pids], stdin=slave,
                                            stdout=slave, env={**ENVIRONMENT, "TERM": "xterm"}))
    read_until(master, b"compare_slowly", b"does not answer")
    os.write(master, b"q")
    assert process.wait(timeout=LIMIT_S) == 0


def test_c2c_beside_a_stalled_mount_and_a_held_mmap_lock(mount, locked_pid, cleanup, pxtop):
    shutil.copy(workload("sharers")[0], mount.source)
    mount.hold("read", pattern="page")
    sharers = cleanup.enter_context(
        running([*mount.enter, mount.path / "sharers", "globals", FOREVER_MS]))
    wait_until(lambda: helper_threads(sharers.pid))
    mount.stall("stopped")
    (snapshot,), warnings = finish(pxtop("c2c", "--format", "json", "--duration", 1, "-p",
                                         f"{sharers.pid},{locked_pid}"))
    assert snapshot["views"]["c2c"]["rows"]
    assert any(str(mount.path / "sharers") in warning for warning in warnings)


def test_what_reads_files_for_pxtop_is_no_part_of_its_command(mount, pxtop):
    shutil.copy(workload("sorter")[0], mount.source)
    (snapshot,), warnings = finish(pxtop("offcpu", "--format", "json", "--group-by", "thread",
                                         "--", "sh", "-c", f"{mount.path}/sorter 1500 >&2",
                                         prefix=mount.enter))
    assert len({row["pid"] for row in snapshot["views"]["offcpu"]["rows"]}) <= 2
    assert not warnings
