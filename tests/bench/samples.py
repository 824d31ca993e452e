"""The cost of a timer's sample, and its room in a file, under pxtop and under its peers."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from harness import BUILD, ENVIRONMENT, PXTOP, SOURCE, running, words, workload
from meter import ROUNDS, Meter, ratio, spread
from peers import newer_perf

# The warm-up lets a tool load its symbols. pxtop keeps one rate for about as long as both.
WARM_UP_SECONDS, SECONDS, SETTLE_SECONDS = 1, 4, 1.2
HZ = 1618


def profile() -> list:
    """Debian 12's libbpf-tools has no `profile`, so this is Debian 13's, with its libraries."""
    root = BUILD / "packages" / "profile"
    if not root.exists():
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run([SOURCE / "tests" / "with-suite", "trixie", "apt-get", "-qq", "download",
                            *"libbpf-tools libbpf1 libc6 libelf1t64 libzstd1 zlib1g".split()],
                           cwd=scratch, check=True)
            root.mkdir(parents=True)
            for package in Path(scratch).iterdir():
                subprocess.run(["dpkg", "-x", package, root], check=True)
    loader = next(root.glob("usr/lib/*/ld-linux*"))
    return [loader, "--library-path", loader.parent, root / "usr" / "sbin" / "profile-libbpf"]


def pxtop_samples(directory: Path) -> int:
    if (directory / "perf.data").exists():
        subprocess.run([PXTOP, "cpu", "-i", "perf.data", "--format", "json", "-o", "out"],
                       cwd=directory, check=True)
    return json.loads((directory / "out").read_text())["views"]["cpu"]["summary"]["count"]


def profile_samples(directory: Path) -> int:
    return sum(map(int, re.findall(r" (\d+)$", (directory / "out").read_text(), re.M)))


def gaps_ns(gauge: subprocess.Popen, seconds: int) -> int:
    assert gauge.stdin and gauge.stdout
    print(seconds * 1000, file=gauge.stdin, flush=True)
    return int(gauge.stdout.readline())


def report_ns(directory: Path) -> int:
    """perf leaves the unwinding for later."""
    start = time.monotonic_ns()
    subprocess.run([newer_perf(), "report", "--stdio", "--no-inline"], cwd=directory, check=True,
                   capture_output=True, env={**ENVIRONMENT, "HOME": str(directory)})
    return time.monotonic_ns() - start


def measure(name: str, tool: list, gauge: subprocess.Popen) -> dict[str, float]:
    """For each sample."""
    with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/out", "w") as out:
        directory = Path(scratch)
        alone_ns = gaps_ns(gauge, 2) * SECONDS / 2
        with subprocess.Popen(words(["taskset", "-c", 1, *tool, "-p", gauge.pid]), cwd=directory,
                              stdout=out, stderr=subprocess.DEVNULL,
                              env={**ENVIRONMENT, "HOME": scratch}) as process:
            time.sleep(SETTLE_SECONDS)
            gaps_ns(gauge, WARM_UP_SECONDS)
            time.sleep(SETTLE_SECONDS)
            before_ns = Meter(process.pid).cpu_ns()
            taken_ns = gaps_ns(gauge, SECONDS) - alone_ns
            time.sleep(SETTLE_SECONDS)
            own_ns = Meter(process.pid).cpu_ns() - before_ns
            process.send_signal(signal.SIGINT)
        samples = profile_samples(directory) if name == "profile" else pxtop_samples(directory)
        whole_run = (WARM_UP_SECONDS + SECONDS) / SECONDS
        amounts = {"ns": (taken_ns + own_ns) * whole_run, "ns of the target": taken_ns * whole_run,
                   "ns of its own threads": own_ns * whole_run}
        if "record" in name:
            amounts["bytes"] = (directory / "perf.data").stat().st_size
        if name == "perf record":
            amounts["ns in perf report"] = report_ns(directory)
        return {unit: amount / samples for unit, amount in amounts.items()}


def compare(scene: str, load: list, tools: dict[str, list]) -> None:
    costs: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with running(load, ready=True) as gauge:
        for _ in range(ROUNDS):
            for name, tool in tools.items():
                for unit, amount in measure(name, tool, gauge).items():
                    costs[name][unit].append(amount)
    for name, by_unit in costs.items():
        print(f"{scene}: {name}")
        ours = costs["pxtop record" if "record" in name else "pxtop"]
        for unit, amounts in by_unit.items():
            is_compared = unit in ours and by_unit is not ours and min(amounts) > 0
            print(f"  {spread(amounts)} {unit}"
                  + (f"; pxtop's ratio {ratio(ours[unit], amounts)}" if is_compared else ""))


def main() -> None:
    tools = {
        "pxtop record": [PXTOP, "record", "cpu"],
        "pxtop": [PXTOP, "cpu", "--format", "json", "--duration", 3600],
        "perf record": [newer_perf(), *f"record -e cpu-clock -F {HZ} --call-graph dwarf".split()],
        "profile": [*profile(), "-f", "-F", HZ],
    }
    trial = [*tools["profile"], "-p", os.getpid(), 1]
    if subprocess.run(words(trial), capture_output=True).returncode:
        print("profile does not run on this kernel")
        del tools["profile"]
    compare("One hot loop", workload("gauge"), tools)
    compare("A new stack each time", workload("gauge", "varied"), tools)
