"""Kernels keep the preempt count in different places. Each must tell an interrupt from a task."""

import os

import pytest

from guest import machine_of, run_in_guest
from harness import BUILD, json_lines

# hide() spoils a name in a copy of the kernel's BTF. Only x86 has a tracepoint for its timer.
SCRIPT = """
hide() {
    for offset in $(strings -t d /tmp/btf | awk -v name=$1 '$2 == name { print $1 }'); do
        printf X | dd of=/tmp/btf bs=1 seek=$offset conv=notrunc
    done
}
watch() {
    pxtop offcpu --format json -o $1.naps --group-by waker --callstack-filter nanosleep \\
        -- taskset -c 1 sh -c 'while :; do :; done & sleeper 30 10000; kill $!'
    pxtop offcpu --format json -o $1.pipe --group-by waker --callstack-filter pipe_read \\
        -- sh -c '(sleep 1; echo) | cat'
}
cp /sys/kernel/btf/vmlinux /tmp/btf
mount --bind /tmp/btf /sys/kernel/btf/vmlinux
hide btf_trace_local_timer_entry
watch count
hide runqueues
watch no-count
"""


@pytest.fixture(scope="module", params=os.environ.get("PXTOP_KERNELS", "linux-image-amd64").split())
def guest(request, tmp_path_factory):
    machine = machine_of(BUILD, request.param)
    programs = [machine.build / "pxtop", machine.build / "tests" / "workloads" / "sleeper"]
    return run_in_guest(machine, tmp_path_factory.mktemp("guest"), programs, SCRIPT)


def contexts(guest, name):
    rows = json_lines((guest / name).read_text())[-1]["views"]["offcpu"]["rows"]
    assert rows
    return {row["waker"]["context"] for row in rows if row["waker"]}


def test_a_timer_with_no_tracepoint_is_an_interrupt_or_unknown(guest):
    assert contexts(guest, "count.naps") & {"irq", "softirq"}
    assert "task" not in contexts(guest, "count.naps") | contexts(guest, "no-count.naps")


def test_the_writer_of_a_pipe_is_a_task(guest):
    assert contexts(guest, "count.pipe") == contexts(guest, "no-count.pipe") == {"task"}
