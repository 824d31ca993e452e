"""A file that any release has written opens, whole, in this one."""

import pytest

from harness import MS, SOURCE, json_lines, one_message, run, through, total
from made_up import robbed_machine, totals

FORMAT_1 = SOURCE / "tests" / "recordings" / "format-1.data"
# The first note: its kind, its length, and the field that holds the version.
HEADER = b"\x08\x01\x12\x0cpxtop 0.1.0\0"


def views(path):
    result = run("-i", path, "--format", "json")
    assert result.stderr == ""
    (snapshot,) = json_lines(result.stdout)
    return snapshot


def test_format_1():
    """Linux 6.1 under QEMU ran `stuck 50 400 & sleeper 3 120000; switcher 60`."""
    snapshot = views(FORMAT_1)
    assert totals(snapshot) == {"kwork": (1246, 431392740), "lock": (3, 410983310),
                                "offcpu": (202, 2438904130)}
    kwork, lock, offcpu, threads = snapshot["views"].values()
    assert total(threads["rows"]) == 2438904130 and threads["rows"][0]["running_ns"] is None
    assert "vmstat_shepherd" in {row["name"] for row in kwork["rows"]}
    assert (lock["rows"][0]["caller"], lock["rows"][0]["type"]) == ("pipe_ioctl+0x23", "mutex")
    (naps,) = through("take_nap", offcpu["rows"])
    assert (naps["count"], naps["state"], naps["p50_ns"]) == (3, "sleeping", 120495620)
    assert naps["total_ns"] == pytest.approx(360904150, abs=MS)
    assert total(through("main", through("take_nap", offcpu["direct"])), "duration_ns") == (
        naps["total_ns"])
    cgroups = run("offcpu,lock", "-i", FORMAT_1, "--group-by", "cgroup", "--format", "csv").stdout
    assert {line.count(",/,") for line in cgroups.splitlines()[1:]} == {1}


@pytest.mark.parametrize("name", ["format-1", "format-1-c2c", "format-1-owners"])
def test_info_gives_all_the_time_that_the_views_cover(name):
    path = FORMAT_1.with_stem(name)
    (info,), snapshot = json_lines(run("info", "--format", "json", path).stdout), views(path)
    assert (info["start_ns"], info["end_ns"]) == pytest.approx(
        (snapshot["start_ns"], snapshot["end_ns"]), abs=MS)


def test_fields_of_a_later_release_are_skipped(tmp_path):
    later = tmp_path / "later"
    later.write_bytes(FORMAT_1.read_bytes().replace(HEADER, b"\x08\x01\xfa\x01\x0bnew field!\0"))
    assert later.read_bytes() != FORMAT_1.read_bytes() and views(later) == views(FORMAT_1)


def test_a_later_version_is_refused_by_its_number(tmp_path):
    later = tmp_path / "later"
    later.write_bytes(FORMAT_1.read_bytes().replace(HEADER, b"\x08\x02" + HEADER[2:]))
    one_message(run("-i", later), 1, "version 2", "newer")


def test_a_part_keeps_to_whole_ticks_and_cannot_be_chosen_by_cpu():
    result = run("offcpu", "-i", FORMAT_1, "--time", "6.6,6.61", "--format", "json")
    (snapshot,) = json_lines(result.stdout)
    assert snapshot["end_ns"] - snapshot["start_ns"] == pytest.approx(250 * MS, rel=0.2)
    assert snapshot["start_ns"] <= 6600 * MS and 6610 * MS <= snapshot["end_ns"]
    one_message(run("offcpu", "-i", FORMAT_1, "-C", "1"), 1, "not by CPU")


def test_a_cut_anywhere_keeps_the_ticks_before_it(tmp_path):
    data, cut, before = FORMAT_1.read_bytes(), tmp_path / "cut", 0
    for size in range(len(data) * 3 // 4, len(data), len(data) // 40):
        cut.write_bytes(data[:size])
        result = run("offcpu", "-i", cut, "--format", "json")
        assert "cut off" in result.stderr
        _, now = totals(json_lines(result.stdout)[0])["offcpu"]
        assert 0 < now <= 2438904130 and now >= before
        before = now


def test_format_1_of_the_software_engine():
    """It ran `sharers beside-mutex 600`."""
    view = views(FORMAT_1.with_name("format-1-c2c.data"))["views"]["c2c"]
    (row,) = view["rows"]
    assert (view["engine"], view["stats"]["records"]) == ("software", 513)
    assert (row["sharing"], row["symbol"], row["samples"]) == ("mixed", "queue", 269)
    assert {"queue.mutex", "queue.done[0]", "queue.done[1]"} <= {
        access["field"] for access in row["accesses"]}


def test_format_1_with_owners():
    """It ran `holders deadlock 250`."""
    snapshot = views(FORMAT_1.with_name("format-1-owners.data"))
    assert snapshot["findings"][0]["text"].startswith("Deadlock: second")
    threads = {row["comm"]: row for row in snapshot["views"]["threads"]["rows"]}
    assert threads["first"]["blocked_by"] == threads["second"]["tid"]
    assert threads["first"]["reasons"]["lock"] == pytest.approx(250 * MS, rel=0.05)
    assert threads["holders"]["running_ns"] > 0 and threads["holders"]["steal_ns"] is None


def test_stolen_time_is_runnable_and_not_running(reader):
    (snapshot,) = reader.snapshots(robbed_machine(), "threads", "--sort", "steal")
    row = snapshot["views"]["threads"]["rows"][0]
    parts = ("running_ns", "irq_ns", "runnable_ns", "steal_ns", "delay_ns")
    assert [row[part] / MS for part in parts] == [699, 1, 300, 300, 301]
    assert [(finding["view"], finding["text"]) for finding in snapshot["findings"]] == [
        ("threads", "robbed (tid 8) waited 300 ms (30% of its time) for a CPU that the "
         "hypervisor had taken away")]
