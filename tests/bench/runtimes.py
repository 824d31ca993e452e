"""A real application in each runtime under load: its stacks, and what watching it costs."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parent.parent / "incidents"))

import applications  # noqa: E402
import frame_checks  # noqa: E402
from harness import OWN_NAMESPACE, measure, running, symbols, total  # noqa: E402
from languages import conda_program  # noqa: E402
from meter import ROUNDS, Meter, Screen, spread  # noqa: E402
from stage import Stage  # noqa: E402

WARM_UP_SECONDS = {"go": 2, "python": 2, "java": 25, "javascript": 5}
SETTLING_SECONDS = 6  # in which pxtop reads its files, and uses up its first burst of samples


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


def requests_per_second(on: Stage, load: list[str]) -> float:
    report = on.run(*load, 2)
    assert "Non-2xx" not in report, report
    return float(re.findall(r"Requests/sec: +([\d.]+)", report)[0])


def watched(on: Stage, tool: str, pid: int, load: list[str]) -> tuple[float, float]:
    """The rate under a tool, and the percentage of a CPU that the tool and its hooks take."""
    def observe(meter: Meter, settling_seconds: int) -> tuple[float, float]:
        with running([*load, settling_seconds + 2], stdout=subprocess.DEVNULL):
            time.sleep(settling_seconds)
            cost = 100 * sum(meter.cost(1).values())
        return requests_per_second(on, load), cost

    if tool == "pxtop":
        with Screen("-p", pid) as screen, screen.drained():
            return observe(screen.meter, SETTLING_SECONDS)
    with running([conda_program("py-spy", "0.4", "py-spy"), "record", "--nonblocking", "-p", pid,
                  "--subprocesses", "-o", "/dev/null"], stdout=subprocess.DEVNULL) as spy:
        return observe(Meter(spy.pid), 1)


def compare(on: Stage, tools: list[str], pid: int, load: list[str]) -> None:
    losses: dict[str, list[float]] = {tool: [] for tool in tools}
    costs: dict[str, list[float]] = {tool: [] for tool in tools}
    alone = [requests_per_second(on, load)]
    for _ in range(ROUNDS):
        for tool in tools:
            rate, cost = watched(on, tool, pid, load)
            alone.append(requests_per_second(on, load))
            losses[tool].append(100 * (1 - 2 * rate / sum(alone[-2:])))
            costs[tool].append(cost)
    for tool in tools:
        print(f"  {tool}: {spread(losses[tool], 1)}% fewer than {statistics.median(alone):.0f} "
              f"requests a second; it takes {spread(costs[tool], 1)}% of a CPU", flush=True)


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
