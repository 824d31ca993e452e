"""Boots a Debian kernel under QEMU, runs a shell script in it, and brings back its files."""

import base64
import functools
import io
import itertools
import re
import shutil
import subprocess
import tarfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
[ ! -e /bin/systemd ] || exec /bin/systemd
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
exec sh /take-steps
"""
TAKE_STEPS = """
stty -opost
while sleep 2; do echo -n .; done &
for step in /steps/*; do
    mkdir /results
    cd /results
    sh -ex $step </dev/null >log 2>&1
    echo $? >status
    dmesg -c >dmesg
    dmesg -n 1
    echo
    echo BEGIN
    tar -cz . | base64
    echo END
    dmesg -n 4
    cd /
    rm -r /results
done
poweroff -f
"""
STEPS_SERVICE = """
[Unit]
Wants=systemd-journald.service
After=systemd-journald.service
[Service]
ExecStart=/bin/sh /take-steps
Environment=PATH=/bin
StandardInput=tty
"""
SYSTEMD = Path("/lib/systemd")
SYSTEMD_UNITS = ["sysinit.target", "basic.target", "multi-user.target", "systemd-journald.service",
                 "systemd-journald.socket"]
LONGEST_SILENCE, LONGEST_BOOT = 25, 600
MOST_DEATHS = 2
EMULATORS = {
    # Told that it is a guest, the kernel would spin in a loop that has no tracepoint.
    "x86_64": "-cpu qemu64,-hypervisor",
    "aarch64": "-machine virt -cpu cortex-a57",
}


@dataclass
class Machine:
    """Its programs are in `build`, and the libraries that they need under `root`."""
    package: str
    build: Path
    root: Path = Path("/")
    architecture: str = "x86_64"
    cpus: str = "6"  # as QEMU's -smp takes them; the kernel starts at most four
    has_systemd: bool = False  # the host's, as the first process, with its journal

    @property
    def kernel(self) -> Path:
        """A directory that holds `image`, `evdev.ko` and `loop.ko`."""
        kernel = self.build / "kernels" / self.package
        if not kernel.exists():
            subprocess.run([Path(__file__).with_name("fetch-kernel"), self.package, kernel],
                           check=True)
        return kernel

    @functools.cached_property
    def emulator(self) -> str:
        """Debian 12's own QEMU is the last resort: see run_in_guest()."""
        name = f"qemu-system-{self.architecture}"
        newer = self.build / "emulator" / name
        version = subprocess.check_output([name, "--version"], text=True).split()[3]
        if version.startswith("7.") and not newer.exists():
            package = "qemu-system-x86" if self.architecture == "x86_64" else "qemu-system-arm"
            subprocess.run([Path(__file__).with_name("fetch-emulator"), package, newer])
        return str(newer) if newer.exists() else name

    def find(self, name: str, *directories: str) -> Path:
        paths = [self.root / prefix / directory / name
                 for prefix in ("", "usr") for directory in directories]
        return next(path for path in paths if path.exists())


def machine_of(build: Path, package: str) -> Machine:
    if package.endswith("arm64"):
        return Machine(package, build / "arm64", build / "arm64" / "root", "aarch64")
    return Machine(package, build)


def install(machine: Machine, file: Path, copy: Path, root: Path) -> None:
    """With its loader and libraries."""
    if copy.exists():
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, copy)
    libraries = f"lib/{machine.architecture}-linux-gnu"
    headers = subprocess.run(["readelf", "-ld", file], capture_output=True, text=True).stdout
    for name in re.findall(r"(?:interpreter: /|NEEDED.*\[)(.*)\]", headers):
        install(machine, machine.find(Path(name).name, libraries, f"{libraries}/systemd"),
                root / (name if "/" in name else f"{libraries}/{name}"), root)


def install_systemd(machine: Machine, root: Path) -> None:
    for program in (SYSTEMD / "systemd", Path("/bin/systemctl"), Path("/bin/journalctl")):
        install(machine, program, root / "bin" / program.name, root)
    # Since version 255, services are started through the executor.
    for helper in (SYSTEMD / "systemd-journald", *SYSTEMD.glob("systemd-executor")):
        install(machine, helper, root / "usr/lib/systemd" / helper.name, root)
    (root / "lib/systemd").symlink_to("../usr/lib/systemd")
    # Debian 13's looks for programs only under /usr.
    (root / "usr/bin").symlink_to("../bin")
    units = root / "etc/systemd/system"
    (units / "multi-user.target.wants").mkdir(parents=True)
    for unit in SYSTEMD_UNITS:
        shutil.copy(SYSTEMD / "system" / unit, units)
    (units / "steps.service").write_text(STEPS_SERVICE)
    (units / "multi-user.target.wants/steps.service").symlink_to("../steps.service")
    (units / "default.target").symlink_to("multi-user.target")
    (root / "etc/os-release").touch()
    (root / "etc/machine-id").write_text("1" * 32)


def make_root(machine: Machine, scratch: Path, programs: list[Path], steps: list[str]) -> Path:
    root = scratch / "root"
    for directory in "bin dev proc steps sys tmp".split():
        (root / directory).mkdir(parents=True)
    for program in [machine.find("busybox", "bin"), machine.kernel / "evdev.ko", *programs]:
        install(machine, program, root / "bin" / program.name, root)
    # busybox's own cannot change user, and its shell would prefer it.
    install(machine, machine.find("setpriv", "bin"), root / "bin" / "set-privileges", root)
    for index, step in enumerate(steps):
        (root / "steps" / f"{index:02}").write_text(step)
    if machine.has_systemd:
        install_systemd(machine, root)
    (root / "take-steps").write_text(TAKE_STEPS)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    return root


def emulate(command: list[str], console: Path, timeout: int) -> None:
    """A guest that is alive writes to its console every two seconds."""
    started = time.time()
    console.touch()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as qemu:
        while qemu.poll() is None:
            time.sleep(0.2)
            written = console.stat()
            is_silent = written.st_size and time.time() - written.st_mtime > LONGEST_SILENCE
            if is_silent or time.time() - started > timeout:
                qemu.kill()


def boot(machine: Machine, root: Path) -> str:
    """Runs the /init of a directory, and returns what the console showed."""
    console = root.parent / "console"
    subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initramfs",
                   shell=True, cwd=root, check=True)
    emulate([
        machine.emulator, *EMULATORS[machine.architecture].split(),
        "-accel", "tcg,thread=multi", "-smp", machine.cpus, "-m", "1536", "-nic", "none",
        "-no-reboot", "-display", "none", "-serial", f"file:{console}",
        "-kernel", str(machine.kernel / "image"),
        "-initrd", str(root.parent / "initramfs"), "-append",
        f"console={'ttyS0' if machine.architecture == 'x86_64' else 'ttyAMA0'} quiet panic=-1 "
        # An RT kernel would take the console's flood of interrupts for a fault, and turn it off.
        "maxcpus=4 mitigations=off cryptomgr.notests noirqdebug",
    ], console, LONGEST_BOOT)
    return console.read_text(errors="replace")


def unpack(encoded: str, results: Path) -> None:
    # The decoder skips the dots that say that the guest is alive.
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(encoded))) as files:
        # As before Python 3.14, which Python 3.11 cannot be told through an argument.
        files.extraction_filter = lambda member, path: member
        files.extractall(results)
    with (results / "dmesg.all").open("a") as kept:
        kept.write((results / "dmesg").read_text(errors="replace"))
    if (results / "status").read_text().strip() != "0":
        raise RuntimeError(f"the script failed:\n{(results / 'log').read_text(errors='replace')}")


def run_in_guest(machine: Machine, scratch: Path, programs: list[Path], script: str) -> Path:
    """Returns a directory of the files that the script wrote. Each paragraph must stand alone.

    QEMU 7.2's parallel emulation sometimes kills a kernel that patches its own code, as attaching
    any probe does; toggling a kprobe in tracefs is enough. So a paragraph gets a second boot, with
    a warning. A deadlock among the BPF programs freezes every boot within seconds.
    """
    steps = script.strip().split("\n\n")
    for attempt in itertools.count():
        console = boot(machine, make_root(machine, scratch / f"boot-{attempt}", programs, steps))
        finished = re.findall(r"^\.*BEGIN\n([\w+/=.\s]*?)^\.*END$", console, re.M)
        for encoded in finished:
            unpack(encoded, scratch / "results")
        steps = steps[len(finished):]
        if not steps:
            break
        death = f"the guest died in:\n{steps[0]}\n{console.rsplit('END', 1)[-1][:3000]}"
        if attempt == MOST_DEATHS or (attempt and not finished):
            raise RuntimeError(death)
        warnings.warn(f"booting again, because {death}")
    return scratch / "results"
