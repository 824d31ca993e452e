"""On Debian's own programs: how much running time has a whole stack, and whether perf agrees."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import AS_NOBODY, PXTOP, measure, read_view, running, wait_until, words
from peers import Perf, newer_perf
from profiles import own_shares, perf_shares, top_ten_errors, whole_percent

SECONDS = 5


def examine(name: str, pid: int, load: list, directory: Path) -> None:
    """The load starts second, since perf does not follow the children that a process has."""
    during = ["--", *words(load)]
    live, _ = measure("cpu", "-p", pid, *during)
    perf = Perf(newer_perf(), directory)
    perf.run("record -q -o perf.data -e cpu-clock -F 499 --call-graph dwarf,32768 -p", pid,
             *during)
    ours = own_shares(read_view(directory, "cpu", "--group-by", "function"))
    errors = top_ten_errors(ours, perf_shares(perf))
    aliases = [function for path, function in errors if (path, function) not in ours]
    print(f"{name}: {whole_percent(live):.1f}% of the running time has a whole stack, and "
          f"{whole_percent(read_view(directory, 'cpu')):.1f}% in perf's file; the top ten "
          f"differ from perf report's by at most {max(errors.values()):.2f} points, and "
          f"{aliases} have another name", flush=True)


def postgres(directory: Path) -> None:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    pgbench = [*AS_NOBODY, programs / "pgbench", "-h", directory]
    subprocess.run(words([*AS_NOBODY, programs / "initdb", "-N", "data"]), check=True,
                   capture_output=True)
    with running([*AS_NOBODY, programs / "postgres", "-D", "data", "-k", directory, "-h", ""],
                 stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: not subprocess.run(words([*pgbench, "-i", "-s", 10, "postgres"]),
                                              capture_output=True).returncode)
        examine("PostgreSQL", server.pid, [*pgbench, "-n", "-c", 8, "-T", SECONDS, "postgres"],
                directory)
        server.terminate()
        server.wait()


def redis(directory: Path) -> None:
    socket = directory / "redis"
    with running(["redis-server", "--port", 0, "--unixsocket", socket, "--save", ""],
                 stdout=subprocess.DEVNULL) as server:
        wait_until(socket.exists)
        examine("Redis", server.pid, ["redis-benchmark", "-q", "-s", socket, "-n", 200_000, "-P", 4,
                                      "-r", 100_000, "-t", "set,get,lpush,zadd,hset,lrange_100"],
                directory)


def xz(directory: Path) -> None:
    with running(["xz", "-9", "-c", *[PXTOP] * 100], stdout=subprocess.DEVNULL) as compressor:
        examine("xz", compressor.pid, ["sleep", SECONDS], directory)


def main() -> None:
    if not shutil.which("redis-server") or not Path("/usr/lib/postgresql").exists():
        sys.exit("bench: install postgresql and redis-server")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        shutil.chown(directory, 65534)
        os.chdir(directory)
        for program in (postgres, redis, xz):
            program(Path(directory))
        os.chdir("/")
