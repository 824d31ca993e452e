"""The other end of a wait: beyond sight, in a cycle, and followed. tests/incidents has more."""

import re
import sys
import textwrap

from harness import (OWN_NAMESPACE, SECOND, needs_root, running, snapshots, through, total,
                     workload)

pytestmark = needs_root


def python(code):
    return [sys.executable, "-c", "import fcntl, os, socket, time\n" + textwrap.dedent(code)]


def snapshot_of(*arguments, **options):
    (snapshot,), _ = snapshots(*arguments, **options)
    return snapshot


def test_a_server_that_cannot_be_seen_goes_by_its_address_and_round_trip():
    with running(python("""
            listener = socket.create_server(("127.0.0.1", 0))
            print(listener.getsockname()[1], flush=True)
            client = listener.accept()[0]
            while client.recv(1):
                time.sleep(0.1)
                client.send(b"!")""")) as server:
        port = int(server.stdout.readline())
        finding = snapshot_of("threads", "--", *python(f"""
            server = socket.create_connection(("127.0.0.1", {port}))
            for _ in range(8):
                server.send(b"?")
                server.recv(1)"""), prefix=OWN_NAMESPACE)["findings"][0]
    assert (finding["kind"], finding["object"]) == ("peer", f"tcp 127.0.0.1:{port}")
    assert finding["culprit"]["pid"] is None
    assert re.search(r"a round trip takes .*, with 0 retransmissions", finding["text"])


def test_processes_that_take_two_file_locks_in_opposite_orders_are_deadlocked(tmp_path):
    (finding,) = snapshot_of("threads", "--duration", 1.5, "--", *python("""
        for name in "ab" if os.fork() else "ba":
            fcntl.flock(os.open(name, os.O_CREAT), fcntl.LOCK_EX)
            time.sleep(0.05)"""), cwd=tmp_path, prefix=OWN_NAMESPACE)["findings"]
    assert finding["deadlock"] and finding["victim_count"] == 2


def test_a_culprit_outside_the_target_has_stacks_only_once_it_is_followed():
    with running(workload("troubles", "producer")) as producer, \
            running(["cat"], stdin=producer.stdout) as reader:
        target = ["-p", reader.pid, "--duration", 2]
        outside = snapshot_of("threads,cpu", *target)
        followed = snapshot_of("threads,cpu", "--follow", *target)
    for snapshot in outside, followed:
        assert snapshot["findings"][0]["culprit"]["pid"] == producer.pid
    assert {row["pid"] for row in outside["views"]["threads"]["rows"]} == {reader.pid}
    assert "in compute_report" in followed["findings"][0]["text"]
    # It has no time from before it was followed.
    assert 0.5 * SECOND < total(through("compute_report", followed["views"]["cpu"]["rows"])) \
        < 1.2 * SECOND


def test_time_that_is_not_explained_gets_no_all_clear():
    snapshot = snapshot_of("threads", "--duration", 0.5, "--", *workload("troubles", "mystery"))
    assert not snapshot["findings"]
    assert re.match(r"No cause was found: .* unexplained.* in await_mystery", snapshot["verdict"])


def test_a_lock_has_its_kind_and_the_time_between_its_hand_offs():
    snapshot = snapshot_of("lock", "--group-by", "lock", "--duration", 1, "--",
                           *workload("troubles", "turns"))
    row = snapshot["views"]["lock"]["rows"][0]
    assert (row["name"], row["kind"]) == ("ledger_lock", "mutex")
    assert 0.010 * SECOND <= row["hold_ns"] < 0.013 * SECOND


def test_the_lock_of_an_arena_is_named_with_the_function_that_allocates():
    snapshot = snapshot_of("threads,lock", "--duration", 1, "--", "env", "MALLOC_ARENA_MAX=1",
                           *workload("troubles", "allocators"))
    assert snapshot["views"]["lock"]["rows"][0]["kind"] == "malloc"
    assert any("for malloc's arena lock in parse_message" in finding["text"]
               for finding in snapshot["findings"])
