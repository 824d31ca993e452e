"""What needs a sysctl changed, samples of whole CPUs, or a kernel that thinks it has no host."""

import os
import re
import struct
import subprocess

import pytest

from guest import machine_of, run_in_guest
from harness import BUILD, SECOND, SOURCE, json_lines, run

LIMITS = [1000, 250]
# The kernel's clock stands in for IBS, as the software PMU's event 0.
IBS = """mkdir -p /tmp/pmus/ibs_op; echo 1 >/tmp/pmus/ibs_op/type
mount --bind /tmp/pmus /sys/bus/event_source/devices"""
SCRIPT = f"""
pxtop doctor >doctor || true

{IBS}
echo 2000 >/proc/sys/kernel/perf_event_max_sample_rate
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/chosen
old_ibs='env LD_PRELOAD=/bin/old_ibs.so pxtop'
taskset -c 0 yes >/dev/null &
bystander=$!
taskset -c 1 yes >/dev/null &
target=$!
echo $target >target
echo $target >/sys/fs/cgroup/chosen/cgroup.procs
$old_ibs record c2c -o pid.data -p $target --duration 1 || true
$old_ibs record c2c -o cgroup.data --cgroup chosen --duration 1 || true
$old_ibs record c2c -o command.data -- taskset -c 0 sh -c '
    yes >/dev/null & yes=$!; sleep 1 & wait $!; kill $yes; echo $$ $yes $! >command' || true
$old_ibs c2c --format json -o busy -p $target --duration 1 || true
$old_ibs c2c --format json -o asleep -- sleep 1 || true
kill $target $bystander
umount /sys/bus/event_source/devices

for limit in {" ".join(map(str, LIMITS))}; do
    echo $limit >/proc/sys/kernel/perf_event_max_sample_rate
    yes >/dev/null &
    pxtop c2c --format json -o software.$limit -p $! --duration 2 -v 2>software.$limit.log || true
    pxtop record -F 4000 -o clock.$limit -p $! --duration 2 2>clock.$limit.log || true
    kill $!
    {IBS}
    pxtop c2c --format json -o hardware.$limit -- timeout 1 sh -c 'yes >/dev/null' || true
    umount /sys/bus/event_source/devices
done
"""
SAMPLE = 9


@pytest.fixture(scope="module", params=os.environ.get("PXTOP_KERNELS", "linux-image-amd64").split())
def guest(request, tmp_path_factory):
    machine, scratch = machine_of(BUILD, request.param), tmp_path_factory.mktemp("guest")
    if machine.architecture != "x86_64":
        pytest.skip("c2c's engines are for x86-64")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", scratch / "old_ibs.so",
                    SOURCE / "tests" / "vm" / "old_ibs.c"], check=True)
    return run_in_guest(machine, scratch, [machine.build / "pxtop", scratch / "old_ibs.so"], SCRIPT)


def c2c(guest, name):
    return json_lines((guest / name).read_text())[-1]["views"]["c2c"]


def records(path, wanted):
    data = path.read_bytes()
    offset, size = struct.unpack_from("<QQ", data, 40)
    end = offset + size
    while offset < end:
        kind, _, length = struct.unpack_from("<IHH", data, offset)
        if kind == wanted:
            yield data[offset + 8:offset + length]
        offset += length


def kernel_samples(path):
    """The tid and time of each. pxtop's own have ids from 2 ** 62."""
    fields = [struct.unpack_from("<QQIIQ", body) for body in records(path, SAMPLE)]
    return [(tid, time) for identifier, _, _, tid, time in fields if identifier < 1 << 62]


def recorded_hertz(guest, limit):
    return int(re.search(r"sampling at (\d+) Hz", (guest / f"clock.{limit}.log").read_text())[1])


def test_doctor_says_that_a_native_spinlock_s_first_waiter_is_not_counted(guest):
    assert re.search(r"^note +spinlocks .*first waiter", (guest / "doctor").read_text(), re.M)


@pytest.mark.parametrize("name, truth", [("pid", "target"), ("cgroup", "target"),
                                         ("command", "command")])
def test_ibs_of_whole_cpus_records_the_target_and_nothing_else(guest, name, truth):
    assert "ibs_op" in run("info", "-i", guest / f"{name}.data").stdout
    tids = [tid for tid, _ in kernel_samples(guest / f"{name}.data")]
    assert len(tids) > 20 and set(tids) <= set(map(int, (guest / truth).read_text().split()))


def test_ibs_of_whole_cpus_shows_the_target_and_nothing_else(guest):
    busy, asleep = c2c(guest, "busy"), c2c(guest, "asleep")
    assert busy["engine"] == asleep["engine"] == "hardware"
    assert asleep["stats"]["records"] < busy["stats"]["records"] / 4


@pytest.mark.parametrize("limit", LIMITS)
def test_under_a_low_limit_the_hardware_engine_still_opens(guest, limit):
    view = c2c(guest, f"hardware.{limit}")
    assert view["engine"] == "hardware" and view["stats"]["records"] > 20


@pytest.mark.parametrize("limit", LIMITS)
def test_under_a_low_limit_a_software_sample_weighs_the_time_between_two(guest, limit):
    summary = c2c(guest, f"software.{limit}")["summary"]
    weight_ns = summary["total_ns"] / summary["count"]
    assert weight_ns == pytest.approx(SECOND / recorded_hertz(guest, limit), rel=0.01)
    assert summary["total_ns"] < 1.05 * summary["span_ns"]


@pytest.mark.parametrize("limit", LIMITS)
def test_under_a_low_limit_record_samples_at_a_rate_that_the_kernel_keeps(guest, limit):
    hertz = recorded_hertz(guest, limit)
    times = sorted(time for _, time in kernel_samples(guest / f"clock.{limit}"))
    assert limit / 4 < hertz <= limit
    # A busy host makes many gaps longer. Throttling would lengthen them all.
    assert min(later - time for time, later in zip(times, times[1:])) < 1.05 * SECOND / hertz
