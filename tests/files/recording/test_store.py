"""Reading a store: whole, by time, and when it is damaged."""

import os
import re
import subprocess
from datetime import datetime

import pytest

import pieces
from harness import ENVIRONMENT, MS, SOURCE, json_lines, one_message, through, total
from stores import DAY, PLANTED, STORE_1, ask, copy, read, span_seconds, stalls

PROTO = SOURCE / "src" / "recording" / "store" / "store.proto"


def stalled_ns(snapshot):
    return total(through("look_up", snapshot["views"]["lock"]["rows"]))


def stall_times(snapshot):
    return [datetime.fromisoformat(each["time"]).timestamp()
            for stall in stalls(snapshot) for each in stall["times"]]


def test_version_1_opens_whole():
    snapshot = read(STORE_1)
    (stall,) = stalls(snapshot)
    assert re.search("4 threads of janitor waited 300 ms for cache_lock, held by janitor .* "
                     "rehash_table", stall["text"])
    assert stall_times(snapshot) == pytest.approx(PLANTED, abs=0.005)
    assert (snapshot["start_time"], snapshot["end_time"]) == (
        f"{DAY}T07:14:34.790+00:00", f"{DAY}T07:15:35.427+00:00")
    assert "stock_lock" in snapshot["verdict"]
    (info,) = json_lines(ask("info", STORE_1, "--format", "json").stdout)
    assert (info["form"], info["host"], info["pieces"], info["watched_ns"], info["damaged"]) == (
        "store, version 1", "shop", 12, 60012826890, False)


@pytest.mark.parametrize("piece", pieces.listed(STORE_1)[:5], ids=pieces.tier_of)
def test_it_is_as_specified(piece):
    """protoc prints a field that the specification lacks by its number."""
    def decode(message, data):
        return subprocess.check_output(["protoc", f"--decode=pxtop.{message}", f"-I{PROTO.parent}",
                                        f"-I{PROTO.parents[1]}", PROTO], input=data).decode()

    heads, bodies = zip(*pieces.blocks(piece))
    text = (decode("Piece", pieces.frames(piece.read_bytes())[0][0]) +
            decode("Block", b"".join(heads)) + decode("Records", b"".join(bodies)))
    assert not re.findall(r"^ *\d+(?::| {).*", text, re.M)
    assert "version: 1" in text and "cache_lock" in text and text.count("\ntick {") == len(heads)


@pytest.mark.parametrize("view, format, text", [
    ("kwork", "text", "local_timer"), ("lock", "csv", "update_stock"),
    ("offcpu", "folded", "look_up"), ("cpu", "folded", "rehash_table"),
    ("wall", "json", "checksum"), ("threads", "text", "clerk"), ("lock", "prometheus", "futex")])
def test_each_view_and_format(view, format, text):
    result = ask(view, "-i", STORE_1, "--format", format)
    assert result.returncode == 0 and text in result.stdout


def test_each_tier_alone_has_the_same_stalls_and_waits(tmp_path):
    for tier in pieces.TIERS:
        store = copy(tmp_path / tier)
        for piece in set(pieces.listed(store)) - set(pieces.listed(store, tier)):
            piece.unlink()
        snapshot = read(store)
        assert stall_times(snapshot) == pytest.approx(PLANTED, abs=0.005)
        assert stalled_ns(snapshot) == pytest.approx(2 * 4 * 299 * MS, rel=0.02)


def test_a_piece_stands_alone(tmp_path):
    second = pieces.listed(STORE_1, "detail")[1]
    (tmp_path / second.name).write_bytes(second.read_bytes())
    snapshot = read(tmp_path)
    assert stall_times(snapshot) == pytest.approx(PLANTED[1:], abs=0.005)
    assert stalled_ns(snapshot) == pytest.approx(4 * 300 * MS, rel=0.02)


@pytest.mark.parametrize("since, until, zone", [
    ("07:15:10", "07:15:15", "UTC"), (" 7:15:10 ", f"{DAY} 07:15:15", "UTC"),
    ("7:15:10am", "7:15:15 AM", "UTC"), ("@1798874110", "@1798874115.0", "XXX-9"),
    (f"{DAY}T08:15:10+01:00", f"{DAY}T07:15:15Z", "XXX-9"), ("16:15:10", "16:15:15", "XXX-9")])
def test_since_and_until_choose_the_time(since, until, zone):
    snapshot = read(STORE_1, "--since", since, "--until", until, env={**ENVIRONMENT, "TZ": zone})
    assert stall_times(snapshot) == pytest.approx(PLANTED[1:], abs=0.005)
    assert 5 <= span_seconds(snapshot) <= 7
    assert stalled_ns(snapshot) == pytest.approx(4 * 300 * MS, rel=0.02)


@pytest.mark.parametrize("arguments, status, phrase", [
    (["--since", "09:00"], 1, "07:15:35"), (["--since", "teatime"], 2, "teatime"),
    (["--since", f"{DAY} 07:15:15", "--until", f"{DAY} 07:15:10"], 1, "after its start"),
    (["-C", "0"], 1, "CPU")])
def test_a_choice_that_it_cannot_meet(arguments, status, phrase):
    result = ask("-i", STORE_1, "--batch", *arguments)
    assert (result.returncode, result.stdout) == (status, "") and phrase in result.stderr


def test_a_directory_that_is_no_store(tmp_path):
    one_message(ask("-i", tmp_path, "--batch"), 1, str(tmp_path))


def cut(piece):
    os.truncate(piece, piece.stat().st_size // 2)


def scribble(piece):
    with piece.open("r+b") as file:
        file.seek(piece.stat().st_size // 2)
        file.write(b"scribble")


def make_fifo(piece):
    piece.unlink()
    os.mkfifo(piece)


def make_later(piece):
    (head, _), *blocks = pieces.frames(piece.read_bytes())
    piece.write_bytes(pieces.framed([(pieces.with_added(head, {pieces.VERSION: 1}), b""), *blocks]))


@pytest.mark.parametrize("harm, warning", [(cut, "cut off"), (scribble, "damaged"),
                                           (make_fifo, ".pxtop"), (make_later, "newer")])
def test_a_bad_piece_costs_only_its_own_detail(tmp_path, harm, warning):
    store = copy(tmp_path)
    harm(pieces.listed(store, "detail")[0])
    (store / "notes.txt").write_text("not a piece")
    snapshot = read(store, warning=warning)
    assert stall_times(snapshot) == pytest.approx(PLANTED, abs=0.005)
    assert stalled_ns(snapshot) == pytest.approx(stalled_ns(read(STORE_1)), rel=0.02)


def test_a_wait_that_goes_on_from_a_summary_into_detail_counts_once(tmp_path):
    for piece in pieces.listed(STORE_1, "30s")[-1], pieces.listed(STORE_1, "detail")[-1]:
        (tmp_path / piece.name).write_bytes(piece.read_bytes())
    (row,) = [row for row in read(tmp_path, "offcpu")["views"]["offcpu"]["rows"]
              if "pause" in row["where"]]
    assert row["count"] == 1
    assert row["total_ns"] == row["max_ns"] == pytest.approx(15_000 * MS, abs=10 * MS)


def test_a_link_is_not_followed(tmp_path):
    piece = pieces.listed(STORE_1)[0]
    (tmp_path / piece.name).symlink_to(piece)
    one_message(ask("-i", tmp_path, "--batch"), 1, "symbolic link")


def test_a_block_that_expands_too_far_is_refused_unread(tmp_path):
    piece = pieces.listed(STORE_1, "1d")[0]
    start, (head, body) = pieces.frames(piece.read_bytes())
    (tmp_path / piece.name).write_bytes(pieces.framed(
        [start, (pieces.with_added(head, {pieces.RECORDS_SIZE: 100 << 20}), body)]))
    one_message(ask("-i", tmp_path, "--batch"), 1, "damaged")
