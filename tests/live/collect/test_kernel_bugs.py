"""pxtop loads no call of a helper that a known bug of the kernel makes dangerous."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import (PXTOP, bpf_ids, measure, needs_root, run, running, through,
                     wait_until, workload)

pytestmark = needs_root


def loaded_helpers(names, prefix=()):
    """What the verifier has left in these programs of a running pxtop. Each takes a while."""
    command = [*prefix, PXTOP, "offcpu", "--interval", 0.1, "--format", "json", "--", "cat"]
    with running(command, stderr=subprocess.DEVNULL) as pxtop:
        pxtop.stdout.readline()
        own = bpf_ids(pxtop.pid, "prog")
        loaded = json.loads(subprocess.check_output(["bpftool", "-j", "prog", "show"]))
        return {program["name"]: set(re.findall(r"call (bpf_\w+)#", subprocess.check_output(
            ["bpftool", "prog", "dump", "xlated", "id", str(program["id"])], text=True)))
            for program in loaded if program["id"] in own and program["name"].startswith(names)}


def on_kernel(directory, release, version="#1 SMP"):
    """Only what pxtop reads of the kernel's version changes."""
    (directory / "osrelease").write_text(release + "\n")
    (directory / "version").write_text(version + "\n")
    mounts = "".join(f"mount --bind {directory}/{name} /proc/sys/kernel/{name} && "
                     for name in ("osrelease", "version"))
    return ["unshare", "--mount", "sh", "-c", mounts + 'exec "$@"', "-"]


is_hardened = "__check_object_size" in Path("/proc/kallsyms").read_text()


@pytest.mark.parametrize("release, version, has_bug", [
    ("5.19.17", "#1 SMP", True), ("6.1.35", "#1 SMP", True), ("6.1.36", "#1 SMP", False),
    ("6.2.0-39-generic", "#40-Ubuntu SMP", True), ("6.3.9", "#1", True), ("6.3.10", "#1", False),
    ("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", True),
    ("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", False)])
def test_no_hook_reads_user_memory_where_that_can_freeze_the_machine(tmp_path, release, version,
                                                                     has_bug):
    hooks = loaded_helpers(("on_switch", "on_waking", "resume_"),
                           on_kernel(tmp_path, release, version))
    helpers = set.union(*hooks.values())
    assert ("bpf_probe_read_user" not in helpers) == (has_bug and is_hardened)


def test_such_a_kernel_still_has_the_stacks_of_long_waits_and_doctor_says_what_it_lacks(tmp_path):
    prefix = on_kernel(tmp_path, "6.2.16")
    said = re.search(r"^note +user stacks +short waits.*d319f344561d",
                     run("doctor", prefix=prefix).stdout, re.M)
    assert bool(said) == is_hardened
    with running(workload("crowd", 1), ready=True) as crowd:
        view, _ = measure("offcpu", "-p", crowd.pid, "--duration", 0.3, prefix=prefix)
    # The thread began in libc, in a function that only libc6-dbg names.
    row = through("parked", view["rows"])[0]
    assert "libc.so" in row["stack"][-1]["object"] and not row["stack_truncated"]


def test_only_the_current_task_has_its_mappings_looked_up():
    helpers = loaded_helpers(("on_switch", "sched_iterator"))
    assert "bpf_find_vma" in helpers["on_switch"]
    assert "bpf_find_vma" not in helpers["sched_iterator"]


def test_processes_that_already_wait_for_a_lock_in_shared_memory_are_one_row():
    with running(workload("shared_lock", 3), ready=True) as holder:
        children = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().split()
        wait_until(lambda: all("futex" in Path(f"/proc/{child}/wchan").read_text()
                               for child in children))
        view, _ = measure("lock", "-l", "-Y", "futex", "-p", holder.pid, "--", "sh", "-c",
                          f"echo >/proc/{holder.pid}/fd/0; sleep 0.5")
    (row,) = view["rows"]
    assert (row["open"], row["owner"]["pid"]) == (4, holder.pid)
