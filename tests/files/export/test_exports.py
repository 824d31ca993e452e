"""Folded stacks, pprof and Prometheus, against JSON and the programs that read them."""

import csv
import gzip
import re
import subprocess
from collections import Counter

import pytest

from harness import MS, SECOND, measure, one_message, run
from made_up import FUNCTIONS, SLEEPING, busy_machine, robbed_machine, switch
from peers import promtool_check, prometheus_samples
from perfdata import Recording

HOSTILE = [b'a;b "c" \\ 7', b"=1+1", b"x\ny\xff", b"@SUM(A1)"]


def sleepers(names, rounds=1):
    """The nth sleeps for n ms in each second."""
    recording = Recording()
    for tid, name in enumerate(names, 1):
        recording.task(100 + tid, "thread")
        for second in range(rounds):
            switch(recording, second * 10**6 + tid, 100 + tid, SLEEPING, 0, comm=name)
            switch(recording, second * 10**6 + tid * 1001, 0, 0, 100 + tid)
    return recording


def folded(text):
    lines = [re.fullmatch(r"(\S.*) (\d+)", line) for line in text.splitlines()]
    return {tuple(line[1].split(";")): int(line[2]) for line in lines}


def pprof(path, *options):
    return subprocess.check_output(["go", "tool", "pprof", "-symbolize=none", *options, path],
                                   text=True)


def test_folded_stacks_go_from_the_root_to_the_leaf(reader):
    stacks = folded(reader.run(busy_machine(), "lock", "--format", "folded").stdout)
    frames = tuple(f"{name}_[k]" for name in reversed(FUNCTIONS[1:6]))
    assert {path[0]: (path[1:6], weight) for path, weight in stacks.items()} == {
        "seven": (frames, 100 * MS), "eight": (frames, 100 * MS)}


@pytest.mark.parametrize("view, figure", [("lock", "total_ns"), ("offcpu", "total_ns"),
                                          ("kwork", "self_ns")])
def test_folded_and_pprof_add_up_to_the_total(tmp_path, view, figure):
    total_ns = measure(view, "--demo")[0]["summary"][figure]
    assert sum(folded(run(view, "--demo", "--format", "folded").stdout).values()) == total_ns
    run("--demo", "--format", "pprof", "-o", tmp_path / "all.pb.gz")
    top = pprof(tmp_path / "all.pb.gz", "-top", "-unit=ns", f"-sample_index={view}")
    assert f"of {total_ns}ns total" in top


def test_pprof_has_callers_lines_and_labels(tmp_path):
    path = tmp_path / "offcpu.pb.gz"
    run("offcpu", "--demo", "--format", "pprof", "-o", path)
    assert gzip.decompress(path.read_bytes())
    assert re.search(r"reason:  lock\n(.*\n)*? +cache_lookup \S*shop.c:\d+.*\n(.*\n)*? +worker\n",
                     pprof(path, "-traces", "-lines"))


def test_pprof_is_refused_where_it_cannot_be_read_back():
    one_message(run("--demo", "--format", "pprof", "--interval", 1), 2, "one interval")


def test_hostile_names_stay_one_frame_one_label_and_no_formula(reader):
    recording = sleepers(HOSTILE)
    stacks = folded(reader.run(recording, "offcpu", "--format", "folded").stdout)
    assert sorted(stacks.values()) == [MS, 2 * MS, 3 * MS, 4 * MS]
    assert len({len(path) for path in stacks}) == 1
    metrics = reader.run(recording, "offcpu", "--group-by", "thread", "--format", "prometheus")
    promtool_check(metrics.stdout)
    assert r'thread="a;b \"c\" \\ 7"' in metrics.stdout
    table = reader.run(recording, "offcpu", "--group-by", "thread", "--format", "csv").stdout
    assert {"'=1+1", "'@SUM(A1)"} < {row["comm"] for row in csv.DictReader(table.splitlines())}


def test_prometheus_agrees_with_json_in_every_view():
    text = run("--demo", "--format", "prometheus").stdout
    promtool_check(text)
    sums = Counter()
    for (name, _), value in prometheus_samples(text).items():
        sums[name] += value
    for view, counts, seconds in [("kwork", "runs", "seconds"), ("offcpu", "waits", "seconds"),
                                  ("lock", "waits", "wait_seconds")]:
        summary = measure(view, "--demo")[0]["summary"]
        assert sums[f"pxtop_{view}_{counts}_total"] == summary["count"]
        assert round(sums[f"pxtop_{view}_{seconds}_total"] * SECOND) == summary["total_ns"]
    assert sums["pxtop_c2c_samples_total"] and sums["pxtop_threads_running_seconds_total"]


def test_prometheus_has_steal_only_where_it_is_known(reader):
    def stolen(recording):
        text = reader.run(recording, "threads", "--format", "prometheus").stdout
        promtool_check(text)
        return sorted(value for (name, _), value in prometheus_samples(text).items()
                      if name == "pxtop_threads_steal_seconds_total")

    assert stolen(robbed_machine()) == [0.001, 0.3]
    assert stolen(busy_machine()) == []


def test_prometheus_counters_run_on_and_their_labels_are_bounded(reader):
    recording = sleepers([b"name%d" % number for number in range(300)], rounds=3)
    text = reader.run(recording, "offcpu", "--group-by", "thread", "--format", "prometheus",
                      "--interval", 1).stdout
    snapshots = [{labels: value for (name, labels), value in prometheus_samples(part).items()
                  if name == "pxtop_offcpu_seconds_total"}
                 for part in text.split("# HELP pxtop_observed")[1:]]
    assert [len(series) for series in snapshots] == [101] * 3
    assert [round(sum(series.values()) * 1000) for series in snapshots] == [45150, 90300, 135450]
    assert [value for labels, value in snapshots[-1].items() if "name299" in labels] == [0.9]


@pytest.mark.parametrize("view, grouping", [("offcpu", "reason"), ("lock", "type")])
def test_a_series_that_has_no_name_to_lose_never_goes_back(view, grouping):
    text = run(view, "--demo", "--group-by", grouping, "--entries", 1, "--interval", 0.1,
               "--format", "prometheus").stdout
    snapshots = [prometheus_samples(part) for part in text.split("# HELP pxtop_observed")[1:]]
    assert len(snapshots) > 30
    for before, after in zip(snapshots, snapshots[1:]):
        assert all(after[series] >= value for series, value in before.items())
