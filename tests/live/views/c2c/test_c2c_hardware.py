"""The hardware engine, beside real perf on files, and on sysfs trees of machines that have it."""

import json
import os
import re
from pathlib import Path

import pytest

import perfdata
from harness import (OWN_NAMESPACE, needs_root, one_message, read_view, run, with_mount, workload)
from memory_samples import every_source

INTEL = {"type": "4", "format/event": "config:0-7", "format/umask": "config:8-15",
         "format/ldlat": "config1:0-15", "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
         "events/mem-stores": "event=0xd0,umask=0x82"}
WITH_LEADER = {**INTEL, "events/mem-loads-aux": "event=0x03,umask=0x82"}
ATOM = {**INTEL, "type": "10", "events/mem-loads": "event=0xd0,umask=0x5,ldlat=3",
        "events/mem-stores": "event=0xd0,umask=0x6"}
ZEN4 = {"type": "11", "caps/zen4_ibs_extensions": "1"}
ZEN5 = {**ZEN4, "caps/ldlat": "1", "format/ldlat": "config1:0-11"}
# The kernel's own clocks and page faults, under the names of Intel's events.
STAND_IN = {**WITH_LEADER, "type": "1", "events/mem-loads": "event=0",
            "events/mem-loads-aux": "event=9", "events/mem-stores": "event=2"}


@pytest.fixture
def machine(tmp_path):
    def prefix(**pmus):
        (tmp_path / "pmus").mkdir()
        for pmu, entries in pmus.items():
            for name, value in entries.items():
                (tmp_path / "pmus" / pmu / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / "pmus" / pmu / name).write_text(value + "\n")
        return with_mount(f"--bind {tmp_path}/pmus /sys/bus/event_source/devices")
    return prefix


def tried(prefix, *options):
    """The first attempt at each event, as -v gives it."""
    attempts = {}
    result = run("c2c", "--engine", "hardware", "-v", *options, "--", "true", prefix=prefix)
    for name, attributes in re.findall(r"^pxtop: (\S+): (type .*): [a-z ]+$", result.stderr, re.M):
        attempts.setdefault(name, attributes)
    return attempts


@needs_root
def test_intel_gets_loads_and_stores_at_the_highest_precision(machine):
    prefix = machine(cpu=INTEL)
    assert tried(prefix) == {
        "cpu/mem-loads,ldlat=30/P": "type 4, config 0x1cd, config1 0x1e, 4000 Hz, precise_ip 3",
        "cpu/mem-stores/P": "type 4, config 0x82d0, config1 0x0, 4000 Hz, precise_ip 3"}
    assert tried(prefix, "-l", "100", "-u", "-e", "ldlat-loads") == {
        "cpu/mem-loads,ldlat=100/P":
            "type 4, config 0x1cd, config1 0x64, 4000 Hz, precise_ip 3, user only"}
    assert tried(prefix, "-k", "-e", "ldlat-stores")["cpu/mem-stores/P"].endswith("kernel only")
    assert run("c2c", "record", "-e", "list", prefix=prefix).stdout.split() == [
        "ldlat-loads", "cpu/mem-loads,ldlat=30/P", "ldlat-stores", "cpu/mem-stores/P"]
    one_message(run("c2c", "-e", "mem-ldst", "--", "true", prefix=prefix), 1, "-e list")


@needs_root
def test_a_hybrid_machine_gets_events_on_each_pmu_and_a_leader_where_it_has_one(machine):
    events = tried(machine(cpu_core={**WITH_LEADER, "cpus": "0"}, cpu_atom={**ATOM, "cpus": "1"}))
    assert [(name, attributes.split(", config1")[0]) for name, attributes in events.items()] == [
        ("cpu_core/mem-loads-aux/", "type 4, config 0x8203"),
        ("cpu_core/mem-loads,ldlat=30/P", "type 4, config 0x1cd"),
        ("cpu_core/mem-stores/P", "type 4, config 0x82d0"),
        ("cpu_atom/mem-loads,ldlat=30/P", "type 10, config 0x5d0"),
        ("cpu_atom/mem-stores/P", "type 10, config 0x6d0")]


@needs_root
@pytest.mark.parametrize("pmu, latency, name, config1", [
    (ZEN4, 256, "ibs_op//", 0), (ZEN5, 30, "ibs_op//", 0), (ZEN5, 256, "ibs_op/ldlat=256/", 256)])
def test_amd_gets_ibs_with_a_latency_only_where_it_can_have_one(machine, pmu, latency, name,
                                                                config1):
    assert tried(machine(ibs_op=pmu), "-l", latency, "-u") == {
        name: f"type 11, config 0x0, config1 {config1:#x}, 4000 Hz, precise_ip 0"}


@needs_root
@pytest.mark.parametrize("pmus", [{}, {"cpu": {"type": "4"}}, {"cpu": {**INTEL, "type": "9999"}},
                                  {"arm_spe_0": {"type": "8"}}])
def test_without_memory_events_hardware_fails_and_auto_is_software(machine, pmus):
    prefix = machine(**pmus)
    one_message(run("c2c", "--engine", "hardware", "--", "true", prefix=prefix), 1,
                "memory events not supported", "--engine software")
    assert "software engine" in run("c2c", "--", "true", prefix=prefix).stdout


@needs_root
def test_auto_takes_events_that_open_and_perf_reads_their_recording(machine, each_perf, tmp_path):
    prefix = [*OWN_NAMESPACE, *machine(cpu=STAND_IN)]
    load = workload("sharers", "globals", 300)
    live = run("c2c", "--format", "json", "--", *load, prefix=prefix).stdout.splitlines()[-1]
    assert json.loads(live)["views"]["c2c"]["engine"] == "hardware"
    assert json.loads(live)["views"]["c2c"]["stats"]["records"] > 1000

    result = run("c2c", "record", "-v", "--", "-a", *load, prefix=prefix, cwd=tmp_path)
    assert "precise_ip 3: opened" in result.stderr
    wanted = perfdata.ADDR | perfdata.DATA_SRC | perfdata.WEIGHT | perfdata.CPU
    assert [config for _, config, fields in perfdata.read_attributes(tmp_path / "perf.data")
            if fields & wanted == wanted] == [9, 0, 2]
    records = read_view(tmp_path, "c2c")["stats"]["records"]
    theirs = int(statistics(each_perf.run("c2c report --stdio --stats"))["Total records"])
    events = json.loads(run("info", "--format", "json", cwd=tmp_path).stdout)["events"]
    assert events[-1]["name"] == "pxtop-data" and 1000 < records == theirs - events[-1]["samples"]


def statistics(report):
    section = report.split("Trace Event Information")[1].split("=\n ", 1)[1].split("\n\n")[0]
    return dict(re.findall(r"^ +(\S.*?) *: +(\S+)$", section, re.M))


def lines(report, first_figure):
    """Each line's address, with its figures from the percentage of HITM to remote DRAM."""
    table = report.split("Shared Data Cache Line Table")[1].split("Pareto")[0]
    rows = [line.split() for line in table.splitlines() if re.match(r" +\d+ +0x", line)]
    return {row[1]: row[first_figure:first_figure + 19] for row in rows}


def assert_agreement(perf, path):
    theirs = perf.run("c2c report --stdio --no-source -f -i", path)
    ours = run("c2c", "report", "--stdio", "--no-source", "-i", path).stdout
    expected = statistics(theirs.replace("-nan%", "0.0%"))
    del expected["No Page Map Rejects"]
    assert statistics(ours) == expected
    assert lines(ours, 2) == lines(theirs, 4)
    return len(lines(ours, 2))


@pytest.mark.parametrize("weight", [perfdata.WEIGHT, perfdata.WEIGHT_STRUCT])
def test_every_data_source_is_counted_as_perf_counts_it(each_perf, tmp_path, weight):
    (tmp_path / "perf.data").write_bytes(every_source(weight=weight).file())
    assert assert_agreement(each_perf, tmp_path / "perf.data") == 6


@pytest.mark.skipif("PXTOP_RECORDINGS" not in os.environ,
                    reason="PXTOP_RECORDINGS does not name the public recordings")
@pytest.mark.parametrize("name, count", [("ibs-epyc9254.data", 2), ("weight_struct.data", 0)])
def test_public_recordings_give_the_figures_of_perf(perf, name, count):
    assert assert_agreement(perf, Path(os.environ["PXTOP_RECORDINGS"], name)) == count
