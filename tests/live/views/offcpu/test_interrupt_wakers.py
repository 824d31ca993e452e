"""A wake-up from an interrupt is never blamed on the task that the interrupt landed on."""

import shlex
from pathlib import Path

import pytest

from harness import OWN_NAMESPACE, measure, needs_root, with_mount, workload

pytestmark = needs_root
KERNEL_BTF = Path("/sys/kernel/btf/vmlinux")
TIMER_TRACEPOINT = "btf_trace_local_timer_entry"
BUSY = {"user code": "sh -c 'while :; do :; done'", "the kernel": "cat /dev/zero >/dev/null"}


def kernel_without(directory, *names):
    """A prefix under which BTF lacks these names. Without the timer's, it is like Hyper-V's."""
    types = KERNEL_BTF.read_bytes()
    for name in names:
        assert f"\0{name}\0".encode() in types
        types = types.replace(f"\0{name}\0".encode(), f"\0{name[:-1]}X\0".encode())
    (directory / "btf").write_bytes(types)
    return [*OWN_NAMESPACE, *with_mount(f"--bind {directory}/btf {KERNEL_BTF}")]


def wakers_of_naps(busy, prefix, *options):
    """The timer of each nap fires on top of a task that keeps the same CPU busy."""
    naps = shlex.join(workload("sleeper", "100", "2000"))
    view, _ = measure("offcpu", *options, "--group-by", "waker", "--callstack-filter", "nanosleep",
                      "--", "taskset", "-c", 0, "sh", "-c", f"{BUSY[busy]} & {naps}; kill $!",
                      prefix=prefix)
    assert view["rows"]
    return {row["waker"] and row["waker"]["context"] for row in view["rows"]}


@pytest.mark.parametrize("busy", BUSY)
def test_an_interrupt_with_no_tracepoint_is_still_an_interrupt(busy, tmp_path):
    contexts = wakers_of_naps(busy, kernel_without(tmp_path, TIMER_TRACEPOINT))
    assert "irq" in contexts and "task" not in contexts


@pytest.mark.parametrize("busy", BUSY)
def test_without_the_preempt_count_it_is_unknown(busy, tmp_path):
    prefix = kernel_without(tmp_path, TIMER_TRACEPOINT, "runqueues")
    assert "task" not in wakers_of_naps(busy, prefix)


@pytest.mark.parametrize("hidden", [[], ["runqueues"]])
def test_a_task_that_wakes_another_is_named_with_or_without_the_count(hidden, tmp_path):
    view, _ = measure("offcpu", "--", "sh", "-c", "sh -c 'sleep 0.3; echo; sleep 0.1' | head -c 1",
                      prefix=kernel_without(tmp_path, *hidden))
    row = max((row for row in view["rows"] if row["comm"] == "head"), key=lambda r: r["total_ns"])
    assert (row["waker"]["context"], row["waker"]["comm"]) == ("task", "sh")


def test_the_perf_source_goes_by_the_flags_of_the_tracepoint():
    contexts = wakers_of_naps("user code", OWN_NAMESPACE, "--source", "perf", "-a")
    assert "irq" in contexts and "task" not in contexts
