"""What a running tool costs: the time in its BPF programs, its own CPU time, and its memory."""

import contextlib
import ctypes
import fcntl
import functools
import json
import math
import os
import pty
import re
import select
import signal
import statistics
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence

from harness import ENVIRONMENT, OWN_NAMESPACE, PXTOP, running, wait_until, words

ROUNDS = int(os.environ.get("ROUNDS", 7))
BASELINE = os.environ.get("BASELINE")
# The builds of pxtop to measure.
BUILDS = {"pxtop": PXTOP, "baseline": BASELINE} if BASELINE else {"pxtop": PXTOP}
MB = 1_000_000
# They run inside the tool's read(), and so are part of its CPU time.
ITERATORS = ("sched_iterator", "sweep_iterator", "lock_iterator", "mark_existing")
# perf mounts tracefs and leaves it there.
WITH_TRACEFS = ["unshare", "-m", "sh", "-c",
                'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "-"]


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, with the range."""
    return "{:,.{d}f} ({:,.{d}f} to {:,.{d}f})".format(statistics.median(values), min(values),
                                                       max(values), d=digits)


def confidence(values: Sequence[float]) -> str:
    """The median, with its 95% confidence interval by ranks. A few values give their range."""
    ranked, count = sorted(values), len(values)
    left_out = 0
    while sum(math.comb(count, rank) for rank in range(left_out + 2)) <= 0.025 * 2 ** count:
        left_out += 1
    return spread(ranked[left_out:count - left_out], 1)


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """Of each round."""
    return spread([a / b for a, b in zip(ours, theirs)], 2)


def builds_in_turn(round_number: int) -> list[str]:
    """Each build goes first in every other round, so that a drift favours neither."""
    return list(reversed(BUILDS) if round_number % 2 else BUILDS)


def sittings() -> list[tuple[str, int]]:
    """Builds, each with the rounds to measure in one run, where a run is slow to warm up."""
    if not BASELINE:
        return [("pxtop", ROUNDS)]
    halves = [(ROUNDS + 1) // 2, ROUNDS // 2]
    return [(build, rounds) for half, rounds in enumerate(halves) if rounds
            for build in builds_in_turn(half)]


def print_change(what: str, costs: Mapping[str, Sequence[float]], digits: int = 0) -> None:
    """Compares the builds' costs, round by round, if there is a baseline."""
    if BASELINE:
        print(f"  new/old {ratio(costs['pxtop'], costs['baseline'])}: {what}, "
              f"{statistics.median(costs['pxtop']):,.{digits}f} against "
              f"{statistics.median(costs['baseline']):,.{digits}f}", flush=True)


def counted(field: str) -> int:
    """One of the machine's counters in /proc/stat."""
    return int(Path("/proc/stat").read_text().split(f"\n{field} ")[1].split()[0])


@contextlib.contextmanager
def bpf_statistics() -> Iterator[None]:
    fd = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    assert fd >= 0
    try:
        yield
    finally:
        os.close(fd)


def listed(kind: str) -> dict[int, dict]:
    return {each["id"]: each
            for each in json.loads(subprocess.check_output(["bpftool", "-j", kind]))}


class Meter:
    def __init__(self, pid: int) -> None:
        self.proc = Path(f"/proc/{pid}")

    def descriptors(self, field: str) -> dict[int, dict[str, str]]:
        """What the kernel says of each program or map that the tool holds, by its id."""
        found: dict[int, dict[str, str]] = {}
        for path in (self.proc / "fdinfo").iterdir():
            with contextlib.suppress(OSError):
                fields = dict(re.findall(r"^(\w+):\s+(.*)", path.read_text(), re.M))
                if field in fields:
                    found.setdefault(int(fields[field]), {}).update(fields)
        return found

    @functools.cached_property
    def program_names(self) -> dict[int, str]:
        """Asked once, since bpftool is one more process for a tool to watch."""
        return {id: each.get("name", "") for id, each in listed("prog").items()}

    def is_attached(self) -> bool:
        return any("link_id" in each for each in self.descriptors("prog_id").values())

    def cpu_ns(self) -> int:
        return sum(int((task / "schedstat").read_text().split()[0])
                   for task in (self.proc / "task").iterdir())

    def cost(self, seconds: float, events: Callable[[], int] | None = None,
             counter: str = "") -> dict[str, float]:
        """Nanoseconds for each event, by program, and under "cpu" in the tool's threads.

        `counter` names a program that runs once for each event. With neither, it is for each ns.
        """
        names = self.program_names

        def read() -> tuple[dict[str, int], int]:
            times, runs = {"cpu": self.cpu_ns()}, 0
            for id, fields in self.descriptors("prog_id").items():
                if names[id] not in ITERATORS and fields.get("link_type") != "iter":
                    times[names[id]] = times.get(names[id], 0) + int(fields["run_time_ns"])
                if counter and re.fullmatch(counter, names[id]):
                    runs += int(fields["run_cnt"])
            return times, events() if events else runs if counter else time.monotonic_ns()

        with bpf_statistics():
            before, first = read()
            time.sleep(seconds)
            after, last = read()
        return {name: (after[name] - before[name]) / (last - first) for name in after}

    def megabytes(self) -> float:
        """Its BPF maps, and the peak of what else is resident."""
        maps = sum(int(each["memlock"]) for each in self.descriptors("map_id").values())
        mapped = re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss: +(\d+)",
                            (self.proc / "smaps").read_text())
        peak = re.findall(r"VmHWM:\s+(\d+)", (self.proc / "status").read_text())
        return (maps + 1024 * (int(peak[0]) - sum(map(int, mapped)))) / MB


@contextlib.contextmanager
def attached(command: list, directory: Path | None = None) -> Iterator[Meter]:
    with subprocess.Popen(words(command), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, cwd=directory, env=ENVIRONMENT) as tool:
        meter = Meter(tool.pid)
        try:
            wait_until(lambda: tool.poll() is not None or meter.is_attached())
            assert tool.poll() is None, f"{command} failed"
            yield meter
        finally:
            tool.send_signal(signal.SIGINT)


def enter_own_namespace(part: str) -> bool:
    """Runs a part again in a pid namespace, where it is the whole machine. True only in there."""
    if os.getpid() != 1:
        subprocess.run([*OWN_NAMESPACE, sys.executable, "-B", sys.argv[0], part], check=True)
    return os.getpid() == 1


class Screen:
    """pxtop on a terminal of 160x48."""

    def __init__(self, *arguments: object, build: str = "pxtop") -> None:
        self.fd, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 48, 160, 0, 0))
        self.process = subprocess.Popen(
            words([BUILDS[build], *arguments]), stdin=inner, stdout=inner, stderr=inner,
            env={**ENVIRONMENT, "TERM": "xterm-256color"}, start_new_session=True)
        os.close(inner)
        self.meter = Meter(self.process.pid)
        self.seen = self.await_text(b"threshold")

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, *exception: object) -> None:
        os.write(self.fd, b"q")
        with contextlib.suppress(OSError):
            while os.read(self.fd, 65536):
                pass
        self.process.wait()
        os.close(self.fd)

    def await_text(self, pattern: bytes) -> bytes:
        seen, end = b"", time.monotonic() + 30
        while not re.search(pattern, seen):
            left = end - time.monotonic()
            assert left > 0 and select.select([self.fd], [], [], left)[0], f"no {pattern!r}"
            seen += os.read(self.fd, 65536)
        return seen

    @contextlib.contextmanager
    def drained(self) -> Iterator[None]:
        with running(["cat"], stdin=self.fd, stdout=subprocess.DEVNULL):
            yield

    def idle(self, seconds: float) -> bytes:
        seen, end = b"", time.monotonic() + seconds
        while select.select([self.fd], [], [], max(end - time.monotonic(), 0))[0]:
            seen += os.read(self.fd, 65536)
        return seen

    def answer_ms(self, key: bytes) -> float:
        """Until the key has been taken, and a ? behind it has put the help page on the screen."""
        self.idle(0)
        start = time.monotonic()
        os.write(self.fd, key + b"?")
        # ncurses skips a letter that is already in its place.
        self.await_text(b"Repaint|Reverse|afresh|grouping")
        taken = time.monotonic() - start
        os.write(self.fd, b"?")
        return 1000 * taken
