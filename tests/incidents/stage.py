"""What an incident is staged with: processes, cgroups and disks, which all go when it ends.

It runs as the first process of its own pid, mount and network namespaces, so its servers have a
loopback to themselves, and pxtop sees no other process.
"""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

import languages
from harness import BUILD, wait_until, words

CGROUPS = Path("/sys/fs/cgroup")
IS_V2 = (CGROUPS / "cgroup.controllers").exists()
LAST_CPU = max(os.sched_getaffinity(0))
SERVERS = BUILD / "servers"


class Cgroup:
    def __init__(self, stage, controller, parent=None, name=None):
        top = CGROUPS if IS_V2 else CGROUPS / {"io": "blkio"}.get(controller, controller)
        self.directory = (parent.directory / "inner" if parent
                          else top / (name or f"{stage.directory.name}-{controller}"))
        if IS_V2 and parent:
            parent.set("cgroup.subtree_control", f"+{controller}")
        self.directory.mkdir()
        stage.undo.callback(self.directory.rmdir)
        self.name = f"/{self.directory.relative_to(top)}"
        self.enter = ["sh", "-c", f'echo 0 >{self.directory}/cgroup.procs && exec "$@"', "-"]

    def set(self, file, value):
        (self.directory / file).write_text(str(value))

    def add(self, *pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):  # a session that has just ended
                self.set("cgroup.procs", pid)

    def limit_cpu(self, milliseconds):
        self.set("cpu.max" if IS_V2 else "cpu.cfs_quota_us", milliseconds * 1000)

    def limit_memory(self, size):
        self.set("memory.max" if IS_V2 else "memory.limit_in_bytes", size)

    def limit_writes(self, device, per_second):
        if IS_V2:
            self.set("io.max", f"{device.number} wiops={per_second}")
        else:
            self.set("blkio.throttle.write_iops_device", f"{device.number} {per_second}")


class Disk:
    """An ext4 file system on a loop device."""

    def __init__(self, stage, name="data", size="1G"):
        image = stage.directory / f"{name}.image"
        self.path = stage.directory / name
        self.path.mkdir()
        stage.run("truncate", "-s", size, image)
        stage.run("mkfs.ext4", "-q", "-E", "nodiscard,lazy_journal_init", image)
        stage.run("mount", "-o", "loop,noinit_itable", image, self.path)
        stage.undo.callback(stage.run, "umount", self.path)
        self.path.chmod(0o777)
        device = self.path.stat().st_dev
        self.number = f"{os.major(device)}:{os.minor(device)}"
        self.name = Path(f"/sys/dev/block/{self.number}").resolve().name


class Stage:
    def __init__(self, servers=SERVERS):
        self.servers = servers
        self.processes = []
        self.undo = contextlib.ExitStack()
        self.release = contextlib.ExitStack()  # of what would keep a process from dying

    def __enter__(self):
        self.directory = Path(self.undo.enter_context(
            tempfile.TemporaryDirectory(prefix="pxtop-", dir="/var/tmp")))
        self.directory.chmod(0o777)
        os.chdir(self.directory)
        self.run("busybox", "ip", "link", "set", "lo", "up")
        self.run("mount", "-t", "overlay", "-o", f"lowerdir={self.servers}/usr:/usr", "servers",
                 "/usr")
        self.undo.callback(self.run, "umount", "--lazy", "/usr")
        return self

    def __exit__(self, *failure):
        assert os.getpid() == 1, "only in its own namespace may it end every process"
        self.release.close()
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        os.chdir("/")
        self.undo.close()

    def run(self, *command, **options):
        result = subprocess.run(words(command), text=True, capture_output=True, **options)
        assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
        return result.stdout

    def start(self, *command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL,
                   "stderr": subprocess.DEVNULL, "text": True, **options}
        process = subprocess.Popen(words(command), **options)
        self.processes.append(process)
        return process

    def shop(self, language, *arguments, prefix=(), **options):
        """Starts a mode of that language's workload, and waits until it is ready."""
        process = self.start(*prefix, *languages.shop(language, *arguments, **options),
                             stdout=subprocess.PIPE, stderr=None)
        assert process.stdout.readline() == "ready\n"
        return process

    def python(self, name, code, prefix=()):
        """Starts a program of that name, and waits until it calls ready()."""
        path = self.directory / name
        path.write_text("#!/usr/bin/python3\nimport os, socket, threading, time\n"
                        "def ready(): print('ready', flush=True)\n" + textwrap.dedent(code))
        path.chmod(0o755)
        process = self.start(*prefix, path, stdout=subprocess.PIPE, stderr=None)
        assert process.stdout.readline() == "ready\n"
        return process

    def clients(self, port, request, count=1, pause=0, name="client"):
        """Each has a connection, and sends the request again after its reply and a pause."""
        return self.python(name, f"""
            import random
            def ask():
                server = socket.create_connection(("127.0.0.1", {port}))
                while True:
                    server.sendall({request!r})
                    server.recv(65536)
                    if {pause}:
                        time.sleep(random.expovariate(1 / {pause}))
            for _ in range({count} - 1):
                threading.Thread(target=ask).start()
            ready()
            ask()""")


def await_port(port):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0
    wait_until(listens, f"port {port}")


def family_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [process.pid, *map(int, children)]


def settle():
    """Lets a load that has just been started reach its steady state."""
    time.sleep(0.3)
