"""Where names come from, and what a bad or hostile file can cost."""

import contextlib
import http.server
import os
import random
import signal
import struct
import threading
from pathlib import Path

import pytest

import harness
from binaries import (SORTER, assert_nameless, assert_whole, build, build_id, build_id_path, naps,
                      own_frames, split, tool)
from harness import (BUILD, ENVIRONMENT, OWN_NAMESPACE, PXTOP, measure, needs_root, run, running,
                     symbols)

pytestmark = needs_root
AS_NOBODY = " ".join(harness.AS_NOBODY)


def nap_of(program, *options, **keywords):
    (row,) = naps(measure("offcpu", *options, "--", program, 50, **keywords)[0])
    return row


def line_of(mark):
    return next(number for number, line in enumerate(SORTER.read_text().splitlines(), 1)
                if mark in line)


def assert_has_lines(row):
    assert_whole(row)
    places = {frame["symbol"]: (Path(frame["file"]).name, frame["line"], frame["inlined"])
              for frame in row["stack"] if "file" in frame}
    assert places["inlined_nap"] == ("sorter.c", line_of("NAP LINE"), True)
    assert places["compare_slowly"] == ("sorter.c", line_of("CALL LINE"), False)
    index = symbols(row).index("sleep_us")
    assert symbols(row)[index:index + 3] == ["sleep_us", "inlined_nap", "compare_slowly"]


@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("gcc", 5), ("clang", 5)])
def test_source_lines_and_inlined_frames(tmp_path, compiler, version):
    assert_has_lines(nap_of(build(tmp_path / "sorter", f"-gdwarf-{version}", compiler=compiler)))


def test_a_stripped_binary_has_offsets_where_it_has_no_symbols(tmp_path):
    whole = build(tmp_path / "whole", "-rdynamic")
    tool("strip", whole, "-o", tmp_path / "sorter")
    row = nap_of(tmp_path / "sorter")
    frames = own_frames(row, "sorter")
    assert [frame["symbol"] for frame in frames] == [None, None, "main", "_start"]
    assert tool("addr2line", "-fe", whole, hex(frames[0]["offset"])).startswith("compare_slowly")
    assert f"sorter+{frames[0]['offset']:#x}" in run("offcpu", "--", tmp_path / "sorter", 9).stdout


def test_mini_debug_info(tmp_path):
    program = build(tmp_path / "sorter")
    tool("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    tool("xz", tmp_path / "mini")
    tool("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    assert_whole(nap_of(program))


@pytest.mark.parametrize("place", ["sorter.debug", ".debug/sorter.debug"])
@pytest.mark.parametrize("has_id", ["sha1", "none"])
def test_a_debug_link_is_followed_only_to_the_same_build(tmp_path, place, has_id):
    flags = ["-g", f"-Wl,--build-id={has_id}"]
    program = split(build(tmp_path / "sorter", *flags), tmp_path / place)
    assert_has_lines(nap_of(program))
    split(build(tmp_path / "other", *flags, compare="compare_slower"), tmp_path / place)
    assert_nameless(nap_of(program))


def test_a_debug_file_by_build_id_in_the_process_s_own_mount_namespace(tmp_path):
    program = build(tmp_path / "sorter", "-g")
    split(program, tmp_path / "root" / build_id_path(program), link=False)
    assert_nameless(nap_of(program))
    assert_has_lines(nap_of(program, "--symfs", tmp_path / "root"))
    script = (f"mount -t overlay -o lowerdir={tmp_path}/root/usr/lib:/usr/lib none /usr/lib; "
              f"exec {program} 1500")
    view, _ = measure("offcpu", "--", "unshare", "-m", "sh", "-ec", script)
    assert_has_lines(naps(view)[0])


@pytest.mark.parametrize("shared_is_fifo", [False, True])
def test_dwarf_that_dwz_has_shared(tmp_path, shared_is_fifo):
    programs = [build(tmp_path / name, "-g") for name in ("sorter", "other")]
    tool("dwz", "-m", tmp_path / "shared", *programs)
    if shared_is_fifo:
        (tmp_path / "shared").unlink()
        os.mkfifo(tmp_path / "shared")
    (assert_whole if shared_is_fifo else assert_has_lines)(nap_of(programs[0]))


@pytest.mark.parametrize("mode, check", [(0o644, assert_whole), (0o600, assert_nameless)])
def test_a_debug_file_is_read_only_if_the_process_could_read_it(tmp_path, mode, check):
    split(build(tmp_path / "sorter", "-g"), tmp_path / "sorter.debug")
    (tmp_path / "sorter.debug").chmod(mode)
    tmp_path.chmod(0o755)
    script = f"mount --bind {tmp_path} /mnt; exec {AS_NOBODY} /mnt/sorter 1500"
    check(naps(measure("offcpu", "--", "unshare", "-m", "sh", "-ec", script)[0])[0])


def test_a_binary_that_may_only_be_executed_is_read_only_for_one_who_may_read_it(tmp_path):
    def nap_after(script):
        script = f"mount --bind {tmp_path} /mnt; {AS_NOBODY} /mnt/sorter 100; {script}"
        return naps(measure("offcpu", "--", "unshare", "-m", "sh", "-ec", script)[0])[0]

    build(tmp_path / "sorter").chmod(0o711)
    tmp_path.chmod(0o755)
    assert_nameless(nap_after("true"))
    assert_whole(nap_after("/mnt/sorter 300"))


def peak_megabytes(*command):
    report = run("offcpu", "--interval", "0.2", "-o", "/dev/null", "--", "sh", "-c",
                 '"$@"; sleep 1; grep VmHWM /proc/$PPID/status', "-", *command).stdout
    return int(report.split()[-2]) // 1024


def test_files_that_claim_huge_tables_cost_little_memory(tmp_path):
    program = build(tmp_path / "sorter")
    modest = peak_megabytes(program, 50)
    content = bytearray(program.read_bytes())
    table, count = *struct.unpack_from("<Q", content, 0x28), content[0x3c]
    note = struct.pack("<IIQQQQIIQQ", 0, 7, 0, 0, 1 << 20, 32 << 20, 0, 0, 4, 0)
    # They go first, so that the search for a build id has to pass them all.
    content[table:] = content[table:table + 64] + note * 24 + content[table + 64:]
    content[0x3c] = count + 24
    program.write_bytes(content)
    os.truncate(program, 40 << 20)
    assert peak_megabytes(program, 50) < modest + 100


def corruptions(original):
    """Damage to what the loader never reads: unwinding rules, DWARF, symbols, section headers."""
    table, = struct.unpack_from("<Q", original, 0x28)
    start = original.index(b"GCC: (")
    chance = random.Random(1)
    for size in (start, (start + table) // 2, table + 100):
        yield original[:size]
    for offset, value in ((0x28, b"\xff" * 8), (0x3c, b"\xff\xff"), (0x3c, b"\0\0"),
                          (0x3e, b"\x09")):
        yield original[:offset] + value + original[offset + len(value):]
    for _ in range(40):
        damaged = bytearray(original)
        for _ in range(chance.choice((5, 50, 500))):
            damaged[chance.randrange(start, len(damaged))] = chance.choice((0, 1, 0x7f, 0xff))
        yield bytes(damaged)
    rules = original.index(b"\x01zR\0")
    for _ in range(20):
        damaged = bytearray(original)
        for _ in range(8):
            damaged[rules + chance.randrange(-60, 200)] = chance.randrange(256)
        yield bytes(damaged)


def test_a_corrupt_file_costs_only_its_own_names(tmp_path):
    original = build(tmp_path / "intact" / "sorter", "-g").read_bytes()
    for number, damaged in enumerate(corruptions(original)):
        (tmp_path / f"bad{number}").write_bytes(damaged)
        (tmp_path / f"bad{number}").chmod(0o755)
    view, _ = measure("offcpu", "--", "sh", "-c", f"for p in {tmp_path}/bad* {tmp_path}/*/sorter; "
                                                  "do $p 10; done")
    assert len(naps(view)) == 68
    assert all("nanosleep" in symbols(row) for row in naps(view))
    assert_has_lines(naps(view, "sorter")[0])


def jit_rows(prepare, command, *options):
    """Runs in namespaces of its own, as pid 1, with an empty /tmp."""
    script = f"cd {BUILD}/tests/workloads; mount -t tmpfs none /tmp; {prepare}; exec {command}"
    return naps(measure("offcpu", *options, "--", *OWN_NAMESPACE, "sh", "-ec", script)[0], "jit")


def generated(row):
    (frame,) = [frame for frame in row["stack"] if frame["object"] == "[anon]"]
    assert "main" in symbols(row) and not row["stack_truncated"]
    return frame["symbol"]


def test_a_perf_map_is_read_as_the_process_sees_it_and_as_it_grows():
    names = ["LazyCompile:*handle /app/server.js:10", "py::serve:/app/main.py", "Lcom/Shop;::pay"]
    rows = jit_rows("true", "./jit 300 " + " ".join(f"'{name}'" for name in names))
    assert sorted(generated(row) for row in rows) == sorted(names)


def test_the_perf_map_of_a_process_that_has_left_with_its_namespace():
    assert [generated(row) for row in jit_rows("true", "./jit 30 brief")] == ["brief"]


def test_a_forked_child_has_the_names_of_its_parent_s_code():
    assert [generated(row) for row in jit_rows("true", "./jit 100 py::forked")] == ["py::forked"]


def test_a_new_entry_of_a_perf_map_wins_over_many_old_ones():
    old = "for i in $(seq 200); do printf '%x 10 old\\n' $((0x70000010 - 16 * i)); done"
    (row,) = jit_rows(f"({old}; echo 6fff0000 20000 new) >/tmp/perf-1.map", "./jit 100")
    assert generated(row) == "new"


def test_the_latest_entry_of_a_perf_map_wins_and_bad_lines_are_skipped():
    lines = r"70000002 8 old\ngarbage\n\n0x70000000 0x10 new name\r\n70000000 10\n70000000 10 cut"
    (row,) = jit_rows(f"printf '{lines}' >/tmp/perf-1.map", "./jit 100")
    assert generated(row) == "new name"


SECRET = "echo 70000000 10 secret >/tmp/secret"


@pytest.mark.parametrize("prepare, user, name", [
    (f"{SECRET}; mv /tmp/secret /tmp/perf-1.map", AS_NOBODY, "secret"),
    ("mkfifo /tmp/perf-1.map", "", None),
    ("mkdir /tmp/perf-1.map", "", None),
    ("truncate -s 1T /tmp/perf-1.map", "", None),
    (f"{SECRET}; ln -s /tmp/secret /tmp/perf-1.map", "", None),
    (f"{SECRET}; chmod 600 /tmp/secret; ln /tmp/secret /tmp/perf-1.map", AS_NOBODY, None),
    (f"{SECRET}; chown 1234 /tmp/secret; mv /tmp/secret /tmp/perf-1.map", "", None),
    (f"{SECRET}; touch -d yesterday /tmp/secret; mv /tmp/secret /tmp/perf-1.map", "", None),
], ids=["readable", "fifo", "directory", "huge", "symlink", "unreadable", "another's", "stale"])
def test_a_perf_map_that_is_not_the_process_s_own_is_ignored(prepare, user, name):
    (row,) = jit_rows(f"cp jit /tmp; {prepare}", f"{user} /tmp/jit 200")
    assert generated(row) == name


@contextlib.contextmanager
def debuginfod_server(files, cache, gate=None):
    """Yields pxtop's environment, and the paths that are asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            content = files.get(self.path.split("/")[2], b"")
            if gate:
                gate.wait()
            with contextlib.suppress(OSError):
                self.send_response(200 if content else 404)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {**ENVIRONMENT, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
               "DEBUGINFOD_CACHE_PATH": str(cache), "no_proxy": "127.0.0.1"}, asked
        if gate:
            gate.set()
        server.shutdown()


@pytest.fixture
def stripped(tmp_path):
    program = split(build(tmp_path / "sorter", "-g"), tmp_path / "store" / "debug", link=False)
    return program, {build_id(program): (tmp_path / "store" / "debug").read_bytes()}


def test_debuginfod_is_used_only_when_asked(tmp_path, stripped):
    program, files = stripped
    with debuginfod_server(files, tmp_path / "cache") as (environment, asked):
        assert_nameless(nap_of(program, env=environment))
        assert not asked
        assert_has_lines(nap_of(program, "--debuginfod", env=environment))
        assert f"/buildid/{build_id(program)}/debuginfo" in asked


def test_a_download_of_another_build_is_not_used(tmp_path, stripped):
    program, _ = stripped
    other = build(tmp_path / "other", "-g", compare="compare_slower").read_bytes()
    with debuginfod_server({build_id(program): other}, tmp_path / "cache") as (environment, _):
        assert_nameless(nap_of(program, "--debuginfod", env=environment))


def test_snapshots_go_on_without_a_slow_server_whose_answer_serves_later_ones(tmp_path, stripped):
    program, files = stripped
    gate = threading.Event()
    command = ["sh", "-c", f"while :; do {program} 100 >/dev/null; done"]
    with debuginfod_server(files, tmp_path / "cache", gate) as (environment, _), \
            running([PXTOP, "offcpu", "--debuginfod", "--interval", "0.3", "--count", "100", "--",
                     *command], env=environment) as pxtop:
        assert "sorter+0x" in next(line for line in pxtop.stdout if "nanosleep" in line)
        gate.set()
        assert any("compare_slowly" in line for line in pxtop.stdout)
        pxtop.terminate()
        assert pxtop.wait() == 128 + signal.SIGTERM


def test_debuginfod_with_no_server_is_an_error():
    result = run("--debuginfod", "--", "true", env={**ENVIRONMENT, "DEBUGINFOD_URLS": ""})
    assert result.returncode == 1 and "DEBUGINFOD_URLS" in result.stderr
