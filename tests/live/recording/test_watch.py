"""pxtop watch, and what befalls its directory. tests/vm/test_systemd.py steps the clock."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest

import pieces
from harness import AS_NOBODY, PXTOP, needs_root, one_message, run, running, wait_until, workload
from stores import STORE_1, copy, read, span_seconds, stalls

pytestmark = needs_root
NOBODY = 65534
DAY_NS = 86400 * 10**9
STALL_AND_OUTAGE = """
import fcntl, os, time

def take(hold, pause):
    fcntl.flock(ledger, fcntl.LOCK_EX)
    time.sleep(hold)
    fcntl.flock(ledger, fcntl.LOCK_UN)
    time.sleep(pause)

name, start = f"/proc/self/fd/{os.memfd_create('ledger')}", time.monotonic()
is_holder, ledger = os.fork(), open(name)
if is_holder:
    take(0, 6.5)
    take(0.3, 3.5)
while time.monotonic() < start + 16:
    take(0.4 if is_holder else 0, 0.01)
"""


@contextlib.contextmanager
def watching(store, *arguments):
    with running(workload("janitor", 1000, 0, "none", 5000), ready=True) as shop, running(
            [PXTOP, "watch", "--dir", store, "-p", shop.pid, *arguments],
            stderr=subprocess.PIPE) as watcher:
        watcher.said = await_message(watcher, "watching")
        yield watcher


def await_message(watcher, phrase):
    said = ""
    while phrase not in said:
        line = watcher.stderr.readline()
        assert line, said
        said += line
    return said


def watch_for(seconds, store, *arguments):
    with watching(store, "--duration", seconds, *arguments) as watcher:
        assert watcher.wait() == 0, watcher.stderr.read()
        return watcher.said


def end_of(snapshot):
    return datetime.fromisoformat(snapshot["end_time"]).timestamp()


def contents(store):
    return {path.name: path.read_bytes() for path in store.iterdir()}


@contextlib.contextmanager
def mounted(directory, *arguments):
    directory.mkdir(exist_ok=True)
    subprocess.run(["mount", *arguments, directory], check=True)
    try:
        yield directory
    finally:
        subprocess.run(["umount", directory], check=True)


def test_a_second_writer_is_refused_and_a_reader_is_not(tmp_path):
    with watching(tmp_path):
        wait_until(lambda: pieces.listed(tmp_path))
        one_message(run("watch", "--dir", tmp_path, "--", "true"), 1, "another pxtop watch")
        first = end_of(read(tmp_path))
        wait_until(lambda: end_of(read(tmp_path)) > first)


def test_it_is_private_unless_its_directory_is_a_groups():
    with tempfile.TemporaryDirectory() as place:
        os.chmod(place, 0o755)
        private, shared, strangers = (Path(place, name) for name in "abc")
        options = {"prefix": AS_NOBODY, "program": shutil.copy(PXTOP, place)}
        for store, owner in ((shared, 0), (strangers, NOBODY)):
            store.mkdir()
            os.chown(store, owner, NOBODY)
            store.chmod(0o2750)
        for store in (private, shared, strangers):
            watch_for(1, store)
        assert {path.stat().st_mode & 0o77
                for path in [private, *private.iterdir(), *strangers.iterdir()]} == {0}
        one_message(run("-i", private, "--batch", **options), 1, "Permission denied")
        assert read(shared, **options) == read(shared)


def test_a_reboot_is_told_and_loses_nothing(tmp_path):
    store = tmp_path / "store"
    store.mkdir()
    for piece in pieces.listed(STORE_1):
        (head, _), *blocks = pieces.frames(piece.read_bytes())
        head = pieces.with_each(head, pieces.BOOT_ID, lambda _: b"another boot\0")
        (store / piece.name).write_bytes(pieces.framed([(head, b""), *blocks]))
    before = contents(store)
    assert "has rebooted" in watch_for(1, store)
    assert before.items() < contents(store).items()
    assert span_seconds(read(store)) == pytest.approx(61, abs=0.5) and stalls(read(store))


@pytest.mark.parametrize("limit", [["--keep", "5s"], ["--max-size", "256K"]])
def test_eviction_removes_the_oldest_and_only_its_own(tmp_path, limit):
    store, first = copy(tmp_path), pieces.listed(STORE_1)[0]
    others = {"notes.txt": b"mine", f"{first.name}.bak": first.read_bytes(),
              "20200101T000000Z-30s-5.pxtop": b"only its name is that of a piece"}
    for name, data in others.items():
        (store / name).write_bytes(data)
    watch_for(6, store, *limit)
    left = contents(store)
    assert others.items() < left.items() and pieces.listed(STORE_1, "detail")[0].name not in left
    for name in others:
        (store / name).unlink()
    assert sum(path.stat().st_blocks * 512 for path in store.iterdir()) <= 256 << 10
    assert end_of(read(store)) == pytest.approx(time.time(), abs=5)
    if "--keep" in limit:
        assert 5 <= span_seconds(read(store)) <= 7


def test_neither_a_stray_name_nor_a_default_evicts(tmp_path):
    """The store's clock jumps by 10 days between the two runs that wrote it."""
    store = copy(tmp_path)
    pieces.copy_later(pieces.listed(store, "30s")[0], store, 10 * DAY_NS, 0)
    watch_for(1, store, "--keep", "30d")
    (store / f"20270101T000000Z-detail-{900 * DAY_NS}.pxtop").write_text("notes")
    before = contents(store)
    watch_for(1, store)
    assert contents(STORE_1).items() < before.items() < contents(store).items()


def test_a_stall_does_not_hide_the_outage_that_follows(tmp_path):
    result = run("watch", "--dir", tmp_path, "--", sys.executable, "-c", STALL_AND_OUTAGE)
    lines = [line for line in result.stdout.splitlines() if "ledger" in line]
    assert lines[0].startswith("At ") and any(line.startswith("From ") for line in lines), lines


def test_a_full_disk_is_told_loses_nothing_and_is_outlived(tmp_path):
    with mounted(tmp_path / "disk", "-t", "tmpfs", "-o", "size=2M", "none") as disk:
        store = copy(disk)
        before = contents(store)
        with watching(store) as watcher:
            subprocess.run(["cp", "/dev/zero", disk / "filler"], stderr=subprocess.DEVNULL)
            assert "No space left" in await_message(watcher, "What is stored stays")
            assert stalls(read(store))
            freed = time.time()
            (disk / "filler").unlink()
            await_message(watcher, "again")
        assert before.items() < contents(store).items() and end_of(read(store)) > freed


def test_a_power_cut_loses_at_most_five_seconds(tmp_path):
    """A copy of a loop device's file has what the file system has sent to its disk, and no more."""
    image, after_cut = tmp_path / "image", tmp_path / "after_cut"
    subprocess.run(["mkfs.ext4", "-q", image, "8M"], check=True)
    with mounted(tmp_path / "disk", "-o", "loop,commit=600", image) as disk:
        with watching(disk / "store"):
            time.sleep(7)
            cut = time.time()
            shutil.copy(image, after_cut)
    with mounted(tmp_path / "disk", "-o", "loop", after_cut) as disk:
        assert cut - end_of(read(disk / "store")) <= 5
