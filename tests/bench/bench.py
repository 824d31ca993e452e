"""Usage, as root on a quiet machine: make bench [BENCH='events keys'] [PERF=a perf 6.12]
                                      [ROUNDS=7] [BASELINE=another pxtop]

doc/performance.md says what each part measures.
"""

import importlib
import os
import shutil
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path[1:1] = [str(TESTS), str(TESTS / "incidents")]
os.environ["PATH"] += ":/usr/sbin"
PARTS = ["overhead", "bursts", "quiet", "events", "start", "scale", "keys", "files", "c2c",
         "accuracy", "samples", "programs", "runtimes", "store"]

if __name__ == "__main__":
    if os.geteuid():
        sys.exit("bench: it needs root")
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"bench: the parts are {', '.join(PARTS)}")
    baseline = os.environ.get("BASELINE")
    if baseline and not (os.path.isabs(baseline) and shutil.which(baseline)):
        sys.exit(f"bench: BASELINE must be the absolute path of a program, and is {baseline}")
    parts = sys.argv[1:] or PARTS
    if "events" in parts and not shutil.which("offcputime"):
        sys.exit("bench: install libbpf-tools")
    if "files" in parts and not shutil.which("time"):
        sys.exit("bench: install time")
    for part in parts:
        if os.getpid() != 1:
            print(f"== {part}", flush=True)
        importlib.import_module(part).main()
