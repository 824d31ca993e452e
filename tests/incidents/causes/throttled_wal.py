"""PostgreSQL's WAL on a disk that a cgroup limits."""

from servers import Postgres
from stage import Cgroup, Disk, family_of


def stage(on):
    disk = Disk(on)
    server = Postgres(on, disk.path)
    server.query("CREATE TABLE events (at timestamp)")
    slow = Cgroup(on, "io")
    slow.add(*family_of(server.process))
    slow.limit_writes(disk, 40)
    on.release.callback(slow.limit_writes, disk, 1_000_000)
    server.bench("INSERT INTO events VALUES (now())", "-c", 8)
    return (server.pid, "disk", "pg_wal",
            f"on {disk.name}, which cgroup {slow.name} limits to 40 writes a second")
