"""The objects of waits, against what the waiting program says of its own descriptors."""

import json
import os
import sys
import textwrap

import pytest

from harness import SECOND, measure, needs_root, read_view, run, total

pytestmark = needs_root


def python(code):
    return [sys.executable, "-c", "import json, os, select, socket, threading, time\n"
            + textwrap.dedent(code)]


def waits_on(name, view):
    return [row for row in view["rows"] if row["object"] == name]


CONVERSATION = """
    family, address = {address}
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen()
    client = socket.socket(family)
    client.connect(listener.getsockname())
    server = listener.accept()[0]
    def await_data(on):
        {wait}
        return on.recv(1)
    def serve():
        while await_data(server):
            time.sleep(0.03)
            server.send(b"!")
    threading.Thread(target=serve, daemon=True).start()
    for _ in range(8):
        time.sleep(0.01)
        client.send(b"?")
        await_data(client)
    print(json.dumps({{"server": listener.getsockname(), "client": client.getsockname()}}))"""
WAYS = {"read": "pass",
        "select": "select.select([on], [], [])",
        "poll": "waiter = select.poll(); waiter.register(on, select.POLLIN); waiter.poll()",
        "epoll": "waiter = select.epoll(); waiter.register(on, select.EPOLLIN); waiter.poll()"}


def converse(address, way):
    return measure("offcpu", "--exact", "--",
                   *python(CONVERSATION.format(address=address, wait=WAYS[way])))


def assert_only_the_reply_is_busy(rows):
    assert total(row for row in rows if not row["idle"]) == pytest.approx(0.24 * SECOND, rel=0.25)
    assert {row["reason"] for row in rows if not row["idle"]} == {"network"}


@pytest.mark.parametrize("way", WAYS)
def test_a_client_awaits_a_reply_and_its_server_is_idle(way):
    view, ends = converse("socket.AF_INET, ('127.0.0.1', 0)", way)
    rows = waits_on(f"tcp 127.0.0.1:{ends['server'][1]}", view)
    assert {row["client"] for row in rows} == {f"127.0.0.1:{ends['client'][1]}"}
    assert_only_the_reply_is_busy(rows)


def test_so_it_is_on_a_unix_socket(tmp_path):
    view, _ = converse(f"socket.AF_UNIX, '{tmp_path}/s'", "read")
    assert_only_the_reply_is_busy(waits_on(f"unix {tmp_path}/s", view))


def test_a_pipe_is_a_grouping_is_found_by_the_filter_and_is_recorded(tmp_path):
    result = run("record", "--", *python("""
        reader, writer = os.pipe()
        threading.Timer(0.3, os.write, [writer, b"!"]).start()
        os.read(reader, 1)
        print(os.readlink(f"/proc/self/fd/{reader}"))"""), cwd=tmp_path)
    pipe = result.stdout.strip()
    (row,) = read_view(tmp_path, "offcpu", "--group-by", "object",
                       "--callstack-filter", pipe)["rows"]
    assert row["object"] == pipe and row["total_ns"] == pytest.approx(0.3 * SECOND, rel=0.1)


def test_a_file_is_named_by_its_path_when_it_is_synced_and_when_its_pages_fault(tmp_path):
    path = tmp_path / "table"
    view, _ = measure("offcpu", "--exact", "--", *python(f"""
        import mmap
        file = os.open("{path}", os.O_RDWR | os.O_CREAT)
        os.write(file, bytes(8 << 20))
        os.fsync(file)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        pages = mmap.mmap(file, 0)
        pages.madvise(mmap.MADV_RANDOM)
        pages[::1 << 16]"""))
    if not os.major(path.stat().st_dev):
        pytest.skip("the temporary directory is on no block device")
    rows = waits_on(str(path), view)
    assert {"disk", "page fault"} <= {row["reason"] for row in rows}
    assert all(os.path.exists(f"/sys/block/{row['device']}") for row in rows)


def test_a_path_stays_text(tmp_path):
    name = "a\x1b[31m\"\n.lock"
    command = python(f"""
        import fcntl
        first, second = (open({name!r}, "w") for _ in range(2))
        fcntl.flock(first, fcntl.LOCK_EX)
        threading.Timer(0.3, first.close).start()
        fcntl.flock(second, fcntl.LOCK_EX)""")
    run("record", "--", *command, cwd=tmp_path)
    text = run("threads,offcpu", "-i", "perf.data", "--batch", cwd=tmp_path).stdout
    assert 'a\\x1b[31m"\\x0a.lock' in text.splitlines()[0] and "\x1b" not in text
    snapshot = json.loads(run("threads", "-i", "perf.data", "--format", "json",
                              cwd=tmp_path).stdout)
    assert snapshot["findings"][0]["object"] == str(tmp_path / name)


def test_a_splice_waits_first_for_its_source_and_then_for_its_destination():
    view, pipes = measure("offcpu", "--exact", "--", *python("""
        source, feed = os.pipe()
        drain, destination = os.pipe()
        threading.Timer(0.2, os.write, [feed, b"!"]).start()
        os.splice(source, destination, 1)
        os.read(drain, 1)
        os.write(feed, b"!")
        os.write(destination, bytes(16 * os.sysconf("SC_PAGESIZE")))
        threading.Timer(0.4, os.read, [drain, 1 << 20]).start()
        os.splice(source, destination, 1)
        print(json.dumps({"source": os.readlink(f"/proc/self/fd/{source}"),
                          "destination": os.readlink(f"/proc/self/fd/{destination}")}))"""))
    assert total(waits_on(pipes["source"], view)) == pytest.approx(0.2 * SECOND, rel=0.1)
    assert total(waits_on(pipes["destination"], view)) == pytest.approx(0.4 * SECOND, rel=0.1)
