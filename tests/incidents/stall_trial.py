"""Stages a stall that comes once in each period, and judges what pxtop says of the first.

Usage: stall_trial.py SCRIPT PERIOD

pxtop keeps to its budget from the start. It is asked live, and from the store of a pxtop watch that
was killed 5 seconds after the stall. A script in stalls/ has stage(), which returns the pid to
watch, the kind of the finding, and a pattern for its text. It logs the time of each stall.
"""

import json
import os
import re
import runpy
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

from harness import ENVIRONMENT, OWN_NAMESPACE, PXTOP, SOURCE, wait_until, whole_snapshots, words
from stage import Stage
from trial import HERE, fetch_servers

STALLS = sorted((HERE / "stalls").glob("*.py"))
LOSS_SECONDS = 5
TOLERANCE_SECONDS = 0.05


def planted(log):
    return [int(wall_ns) / 1e9 for wall_ns in re.findall(r'"wall_ns": (\d+)', log.read_text())]


def is_right(snapshot, kind, pattern, times):
    """There is one finding for all the stalls. It has the time of the first, and no false one."""
    stalls = [finding for finding in snapshot["findings"] if finding["stall"]]
    if len(stalls) != 1 or stalls[0]["kind"] != kind or not re.search(pattern, stalls[0]["text"]):
        return False
    told = [datetime.fromisoformat(each["time"]).timestamp() for each in stalls[0]["times"]]
    return len(told) <= len(times) and all(abs(own - true) < TOLERANCE_SECONDS
                                           for own, true in zip(told, times))


def observe(stage, pid, log):
    options = {"stdout": subprocess.PIPE, "env": ENVIRONMENT}
    watcher = stage.start(PXTOP, "watch", "--dir", "store", "-p", pid, **options)
    live = stage.start(PXTOP, "threads", "--format", "json", "--overhead", 1, "--duration", 600,
                       "-p", pid, **options)
    (first, *_) = wait_until(lambda: planted(log), "a stall", timeout=60)
    time.sleep(max(first + 0.3 + LOSS_SECONDS - time.time(), 0))
    watcher.kill()
    live.terminate()
    stored = stage.run(PXTOP, "threads", "--format", "json", "-i", "store", env=ENVIRONMENT)
    return {"live": next(whole_snapshots(live.communicate()[0])),
            "stored": {**json.loads(stored), "printed": watcher.communicate()[0]}}


def try_stall(script, period):
    """Returns each way's snapshot, with `is_right` added."""
    fetch_servers()
    command = [*OWN_NAMESPACE, "--net", sys.executable, "-B", __file__, script, period]
    return json.loads(subprocess.check_output(
        words(command), timeout=120, env={**ENVIRONMENT, "PYTHONPATH": str(SOURCE / "tests")}))


def main(script, period):
    with Stage() as stage, open(stage.directory / "stalls.log", "a") as log:
        pid, kind, pattern = runpy.run_path(script)["stage"](stage, float(period), log)
        snapshots = observe(stage, pid, Path(log.name))
        for snapshot in snapshots.values():
            snapshot["is_right"] = is_right(snapshot, kind, pattern, planted(Path(log.name)))
    print(json.dumps(snapshots))
    sys.stdout.flush()
    os._exit(0)  # its children have been reaped, and Popen would complain


if __name__ == "__main__":
    main(*sys.argv[1:])
