"""What is a stall, and what is not. tests/incidents has those of real programs."""

import re
import sys
from datetime import datetime

import pytest

from harness import MS, json_lines, needs_root, run, running, snapshots, workload
from stores import read, stalls

pytestmark = needs_root

LOOP = """
import asyncio, json, time

def build_report():
    print(json.dumps({"wall_ns": time.time_ns()}), flush=True)
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        sum(range(1000))

async def serve():
    for turn in range(2000):
        await asyncio.sleep(0.002)
        if turn == 1500:
            build_report()

asyncio.run(serve())
"""
SERVER = """
import socket, threading, time

def ask():
    client = socket.create_connection(listener.getsockname())
    for request in range(1400):
        client.send(b"!" if request == 1300 else b"?")
        time.sleep(0.005)
    client.close()

def back_off():
    time.sleep(0.4)

listener = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=ask).start()
connection, _ = listener.accept()
while request := connection.recv(1):
    if request == b"!":
        back_off()
"""


def seconds_of(stall):
    return datetime.fromisoformat(stall["time"]).timestamp()


def test_a_long_turn_of_a_loop():
    (snapshot,), (truth,) = snapshots("threads", "--", sys.executable, "-c", LOOP)
    (stall,) = stalls(snapshot)
    assert "build_report" in stall["text"]
    assert stall["duration_ns"] == pytest.approx(400 * MS, rel=0.25)
    assert seconds_of(stall) == pytest.approx(truth["wall_ns"] / 1e9, abs=0.1)


def test_a_sleep_of_a_thread_that_serves():
    (snapshot,), _ = snapshots("threads", "--", sys.executable, "-c", SERVER)
    (stall,) = stalls(snapshot)
    assert re.search(r"waited 4\d\d ms for its own timer in back_off", stall["text"])


def test_a_recording_keeps_a_stall(tmp_path):
    recorded = run("record", "-q", "-o", tmp_path / "recording", "--duration", 7.5, "--",
                   *workload("janitor", 12000, 300, "sleep", 5000))
    (truth,), (stall,) = json_lines(recorded.stdout), stalls(read(tmp_path / "recording"))
    assert re.search("4 threads of janitor waited .* for cache_lock", stall["text"])
    assert stall["duration_ns"] == pytest.approx(truth["duration_ns"], rel=0.1)
    assert seconds_of(stall) == pytest.approx(truth["wall_ns"] / 1e9, abs=0.05)


def test_periodic_sleeps_and_steady_contention_are_no_stalls():
    with running(workload("janitor", 5000, 300, "none", 5000), ready=True) as sleeper, running(
            workload("till", 3, 100, 200000, 1000), ready=True) as till:
        (snapshot,), _ = snapshots("threads", "--duration", 8, "-p", f"{sleeper.pid},{till.pid}")
    assert "stock_lock" in snapshot["verdict"] and stalls(snapshot) == []
