"""Runs the built pxtop and its workloads, and checks the invariants of the snapshots it reads."""

import contextlib
import json
import os
import re
import select
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import invariants

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PXTOP_BUILD", SOURCE / "build")).resolve()
PXTOP = str(BUILD / "pxtop")
IS_SANITIZED = "SANITIZERS = -f" in (BUILD / "Makefile").read_text()
LIBC = "libc.so"
MS = 1_000_000
SECOND = 1_000_000_000
# With no target, pxtop would read the stacks of whatever else runs on this machine.
OWN_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
ENVIRONMENT = {**os.environ, "LC_ALL": "C.UTF-8", "XDG_CONFIG_HOME": "/nonexistent", "NO_COLOR": ""}

# conftest.py sets it for each test.
checks_invariants = False

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracing the kernel needs root")


def make(*arguments, build=BUILD):
    result = subprocess.run(["make", "-s", "-C", build, *arguments], capture_output=True, text=True,
                            env={**ENVIRONMENT, "MAKEFLAGS": ""})
    assert result.returncode == 0, result.stderr


def workload(name, *arguments):
    return [str(BUILD / "tests" / "workloads" / name), *arguments]


def words(command):
    return [word if isinstance(word, bytes) else str(word) for word in command]


def script(*commands):
    return ["sh", "-c", "; ".join(shlex.join(words(command)) for command in commands)]


def prints_all_rows(arguments):
    """Whether no option limits them, or may do so through a file."""
    return not any(str(word).startswith(("--entries", "-E", "--config")) for word in arguments)


def check_snapshots(objects, has_all_rows):
    for each in objects:
        if checks_invariants and "changes" not in each and isinstance(each.get("views"), dict):
            invariants.check(each, has_all_rows)


def whole_snapshots(text):
    """Those in an output that may hold anything else, or be cut short."""
    for line in text.splitlines():
        if line.startswith('{"schema"'):
            with contextlib.suppress(json.JSONDecodeError):
                yield json.loads(line)


def run(*arguments, prefix=(), program=PXTOP, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": ENVIRONMENT, **options}
    result = subprocess.run(words([*prefix, program, *arguments]), stdin=subprocess.DEVNULL,
                            encoding="utf-8", timeout=120, **options)
    if checks_invariants:
        check_snapshots(whole_snapshots(result.stdout or ""), prints_all_rows(arguments))
    return result


def json_lines(text, has_all_rows=False):
    objects = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    check_snapshots(objects, has_all_rows)
    return objects


def snapshots(views, *arguments, **options):
    """Returns pxtop's snapshots, and what its command printed as JSON."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as output:
        result = run(views, "--format", "json", "-o", output.name, *arguments, **options)
        assert result.returncode == 0, result.stderr
        return json_lines(output.read(), prints_all_rows(arguments)), json_lines(result.stdout)


def measure(view, *arguments, **options):
    """Returns one view of a single snapshot, and the command's last report of itself."""
    (snapshot,), reports = snapshots(view, *arguments, **options)
    return snapshot["views"][view], reports[-1] if reports else None


def read_view(directory, view, *arguments, **options):
    """Returns one view of the perf.data in a directory."""
    return measure(view, "-i", directory / "perf.data", *arguments, **options)[0]


@contextlib.contextmanager
def running(command, ready=False, **options):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": ENVIRONMENT, **options}
    with subprocess.Popen(words(command), encoding="utf-8", **options) as process:
        try:
            if ready:
                assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def wait_until(condition, what="the condition", timeout=20):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up on {what() if callable(what) else what}"
        time.sleep(0.02)
    return result


def read_until(master, *texts):
    seen = bytearray()

    def has_come():
        while select.select([master], [], [], 0)[0]:
            seen.extend(os.read(master, 65536))
        return all(text in seen for text in texts)
    wait_until(has_come, lambda: seen.decode(errors="replace"))


def kernel_counts(text, label):
    """The per-CPU columns of each line with this label."""
    return [[int(count) for count in re.findall(r"\b\d+\b", line)]
            for line in re.findall(rf"^ *{label}:(.*)", text, re.M)]


def helper_threads(pid):
    return [int(tid) for tid in os.listdir(f"/proc/{pid}/task") if int(tid) != pid]


def descriptors_info(pid):
    """All of /proc/PID/fdinfo, but for descriptors that are closed while it is read."""
    text = ""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            text += path.read_text()
    return text


def bpf_ids(pid, kind):
    """Of the programs ("prog"), maps or links that a process holds."""
    return set(map(int, re.findall(rf"^{kind}_id:\s+(\d+)", descriptors_info(pid), re.M)))


def symbols(row):
    return [frame["symbol"] for frame in row["stack"]]


def through(symbol, rows):
    return [row for row in rows if symbol in symbols(row)]


def through_place(place, rows):
    """The place is a function, or LIBC. From glibc 2.41, a system call's first frame is nameless,
    and a chain of frame pointers has no other."""
    if place != LIBC:
        return through(place, rows)
    return [row for row in rows if any(LIBC in (frame["object"] or "") for frame in row["stack"])]


def asleep(view):
    """A thread that is preempted in a function has a second row there."""
    return [row for row in view["rows"] if row["state"] == "sleeping"]


def total(rows, field="total_ns"):
    return sum(row[field] for row in rows)


def one_message(result, status, *phrases):
    assert (result.returncode, result.stdout) == (status, "")
    (message,) = result.stderr.splitlines()
    assert message.startswith("pxtop: ") and all(phrase in message for phrase in phrases)


def with_mount(arguments):
    return ["unshare", "--mount", "sh", "-c", f'mount {arguments} && exec "$@"', "-"]
