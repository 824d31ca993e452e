"""The incident of each page, under the names that the page uses.

A scene may return what its reader does between commands: an action for a word, which is taken
before the first command that has that word.
"""

import os
import random
import runpy
import shutil
import tempfile
from pathlib import Path

from harness import BUILD, SOURCE, workload
from servers import redis
from stage import IS_V2, Cgroup


def incident(name):
    def scene(on):
        runpy.run_path(SOURCE / "tests" / "incidents" / f"{name}.py")["stage"](on)
    return scene


def start_as(on, name, program, *arguments):
    shutil.copy(*workload(program), name)
    return on.start(f"./{name}", *arguments)


def mount_copy(on, directory, place):
    """Whatever is written to the copy is seen only on this stage."""
    layers = Path(tempfile.mkdtemp(dir=on.directory))
    on.run("mount", "-t", "tmpfs", "layers", layers)
    on.undo.callback(on.run, "umount", "--lazy", layers)
    for path in layers / "upper", layers / "work", place:
        path.mkdir(exist_ok=True)
    on.run("mount", "-t", "overlay", "-o",
           f"lowerdir={directory},upperdir={layers}/upper,workdir={layers}/work", "copy", place)


def readme(on):
    """bootstrap runs make, which must not change the files that other tests are using."""
    on.shop("go", "mutex")
    mount_copy(on, SOURCE, SOURCE)
    if BUILD != SOURCE / "build":
        mount_copy(on, BUILD, SOURCE / "build")
    os.chdir(SOURCE)


def throttled_container(on):
    container = Cgroup(on, "cpu", name=f"container-{random.randrange(10 ** 6)}")
    container.limit_cpu(20)
    # Only the quota is to hold it up, and no neighbour.
    container.set("cpu.weight" if IS_V2 else "cpu.shares", 10_000 if IS_V2 else 100_000)
    redis(on, prefix=container.enter)
    on.start("redis-benchmark", "-l", "-t", "set", "-P", 16)


def rare_stall(on):
    start_as(on, "catalog", "janitor", 10_000, 600, "run", 40_000)


def false_sharing(on):
    start_as(on, "cache", "tallies", 600_000)


def before_and_after(on):
    old = start_as(on, "checkout", "till", 4, 0, 0, 10_000)

    def deploy():
        old.kill()
        old.wait()
        on.processes.remove(old)
        start_as(on, "checkout", "till", 4, 0, 5000, 10_000)
    return {"after.data": deploy}


SCENES = {"README": readme,
          "slow-request": incident("causes/three_tiers"),
          "hang": incident("runtimes/java_monitor_deadlock"),
          "throttled-container": throttled_container,
          "rare-stall": rare_stall,
          "false-sharing": false_sharing,
          "before-and-after": before_and_after}
