"""Runs real perf, and reads its reports."""

import functools
import os
import re
import subprocess
from collections import Counter

from harness import BUILD, ENVIRONMENT, OWN_NAMESPACE, SOURCE, words

# perf mounts tracefs and leaves it there, so it gets a mount namespace of its own.
OWN_MOUNTS = ["unshare", "--mount"]


@functools.cache
def newer_perf():
    """perf 6.12, which is built once unless PERF names one."""
    if "PERF" in os.environ:
        return os.environ["PERF"]
    if not (BUILD / "perf-6.12" / "perf").exists():
        subprocess.run([SOURCE / "tests" / "build-perf", BUILD / "perf-6.12"], check=True)
    return str(BUILD / "perf-6.12" / "perf")


class Perf:
    def __init__(self, program, directory):
        self.program, self.directory = program, directory
        self.environment = {**ENVIRONMENT, "HOME": str(directory)}

    def command(self, line, *arguments, prefix=OWN_MOUNTS):
        return words([*prefix, self.program, *line.split(), *arguments])

    def run(self, line, *arguments, prefix=OWN_MOUNTS):
        """Returns all that it printed. perf.data is in the directory."""
        result = subprocess.run(self.command(line, *arguments, prefix=prefix), cwd=self.directory,
                                env=self.environment, stdin=subprocess.DEVNULL, timeout=120,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                encoding="utf-8", errors="replace")
        assert result.returncode == 0, result.stdout
        return result.stdout

    def record(self, line, *command):
        """In a pid namespace, so that -a lists the mappings of no other process."""
        return self.run(f"{line} -q -o perf.data", *command, prefix=OWN_NAMESPACE)

    def event_total(self, event):
        report = self.run("report --stdio -g none --no-children -i perf.data")
        assert "out of order" not in report
        return int(re.search(rf"of event '{event}'\n# Event count \(approx.\): (\d+)", report)[1])


def interrupt_lines(report):
    """The lines of `kwork report` for irqs and softirqs."""
    return sorted(re.findall(r"^  (?!\([wv]\))\S+:\d+ +\|.*", report, re.M))


def traced_runtime(perf, tid):
    """A thread's milliseconds on a CPU, less interrupts, from the events that `perf script` lists;
    and whether the switch that began each of its time slices is among them."""
    switched_to, counted_until, depth, own_seconds = {}, {}, Counter(), Counter()
    seconds, has_every_switch = 0, True
    for cpu, time, event, fields in re.findall(
            r"^\[(\d+)\] +([\d.]+): +(\S+): (.*)",
            perf.run("script -i perf.data --ns -F cpu,time,event,trace"), re.M):
        if not depth[cpu]:
            own_seconds[cpu] += float(time) - counted_until.get(cpu, float(time))
        counted_until[cpu] = float(time)
        if event.endswith("_entry"):
            depth[cpu] += 1
        elif event.endswith("_exit"):
            depth[cpu] = max(depth[cpu] - 1, 0)
        elif event == "sched:sched_switch":
            leaving, coming = re.search(r"prev_pid=(\d+) .* next_pid=(\d+)", fields).groups()
            if leaving == tid:
                seconds += own_seconds[cpu]
                has_every_switch &= switched_to.get(cpu) == tid
            switched_to[cpu], own_seconds[cpu], depth[cpu] = coming, 0, 0
    return seconds * 1000, has_every_switch


def lock_lines(report):
    """The count, total and maximum of each address, from `lock contention -l -x,`."""
    rows = [line.split(", ") for line in report.splitlines() if re.match(r"\d+, ", line)]
    return {row[4]: tuple(map(int, row[:3])) for row in rows}


def unpacked(package, program):
    """A program of Debian's, unpacked and not installed, since that would start a server."""
    directory = BUILD / "packages" / package
    if not (directory / "usr" / "bin" / program).exists():
        directory.mkdir(parents=True, exist_ok=True)
        subprocess.run(f"apt-get -qq download {package} && dpkg -x ./*.deb . && rm ./*.deb",
                       shell=True, cwd=directory, check=True)
    return directory / "usr" / "bin" / program


@functools.cache
def promtool():
    """Debian 12 has it in the server's package, and Debian 13 in one of its own."""
    has_own_package = subprocess.check_output(["apt-cache", "madison", "promtool"])
    return unpacked("promtool" if has_own_package else "prometheus", "promtool")


def promtool_check(text):
    result = subprocess.run([promtool(), "check", "metrics"], input=text,
                            capture_output=True, encoding="utf-8")
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def prometheus_samples(text):
    """From a name and its labels, as they are written, to the value."""
    return {(name, labels): float(value)
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", text, re.M)}
