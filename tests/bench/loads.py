"""Loads that each fill the machine. A function starts one on a stage, and returns its odometer."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

import applications
import servers
from harness import OWN_NAMESPACE
from peers import newer_perf
from stage import Stage
from trial import fetch_servers

FOR_EVER = 2 * 10**9
Odometer = Callable[[], int]


def enter_own_network(part: str, needs_applications: bool = True) -> bool:
    """Runs a part again with its own pids and loopback device. True only in there."""
    if os.getpid() != 1:
        fetch_servers()
        if needs_applications:
            applications.fetch()
        subprocess.run([*OWN_NAMESPACE, "--net", sys.executable, "-B", sys.argv[0], part],
                       check=True)
    return os.getpid() == 1


def loopback_bytes() -> int:
    """The network namespace is ours, and a load's requests are all alike."""
    return int(Path("/proc/self/net/dev").read_text().split("lo:")[1].split()[0])


def pgbench(on: Stage) -> Odometer:
    in_memory = Path(on.undo.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
    in_memory.chmod(0o777)
    database = servers.Postgres(on, in_memory)
    on.run(*database.client("pgbench", "-i", "-s", 10, "postgres"))
    on.start(*database.client("pgbench", "-n", "-c", 8, "-j", 2, "-T", 86400, "postgres"))
    return loopback_bytes


def redis(on: Stage) -> Odometer:
    servers.redis(on)
    on.start("redis-benchmark", "-q", "-l", "-n", FOR_EVER, "-t", "get")
    return loopback_bytes


def nginx(on: Stage) -> Odometer:
    servers.nginx(on, "access_log off; return 200 ok;")
    on.start("env", f"LD_LIBRARY_PATH={next(applications.UNPACKED.glob('usr/lib/*-linux-gnu'))}",
             applications.UNPACKED / "usr/bin/wrk", "-t", 1, "-c", 32, "-d", "24h",
             "http://127.0.0.1:8000/")
    return loopback_bytes


def pipe(on: Stage) -> Odometer:
    """One pair of threads on each CPU."""
    pairs = [on.start("taskset", "-c", cpu, newer_perf(), "bench", "sched", "pipe", "-T", "-l",
                      FOR_EVER) for cpu in os.sched_getaffinity(0)]

    def writes() -> int:
        return sum(int(re.findall(r"syscw: (\d+)", Path(f"/proc/{pair.pid}/io").read_text())[0])
                   for pair in pairs)
    return writes


LOADS: dict[str, Callable[[Stage], Odometer]] = {
    "pgbench": pgbench, "redis": redis, "nginx": nginx, "pipe": pipe}
