"""One boot of each of Debian's kernels: known answers, and what is unsafe on the host."""

import os
import re

import pytest

from guest import machine_of, run_in_guest
from harness import BUILD, MS, SECOND, json_lines, run, symbols, through, total

SCRIPT = """
pxtop doctor >doctor || true
pxtop -vv --format json -o storm --threshold 0 --off-cpu-thresh 0 --interval 6 -a \\
    --max-stack 1 -- sh -c 'flood 18000 4 & spinners 18000; wait'

pxtop offcpu --format json -o naps -- sh -c '
    sleeper 3 600000 & sleep 1; date -s 2001-01-01; wait' >naps.truth
pxtop kwork --format json -o counts -- sh -c 'cat /proc/softirqs; flood 1000; cat /proc/softirqs' \\
    >counts.truth
pxtop threads --format json -o parts -- sh -c 'sleep 2 | parts'
pxtop offcpu,kwork --format json -o bursts --overhead 5 -- sh -c '
    grep NET_RX /proc/softirqs >bursts.counts; flood 4000 & sleeper 6 600000 >bursts.truth; wait
    grep NET_RX /proc/softirqs >>bursts.counts'

pxtop lock --format json -o seekers -- pxtop lock --format json -o seekers.inner -- seekers 1000
pxtop lock --format json -o stuck -- stuck 500 2000 >stuck.truth

pxtop lock --format json -o named -a -L tasklist_lock -l \\
    -- sh -c 'for j in 1 2 3 4 5 6; do (for i in $(seq 300); do (:); done) & done; wait'
pxtop lock --format json -o net -S net --threshold 1s -- flood 2000 4

pxtop lock --format json -o owners -l -- sh -c '
    for scene in rwlock shared inheriting; do holders $scene 1000; done; holders pool 500'
pxtop threads --format json -o deadlock -- holders deadlock 2500

echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/inside /sys/fs/cgroup/inside/below
sh -c 'echo $$ >/sys/fs/cgroup/inside/below/cgroup.procs; echo >/tmp/moved; exec sleep 100' &
until [ -e /tmp/moved ]; do sleep 0.1; done
pxtop --format json -o cgroup --cgroup inside -C 0-3 --exact --group-by cgroup --duration 1
pxtop --source perf --format json -o perf-cgroup --cgroup inside --group-by cgroup -- sh -c '
    echo $$ >/sys/fs/cgroup/inside/cgroup.procs; seekers 500; sleeper 2 200000'

pxtop offcpu --format json -o module -- sh -c '
    sleep 1; insmod /bin/evdev.ko; timeout 2 cat /dev/input/event0; true'

sorter 600000 >/tmp/ready &
until [ -s /tmp/ready ]; do sleep 0.1; done
pxtop offcpu --format json -o blocked --stack-size 1024 -p $! --duration 1

pxtop record -o recording -a -- sh -c 'sleeper 3 600000 & seekers 500
    for j in 1 2 3 4 5 6; do (for i in $(seq 100); do (:); done) & done; wait' >recording.truth
pxtop -i recording --format json -o recording.shown --kallsyms /proc/kallsyms

echo 0 >/sys/devices/system/cpu/cpu2/online
pxtop kwork,offcpu,cpu --format json -o hotplug -a -- sh -c '
    cd /sys/devices/system/cpu; echo 1 >cpu2/online
    kill -STOP $PPID; echo 0 >cpu3/online; echo 1 >cpu3/online; kill -CONT $PPID; sleep 2
    taskset -c 2 phases hot 500 & taskset -c 3 phases hot 500; wait
    kill -STOP $PPID; taskset -c 2 sleeper 3 600000 & taskset -c 3 sleeper 3 600000; wait
    kill -CONT $PPID'

try() {
    name=$1
    shift
    "$@" pxtop doctor >$name.doctor || true
    "$@" pxtop --format json -- sleeper 2 600000 >$name 2>$name.messages || true
}
user='set-privileges --reuid 1000 --regid 1000 --clear-groups'
capable="$user --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon"
try nobody $user
try paranoid $capable
echo 2 >/proc/sys/kernel/perf_event_paranoid
try capable $capable
mkdir -p /sys/fs/cgroup/far/down/low /sys/fs/cgroup/near
# One of these has the inode number that is the cgroup's id, and a walk comes to it first.
mount -t tmpfs none /sys/fs/cgroup/near
(cd /sys/fs/cgroup/near; mkdir $(seq $(stat -c %i ../far/down/low)))
sh -c "echo 0 >/sys/fs/cgroup/far/down/low/cgroup.procs
    exec $capable pxtop offcpu --format json --group-by cgroup -- sleep 0.2" >capable.cgroup
grep -c tracefs /proc/mounts >tracefs || true
cat /sys/devices/system/cpu/possible /sys/devices/system/cpu/online >possible
echo 2 >/proc/sys/kernel/kptr_restrict
pxtop offcpu --format json -o hidden --interval 0.5 -- sleeper 3 400000 2>hidden.messages
pxtop doctor >hidden.doctor || true
echo 0 >/proc/sys/kernel/kptr_restrict
mount -t securityfs none /sys/kernel/security
echo integrity >/sys/kernel/security/lockdown
pxtop --format json -- sleeper 2 600000 >integrity
echo confidentiality >/sys/kernel/security/lockdown
try confidentiality env
"""


@pytest.fixture(scope="module", params=os.environ.get("PXTOP_KERNELS", "linux-image-amd64").split())
def machine(request):
    return machine_of(BUILD, request.param)


@pytest.fixture(scope="module")
def guest(machine, tmp_path_factory):
    names = ["flood", "holders", "parts", "phases", "seekers", "sleeper", "sorter", "spinners",
             "stuck"]
    programs = [machine.build / "tests" / "workloads" / name for name in names]
    return run_in_guest(machine, tmp_path_factory.mktemp("guest"),
                        [machine.build / "pxtop", *programs], SCRIPT)


def views(guest, name, view):
    return [snapshot["views"][view] for snapshot in json_lines((guest / name).read_text())]


def test_the_guest_survives_a_storm_with_every_threshold_at_zero(guest):
    storm = json_lines((guest / "storm").read_text())
    assert storm[-1]["end_ns"] - storm[0]["start_ns"] >= 18 * SECOND
    busy = [each for each in storm if each["start_ns"] < storm[0]["start_ns"] + 11 * SECOND]
    assert len(busy) >= 2
    for snapshot in busy:
        kwork, lock, offcpu = (snapshot["views"][name] for name in ("kwork", "lock", "offcpu"))
        spins = [row for row in lock["rows"] if row["type"] in ("spinlock", "rt-mutex")]
        assert total(spins, "count") > 100 and total(spins) > 100 * MS
        assert offcpu["summary"]["count"] > 1000
        assert {row["cpu"] for row in kwork["rows"]} == {0, 1, 2, 3}
        assert kwork["direct"] and lock["direct"] and offcpu["direct"]
    assert not re.search(r"BUG|WARNING|LOCKUP|stall|Oops", (guest / "dmesg.all").read_text())


def test_no_lock_is_blamed_on_locking_or_tracing_code(guest):
    callers = {row["caller"] for view in views(guest, "storm", "lock") for row in view["rows"]}
    assert len(callers) > 3
    assert not [name for name in callers
                if re.match(r"_raw_|queued_|.*slowpath|.*bpf_|.*trace_c", name)]


def test_doctor_finds_all_that_it_needs(guest):
    report = (guest / "doctor").read_text()
    assert re.search(r"^ok +user stacks", report, re.M)
    assert set(re.findall(r"^NO +(\w+)", report, re.M)) <= {"c2c" if "aarch64" in report else None}


def test_sleeps_are_timed_and_unwound_though_the_clock_is_stepped(guest):
    (view,) = views(guest, "naps", "offcpu")
    (truth,) = json_lines((guest / "naps.truth").read_text())
    naps = through("take_nap", view["rows"])
    assert total(naps) == pytest.approx(truth["off_ns"], rel=0.03)
    assert len(through("main", through("take_nap", view["direct"]))) == 3


def test_sleeps_are_timed_and_unwound_between_bursts(guest):
    (snapshot,) = json_lines((guest / "bursts").read_text())
    (truth,) = json_lines((guest / "bursts.truth").read_text())
    assert snapshot["traced_percent"] < 80
    naps = through("take_nap", snapshot["views"]["offcpu"]["rows"])
    assert total(naps) == pytest.approx(truth["off_ns"], rel=0.05)


def test_softirqs_are_scaled_up_from_bursts(guest):
    before, after = (sum(map(int, line.split()[1:]))
                     for line in (guest / "bursts.counts").read_text().splitlines())
    rows = [row for row in views(guest, "bursts", "kwork")[0]["rows"] if row["name"] == "NET_RX"]
    assert total(rows, "count") == pytest.approx(after - before, rel=0.5)


def test_a_sleeper_is_woken_by_an_interrupt(guest):
    row = through("take_nap", views(guest, "naps", "offcpu")[0]["rows"])[0]
    assert row["reason"] == "timer" and row["waker"]["context"] in ("irq", "softirq")


def test_softirqs_are_counted_as_the_kernel_counts_them(guest):
    before, after = (sum(map(int, line.split())) for line in
                     re.findall(r"NET_RX:(.*)", (guest / "counts.truth").read_text()))
    rows = [row for row in views(guest, "counts", "kwork")[0]["rows"] if row["name"] == "NET_RX"]
    assert after - before > 100 and total(rows, "count") == pytest.approx(after - before, rel=0.01)


def test_the_parts_of_threads_that_live_as_long_add_up_alike(guest):
    rows = {row["comm"]: row for row in views(guest, "parts", "threads")[0]["rows"]}
    assert rows["rival"]["total_ns"] == pytest.approx(rows["alternator"]["total_ns"], rel=0.05)
    assert rows["rival"]["runnable_ns"] == pytest.approx(rows["rival"]["total_ns"] / 2, rel=0.2)


@pytest.mark.parametrize("name", ["seekers", "seekers.inner"])
def test_the_position_mutex_is_on_top_for_two_pxtops_at_once(guest, machine, name):
    top = views(guest, name, "lock")[0]["rows"][0]
    assert top["type"] == ("rt-mutex" if "-rt-" in machine.package else "mutex")
    assert "fdget_pos" in top["caller"]


def test_a_wait_that_spans_ticks_is_counted_once(guest):
    row = views(guest, "stuck", "lock")[0]["rows"][0]
    truth = json_lines((guest / "stuck.truth").read_text())[-1]
    assert row["count"] == 1
    assert row["total_ns"] == pytest.approx(truth["waited_ns"], abs=100 * MS)


def test_a_global_lock_is_chosen_by_its_name(guest):
    if "KALLSYMS_ALL" in (guest / "doctor").read_text():
        pytest.skip("this kernel's kallsyms has no data")
    (row,) = views(guest, "named", "lock")[0]["rows"]
    assert row["name"] == "tasklist_lock"
    assert row["type"].startswith("rwlock")


def test_futexes_have_owners_without_the_symbols_of_libc(guest, machine):
    rows = [row for row in views(guest, "owners", "lock")[0]["rows"]
            if row["type"] == "futex" and row["total_ns"] > 200 * MS]
    assert {row["name"] for row in rows} == {"table_lock", None, "cache_lock"}
    if "-rt-" in machine.package:  # where a shared lock has a row for each process
        rows = [row for row in rows if row["name"]]
    else:
        assert len(rows) == 3
    assert {row["owner"]["comm"] for row in rows} == {"refresher"}
    assert json_lines((guest / "deadlock").read_text())[0]["findings"][0]["deadlock"]


def test_the_stack_filter_looks_below_the_caller(guest):
    rows = views(guest, "net", "lock")[0]["rows"]
    assert all(any("net" in (name or "") for name in symbols(row)) for row in rows)
    assert [row for row in rows if "net" not in row["caller"]]


def test_a_cgroup_target_takes_in_those_below_it(guest):
    rows = views(guest, "cgroup", "offcpu")[0]["rows"]
    assert {row["cgroup"] for row in rows} == {"/inside/below"}
    assert total(rows) == pytest.approx(SECOND, rel=0.25)
    assert "unavailable" not in (guest / "cgroup").read_text()


def test_a_module_that_is_loaded_during_the_run_has_names(guest, machine):
    if machine.architecture != "x86_64":
        pytest.skip("this machine has no keyboard for the module to wait on")
    rows = through("evdev_read", views(guest, "module", "offcpu")[0]["rows"])
    (row,) = [row for row in rows if row["state"] == "sleeping"]
    assert row["stack"][symbols(row).index("evdev_read")]["object"] == "evdev"


def test_a_thread_that_was_already_blocked_is_unwound(guest):
    (row,) = views(guest, "blocked", "offcpu")[0]["rows"]
    assert {"compare_slowly", "main"} <= set(symbols(row)) and not row["stack_truncated"]


def test_a_cpu_that_comes_online_or_comes_back_between_two_ticks_is_followed(guest):
    """The sleepers are gone before pxtop can look, so only their CPUs' events can name them."""
    timers = [row for row in views(guest, "hotplug", "kwork")[0]["rows"]
              if row["name"] in ("local_timer", "arch_timer")]
    assert 2 in {row["cpu"] for row in timers}
    assert len(through("take_nap", views(guest, "hotplug", "offcpu")[0]["direct"])) == 6
    crunching = through("main", through("crunch", views(guest, "hotplug", "cpu")[0]["rows"]))
    assert len({row["pid"] for row in crunching if row["samples"]}) == 2


def test_hidden_kallsyms_is_reported_once_and_costs_only_kernel_names(guest):
    assert (guest / "hidden.messages").read_text().count("kptr_restrict") == 1
    assert re.search(r"^NO +kernel symbols.*kptr_restrict", (guest / "hidden.doctor").read_text(),
                     re.M)
    rows = [row for view in views(guest, "hidden", "offcpu") for row in view["rows"]]
    assert through("take_nap", rows)
    assert not [frame for row in rows for frame in row["stack"]
                if frame["kernel"] and frame["symbol"]]


def tried(guest, name):
    (snapshot,) = [each for each in json_lines((guest / name).read_text()) if "views" in each]
    return snapshot["views"]


@pytest.mark.parametrize("name", ["capable", "integrity"])
def test_two_capabilities_are_enough_and_integrity_lockdown_takes_nothing(guest, name):
    shown = tried(guest, name)
    assert {view["source"] for view in shown.values()} == {"bpf"}
    assert len(through("main", through("take_nap", shown["offcpu"]["direct"]))) == 2


@pytest.mark.parametrize("name, source", [("paranoid", "bpf"), ("confidentiality", "perf")])
def test_where_one_source_is_forbidden_the_other_gives_every_view_that_it_can(guest, name, source):
    shown = tried(guest, name)
    if source == "bpf":
        assert "perf_event_paranoid" in shown.pop("cpu")["unavailable"]
    assert {view["source"] for view in shown.values()} == {source}
    assert len(shown["offcpu"]["direct"]) == 2 and shown["kwork"]["rows"]


@pytest.mark.parametrize("name, remedy", [
    ("nobody", "CAP_BPF"), ("paranoid", "perf_event_paranoid"), ("capable", "CAP_SYSLOG"),
    ("confidentiality", "lockdown=integrity")])
def test_what_is_forbidden_is_named_with_its_remedy(guest, name, remedy):
    assert remedy in (guest / f"{name}.doctor").read_text()
    assert remedy in (guest / f"{name}.messages").read_text()


def test_a_user_who_cannot_open_a_cgroup_by_its_id_still_gets_its_path(guest):
    (view,) = views(guest, "capable.cgroup", "offcpu")
    assert {row["cgroup"] for row in view["rows"]} == {"/far/down/low"}


def test_all_of_that_was_with_no_tracefs_and_with_cpus_to_spare(guest):
    assert (guest / "tracefs").read_text() == "0\n"
    assert (guest / "possible").read_text() == "0-5\n0-3\n"


def test_perf_events_follow_a_cgroup(guest):
    for name in ("lock", "offcpu"):
        (view,) = views(guest, "perf-cgroup", name)
        assert view["source"] == "perf"
        assert {"/inside"} <= {row["cgroup"] for row in view["rows"]} <= {
            "/inside", "/inside/below", None}


def test_a_recording_has_its_names_on_another_machine(guest):
    """There it was read with all of that kernel's symbols, and here with only its own."""
    result = run("-i", guest / "recording", "--format", "json")
    assert json_lines(result.stdout) == json_lines((guest / "recording.shown").read_text())
    assert result.stderr == ""

    shown = json_lines(result.stdout)[0]["views"]
    (truth,) = [each for each in json_lines((guest / "recording.truth").read_text())
                if "off_ns" in each]
    assert total(through("take_nap", shown["offcpu"]["rows"])) == pytest.approx(truth["off_ns"],
                                                                                rel=0.03)
    assert [row for row in shown["lock"]["rows"] if "fdget_pos" in row["caller"]]
    assert "vmstat_update" in {row["name"] for row in shown["kwork"]["rows"]}
    assert "KALLSYMS_ALL" in (guest / "doctor").read_text() or "tasklist_lock (rwlock" in run(
        "lock", "con", "-l", "-i", guest / "recording").stdout
