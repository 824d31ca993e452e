"""Stages one incident or healthy service, and judges what pxtop says, live and from a recording.

Usage: trial.py SCRIPT SECONDS [LOAD]

A script in causes/, runtimes/ or healthy/ has stage(), which returns the pid to watch. One of an
incident also returns the kind of the first finding, and patterns that its text must match.
"""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

from harness import ENVIRONMENT, OWN_NAMESPACE, PXTOP, SOURCE, words
from stage import SERVERS, Stage, settle

HERE = Path(__file__).resolve().parent
INCIDENTS = sorted([*(HERE / "causes").glob("*.py"), *(HERE / "runtimes").glob("*.py")])
SERVICES = sorted((HERE / "healthy").glob("*.py"))
# In requests a second.
LOADS = {"light": 20, "moderate": 400}


def observe(pid, seconds):
    target = ["-p", pid, "--duration", seconds, "--overhead", os.environ.get("OVERHEAD", "off")]
    recorder = subprocess.Popen(words([PXTOP, "record", "-q", *target]), env=ENVIRONMENT)
    report = [PXTOP, "threads", "--format", "json"]
    live = subprocess.check_output(words([*report, *target]), env=ENVIRONMENT)
    assert recorder.wait() == 0
    recorded = subprocess.check_output([*report, "-i", "perf.data"], env=ENVIRONMENT)
    return {"live": json.loads(live), "recorded": json.loads(recorded)}


def is_right(snapshot, kind, patterns):
    findings = snapshot["findings"]
    if kind is None:
        return not findings
    return (bool(findings) and findings[0]["kind"] == kind and bool(findings[0]["advice"])
            and all(re.search(pattern, findings[0]["text"]) for pattern in patterns))


def fetch_servers():
    if not SERVERS.exists():
        subprocess.run([HERE / "fetch-servers", SERVERS], check=True)


def try_once(script, seconds, load=""):
    """Returns each way's snapshot, with `is_right` added."""
    fetch_servers()
    command = [*OWN_NAMESPACE, "--net", sys.executable, "-B", __file__, script, seconds, load]
    return json.loads(subprocess.check_output(
        words(command), timeout=120, env={**ENVIRONMENT, "PYTHONPATH": str(SOURCE / "tests")}))


def said(snapshot):
    return "\n".join([snapshot["verdict"], *(f"- [{finding['kind']}] {finding['text']}"
                                             for finding in snapshot["findings"])])


def main(script, seconds, load):
    stage_it = runpy.run_path(script)["stage"]
    with Stage() as stage:
        pid, kind, *patterns = (stage_it(stage, LOADS[load]), None) if load else stage_it(stage)
        settle()
        snapshots = observe(pid, seconds)
        # A service whose load has died would pass for healthy.
        assert not [each.args for each in stage.processes if each.poll() is not None]
    for snapshot in snapshots.values():
        snapshot["is_right"] = is_right(snapshot, kind, patterns)
    print(json.dumps(snapshots))
    sys.stdout.flush()
    os._exit(0)  # its children have been reaped, and Popen would complain


if __name__ == "__main__":
    main(*sys.argv[1:])
