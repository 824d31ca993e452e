"""PostgreSQL's sessions behind one that is idle in transaction."""

import subprocess

from servers import Postgres


def stage(on):
    server = Postgres(on)
    server.query("CREATE TABLE stock AS SELECT 1 AS n")
    on.start(*server.client("psql"))
    session = on.start(*server.client("psql", "-XAtq"), stdout=subprocess.PIPE)
    print("BEGIN; UPDATE stock SET n = 2 RETURNING pg_backend_pid();", file=session.stdin,
          flush=True)
    blocker = int(session.stdout.readline())
    server.bench("UPDATE stock SET n = n + 1", "-c", 8)
    return (server.pid, "lock", "^8 threads of postgres .* for a row lock",
            rf"\(pid {blocker}\), which is idle in transaction")
