"""perf's command lines, on made-up events."""

import re

import pytest

from harness import one_message, run
from made_up import SLEEPING, address, at, busy_machine, interrupt, softirq, switch
from perfdata import Recording


@pytest.fixture
def perf(reader):
    def run_line(line, recording=None):
        reader.save(recording or busy_machine())
        result = run(*line.split(), cwd=reader.path.parent)
        assert result.returncode == 0, result.stderr
        return result.stdout
    return run_line


def names(report):
    return re.findall(r"^  (\S+) +\| (\d+)", report, re.M)


def test_report_has_the_columns_of_perf(perf):
    assert perf("kwork report -C 1 -n eth0") == f"""
  Kwork Name                     | Cpu  | Total Runtime | Count     | Max runtime   \
| Max runtime start   | Max runtime end     |
 {"-" * 128}
  eth0:10                        | 0001 |      0.250 ms |        50 |      0.005 ms \
|        100.000011 s |        100.000016 s |
 {"-" * 128}

"""


def test_the_load_is_a_percentage(perf):
    recording = Recording()
    softirq(recording, 0, 1_167_685)
    softirq(recording, 10_159_154, 10_159_155)
    report = perf("kwork report -S", recording)
    assert "1167.686 (11.494% load average)" in report and "(msec) : 10159.155" in report


def test_sort_keys_and_classes(perf):
    recording = Recording()
    for n in range(3):
        softirq(recording, n * 100, n * 100 + 10)
    interrupt(recording, 500, 520)
    assert names(perf("kwork rep", recording))[0][0] == "(s)NET_RX:3"
    assert names(perf("kwork report -s max,freq", recording))[0][0] == "eth0:10"
    assert names(perf("kwork -k irq report", recording)) == [("eth0:10", "0000")]
    assert names(perf("kwork --kwork=softirq report --ti 100.00015,", recording)) == [
        ("(s)NET_RX:3", "0000")]


def test_latency_and_timehist(perf):
    recording = Recording()
    recording.trace("irq:softirq_raise", at(0), vec=3)
    softirq(recording, 30, 50)
    interrupt(recording, 60, 61)
    assert re.findall(r"^  \S+:.*", perf("kwork latency", recording), re.M) == [
        "  (s)NET_RX:3                    | 0000 |      0.030 ms |         1 |      0.030 ms "
        "|        100.000000 s |        100.000030 s |"]
    assert [line.split() for line in perf("kwork timehist", recording).splitlines()[3:5]] == [
        ["100.000030", "100.000050", "[0000]", "(s)NET_RX:3", "0.020", "0.030"],
        ["100.000060", "100.000061", "[0000]", "eth0:10", "0.001"]]


def test_timehist_shows_call_chains(perf):
    recording = Recording()
    recording.trace("irq:softirq_entry", at(0), vec=3,
                    chain=[address(name) + 8 for name in ("sock_write_iter", "vfs_write")])
    recording.trace("irq:softirq_exit", at(5), vec=3)
    assert "sock_write_iter <- vfs_write\n" in perf("kwork timehist -g --kallsyms kallsyms",
                                                    recording)


def test_top_takes_interrupts_off_the_task_under_them(perf):
    recording = Recording()
    switch(recording, 0, 0, 0, 7)
    softirq(recording, 100, 200)
    switch(recording, 600, 7, SLEEPING, 0)
    switch(recording, 1000, 0, 0, 7, comm=b"swapper/0")
    report = perf("kwork top", recording)
    assert "Total  :      1.000 ms, 1 cpus\n%Cpu(s):  40.00% id,   0.00% hi,  10.00% si" in report
    assert re.findall(r"^ +(\d+) +([\d.]+) +([\d.]+) ms", report, re.M) == [
        ("7", "50.00", "0.500"), ("0", "40.00", "0.400")]


def test_top_keeps_a_time_slice_whose_first_switch_was_not_traced(perf):
    recording = Recording()
    switch(recording, 0, 0, 0, 7)
    switch(recording, 200, 7, 0, 8)
    switch(recording, 900, 7, SLEEPING, 0)
    assert re.search(r"^ +7 +100.00 +0.900 ms", perf("kwork top", recording), re.M)


def test_top_says_what_it_needs(reader):
    recording = Recording()
    softirq(recording, 0, 1)
    one_message(run("kwork", "top", "-i", reader.save(recording)), 1, "pxtop kwork record")


@pytest.mark.parametrize("options, expected", [
    ("", [" contended   total wait     max wait     avg wait         type   caller", "",
          "       100    200.00 ms      2.00 ms      2.00 ms        mutex   "
          "unix_stream_sendmsg+0x8"]),
    ("-t -E 1 -q", ["        50    100.00 ms      2.00 ms      2.00 ms            7   seven"]),
    ("-l -F contended -k wait_min", [" contended     min wait            address   symbol", "",
                                     "       100      2.00 ms   0000000000001000    (mutex)"]),
    ("-l -x ,", ["# output: contended, total wait, max wait, avg wait, address, symbol, type",
                 "100, 200000000, 2000000, 2000000, 1000, , mutex"]),
    ("-qv --max-stack 1 -S vfs -Y mutex -F wait_total", [
        "   200.00 ms        mutex   unix_stream_sendmsg+0x8",
        "\t\t\t0x81000208  unix_stream_sendmsg+0x8"]),
    ("-q -S net", []),
])
def test_contention_has_the_columns_of_perf(perf, options, expected):
    assert perf(f"lock --kallsyms kallsyms con {options}").splitlines() == expected


@pytest.mark.parametrize("line, phrase", [
    ("lock contention -M 9", "-M (--map-nr-entries) of perf lock contention is not supported"),
    ("lock con --stack-skip 3", "--stack-skip of perf lock contention is not supported"),
    ("lock con -M 100", "--map-nr-entries"),
    ("lock -D con", "--dump-raw-trace"),
    ("kwork report -D", "--dump-raw-trace"),
    ("kwork record -z sleep 1", "--compression-level"),
    ("record -e cycles -- true", "-e (--event) of perf record"),
    ("record --call-graph dwarf -- true", "--call-graph of perf record"),
    ("kwork report --format json", "unknown option --format"),
    ("kwork timehist -b", "unknown option -b"),
    ("lock con --lock", "could be any of"),
    ("kwork latency -s runtime", "avg max count"),
    ("lock con -k caller", "wait_total"),
    ("lock con -x :", "separator"),
    ("lock con sleep 1", "needs -b"),
    ("lock con -b -i x", "cannot go with -i"),
    ("lock con -t -l", "only one of"),
    ("lock --output x record true", "Give -o after it"),
    ("kwork report -k sched,irq", "only kwork top"),
    ("record kwork --exact -- true", "only on a recording of offcpu"),
    ("record kwork lock -- true", "between commas"),
    ("record -k 1", "--clockid"),
    ("lock report", "perf lock report"),
    ("kwork report -b --time 1,2", "--time has no effect in a live run"),
    ("-i x --duration 1", "--duration has no effect on a recording"),
    ("-i x -- true", "a command cannot go"),
    ("-i x --time 2,1", "STOP must come after"),
    ("-i x --time soon", "START,STOP"),
    ("--off-cpu", "--off-cpu has no effect"),
    ("record --sort total", "--sort has no effect"),
    ("record -o -", "standard output"),
    ("info a b", "one file"),
    ("--source magic", "auto, bpf and perf"),
])
def test_what_pxtop_lacks_is_refused_by_name(line, phrase):
    one_message(run(*line.split()), 2, phrase)
