"""pxtop-static profiles live in a guest that has only it, an init and a workload."""

import os
import re
import shutil
import subprocess

import pytest

from guest import boot, machine_of
from harness import BUILD, IS_SANITIZED, SOURCE, asleep, json_lines, make, symbols, through, total


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizers cannot be linked statically")
@pytest.mark.parametrize("package", os.environ.get("PXTOP_KERNELS", "linux-image-amd64").split())
def test_waits_are_timed_and_their_stacks_named_with_nothing_installed(package, tmp_path):
    machine = machine_of(BUILD, package)
    # With one CPU it boots soonest, and QEMU cannot kill it as it patches its own code.
    machine.cpus = "1"
    make("static", build=machine.build)
    root = tmp_path / "root"
    for directory in ("proc", "sys"):
        (root / directory).mkdir(parents=True)
    shutil.copy(machine.build / "pxtop-static", root / "pxtop")
    for name, source in (("init", "vm/bare_init.c"), ("sleeper", "workloads/sleeper.c")):
        subprocess.run([f"{machine.architecture}-linux-gnu-gcc", f"--sysroot={machine.root}",
                        "-D_GNU_SOURCE", "-O2", "-static", SOURCE / "tests" / source,
                        "-o", root / name], check=True)

    console = boot(machine, root)
    assert "wait status 0\n" in console, console
    assert re.findall("pxtop: .*", console) == ["pxtop: wrote /report, as json"]
    truth, snapshot = json_lines(console)
    assert {"threads", "offcpu", "lock", "kwork"} <= set(snapshot["views"])
    assert snapshot["views"]["kwork"]["rows"]
    naps = through("take_nap", asleep(snapshot["views"]["offcpu"]))
    assert total(naps, "count") == 3
    assert total(naps) == pytest.approx(truth["off_ns"], rel=0.05)
    assert {"hrtimer_nanosleep", "clock_nanosleep", "main"} <= set(symbols(naps[0]))
