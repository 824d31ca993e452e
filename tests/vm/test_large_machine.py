"""Memory, descriptors and rows on a machine with 192 possible CPUs, two of them online."""

import dataclasses
import os

import pytest

from guest import machine_of, run_in_guest
from harness import BUILD, json_lines

# Where a wake-up always preempts, one thread does all the waiting, at every other mutex.
# With an odd number, it comes to the others in its next round.
MUTEXES = 1001
THREADS = 200
MB = 1_000_000
# A command beside -p is outside the target. The kernel's clock stands in for IBS.
SCRIPT = f"""
cat /sys/devices/system/cpu/possible >possible
pxtop lock -l --format json -o mutexes -- sh -c '
    many locks {MUTEXES} 1000 </dev/null; cat /proc/$PPID/maps >maps'

mkfifo /tmp/never /tmp/ready /tmp/go /tmp/done
crowd {THREADS} <>/tmp/never >/tmp/ready &
crowd=$!
read line </tmp/ready
sh -c 'read line </tmp/go; sharers atomics 300; echo >/tmp/done' &
pxtop c2c --engine software --format json -o software -p $crowd,$! -- sh -c '
    ls /proc/$PPID/fd >software.fds; echo >/tmp/go; read line </tmp/done'
mkdir -p /tmp/pmus/ibs_op
echo 1 >/tmp/pmus/ibs_op/type
mount --bind /tmp/pmus /sys/bus/event_source/devices
pxtop c2c --engine hardware --format json -o hardware -p $crowd -- sh -c '
    ls /proc/$PPID/fd >hardware.fds; sharers atomics 100'
umount /sys/bus/event_source/devices
"""


@pytest.fixture(scope="module", params=os.environ.get("PXTOP_KERNELS", "linux-image-amd64").split())
def guest(request, tmp_path_factory):
    machine = dataclasses.replace(machine_of(BUILD, request.param), cpus="2,maxcpus=192")
    if machine.architecture != "x86_64":
        pytest.skip("only QEMU's x86 machine has room for CPUs that are absent")
    programs = [machine.build / "tests" / "workloads" / name
                for name in ("crowd", "many", "sharers")]
    return run_in_guest(machine, tmp_path_factory.mktemp("guest"),
                        [machine.build / "pxtop", *programs], SCRIPT)


@pytest.fixture
def large_guest(guest):
    if (guest / "possible").read_text() != "0-191\n":
        pytest.skip("this kernel, like 6.12, does not count QEMU's absent CPUs as possible")
    return guest


def view_in(guest, name, view):
    (snapshot,) = json_lines((guest / name).read_text())
    return snapshot["views"][view]


def mapped_bytes(guest, kind):
    ranges = [line.split()[0].split("-") for line in (guest / "maps").read_text().splitlines()
              if kind in line]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


def test_a_thousand_mutexes_on_one_cpu_each_keep_their_row(large_guest):
    rows = view_in(large_guest, "mutexes", "lock")["rows"]
    assert "[other]" not in {row["name"] for row in rows}
    assert len({row["address"] for row in rows if row["type"] == "futex"}) >= MUTEXES


def test_offline_cpus_take_little_memory(large_guest):
    assert 0 < mapped_bytes(large_guest, "bpf-map") < 55 * MB
    assert 0 < mapped_bytes(large_guest, "perf_event") < MB


@pytest.mark.parametrize("engine", ["software", "hardware"])
def test_c2c_takes_fewer_descriptors_than_the_target_has_threads(guest, engine):
    assert view_in(guest, engine, "c2c")["engine"] == engine
    assert len((guest / f"{engine}.fds").read_text().split()) < THREADS


def test_c2c_samples_a_new_child_of_a_large_target(guest):
    assert view_in(guest, "software", "c2c")["stats"]["records"] > 20


def test_c2c_samples_no_bystander_of_a_large_target_that_is_asleep(guest):
    assert view_in(guest, "hardware", "c2c")["stats"]["records"] == 0
