"""The limits of cgroup v2, and swap, which a host may not have or may not let a test set up."""

import os
import re

import pytest

from guest import machine_of, run_in_guest
from harness import BUILD, json_lines

SCRIPT = """
insmod /bin/loop.ko
cd /sys/fs/cgroup
echo +cpu +memory +io >cgroup.subtree_control
mkdir -p quota/below small slow
echo 10000 >quota/cpu.max
echo 16M >small/memory.max
for disk in 0 1; do
    dd if=/dev/zero of=/tmp/disk$disk bs=1M count=64
    losetup /dev/loop$disk /tmp/disk$disk
done
echo 7:0 wiops=20 >slow/io.max
mkswap /dev/loop1
swapon /dev/loop1
cd /results
in_cgroup() { sh -c "echo 0 >/sys/fs/cgroup/$1/cgroup.procs; exec $2" & pids=$pids,$!; }
in_cgroup quota/below 'sha256sum /dev/zero'
in_cgroup slow 'dd if=/dev/zero of=/dev/loop0 bs=4k oflag=direct'
in_cgroup small 'troubles big_heap'
pxtop threads --format json -o limits --duration 5 -p ${pids#,}
"""


@pytest.mark.parametrize("kernel", os.environ.get("PXTOP_KERNELS", "linux-image-amd64").split())
def test_each_limit_is_named_with_its_file(kernel, tmp_path):
    machine = machine_of(BUILD, kernel)
    programs = [machine.build / "pxtop", machine.build / "tests" / "workloads" / "troubles",
                machine.kernel / "loop.ko"]
    guest = run_in_guest(machine, tmp_path, programs, SCRIPT)
    (snapshot,) = json_lines((guest / "limits").read_text())
    said = "\n".join(f"{finding['kind']}: {finding['text']}. {finding['advice']}"
                     for finding in snapshot["findings"])
    for pattern in (r"quota: sha256sum .* cgroup /quota: 10 ms in every 100 ms.*/quota/cpu\.max",
                    r"disk: dd .* on loop0, which cgroup /slow limits to 20 writes.*/slow/io\.max",
                    r"memory: troubles .* cgroup /small \(16 MiB\).*/small/memory\.max"):
        assert re.search(pattern, said), said
