"""cgroup v1 under an older verifier, and with the perf_event controller, which a host has in v2."""

import os

import pytest

from guest import machine_of, run_in_guest
from harness import BUILD, json_lines

SCRIPT = """
for option in perf_event cpu,cpuacct none,name=plain; do
    top=/tmp/${option%,*}
    mkdir $top
    mount -t cgroup -o $option none $top
    mkdir -p $top/inside/below $top/outside
done
sh -c 'echo $$ >/tmp/cpu/outside/tasks; exec sleep 100' &
for case in cpu:bpf none:bpf perf_event:perf; do
    top=/tmp/${case%:*}
    pxtop lock,offcpu --source ${case#*:} --format json -o $case --cgroup $top/inside \\
        -- sh -c "echo 0 >$top/inside/below/tasks; exec sleeper 3 100000" >$case.truth
done
"""


@pytest.mark.parametrize("kernel", os.environ.get("PXTOP_KERNELS", "linux-image-amd64").split())
def test_each_kind_of_hierarchy_is_followed(kernel, tmp_path):
    machine = machine_of(BUILD, kernel)
    programs = [machine.build / "pxtop", machine.build / "tests" / "workloads" / "sleeper"]
    guest = run_in_guest(machine, tmp_path, programs, SCRIPT)
    for case in ("cpu:bpf", "none:bpf", "perf_event:perf"):
        (snapshot,), (truth,) = (json_lines((guest / name).read_text())
                                 for name in (case, f"{case}.truth"))
        rows = snapshot["views"]["offcpu"]["rows"]
        assert {row["pid"] for row in rows} == {truth["pid"]}
        assert sum(row["total_ns"] for row in rows) > 0.9 * truth["off_ns"]
        assert "unavailable" not in snapshot["views"]["lock"]
