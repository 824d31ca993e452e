"""Forks outside the target seldom wake pxtop, and cost the target no names."""

import re
import time
from pathlib import Path

from harness import PXTOP, json_lines, needs_root, running, through, workload

pytestmark = needs_root

FORKS, NAPPERS = 3000, 5
# Twice what the limit allows, since ticks and the resolver wake the loop too.
MOST_WAKEUPS_A_SECOND, BURST = 200, 40


def wakeups(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])


def test_a_storm_of_forks_beside_the_target(tmp_path):
    napper = " ".join(map(str, workload("sleeper", 1, 2000)))
    script = f"read go; for i in $(seq {NAPPERS}); do {napper}; done; read stop"
    output = tmp_path / "output"
    with running(["sh", "-c", script]) as target, \
            running(workload("many", "forks", FORKS, 60000), ready=True) as storm, \
            running([PXTOP, "offcpu", "--exact", "--format", "json", "-o", output, "-p", target.pid,
                     "--", "sh", "-c", "echo ready; read stop"], ready=True) as pxtop:
        start, before = time.monotonic(), wakeups(pxtop.pid)
        with running(workload("many", "forks", FORKS, 500), ready=True) as counted:
            counted.communicate("\n")
        count = wakeups(pxtop.pid) - before
        assert count < BURST + MOST_WAKEUPS_A_SECOND * (time.monotonic() - start)

        print(file=storm.stdin, flush=True)
        print(file=target.stdin, flush=True)
        for _ in range(NAPPERS):
            target.stdout.readline()
        pxtop.communicate("\n")
    (snapshot,) = json_lines(output.read_text())
    naps = through("main", through("take_nap", snapshot["views"]["offcpu"]["rows"]))
    assert sum(row["count"] for row in naps if row["state"] == "sleeping") == NAPPERS
