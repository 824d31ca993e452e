"""A real application in each runtime under load: its stacks, and what watching it costs."""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Iterator

import applications
import frame_checks
from harness import OWN_NAMESPACE, measure, running, symbols, total
from languages import conda_program
from meter import ROUNDS, Meter, Screen, confidence
from stage import Stage

WARM_UP_SECONDS = {"go": 2, "python": 2, "java": 25, "javascript": 5}
WINDOW_SECONDS = 2  # a whole number of pxtop's refreshes
FIRST_ANSWER_SECONDS = 5
SETTLING_SECONDS = {"pxtop": 8, "py-spy": 0}  # in which the first samples leave the screen
TEARDOWN_SECONDS = 0.3


def check_stacks(language: str, pid: int, load: list[str]) -> None:
    with running([*load, 20], stdout=subprocess.DEVNULL):
        views = {view: measure(view, "-p", pid, "--duration", 5, "--group-by", "stack",
                               "--idle=show")[0]["rows"] for view in ("cpu", "offcpu")}
    whole = {view: 100 * total(row for row in rows if row["stack"] and not row["stack_truncated"])
             / total(rows) for view, rows in views.items()}
    frames = {(frame["symbol"], frame["file"], frame["line"]): frame for rows in views.values()
              for row in rows for frame in row["stack"] or []
              if frame["language"] == language and "file" in frame}
    verdicts = {key: getattr(frame_checks, language)(frame) for key, frame in frames.items()}
    print(f"{language}: {whole['cpu']:.1f}% of the running time has a whole stack, and "
          f"{whole['offcpu']:.1f}% of the waiting; of {len(frames)} frames, "
          f"{sum(verdict is not None for verdict in verdicts.values())} were checked, and these "
          f"are wrong: {[key for key, verdict in verdicts.items() if verdict is False]}",
          flush=True)
    for view, rows in views.items():
        ends: Counter[str] = Counter()
        for row in rows:
            if not row["stack"] or row["stack_truncated"]:
                ends[str(symbols(row)[-2:] if row["stack"] else None)] += row["total_ns"]
        for end, total_ns in ends.most_common(4):
            print(f"  {100 * total_ns / total(rows):.1f}% of {view} ends at {end}", flush=True)


def throughput(seconds: float) -> float:
    """Bytes a second over loopback. The network namespace is ours, and all requests are alike."""
    def count() -> int:
        return int(Path("/proc/self/net/dev").read_text().split("lo:")[1].split()[0])

    before, start = count(), time.monotonic()
    time.sleep(seconds)
    return (count() - before) / (time.monotonic() - start)


@contextlib.contextmanager
def watching(tool: str, pid: int) -> Iterator[Meter]:
    if tool == "pxtop":
        with Screen("-p", pid) as screen, screen.drained():
            yield screen.meter
    else:
        with running([conda_program("py-spy", "0.4", "py-spy"), "record", "--nonblocking", "-p",
                      pid, "--subprocesses", "-o", "/dev/null"], stdout=subprocess.DEVNULL) as spy:
            yield Meter(spy.pid)


def measure_round(tool: str, pid: int) -> dict[str, float]:
    """Percentages. The machine's speed drifts, so each loss is against the seconds next to it."""
    control, before = throughput(WINDOW_SECONDS), throughput(WINDOW_SECONDS)
    with watching(tool, pid) as meter:
        early = throughput(FIRST_ANSWER_SECONDS)
        time.sleep(SETTLING_SECONDS[tool])
        cost = sum(meter.cost(WINDOW_SECONDS).values())
        late = throughput(WINDOW_SECONDS)
    time.sleep(TEARDOWN_SECONDS)
    return {"fewer requests with no tool": 100 * (1 - control / before),
            f"fewer in the first {FIRST_ANSWER_SECONDS} s": 100 * (1 - early / before),
            "fewer when left running": 100 * (1 - late / throughput(WINDOW_SECONDS)),
            "of a CPU when left running": 100 * cost}


def compare(on: Stage, tools: list[str], pid: int, load: list[str]) -> None:
    report = on.run(*load, WINDOW_SECONDS)
    assert "Non-2xx" not in report, report
    print(f"  {load[-2]} serves", re.findall(r"Requests/sec: +(\d+)", report)[0], "a second")
    with running([*load, "1h"], stdout=subprocess.DEVNULL):
        time.sleep(WINDOW_SECONDS)
        rounds = [{tool: measure_round(tool, pid) for tool in tools} for _ in range(ROUNDS)]
    for tool in tools:
        for what in rounds[0][tool]:
            print(f"  {tool}: {confidence([each[tool][what] for each in rounds])}% {what}",
                  flush=True)


def main() -> None:
    if os.getpid() != 1:
        applications.fetch()
        conda_program("py-spy", "0.4", "py-spy")
        subprocess.run([*OWN_NAMESPACE, "--net", sys.executable, "-B", sys.argv[0], "runtimes"],
                       check=True)
        return
    for language in os.environ.get("LANGUAGES", " ".join(WARM_UP_SECONDS)).split():
        with Stage(applications.UNPACKED) as on:
            pid, load = applications.start(on, language)
            on.run(*load, WARM_UP_SECONDS[language])
            check_stacks(language, pid, load)
            if ROUNDS:
                compare(on, ["pxtop", "py-spy"] if language == "python" else ["pxtop"], pid, load)
            if ROUNDS and language == "java":
                load = applications.load(applications.REPORT_PATH)
                on.run(*load, WARM_UP_SECONDS[language])
                compare(on, ["pxtop"], pid, load)
