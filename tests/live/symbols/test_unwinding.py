"""Stacks stay whole and true, whatever the code or the process does."""

import os
import re
import shutil

import pytest

from binaries import assert_whole, build, naps, own_frames, tool
from harness import (OWN_NAMESPACE, SOURCE, measure, needs_root, running, snapshots, symbols,
                     through, workload)

pytestmark = needs_root


def test_every_frame_up_to_main_from_inside_a_qsort_callback():
    (row,) = naps(measure("offcpu", "--", *workload("sorter", 100))[0])
    assert_whole(row)
    assert not [name for name in symbols(row) if name and name.startswith(("bpf_", "__cfi_"))]


def test_a_thread_that_was_already_blocked_is_unwound_without_being_woken():
    def switches():
        return [line for line in open(f"/proc/{sorter.pid}/status") if "ctxt_switches" in line]

    with running(workload("sorter", 60000), ready=True) as sorter:
        measure("offcpu", "-p", sorter.pid, "--duration", "0.1")
        before = switches()
        (row,) = naps(measure("offcpu", "-p", sorter.pid, "--duration", "0.1")[0])
        assert switches() == before
    assert_whole(row)


@pytest.mark.parametrize("flags", [
    ["-static"], ["-no-pie"], ["-g", "-fno-asynchronous-unwind-tables"],
    ["-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"]],
    ids=["static", "fixed-address", "debug_frame", "frame-pointers"])
def test_other_kinds_of_binary(tmp_path, flags):
    (row,) = naps(measure("offcpu", "--", build(tmp_path / "sorter", *flags), 30)[0])
    assert {"compare_slowly", "sort_numbers", "main", "_start"} <= set(symbols(row))
    assert not row["stack_truncated"]


@pytest.mark.parametrize("flags", [
    ["-ffixed-rbp"],
    # Only main keeps a frame pointer, which the walk could follow past sort_numbers.
    ["-ffixed-rbp", "-Dmain=__attribute__((optimize(\"no-omit-frame-pointer\"))) main"]])
def test_code_with_neither_tables_nor_frame_pointers_is_decoded(tmp_path, flags):
    program = build(tmp_path / "sorter", "-fno-asynchronous-unwind-tables", *flags)
    (row,) = naps(measure("offcpu", "--", program, 30)[0])
    assert_whole(row)


def test_a_go_program_that_pxtop_starts(tmp_path):
    tool("go", "build", "-o", tmp_path / "blocker", SOURCE / "tests" / "workloads" / "blocker.go",
         env={**os.environ, "GOCACHE": str(tmp_path / "cache"), "GOPATH": str(tmp_path / "go")})
    (row,) = through("main.block", naps(measure("offcpu", "--", tmp_path / "blocker")[0]))
    names = [frame["symbol"] for frame in own_frames(row, "blocker")]
    assert names[1:] == ["syscall.RawSyscall6", "syscall.Syscall", "syscall.Nanosleep",
                         "main.block", "main.main"]
    assert not row["stack_truncated"]


def detour(kind, *options):
    return naps(measure("offcpu", *options, "--", *workload("detours", kind))[0])


def real_names(row):
    return [frame["symbol"] for frame in own_frames(row, "detours")]


def test_through_a_signal_frame():
    (row,) = detour("signal")
    assert real_names(row) == ["nap", "raise_signal", "main", "_start"]


def test_through_the_vdso():
    rows = detour("vdso")
    assert any(frame["object"] == "[vdso]" for row in rows for frame in row["stack"])
    assert all(real_names(row)[-2:] == ["main", "_start"] for row in rows)
    assert not any(row["stack_truncated"] for row in rows)


def test_past_pages_of_the_stack_that_are_missing():
    (row,) = detour("hole")
    assert real_names(row) == ["nap", "below_missing_pages", "main", "_start"]


@pytest.mark.parametrize("size", ["128", "1024"])
def test_a_deep_stack_says_that_it_was_cut_until_the_copy_is_large_enough(size):
    (row,) = detour("deep")
    assert row["stack_truncated"] and set(real_names(row)) == {"nap", "descend"}
    (row,) = detour("deep", "--stack-size", size)
    assert not row["stack_truncated"] and real_names(row).count("descend") == 101


def test_cpp_and_rust_names_are_demangled():
    (row,) = detour("mangled")
    assert real_names(row)[1:4] == ["store::Cache<int>::refill", "tokio::park::Inner::wait",
                                    "mycrate::worker::run"]


def test_a_thread_that_outlives_the_first():
    (row,) = detour("orphan")
    assert real_names(row) == ["nap", "outlive"] and not row["stack_truncated"]


def test_a_process_that_has_mapped_code_tens_of_thousands_of_times():
    assert real_names(detour("churn")[0])[-2:] == ["main", "_start"]


def test_processes_that_live_twenty_milliseconds():
    script = f"for i in $(seq 40); do {workload('sorter')[0]} 20; done"
    rows = naps(measure("offcpu", "--", "sh", "-c", script)[0])
    assert len(rows) == 40
    for row in rows:
        assert_whole(row)


@pytest.fixture
def twins(tmp_path):
    """Two programs with different names at the same addresses."""
    return [build(tmp_path / name / "sorter", "-no-pie", compare=f"compare_{name}")
            for name in ("one", "two")]


def assert_one_of_each(rows):
    assert len(rows) == 2 and rows[0]["pid"] == rows[1]["pid"]
    for name in ("one", "two"):
        (row,) = through(f"compare_{name}", rows)
        assert_whole(row, f"{name}/sorter", f"compare_{name}")


def test_each_side_of_an_exec_has_its_own_names(twins):
    view, _ = measure("offcpu", "--", "setarch", "-R", twins[0], 30, twins[1], 30)
    assert_one_of_each(naps(view))


def test_a_pid_that_is_reused_and_pxtop_in_a_pid_namespace(twins):
    view, _ = measure("offcpu", "--", "setarch", "-R", *workload("reuser", 777, *twins),
                      prefix=OWN_NAMESPACE)
    assert_one_of_each(naps(view))
    assert naps(view)[0]["pid"] == 777


def test_libraries_that_take_each_other_s_place(tmp_path):
    libraries = [build(tmp_path / f"{name}.so", "-shared", "-fPIC", "-Dmain=entry",
                       compare=f"compare_{name}") for name in ("one", "two")]
    (snapshot,), loads = snapshots("offcpu", "--", *workload("loader", *libraries))
    assert loads[0] == loads[1]
    for name in ("one", "two"):
        (row,) = through(f"compare_{name}", naps(snapshot["views"]["offcpu"]))
        assert own_frames(row, f"{name}.so") and "main" in symbols(row)


@pytest.mark.parametrize("change", ["rm {one}", "mv {two} {one}"])
def test_a_binary_that_is_deleted_or_replaced_during_the_run(twins, change):
    change = change.format(one=twins[0], two=twins[1])
    view, _ = measure("offcpu", "--", "sh", "-c", f"{twins[0]} 200 | (read ready; {change})")
    assert_whole(naps(view)[0], compare="compare_one")


@pytest.mark.parametrize("replace", [False, True])
def test_a_binary_that_was_deleted_or_replaced_before_the_run(twins, replace):
    with running([twins[0], 60000], ready=True) as sorter:
        os.replace(twins[1], twins[0]) if replace else os.unlink(twins[0])
        view, _ = measure("offcpu", "-p", sorter.pid, "--duration", "0.1")
    assert_whole(naps(view)[0], compare="compare_one")


def test_a_binary_that_is_rewritten_in_place_never_lends_its_names_to_the_old_one(twins):
    one, two = twins
    script = f"{one} 50; cp -p {two} {one}; {one} 100"
    long, short = naps(measure("offcpu", "--", "sh", "-c", script)[0])
    assert_whole(long, compare="compare_two")
    assert "compare_two" not in symbols(short)


def test_a_binary_that_pxtop_finds_only_after_it_was_replaced_has_no_names(twins):
    one, two = twins
    script = f"kill -STOP $PPID; {one} 30; rm {one}; cp {two} {one}; kill -CONT $PPID"
    (row,) = naps(measure("offcpu", "--", "sh", "-c", script)[0])
    assert not any(frame["symbol"] for frame in own_frames(row, "sorter"))
    assert row["stack_truncated"]


def test_a_process_in_other_namespaces_whose_path_means_another_file_here(twins, tmp_path):
    one, two = twins
    script = f"mount -t tmpfs none {one.parent}; cp {two} {one}; exec {one} 20"
    view, _ = measure("offcpu", "--", *OWN_NAMESPACE, "sh", "-c", script)
    assert_whole(naps(view)[0], compare="compare_two")


def test_a_process_in_a_root_of_its_own(tmp_path):
    build(tmp_path / "sorter")
    for line in tool("ldd", tmp_path / "sorter").split():
        if line.startswith("/"):
            (tmp_path / line[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(line, tmp_path / line[1:])
    view, _ = measure("offcpu", "--", *OWN_NAMESPACE, "chroot", tmp_path, "/sorter", 20)
    assert_whole(naps(view)[0])


@pytest.mark.parametrize("debug_data", ["-g", "-g0"])
def test_an_object_is_read_once_for_all_its_processes(tmp_path, debug_data):
    program = build(tmp_path / "sorter", debug_data)
    script = f"for i in $(seq 10); do {program} 20; done"
    # LeakSanitizer, in a build that has it, cannot work under strace.
    # With -z, a call stays on one line even if another thread's comes in the middle.
    trace = ["strace", "-z", "-E", "ASAN_OPTIONS=detect_leaks=0",
             "-f", "-b", "execve", "-y", "-e", "trace=pread64,setfsuid,openat",
             "-o", tmp_path / "trace"]
    view, _ = measure("offcpu", "--", "sh", "-c", script, prefix=trace)
    assert len(through("compare_slowly", naps(view))) == 10
    user, opener, readers = {}, {}, []
    for line in (tmp_path / "trace").read_text().splitlines():
        tid, call = line.split(maxsplit=1)
        if match := re.match(r"setfsuid\((\d+)", call):
            user[tid] = match[1]
        elif call.endswith(f"<{program}>") and "/proc/self/fd" in call:
            opener[tid] = user.get(tid)
        # A load begins with the ELF header. The file is also opened for the code at a call site.
        elif tid in opener and re.search(r"\\177ELF.*, 64, 0\)", call):
            readers.append(opener.pop(tid))
        elif "openat" in call:
            opener.pop(tid, None)
    # A process that exits unseen lends only nobody's rights, and root's may find a debug file.
    assert len(readers) == 1 or (debug_data == "-g0" and sorted(readers) == ["0", "65534"])
