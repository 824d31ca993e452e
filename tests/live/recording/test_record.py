"""What pxtop records: as real perf reads it, and as pxtop does."""

import json
import re
import shlex
import shutil
import signal
import stat
import tempfile

import pytest

import perfdata
from harness import (MS, OWN_NAMESPACE, PXTOP, SECOND, asleep, json_lines, needs_root, one_message,
                     read_view, run, running, script, through, total, wait_until, with_mount, words,
                     workload)
from peers import interrupt_lines, lock_lines, traced_runtime

pytestmark = needs_root


def record(directory, *arguments, **options):
    """Returns what the command said of itself."""
    result = run(*arguments, cwd=directory, **options)
    assert result.returncode == 0, result.stderr
    return json_lines(result.stdout)


def info(directory):
    return json.loads(run("info", "--format", "json", cwd=directory).stdout or "{}")


def test_perf_gets_the_same_figures_from_all_views_in_one_file(each_perf, tmp_path):
    record(tmp_path, "record", "--off-cpu-thresh", "50", "--",
           *script(workload("flood", 200), workload("seekers", 200),
                   workload("sleeper", 3, 400_000)))
    ours = interrupt_lines(run("kwork", "report", cwd=tmp_path).stdout)
    assert ours == interrupt_lines(each_perf.run("kwork report -i perf.data"))
    assert "NET_RX" in "".join(ours)

    waits = read_view(tmp_path, "lock", "--source", "perf")["summary"]["count"]
    contended = re.findall(r"^ +(\d+) +[\d.]+ [mun]?s", each_perf.run("lock con -i perf.data"),
                           re.M)
    assert sum(map(int, contended)) == waits > 100

    assert each_perf.event_total("offcpu-time") == total(read_view(tmp_path, "offcpu")["rows"])
    lines = each_perf.run("script -i perf.data -F event,comm")
    for event in info(tmp_path)["events"]:
        assert lines.count(f" {event['name']}: ") == event["samples"]


def test_perf_lock_contention_equals_ours_by_address(perf, tmp_path):
    record(tmp_path, "lock", "record", "--", *workload("seekers", 200))
    ours = lock_lines(run("lock", "contention", "-lx,", cwd=tmp_path).stdout)
    assert ours == lock_lines(perf.run("lock contention -lx, -i perf.data")) and ours
    assert all(kind & perfdata.CALLCHAIN for type, _, kind
               in perfdata.read_attributes(tmp_path / "perf.data") if type == perfdata.TRACEPOINT)


def test_every_kwork_report_works_on_kwork_record(perf, tmp_path):
    record(tmp_path, "kwork", "record", "-g",
           *script(workload("flood", 300), ["unshare", "-n", "true"], ["sleep", 0.2]))
    for word in ("report", "latency", "timehist"):
        assert "(s)NET_RX:3" in run("kwork", word, cwd=tmp_path).stdout
        assert "(s)NET_RX:3" in perf.run(f"kwork {word} -i perf.data")
    assert re.search(r"NET_RX:3 .* \w+ <- \w+", run("kwork", "timehist", "-g", cwd=tmp_path).stdout)
    tid, ours = re.search(r"(\d+) +[\d.]+ +([\d.]+) ms  flood",
                          run("kwork", "top", "-n", "flood", cwd=tmp_path).stdout).groups()
    runtime_ms, has_every_switch = traced_runtime(perf, tid)
    assert float(ours) == pytest.approx(runtime_ms, rel=0.05)
    # perf drops a time slice if the kernel did not trace the switch that began it.
    theirs = re.search(rf"^ +{tid} +[\d.]+ +([\d.]+) ms", perf.run("kwork top -i perf.data"), re.M)
    if has_every_switch:
        assert float(ours) == pytest.approx(float(theirs[1]), rel=0.1)
    (row,) = read_view(tmp_path, "kwork", "-n", "cleanup_net", "--group-by", "name")["rows"]
    assert 0 < row["self_ns"] < row["total_ns"] / 2


def test_off_cpu_samples_have_their_own_sample_type_beside_addresses(each_perf, tmp_path):
    record(tmp_path, "record", "--off-cpu", "-d", "--off-cpu-thresh", "824", "--",
           *script(workload("sleeper", 1, 900_000), workload("sleeper", 2, 300_000),
                   workload("flood", 400)))
    types = {config: kind for _, config, kind in perfdata.read_attributes(tmp_path / "perf.data")}
    assert types[0] & perfdata.ADDR
    assert types[perfdata.BPF_OUTPUT] == (
        perfdata.USUAL | perfdata.ID | perfdata.CALLCHAIN | perfdata.CGROUP)
    assert each_perf.event_total("cpu-clock") > 50 * MS

    samples = re.findall(r"^ *(\S+) +([\d.]+): +(\d+) +(\S+): *\n((?:\t.*\n)*)", each_perf.run(
        "script -i perf.data -F comm,time,period,event,ip,sym"), re.M)
    naps = [(float(time), int(period)) for comm, time, period, event, stack in samples
            if (comm, event) == ("sleeper", "offcpu-time")
            and re.search(r"(?s)hrtimer_nanosleep\n.*take_nap\n[^\n]* main\n", stack)]
    (direct_time, direct), (summed_time, summed) = naps
    assert (direct, summed) == pytest.approx((900 * MS, 600 * MS), rel=0.02)
    assert direct_time == pytest.approx(info(tmp_path)["start_ns"] / SECOND + 0.9, abs=0.2)
    assert summed_time >= perfdata.SUMMED_TIME // SECOND
    times = [float(sample[1]) for sample in samples]
    assert times == sorted(times)


@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_a_recording_shows_counts_states_and_stacks(tmp_path, source):
    options = ["--source", source, "--stack-size", "16", "--interval", "0.25"]
    *_, truth = record(tmp_path, "record", "offcpu", *options, "--",
                       *script(workload("states"), workload("sleeper", 6, 150_000)))
    view = read_view(tmp_path, "offcpu", "-p", truth["pid"])
    (row,) = through("take_nap", asleep(view))
    assert (row["count"], row["comm"]) == (6, "sleeper")
    assert row["total_ns"] == pytest.approx(truth["off_ns"], rel=0.02)
    assert {"file": "sleeper.c", "line": 14}.items() <= {
        (key, str(value).split("/")[-1] if key == "file" else value)
        for frame in row["stack"] for key, value in frame.items()}

    whole = read_view(tmp_path, "offcpu")
    assert {row["state"] for row in whole["rows"] if row["comm"] == "states"} == {
        "sleeping", "uninterruptible", "stopped", "preempted"}
    parts = json_lines(run("offcpu", "--interval", "0.5", "--format", "json", "-i", "perf.data",
                           cwd=tmp_path).stdout)
    assert len(parts) >= 4
    for field in ("count", "total_ns"):
        assert total([part["views"]["offcpu"]["summary"] for part in parts], field) == (
            whole["summary"][field])


def test_perf_and_pxtop_agree_when_stacks_are_sampled(perf, tmp_path):
    (truth,) = record(tmp_path, "record", "offcpu", "--off-cpu-thresh", "0", "--",
                      *workload("switcher", 1500))
    summary = read_view(tmp_path, "offcpu")["summary"]
    assert summary["total_ns"] == perf.event_total("offcpu-time")
    assert summary["count"] == pytest.approx(truth["switches"], rel=0.01)


def test_threads_that_were_there_before_are_named_for_perf_too(each_perf, tmp_path):
    with running(workload("crowd", 0, "early"), ready=True) as process:
        record(tmp_path, "record", "offcpu", "-p", process.pid, "--duration", "0.5")
    (row,) = [row for row in read_view(tmp_path, "offcpu")["rows"] if row["comm"] == "early"]
    assert row["open"] == 1 and row["at_least"]
    assert re.search(r"early .*\n(\t.*\n)*\t.* parked\n", each_perf.run(
        "script -i perf.data -F comm,event,ip,sym"))


def test_the_file_is_private_and_the_old_one_is_kept(tmp_path):
    data, old = tmp_path / "perf.data", tmp_path / "perf.data.old"
    data.write_text("precious")
    one_message(run("record", "--", "/no/such", cwd=tmp_path), 1, "cannot run")
    assert list(tmp_path.iterdir()) == [data] and data.read_text() == "precious"
    assert run("record", "lock", "false", cwd=tmp_path, umask=0).returncode == 1
    assert stat.S_IMODE(data.stat().st_mode) == 0o600 and old.read_text() == "precious"
    assert not info(tmp_path)["truncated"]
    (tmp_path / "link").symlink_to(old)
    one_message(run("record", "-o", tmp_path / "link", "true"), 1, "symbolic link")


def test_ctrl_c_finishes_the_file(tmp_path):
    with running([PXTOP, "kwork", "record", "-q"], cwd=tmp_path) as recorder:
        wait_until((tmp_path / "perf.data").exists)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
    assert "kwork" in info(tmp_path)["views"]
    assert not info(tmp_path)["truncated"]


def test_after_kill_9_all_but_the_last_tick_opens(tmp_path):
    with running(workload("crowd", 0, "early"), ready=True) as process:
        with running([PXTOP, "record", "--interval", "0.1", "-p", process.pid], cwd=tmp_path):
            seen = wait_until(lambda: (facts := info(tmp_path))
                              and facts["end_ns"] - facts["start_ns"] > SECOND and facts["end_ns"])
    result = run("-i", "perf.data", "--format", "json", cwd=tmp_path,
                 prefix=["setpriv", "--bounding-set=-all"])
    (snapshot,) = json_lines(result.stdout)
    assert snapshot["end_ns"] > seen - 200 * MS and "unfinished" in result.stderr
    (row,) = through("parked", snapshot["views"]["offcpu"]["rows"])
    assert row["total_ns"] == pytest.approx(snapshot["end_ns"] - snapshot["start_ns"], abs=20 * MS)
    assert "local_timer" in {row["name"] for row in snapshot["views"]["kwork"]["rows"]}


def test_a_disk_that_another_program_fills_leaves_a_file_that_opens(tmp_path):
    """pxtop is stopped meanwhile, or it might see the end coming and finish the file in time."""
    (tmp_path / "small").mkdir()
    fill = "kill -STOP $PPID; cat /dev/zero >filler 2>/dev/null; kill -CONT $PPID; exec sleep 100"
    load = script(workload("sleeper", 5, 100_000), workload("seekers", 20), ["sleep", 0.3],
                  ["exec", "sh", "-c", fill])
    recorder = shlex.join(words([PXTOP, "record", "--interval", "0.1", "--", *load]))
    result = run(prefix=[*with_mount("-t tmpfs -o size=64m none small"), "sh", "-c",
                         f"cd small; {recorder}; echo $? >&2; cp perf.data .."], cwd=tmp_path)
    assert re.search(r"No space left.*still opens.*\n.*ended it.*\n1\n", result.stderr)
    assert total(through("take_nap", read_view(tmp_path, "offcpu")["rows"])) > 300 * MS
    assert "fdget_pos" in read_view(tmp_path, "lock", "--source", "perf")["rows"][0]["caller"]


def test_losses_are_recorded(each_perf, tmp_path):
    stall = f"kill -STOP $PPID; {shlex.join(words(workload('seekers', 200)))}; kill -CONT $PPID"
    result = run("lock", "record", "-m", "1", "sh", "-c", stall, cwd=tmp_path)
    lost = int(re.search(r"(\d+) events were lost", result.stderr)[1])
    view = read_view(tmp_path, "lock")
    assert view["lost"] == lost > 1000 and not total(view["rows"], "open")
    assert re.search(r"PERF_RECORD_LOST lost 0$", each_perf.run("script --show-lost-events"), re.M)


def test_in_a_pid_namespace_only_its_tasks_are_recorded(tmp_path):
    record(tmp_path, "record", "lock,offcpu", "-a", "--", *workload("seekers", 200),
           prefix=OWN_NAMESPACE)
    for name in ("lock", "offcpu"):
        rows = read_view(tmp_path, name, "--group-by", "thread")["rows"]
        assert "seekers" in {row["comm"] for row in rows} <= {"seekers", "pxtop"}


def test_it_opens_with_the_cpus_and_threshold_that_it_was_made_with(tmp_path):
    record(tmp_path, "record", "-C", "0", "--threshold", "10us", "--", *workload("seekers", 200))
    assert {row["cpu"] for row in read_view(tmp_path, "kwork")["rows"]} == {0}
    assert read_view(tmp_path, "offcpu")["rows"]
    lock = read_view(tmp_path, "lock")
    assert lock["threshold_ns"] == 10_000 and lock["unmatched"] < lock["summary"]["count"] / 100


def test_perf_can_name_the_tasks_beside_the_command(perf, tmp_path):
    with running(workload("flood", 60_000)):
        record(tmp_path, "kwork", "record", "sleep", "0.1")
    assert "flood" in perf.run("script -i perf.data -F comm").split()


def test_no_tool_takes_the_switches_of_workers_for_all_switches(perf, tmp_path):
    record(tmp_path, "record", "--", *script(["unshare", "-n", "true"], ["sleep", 0.3]))
    assert "kworker" in perf.run("script -i perf.data -F trace")
    assert "kworker" not in perf.run("sched latency -i perf.data")
    assert "kworker" not in perf.run("kwork top -i perf.data")
    one_message(run("kwork", "top", cwd=tmp_path), 1, "lacks the switches", "kwork record")
    (row,) = read_view(tmp_path, "kwork", "-n", "cleanup_net", "--group-by", "name")["rows"]
    assert 0 < row["self_ns"] < row["total_ns"]


def test_info_and_record_count_what_the_views_have_lost(tmp_path):
    """While pxtop is stopped, the stacks of --exact overflow its BPF ring."""
    stall = f"kill -STOP $PPID; {shlex.join(words(workload('switcher', 500)))}; kill -CONT $PPID"
    result = run("record", "offcpu", "--exact", "sh", "-c", stall, cwd=tmp_path)
    lost = read_view(tmp_path, "offcpu")["lost"]
    assert info(tmp_path)["lost"] == lost > 0
    assert info(tmp_path)["lost_by_view"] == {"offcpu": lost, "threads": lost, "wall": lost}
    assert f"offcpu ({lost} lost)" in run("info", cwd=tmp_path).stdout
    assert f" {lost} events were lost" in result.stderr


def test_a_recording_made_in_a_pid_namespace_names_no_task_outside_it(tmp_path):
    # It takes turns on a CPU with the workers that end its writes.
    (tmp_path / "outsider-7").symlink_to(shutil.which("dd"))
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file, running(
            [tmp_path / "outsider-7", "if=/dev/zero", f"of={file.name}", "bs=4k", "oflag=dsync"]):
        record(tmp_path, "record", "kwork", "--", "sleep", 0.2, prefix=OWN_NAMESPACE)
    recorded = (tmp_path / "perf.data").read_bytes()
    assert b"kworker/" in recorded and b"outsider-7" not in recorded
