"""What pxtop watch writes, takes and says over MINUTES (10), and how soon a long store opens.

LOADS picks from postgres, churn, quiet and open, which stretches the store of postgres. With
KEEP=DIR the stores are left there, for a later open.
"""

import functools
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pieces
import servers
from harness import BUILD, ENVIRONMENT, PXTOP, SECOND, workload
from loads import enter_own_network
from meter import MB, ROUNDS, Meter, Screen, spread
from stage import Stage

MINUTES = float(os.environ.get("MINUTES", 10))
DAY_NS = 86400 * SECOND
# Detail that is this recent is there only for now.
RECENT_NS = 180 * SECOND


def postgres(on: Stage) -> None:
    """pgbench fills the machine. Its commits are synced, and each minute has a checkpoint."""
    database = servers.Postgres(on)
    on.run(*database.client("pgbench", "-i", "-s", 10, "postgres"))
    database.query("ALTER SYSTEM SET checkpoint_timeout = '1min'")
    database.query("SELECT pg_reload_conf()")
    on.start(*database.client("pgbench", "-n", "-c", 8, "-j", 2, "-T", 86400, "postgres"))


def churn(on: Stage) -> None:
    """For memory: a PostgreSQL with new sessions, other programs that come and go, and stalls."""
    database = servers.Postgres(on)
    on.run(*database.client("pgbench", "-i", "-s", 1, "postgres"))
    on.start(*database.client("pgbench", "-n", "-c", 4, "-R", 100, "-T", 86400, "postgres"))
    on.start(*database.client("pgbench", "-n", "-C", "-S", "-R", 3, "-T", 86400, "postgres"))
    on.start("sh", "-c", "while sleep 1; do ls -l /usr | sort | gzip; done")
    on.start(*workload("janitor", 20000, 300, "sleep", 5000))


def quiet(on: Stage) -> None:
    """An idle PostgreSQL and Redis, and 200 sleeping threads."""
    servers.Postgres(on)
    servers.redis(on)
    on.start(*workload("crowd", 200))


def megabytes_a_day(store: Path) -> tuple[float, float]:
    """Of the disk, for summaries and for detail, without the first 30 s and the recent time."""
    extents = {piece: pieces.extent(piece) for piece in pieces.listed(store)}
    end = max(last for _, last in extents.values())
    detail = pieces.listed(store, "detail")
    kept = [piece for piece in detail if 30 * SECOND < extents[piece][0] < end - RECENT_NS]

    def size(some: list[Path]) -> float:
        return sum(piece.stat().st_blocks * 512 for piece in some) / MB * DAY_NS
    return (size([piece for piece in extents if piece not in detail]) / end,
            size(kept) / max(end - RECENT_NS - 30 * SECOND, 1))


def anonymous_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) * 1024 / MB


def watch(on: Stage, store: Path) -> None:
    with tempfile.TemporaryFile("w+") as output:
        watcher = on.start(PXTOP, "watch", "--dir", store, stdout=output, env=ENVIRONMENT)
        meter, heap = Meter(watcher.pid), []
        for _ in range(12):
            time.sleep(MINUTES * 5)
            heap.append(anonymous_megabytes(watcher.pid))
        cost = 100 * sum(meter.cost(30).values()) / len(os.sched_getaffinity(0))
        print(f"  {cost:.2f}% of the machine; a peak of {meter.megabytes():.0f} MB; heap in each "
              f"twelfth of the time: {' '.join(f'{each:.1f}' for each in heap)}")
        watcher.kill()
        output.seek(0)
        lines = output.readlines()
    print(f"  {sum(line.startswith('At ') for line in lines)} stalls in {len(lines)} lines")
    print(*(f"    {line}" for line in lines[:12]), sep="", end="")
    print("  MB a day: {:.1f} of summaries, {:.1f} of detail".format(*megabytes_a_day(store)),
          flush=True)


def time_opening(store: Path) -> str:
    seconds, megabytes = [], []
    for _ in range(ROUNDS):
        start = time.monotonic()
        with Screen("-i", store) as screen:
            if not re.search(rb"rows? by", screen.seen):
                screen.await_text(rb"rows? by")
            seconds.append(time.monotonic() - start)
            megabytes.append(screen.meter.megabytes())
    return f"{spread(seconds, 2)} s, {max(megabytes):.0f} MB"


def is_there(day: int, days: int, piece: Path) -> bool:
    """At its worst: eviction has just begun on the first day, and the last has yet to sum 2 h."""
    start, end = pieces.extent(piece)
    if day == 0:
        return start >= 600 * SECOND
    return day < days or end <= DAY_NS / 13


def open_long_stores(source: Path) -> None:
    """The days are copies of one."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as place:
        day, store = Path(place, "day"), Path(place, "store")
        with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
            subprocess.run([BUILD / "tests/bench/stretch", source, in_memory], check=True)
            shutil.copytree(in_memory, day)
        summaries = [piece for piece in pieces.listed(day) if "-detail-" not in piece.name]
        print(f"  a whole day of summaries: "
              f"{sum(piece.stat().st_blocks * 512 for piece in summaries) / MB:.1f} MB")
        for days in (7, 70):
            store.mkdir()
            for index in range(days + 1):
                for piece in filter(functools.partial(is_there, index, days), summaries):
                    pieces.copy_later(piece, store, index * DAY_NS, (index - days - 1) * DAY_NS)
            print(f"  {days} days open in {time_opening(store)}", flush=True)
            shutil.rmtree(store)


def main() -> None:
    if not enter_own_network("store", needs_applications=False):
        return
    chosen = os.environ.get("LOADS", "postgres churn quiet open").split()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as temporary:
        place = Path(os.environ.get("KEEP", temporary))
        for load in (postgres, churn, quiet):
            if load.__name__ in chosen:
                print(load.__name__, flush=True)
                with Stage() as stage:
                    load(stage)
                    watch(stage, place / load.__name__)
        if "open" in chosen:
            open_long_stores(place / "postgres")
