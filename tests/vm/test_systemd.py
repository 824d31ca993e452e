"""The units that are shipped, under systemd as the first process, and a clock that steps."""

import dataclasses
import re

import pytest

from guest import machine_of, run_in_guest
from harness import BUILD, SOURCE, json_lines

UNITS = [SOURCE / "data" / f"pxtop-{name}.service" for name in ("watch", "metrics")]
SCRIPT = """
await() { for _ in $(seq 60); do eval "$1" && return; sleep 1; done; journalctl; false; }
logged() { await "journalctl -u pxtop-watch -o cat >journal; grep -q '$1' journal"; }
metrics=/var/lib/prometheus/node-exporter/pxtop.prom
mkdir -p ${metrics%/*}
cp /bin/*.service /etc/systemd/system
systemctl enable --now pxtop-watch pxtop-metrics
logged 'watching'
janitor 14000 600 sleep 20000 >/dev/null &
logged '^At .* janitor waited'
kill $!
await "cp $metrics metrics"
systemctl stop pxtop-metrics
ls ${metrics%/*} >metrics.left
date -s '2001-01-01 12:00'
logged 'has stepped'
sleep 2
systemctl stop pxtop-watch
systemctl show -p Result -p NRestarts -p UnitFileState pxtop-watch pxtop-metrics >states
stat -c %a /var/lib/pxtop /var/lib/pxtop/* >modes
pxtop threads -i /var/lib/pxtop --format json >whole
pxtop threads -i /var/lib/pxtop --format json --until 2002-01-01 >since_the_step
"""


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    machine = dataclasses.replace(machine_of(BUILD, "linux-image-amd64"), cpus="2",
                                  has_systemd=True)
    programs = [BUILD / "pxtop", BUILD / "tests" / "workloads" / "janitor", *UNITS]
    guest = run_in_guest(machine, tmp_path_factory.mktemp("guest"), programs, SCRIPT)
    return lambda name: (guest / name).read_text()


def test_both_units_are_enabled_run_and_stop(said):
    assert sorted(said("states").split()) == sorted(
        ["Result=success", "NRestarts=0", "UnitFileState=enabled"] * 2)


def test_the_exporter_writes_its_file_and_takes_it_away(said):
    assert re.search(r"^pxtop_kwork\w+{.*} [\d.]+$", said("metrics"), re.M)
    assert said("metrics.left") == ""


def test_a_stall_is_in_the_journal_and_in_a_private_store(said):
    assert re.search(r"^At [-\d]+ [\d:]+, 4 threads of janitor waited .* for cache_lock",
                     said("journal"), re.M)
    directory, *files = said("modes").split()
    assert (directory, set(files)) == ("700", {"600"})


def test_a_clock_that_steps_is_told_and_loses_nothing(said):
    assert re.search(r"the clock has stepped back by .*, to 2001-01-01 12:00", said("journal"))
    (whole,), (since_the_step,) = json_lines(said("whole")), json_lines(said("since_the_step"))
    assert any(finding["stall"] and "cache_lock" in finding["text"] and finding["time"] > "2020"
               for finding in whole["findings"])
    assert whole["end_time"].startswith("2001-01-01T12:00")
    assert since_the_step["start_time"].startswith("2001-01-01T12:00")
