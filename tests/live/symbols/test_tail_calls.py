"""Functions that left the stack by a tail call get their frames back, and no others do."""

import os
import platform

import pytest

from binaries import tool
from harness import (ENVIRONMENT, SOURCE, measure, needs_root, read_view, run, through,
                     with_mount, workload)

pytestmark = needs_root

WORKLOADS = SOURCE / "tests" / "workloads"
NO_DEBUG_FILES = with_mount("-t tmpfs none /usr/lib/debug") * os.path.isdir("/usr/lib/debug")
(JUMPERS,) = workload("jumpers")


def build(path, *flags, compiler="gcc"):
    tool(compiler, "-D_GNU_SOURCE", "-O2", WORKLOADS / "jumpers.c", *flags, "-o", path)
    return path


def the_wait(view):
    return max(through("wait_here", view["rows"]), key=lambda row: row["total_ns"])


def wait_of(program, kind, prefix=NO_DEBUG_FILES):
    return the_wait(measure("offcpu", "--", program, kind, prefix=prefix,
                            env={**ENVIRONMENT, "GOMP_SPINCOUNT": "0"})[0])


def frames_below(stack, caller):
    """The real user frames that a function led to, outermost first."""
    frames = [frame for frame in stack if not frame["kernel"] and not frame.get("inlined")]
    return frames[:[frame["symbol"] for frame in frames].index(caller)][::-1]


def names_below(stack, caller="wait_here"):
    return [frame["symbol"] for frame in frames_below(stack, caller) if frame["symbol"]]


def assert_recovered(row, name, library):
    frame = frames_below(row["stack"], "wait_here")[0]
    assert (frame["symbol"], frame["offset"]) == (name, 0)
    assert library in frame["object"]


@pytest.mark.parametrize("name", ["pthread_once", "pthread_join", "sem_wait"])
def test_an_entry_point_of_a_stripped_glibc(name):
    row = wait_of(JUMPERS, name)
    # Debian 13's pthread_once() makes no tail call, and so has no frame to recover.
    if name != "pthread_once" or platform.libc_ver()[1] < "2.41":
        assert_recovered(row, name, "libc.so")
    assert names_below(row["stack"]) == [name]


@pytest.mark.parametrize("flags", [
    ["-fno-plt"], ["-fno-pie", "-no-pie"], ["-fcf-protection", "-Wl,-z,ibtplt"], ["-Wl,-z,now"],
    # A function whose address is also loaded from the GOT is called through .plt.got.
    ["-DTAKE_ADDRESS", "-fPIC"], ["-DTAKE_ADDRESS", "-fPIC", "-Wl,-z,ibtplt"]], ids=" ".join)
def test_every_way_to_call_an_import(tmp_path, flags):
    row = wait_of(build(tmp_path / "jumpers", *flags), "pthread_join")
    assert_recovered(row, "pthread_join", "libc.so")


def test_a_static_program_keeps_its_own_function_as_the_place_of_the_wait(tmp_path):
    program = build(tmp_path / "jumpers", "-static")
    assert_recovered(wait_of(program, "pthread_join"), "pthread_join", "jumpers")
    row = wait_of(program, "one way")
    assert names_below(row["stack"])[:2] == ["join_last", "pthread_join"]
    assert row["where"].startswith("wait_here")


@pytest.mark.parametrize("name", ["pthread_mutex_lock", "pthread_rwlock_rdlock",
                                  "pthread_rwlock_wrlock"])
def test_the_locks_of_musl(tmp_path, name):
    row = wait_of(build(tmp_path / "jumpers", compiler="musl-gcc"), name)
    assert_recovered(row, name, "musl")
    assert row["reason"] == "lock"


def test_a_function_that_kept_its_frame_is_not_repeated():
    for prefix in (NO_DEBUG_FILES, ()):
        names = names_below(wait_of(JUMPERS, "pthread_mutex_lock", prefix)["stack"])
        assert [name for name in names if "mutex_lock" in name] == ["pthread_mutex_lock"]


@pytest.fixture(scope="module")
def namesakes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("namesakes")
    library, source = directory / "libnamesakes.so", WORKLOADS / "libraries" / "namesakes.c"
    (directory / "versions").write_text("OLD { nap_*; }; NEW {} OLD;")
    tool("gcc", "-D_GNU_SOURCE", "-O2", "-freorder-blocks-and-partition", "-DLIBRARY", "-shared",
         "-fPIC", f"-Wl,--version-script={directory / 'versions'}", source, "-o", library)
    tool("gcc", "-D_GNU_SOURCE", "-O2", source, library, "-o", directory / "program")
    return directory / "program"


@pytest.mark.parametrize("kind, names", [
    ("ifunc", ["nap_chosen"]), ("cold", ["nap_rarely.cold"]), ("alias", ["nap_a"]),
    ("new version", ["nap_new"]), ("old version", ["nap_old"])])
def test_another_name_for_the_same_code_is_no_tail_call(namesakes, kind, names):
    view = measure("offcpu", "--", namesakes, kind)[0]
    frames = frames_below(the_wait(view)["stack"], "wait_here")
    assert [frame["symbol"] for frame in frames if "libnamesakes" in frame["object"]] == names


def test_a_waker_that_unlocks_as_its_last_act():
    waker = wait_of(JUMPERS, "unlock last")["waker"]
    assert names_below(waker["stack"], "release_here") == [
        "hold_and_unlock", "pthread_mutex_unlock"]


def test_a_chain_is_followed_through_a_function_that_has_no_symbol(tmp_path):
    program = build(tmp_path / "jumpers")
    tool("strip", "--strip-symbol=join_last", program)
    assert names_below(wait_of(program, "one way")["stack"]) == ["pthread_join"]


@pytest.mark.parametrize("flags", [[], ["-mindirect-branch=thunk"]], ids=["plain", "retpoline"])
def test_a_call_through_a_pointer_gives_nothing(tmp_path, flags):
    if flags and os.uname().machine != "x86_64":
        pytest.skip("only x86 has retpolines")
    assert not names_below(wait_of(build(tmp_path / "jumpers", *flags), "pointer")["stack"])


def test_a_function_with_two_tail_calls_ends_the_chain():
    assert names_below(wait_of(JUMPERS, "two ways")["stack"]) == ["join_or_take"]


@pytest.fixture(scope="module")
def library_waits(tmp_path_factory):
    program = tmp_path_factory.mktemp("libraries") / "library_waits"
    tool("g++", "-O2", "-fopenmp", WORKLOADS / "library_waits.cc", "-labsl_synchronization",
         "-o", program)
    return program


@pytest.mark.parametrize("name, library", [
    ("GOMP_critical_start", "libgomp"), ("GOMP_critical_name_start", "libgomp"),
    ("omp_set_lock", "libgomp"), ("std::condition_variable::wait", "libstdc++")])
def test_the_entry_points_of_other_libraries(library_waits, name, library):
    assert_recovered(wait_of(library_waits, name), name, library)


def test_abseil_has_its_entry_points_in_waiter_and_waker(library_waits):
    row = wait_of(library_waits, "Mutex::Lock")
    assert names_below(row["stack"])[0].endswith("::Mutex::Lock")
    assert names_below(row["waker"]["stack"], "release_here")[0].endswith("::Mutex::Unlock")


def test_a_recording_of_pxtop(tmp_path):
    result = run("record", "--", JUMPERS, "pthread_join", prefix=NO_DEBUG_FILES, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert_recovered(the_wait(read_view(tmp_path, "offcpu")), "pthread_join", "libc.so")


def test_a_recording_of_perf(perf, tmp_path):
    perf.record("record -e sched:sched_switch --switch-events --call-graph dwarf",
                JUMPERS, "pthread_join")
    view = read_view(tmp_path, "offcpu", prefix=NO_DEBUG_FILES)
    assert_recovered(the_wait(view), "pthread_join", "libc.so")
