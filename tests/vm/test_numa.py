"""Stacks stay whole on a machine with two nodes, where NUMA balancing unmaps their pages."""

import os
import re

import pytest

import guest
from harness import BUILD, json_lines, through, total

TWO_NODES = (" -object memory-backend-ram,id=a,size=768M -numa node,memdev=a,cpus=0-1"
             " -object memory-backend-ram,id=b,size=768M -numa node,memdev=b,cpus=2-5")
SCRIPT = """
echo 1 >/proc/sys/kernel/numa_balancing
pxtop offcpu --format json -o naps -- settler 200
cp /proc/vmstat .
"""


@pytest.mark.parametrize("package", os.environ.get("PXTOP_KERNELS", "linux-image-amd64").split())
def test_frames_on_pages_that_balancing_has_unmapped(package, tmp_path, monkeypatch):
    if package.endswith("arm64") or "-rt-" in package:
        pytest.skip("such pages are read only on x86-64, and RT kernels do no balancing")
    monkeypatch.setitem(guest.EMULATORS, "x86_64", guest.EMULATORS["x86_64"] + TWO_NODES)
    results = guest.run_in_guest(guest.machine_of(BUILD, package), tmp_path,
                                 [BUILD / "pxtop", BUILD / "tests" / "workloads" / "settler"],
                                 SCRIPT)
    assert int(re.search(r"numa_pte_updates (\d+)", (results / "vmstat").read_text())[1])
    (snapshot,) = json_lines((results / "naps").read_text())
    naps = [row for row in through("run_and_nap", snapshot["views"]["offcpu"]["rows"])
            if row["state"] == "sleeping"]
    assert total(naps, "count") >= 190
    assert not [row for row in naps if row["stack_truncated"]]
