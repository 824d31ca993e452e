"""BPF run time per event: pxtop's collectors beside perf's, in interleaved rounds.

Run as root, on a quiet machine: make bench-hooks [PERF=a perf with BPF modes]
"""

import contextlib
import ctypes
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import PXTOP, wait_until, words, workload  # noqa: E402

ROUNDS = 7
MILLISECONDS = 2000


@dataclass
class Case:
    view: str
    event: str
    load: list[str]
    perf_arguments: str
    # The programs that run once for each event, in pxtop and in perf.
    counters: tuple[str, str]


CASES = [
    Case("offcpu", "switch", workload("switcher", MILLISECONDS),
         "record --off-cpu -e dummy -o {scratch}/perf.data --", ("on_switch", "on_switch")),
    Case("lock", "contention", workload("seekers", MILLISECONDS),
         "lock contention -ab --", ("lock_wait_end", "contention_end")),
    Case("kwork", "softirq", workload("flood", MILLISECONDS),
         "kwork report -b", ("softirq_exit", "report_softirq_exit")),
]


@contextlib.contextmanager
def bpf_statistics() -> Iterator[None]:
    fd = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    if fd < 0:
        sys.exit("hook_cost: enabling BPF statistics needs root")
    yield
    os.close(fd)


def programs() -> dict[int, dict]:
    listing = subprocess.run(["bpftool", "-j", "prog"], capture_output=True, check=True).stdout
    return {program["id"]: program for program in json.loads(listing)}


def cost_ns(tool: list[str], case: Case, counter: str, scratch: Path) -> float:
    """The tool's command waits at a gate, so that loading and reporting are not measured."""
    others = set(programs())
    gate = f"echo ready; read go; {' '.join(words(case.load))} >/dev/null; echo done; read go"
    takes_command = tool[-1] == "--"
    with contextlib.ExitStack() as stack, open(scratch / "log", "w") as log:
        if not takes_command:
            tracer = stack.enter_context(subprocess.Popen(tool, stdout=log, stderr=log))
            stack.callback(tracer.send_signal, 2)
            wait_until(lambda: any(each.get("run_cnt") for id, each in programs().items()
                                   if id not in others))
        shell = stack.enter_context(subprocess.Popen(
            [*(tool if takes_command else []), "sh", "-c", gate], text=True, bufsize=1,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log))
        assert shell.stdin and shell.stdout and shell.stdout.readline() == "ready\n"
        before = programs()
        shell.stdin.write("\n")
        shell.stdout.readline()
        after = programs()
        shell.communicate("\n")

    def change(id: int, field: str) -> int:
        return after[id].get(field, 0) - before[id].get(field, 0)

    own = set(after) & set(before) - others
    events = sum(change(id, "run_cnt") for id in own if re.match(counter, after[id]["name"]))
    return sum(change(id, "run_time_ns") for id in own) / events


def describe(costs: list[float]) -> str:
    return f"{statistics.median(costs):.0f} ns ({min(costs):.0f}-{max(costs):.0f})"


def main() -> None:
    perf = os.environ.get("PERF")
    # perf mounts tracefs, so it gets a mount namespace of its own.
    private = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"']
    with bpf_statistics(), tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        for case in CASES:
            ours, theirs = [], []
            for _ in range(ROUNDS):
                ours.append(cost_ns([PXTOP, case.view, "-o", "/dev/null", "--"], case,
                                    case.counters[0], scratch))
                if perf:
                    arguments = case.perf_arguments.format(scratch=scratch).split()
                    theirs.append(cost_ns([*private, "-", perf, *arguments], case,
                                          case.counters[1], scratch))
            line = f"{case.view}, per {case.event}: pxtop {describe(ours)}"
            if theirs:
                ratio = statistics.median(ours) / statistics.median(theirs)
                line += f", perf {describe(theirs)}, ratio {ratio:.2f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
