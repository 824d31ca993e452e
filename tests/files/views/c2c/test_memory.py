"""The c2c view on made-up samples of the hardware engine."""

import csv
import io

import pytest

import perfdata
from harness import one_message, run
from made_up import busy_machine
from memory_samples import (HEAP, HIT, L1, L3, LOAD, LOCAL_HITM, PEER, REMOTE_HITM, SHARED,
                            STORE_HIT, MemorySamples, every_source)


def fight(recording, tids, addresses, times=20, **options):
    for tid, address in zip(tids, addresses):
        recording.access(LOCAL_HITM, tid, address, times=times, **options)
        recording.access(STORE_HIT, tid, address, times=times, **options)
    return recording


def test_lines_are_ranked_by_hitm_and_each_has_its_verdict(reader):
    recording = fight(MemorySamples(), (7, 8), (HEAP, HEAP + 8), times=30)
    fight(recording, (7, 8), (HEAP + 64, HEAP + 64), times=50)
    fight(recording, (7, 8, 7, 8), (HEAP + 128, HEAP + 128, HEAP + 168, HEAP + 176), times=10)
    recording.access(REMOTE_HITM, 7, HEAP + 192, cycles=400)
    recording.access(LOAD | HIT | L1, 7, HEAP + 256, times=500)
    view = reader.view(recording, "c2c")
    assert view["engine"] == "hardware"
    assert view["stats"] == {"records": 901, "loads": 701, "stores": 200, "hitm_local": 200,
                             "hitm_remote": 1, "peer": 0, "undecoded": None}
    assert [(int(row["address"], 16) - HEAP, row["sharing"], row["hitm_local"], row["hitm_remote"],
             row["latency"], row["total_ns"]) for row in view["rows"]] == [
        (64, "true", 100, 0, 100, None), (0, "false", 60, 0, 100, None),
        (128, "mixed", 40, 0, 100, None), (192, "unconfirmed", 0, 1, 400, None)]
    assert [(each["offset"], each["tid"], each["write"], each["samples"], each["cpus"])
            for each in view["rows"][1]["accesses"]] == [
        (0, 7, False, 30, [1]), (0, 7, True, 30, [1]), (8, 8, False, 30, [0]),
        (8, 8, True, 30, [0])]
    assert len(reader.view(recording, "c2c", "-l", "101")["rows"]) == 1
    assert reader.view(recording, "c2c", "--sort", "latency")["rows"][0]["latency"] == 400


def test_shared_memory_is_one_line_and_private_memory_is_two(reader):
    recording = fight(MemorySamples(), (7, 17), (SHARED + (7 << 20), SHARED + (17 << 20) + 8), 30)
    fight(recording, (7, 17), (HEAP, HEAP + 8))
    assert [(row["mapping"], row["threads"], row["sharing"])
            for row in reader.view(recording, "c2c")["rows"]] == [
        ("/dev/shm/ring", 2, "false"), ("[heap]", 1, "unconfirmed"), ("[heap]", 1, "unconfirmed")]


def test_a_line_of_the_kernel_is_one_for_all_processes(reader):
    kernel = 0xffff888000001000
    recording = fight(MemorySamples(), (7, 17), (kernel, kernel + 4), code=0xffffffff81000000)
    fight(recording, (7, 8), (HEAP, HEAP + 8), times=5)

    def mappings(*options):
        return [row["mapping"] for row in reader.view(recording, "c2c", *options)["rows"]]

    assert mappings() == ["[kernel]", "[heap]"]
    assert (mappings("-k"), mappings("-u")) == (["[kernel]"], ["[heap]"])


def test_peer_hits_rank_a_line_where_there_is_no_hitm(reader):
    recording = MemorySamples()
    for line, times in ((0, 5), (64, 9)):
        recording.access(LOAD | HIT | L3 | PEER, 7, HEAP + line, times=times)
    assert [row["peer"] for row in reader.view(recording, "c2c")["rows"]] == [9, 5]


@pytest.mark.parametrize("form", [{"order": ">"}, {"weight": perfdata.WEIGHT_STRUCT}])
def test_the_form_of_the_samples_makes_no_difference(reader, form):
    assert reader.view(every_source(**form), "c2c") == reader.view(every_source(), "c2c")


def test_text_and_csv_have_the_lines(reader):
    recording = fight(MemorySamples(), (7, 8), (HEAP, HEAP + 8))
    text = reader.run(recording, "-v").stdout
    assert "hardware engine, 80 samples, 40 HITM" in text and "alignas(64)" in text
    assert "7 first        W......." in text and "8 second       ........W..." in text
    (row,) = csv.DictReader(io.StringIO(reader.run(recording, "c2c", "--format", "csv").stdout))
    assert (row["sharing"], row["hitm"], row["address"]) == ("false", "40", hex(HEAP))


def test_a_file_with_no_memory_samples_says_how_to_make_one(reader):
    one_message(run("c2c", "report", "-i", reader.save(busy_machine())), 1,
                "irq:softirq_entry", "pxtop c2c record")
