"""Records a program before and after a change, and judges what pxtop diff says.

Usage: diff_trial.py CHANGE SECONDS
"""

import json
import os
import re
import subprocess
import sys

from harness import ENVIRONMENT, OWN_NAMESPACE, PXTOP, SOURCE, words, workload
from servers import Postgres, redis
from stage import Cgroup, Stage, settle
from trial import fetch_servers


def till(*arguments, quota=None):
    def start(on):
        group = Cgroup(on, "cpu") if quota else None
        if group:
            group.limit_cpu(quota)
        return on.start(*(group.enter if group else []), *workload("till", *arguments)).pid
    return start


def postgres(on):
    server = Postgres(on)
    server.query("CREATE TABLE stock (id INT PRIMARY KEY, n INT); "
                 "INSERT INTO stock SELECT generate_series(1, 10000), 0")
    server.bench("\\set id random(1, 10000)\nUPDATE stock SET n = n + 1 WHERE id = :id",
                 "-c", 8, "-R", 1000)
    return server.pid


def client_of_redis(on):
    redis(on)
    return on.clients(6379, b"GET visits\r\n", count=4, pause=0.0005).pid


# Before, after, and a pattern for the first change; or None for no change.
CHANGES = {
    "fixed_lock": (till(4, 100, 1000, 1000), till(4, 100, 0, 1000),
                   r"^till spends .* less waiting for stock_lock .*Before: .*held .*by clerk"),
    "slower_function": (till(1, 200, 0, 0), till(1, 400, 0, 0),
                        r"^till spends .* more running in checksum "),
    "new_quota": (till(1, 200, 0, 200), till(1, 200, 0, 200, quota=20),
                  r"^till spends .* more waiting for a CPU .*After: .*(quota|cpu\.max)"),
    "same_lock": (till(4, 100, 1000, 1000),) * 2 + (None,),
    "same_crowd": (till(6, 300, 0, 200),) * 2 + (None,),
    "same_postgres": (postgres, postgres, None),
    "same_client": (client_of_redis, client_of_redis, None),
}


def record(start, seconds, path):
    with Stage() as stage:
        pid = start(stage)
        settle()
        stage.run(PXTOP, "record", "-q", "-p", pid, "--duration", seconds, "-o", path,
                  env=ENVIRONMENT)


def try_change(name, seconds):
    """Returns the comparison, with `is_right` added."""
    fetch_servers()
    command = [*OWN_NAMESPACE, "--net", sys.executable, "-B", __file__, name, seconds]
    return json.loads(subprocess.check_output(
        words(command), timeout=120, env={**ENVIRONMENT, "PYTHONPATH": str(SOURCE / "tests")}))


def main(name, seconds):
    before, after, pattern = CHANGES[name]
    subprocess.run(["mount", "-t", "tmpfs", "none", "/mnt"], check=True)
    record(before, seconds, "/mnt/before.data")
    # The length of a run must not matter.
    record(after, float(seconds) + 1, "/mnt/after.data")
    comparison = json.loads(subprocess.check_output(
        [PXTOP, "diff", "/mnt/before.data", "/mnt/after.data", "--format", "json"],
        env=ENVIRONMENT))
    changes = comparison["changes"]
    comparison["is_right"] = (bool(changes and re.search(pattern, changes[0]["text"])) if pattern
                              else not changes)
    print(json.dumps(comparison))
    sys.stdout.flush()
    os._exit(0)  # its children have been reaped, and Popen would complain


if __name__ == "__main__":
    main(*sys.argv[1:])
