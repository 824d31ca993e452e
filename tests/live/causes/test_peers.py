"""The other end of a wait: beyond sight, in a cycle, and followed. tests/incidents has more."""

import re
import sys
import textwrap
from pathlib import Path

import pytest

from harness import (OWN_NAMESPACE, SECOND, needs_root, read_view, run, running, snapshots,
                     through, total, workload)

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


def first_finding(code, **options):
    return snapshot_of("threads", "--duration", 1, "--", *python(code), prefix=OWN_NAMESPACE,
                       **options)["findings"][0]


@pytest.mark.parametrize("pause", ["time.sleep", "select.epoll().poll", "threading.Event().wait"])
def test_a_loop_that_cannot_connect_is_not_idle_but_one_that_can_is(pause):
    snapshot = snapshot_of("threads", "--duration", 1, "--", *python(f"""
        import select, threading
        deaf = socket.socket()
        deaf.bind(("127.0.0.1", 0))
        listener = socket.create_server(("127.0.0.1", 0))
        server = deaf if os.fork() else listener
        while True:
            with socket.socket() as client:
                client.connect_ex(server.getsockname())
            {pause}(0.05)"""), prefix=OWN_NAMESPACE)
    (finding,) = snapshot["findings"]
    assert finding["victim_count"] == 1 and finding["share_percent"] > 80
    assert "to retry connecting to 127.0.0.1:" in finding["text"]


def test_a_sleep_is_a_retry_if_its_function_is_named_so():
    (finding,) = snapshot_of("threads", "--duration", 0.6, "--",
                             *workload("troubles", "retry"), prefix=OWN_NAMESPACE)["findings"]
    assert finding["kind"] == "loop" and finding["victim_count"] == 1
    assert "in acquire_ledger, probably between attempts" in finding["text"]


@pytest.mark.parametrize("trigger", ["0", "select.EPOLLET"])
@pytest.mark.parametrize("ends", ["os.pipe()", "[end.detach() for end in socket.socketpair()]"])
def test_an_event_loop_waits_for_a_slow_reader(ends, trigger):
    finding = first_finding(f"""
        import contextlib, select
        reader, writer = {ends}
        if not os.fork():
            while os.read(reader, 1 << 16):
                time.sleep(0.02)
        os.set_blocking(writer, False)
        loop = select.epoll()
        loop.register(writer, select.EPOLLOUT | {trigger})
        while loop.poll():
            with contextlib.suppress(BlockingIOError):
                while os.write(writer, bytes(4096)):
                    pass""")
    assert re.search(r"to write via \S+ to python\S* \(pid \d+\), which sleeps", finding["text"])


def test_a_semaphore_s_holder_is_the_one_that_is_not_in_its_queue():
    finding = snapshot_of("threads", "--duration", 1.5, "--", "unshare", "--ipc", *python("""
        import ctypes, struct
        libc, SEM_UNDO = ctypes.CDLL(None), 0x1000
        semaphore = libc.semget(0, 1, 0o600)
        libc.semop(semaphore, struct.pack("Hhh", 0, 1, 0), 1)
        is_worker = not all(os.fork() for _ in range(3))
        libc.prctl(15, b"worker" if is_worker else b"reindex")
        while True:
            libc.semop(semaphore, struct.pack("Hhh", 0, -1, SEM_UNDO), 1)
            time.sleep(0 if is_worker else 0.15)
            libc.semop(semaphore, struct.pack("Hhh", 0, 1, SEM_UNDO), 1)
            time.sleep(0.005 if is_worker else 0.05)"""), prefix=OWN_NAMESPACE)["findings"][0]
    assert re.match("3 threads of worker .* for System V semaphore 0.*, held by reindex",
                    finding["text"])


def test_workers_that_queue_for_the_right_to_accept_are_idle(tmp_path):
    snapshot = snapshot_of("threads", "--duration", 1.2, "--", *python("""
        listener = socket.create_server(("127.0.0.1", 0))
        os.fork(), os.fork()
        fcntl.flock(os.open("accept.lock", os.O_CREAT), fcntl.LOCK_EX)
        listener.accept()"""), cwd=tmp_path, prefix=OWN_NAMESPACE)
    assert len(snapshot["views"]["threads"]["rows"]) == 4 and not snapshot["findings"]


def test_but_not_if_the_holder_is_at_work_while_another_worker_accepts(tmp_path):
    finding = first_finding("""
        listener = socket.create_server(("127.0.0.1", 0))
        if os.fork():
            listener.accept()
        os.fork()
        fcntl.flock(os.open("session", os.O_CREAT), fcntl.LOCK_EX)
        time.sleep(60)""", cwd=tmp_path)
    assert re.search("session in <module>.*, held by .* which sleeps", finding["text"])


def test_a_wait_that_moves_among_the_threads_of_a_pool_is_not_diluted():
    finding = first_finding("""
        import itertools
        from concurrent.futures import ThreadPoolExecutor
        reader, writer = os.pipe()
        if not os.fork():
            while os.read(reader, 1 << 16):
                time.sleep(0.05)
        for worker in itertools.cycle([ThreadPoolExecutor(1) for _ in range(20)]):
            worker.submit(os.write, writer, bytes(1 << 16)).result()""")
    assert "to write via pipe" in finding["text"] and finding["share_percent"] < 20


def test_one_failure_to_connect_leaves_an_event_loop_idle():
    assert not snapshot_of("threads", "--duration", 0.6, "--", *python("""
        import select
        deaf = socket.socket()
        deaf.bind(("127.0.0.1", 0))
        with socket.socket() as client:
            client.connect_ex(deaf.getsockname())
        select.epoll().poll()"""), prefix=OWN_NAMESPACE)["findings"]


def test_of_two_holders_of_ranges_it_is_the_one_in_the_way(tmp_path):
    finding = first_finding("""
        import ctypes
        table = os.open("table", os.O_RDWR | os.O_CREAT)
        for place, name in enumerate([b"before", b"blocker", b"after"]):
            if not os.fork():
                ctypes.CDLL(None).prctl(15, name)
                fcntl.lockf(table, fcntl.LOCK_EX, 1, place)
                time.sleep(10)
        time.sleep(0.1)
        while True:
            try:
                fcntl.lockf(table, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 1)
            except BlockingIOError:
                time.sleep(0.02)""", cwd=tmp_path)
    assert "held by blocker" in finding["text"]


@pytest.mark.parametrize("views", ["lock", "threads,lock"])
def test_the_lock_view_has_a_file_lock_that_was_taken_before_it_began(views, tmp_path):
    path = tmp_path / "state.lock"
    take = f"fcntl.flock(os.open('{path}', os.O_CREAT), fcntl.LOCK_EX)"
    with running(python(f"{take}; print('ready', flush=True); time.sleep(60)"),
                 ready=True) as holder:
        snapshot = snapshot_of(views, "--group-by", "lock", "--duration", 1.2, "--", *python(take))
    row = snapshot["views"]["lock"]["rows"][0]
    assert (row["kind"], row["name"], row["count"]) == ("flock", str(path), 1)
    assert row["owner"]["pid"] == holder.pid and SECOND < row["total_ns"] < 1.25 * SECOND
    (finding,) = snapshot["findings"]
    assert finding["culprit"]["pid"] == holder.pid


def test_many_short_waits_for_a_file_lock_add_up_in_a_recording(tmp_path):
    result = run("record", "--", *python("""
        os.fork()
        lock, waited_ns = os.open("lock", os.O_CREAT), 0
        for _ in range(500):
            waited_ns -= time.monotonic_ns()
            fcntl.flock(lock, fcntl.LOCK_EX)
            waited_ns += time.monotonic_ns()
            time.sleep(0.001)
            fcntl.flock(lock, fcntl.LOCK_UN)
            time.sleep(0.0002)
        os.write(1, b"%d\\n" % waited_ns)"""), cwd=tmp_path)
    rows = read_view(tmp_path, "lock", "--type-filter", "flock")["rows"]
    assert total(rows) == pytest.approx(sum(map(int, result.stdout.split())), rel=0.2)


def test_a_kernel_lock_in_a_slab_goes_by_its_cache():
    if "bpf_get_kmem_cache" not in Path("/proc/kallsyms").read_text():
        pytest.skip("it needs Linux 6.13")
    snapshot = snapshot_of("lock", "--group-by", "lock", "--", *workload("seekers", 300))
    assert snapshot["views"]["lock"]["rows"][0]["name"] == "&filp"
