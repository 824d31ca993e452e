"""Locks are told from idle waits, in each library, with few threads and with many.

The programs time their own sleep: workloads/waits/stage.h says how.
"""

import itertools
import os
import re
import tempfile
import warnings
from collections import Counter

import pytest

from harness import BUILD, ENVIRONMENT, SECOND, needs_root, running, snapshots, symbols, total
from wait_programs import command

pytestmark = needs_root

VIEWS = "threads,offcpu,lock"
# The mix of threads and pace tries the classing itself. For a library's rules, the extremes do.
LIBRARIES = ["glibc"]
VARIANTS = ["glibc-2.41", "musl", "musl-static", "c++", "rust", "rust-v0", "rust-debian", "libgomp",
            "libomp", "abseil"]
EXTREMES = [(8, "long"), (300, "often")]
MATRIX = [*itertools.product(LIBRARIES, [8, 300], ["long", "often"]),
          *((library, *extreme) for library in VARIANTS for extreme in EXTREMES)]
FUTEX_REASONS = {"lock", "parked", "futex"}
# Shares of a kind's time. The split between its own wait and the stage's pipes rests on samples,
# of which each kind may have only a few dozen.
SAMPLING_ERROR = 0.3
UNKNOWN = 0.1
STRAY = 0.03
FINDING_LIMIT = 10
# These take a mutex on the way in and out, and now and then truly wait for it.
HAS_INNER_MUTEX = {"condvar", "lot_condvar", "pool", "barrier", "await", "notification", "counter"}
INNER_MUTEX = 0.1


def play(library, *arguments):
    (snapshot,), kinds = snapshots(VIEWS, "--", *command(library), *arguments)
    assert len(kinds) > 1 and all(kind["asleep_ns"] > 0 for kind in kinds)
    return snapshot, kinds


def rows_of(snapshot, view):
    return snapshot["views"][view]["rows"]


def futex_rows(snapshot):
    return [row for row in rows_of(snapshot, "lock") if row["type"] == "futex"]


def futex_findings(snapshot):
    """The lock findings, less those of the kernel's own locks, which starting threads contend."""
    kernel_ns = total(row for row in rows_of(snapshot, "lock") if row["type"] != "futex")
    return [finding for finding in snapshot["findings"]
            if finding["view"] == "lock" and finding["total_ns"] > kernel_ns]


def is_called_by(row, kind):
    return re.search(rf"\b{kind['name']}_wait\b", row["caller"] or "")


def names_leader(finding, kind):
    return f"(tid {kind['leader']})" in finding["text"]


def stray_ns(kind):
    """How much of a kind's time may have another class."""
    is_mixed = kind["reason"] == "parked" and kind["name"] in HAS_INNER_MUTEX
    return (INNER_MUTEX if is_mixed else STRAY) * kind["elapsed_ns"]


def thread_faults(snapshot, kind):
    threads = [row for row in rows_of(snapshot, "threads")
               if row["comm"] == kind["name"] and row["tid"] != kind["leader"]]
    reasons = sum((Counter(row["reasons"]) for row in threads), Counter())
    blocked_ns, right_ns = total(threads, "blocked_ns"), reasons[kind["reason"]]
    wrong_ns = sum(reasons[reason] for reason in FUTEX_REASONS - {kind["reason"], "futex"})
    # Under load, a site's first waits may end before any stack has shown what it is.
    unknown_ns = reasons["unknown"] + reasons["futex"] * (kind["reason"] != "futex")
    idle_ns = total(threads, "idle_time_ns")

    # There may be more of it than was timed: OpenMP's threads also wait before and after.
    if (right_ns < kind["asleep_ns"] - SAMPLING_ERROR * blocked_ns
            or unknown_ns > UNKNOWN * blocked_ns
            or wrong_ns > stray_ns(kind) + other_locks_ns(snapshot, kind)):
        shares = {reason: f"{ns / blocked_ns:.0%}" for reason, ns in reasons.most_common(3)}
        yield (f"slept {kind['asleep_ns'] / SECOND:.2f} s as {kind['reason']}, but its threads' "
               f"{blocked_ns / SECOND:.2f} s are {shares}")
    if kind["reason"] == "lock" and idle_ns > stray_ns(kind):
        yield f"{idle_ns / SECOND:.2f} s of its threads' time is idle"
    if kind["reason"] == "parked" and idle_ns < (1 - STRAY) * right_ns:
        yield f"only {idle_ns / SECOND:.2f} s of its threads' time is idle"


def is_of_library(row):
    """Threads that start, end or wake at once truly wait for the libraries' own locks."""
    own_locks = r"__lll_lock_wait_private|SpinLock::|NominalCPUFrequency|WordLock"
    return any(re.search(own_locks, name or "") for name in symbols(row))


def other_locks_ns(snapshot, kind):
    """A wait for a pipe's mutex or for mmap_lock also has the reason `lock`."""
    return total(row for row in rows_of(snapshot, "offcpu") if row["comm"] == kind["name"]
                 and (row["state"] == "uninterruptible" or is_of_library(row)))


def offcpu_faults(snapshot, kind):
    rows = [row for row in rows_of(snapshot, "offcpu")
            if row["comm"] == kind["name"] and row["state"] == "sleeping"]
    right = [row for row in rows if row["reason"] == kind["reason"]]
    if total(right) < kind["asleep_ns"] - SAMPLING_ERROR * total(rows):
        yield f"offcpu has {total(right) / SECOND:.2f} s of it as {kind['reason']}"
    misjudged = [row for row in right if row["idle"] != (kind["reason"] == "parked")]
    if kind["reason"] != "futex" and total(misjudged) > stray_ns(kind):
        yield "offcpu is wrong about whether it is idle"


def lock_faults(snapshot, kind):
    rows = [row for row in futex_rows(snapshot) if is_called_by(row, kind)]
    findings = [finding for finding in futex_findings(snapshot) if names_leader(finding, kind)]
    own_rows = [row for row in rows if not is_of_library(row)]
    if kind["reason"] != "lock":
        if total(own_rows) > stray_ns(kind) + other_locks_ns(snapshot, kind):
            yield f"it has {total(own_rows) / SECOND:.2f} s of lock rows"
        if total(findings) > stray_ns(kind) + total(rows) - total(own_rows):
            yield f"it makes the finding: {findings[0]['text']}"
        return
    least_ns = (1 - SAMPLING_ERROR) * kind["asleep_ns"]
    most_ns = (1 + SAMPLING_ERROR) * kind["elapsed_ns"]
    if len(own_rows) > 1 or not least_ns <= total(rows) <= most_ns:
        yield (f"slept {kind['asleep_ns'] / SECOND:.2f} s, but its function has {len(rows)} lock "
               f"rows, of {total(rows) / SECOND:.2f} s")
    if not any(row["owner"] and row["owner"]["tid"] == kind["leader"] for row in rows):
        yield "its row does not name its holder"
    if len(snapshot["findings"]) < FINDING_LIMIT and not any(
            finding["view"] == "lock" and names_leader(finding, kind)
            for finding in snapshot["findings"]):
        yield "no finding names its holder"


def unexplained_faults(snapshot, kinds):
    """Lock time that is put down to none of the program's functions."""
    rows = [row for row in futex_rows(snapshot)
            if not any(is_called_by(row, kind) for kind in kinds) and not is_of_library(row)]
    if total(rows) > sum(map(stray_ns, kinds)):
        yield (f"{total(rows) / SECOND:.2f} s of lock rows have callers such as "
               f"{[row['caller'] for row in rows[:3]]}")


def faults_of_classing(snapshot, kinds):
    return [*(f"{kind['name']}: {fault}" for kind in kinds
              for check in (thread_faults, offcpu_faults, lock_faults)
              for fault in check(snapshot, kind)), *unexplained_faults(snapshot, kinds)]


def assert_classed_right(snapshot, kinds):
    faults = faults_of_classing(snapshot, kinds)
    if faults:
        texts = [f"(finding) {finding['text']}" for finding in snapshot["findings"]]
        pytest.fail("\n".join(faults + texts), pytrace=False)


@pytest.mark.parametrize("library, threads, pace", MATRIX)
def test_each_wait_of_a_library_is_classed_right(library, threads, pace):
    """All kinds at 300 are thousands of threads, which overload two CPUs. One sample can then be a
    twentieth of a kind, and a stalled host makes real queues for inner locks. So such a case is
    played up to twice more, with a warning. A wrong rule fails every time.
    """
    snapshot, kinds = play(library, threads, pace)
    for _ in range(2 if threads == 300 else 0):
        faults = faults_of_classing(snapshot, kinds)
        if not faults:
            break
        warnings.warn(f"playing again, because of {faults}")
        snapshot, kinds = play(library, threads, pace)
    assert_classed_right(snapshot, kinds)


@pytest.mark.parametrize("threads, pace", EXTREMES)
@pytest.mark.parametrize("kind", ["counter", "sysv"])
def test_an_event_counter_and_a_sysv_semaphore_are_no_locks(kind, threads, pace):
    snapshot, kinds = play("raw", threads, pace, kind)
    assert_classed_right(snapshot, kinds)
    assert not futex_findings(snapshot)
    assert not [finding for finding in snapshot["findings"] if "_wait" in finding["text"]]


@pytest.mark.parametrize("pace", ["long", "often"])
def test_a_home_made_lock_that_looks_like_a_mutex_never_blames_a_bystander(pace):
    taken, (decoy, _) = snapshots(VIEWS, "--interval", 0.3, "--", *command("raw"), 8, pace, "decoy")
    threads = [row for snapshot in taken for row in rows_of(snapshot, "threads")]
    (bystander,) = {row["tid"] for row in threads if row["comm"] == "bystander"}
    assert total((row for row in threads if row["comm"] == "decoy"),
                 "blocked_ns") > (1 - STRAY) * decoy["asleep_ns"]
    assert bystander not in {row["blocked_by"] for row in threads}
    for snapshot in taken:
        waits = rows_of(snapshot, "lock") + snapshot["views"]["lock"]["direct"]
        assert bystander not in {wait["owner"]["tid"] for wait in waits if wait["owner"]}
        assert not [each for each in snapshot["findings"] if "bystander" in each["text"]]


@pytest.mark.parametrize("runtime", ["java", "java-glibc-2.41", "go", "go-stripped", "python",
                                     "node"])
def test_an_idle_pool_makes_no_lock_finding(runtime):
    environment = {**ENVIRONMENT, "UV_THREADPOOL_SIZE": "32"}
    with running(command(runtime), ready=True, env=environment) as pool:
        (snapshot,), _ = snapshots(VIEWS, "-p", pool.pid, "--duration", 1.2)
    threads = rows_of(snapshot, "threads")
    asleep = [row for row in rows_of(snapshot, "offcpu")
              if any("futex" in (symbol or "") for symbol in symbols(row))]
    assert len(threads) > 25 and total(asleep) > total(threads) / 4
    assert not futex_findings(snapshot)
    assert sum(row["reasons"].get("lock", 0) for row in threads) < 0.01 * total(threads)


def serve(mode):
    """The file is in the build directory, since a temporary one may be in memory."""
    with tempfile.NamedTemporaryFile(dir=BUILD) as file:
        file.write(os.urandom(4 << 20))
        file.flush()
        os.fsync(file.fileno())
        (snapshot,), (truth,) = snapshots(VIEWS, "--", *command("ring"), mode, file.name)
    (server,) = [row for row in rows_of(snapshot, "threads") if row["tid"] == truth["pid"]]
    return snapshot, server, truth["asleep_ns"]


def test_an_io_uring_server_with_no_disk_request_is_idle():
    snapshot, server, asleep_ns = serve("idle")
    assert server["reasons"].get("poll", 0) == pytest.approx(asleep_ns, rel=0.05)
    assert server["idle_time_ns"] == pytest.approx(asleep_ns, rel=0.05)
    assert total(each for each in snapshot["findings"] if "disk" in each["text"]) < asleep_ns / 4


def test_an_io_uring_server_with_a_disk_request_waits_for_the_disk():
    _, server, asleep_ns = serve("disk")
    assert server["reasons"].get("disk", 0) == pytest.approx(asleep_ns, rel=SAMPLING_ERROR)
    assert server["idle_time_ns"] < STRAY * asleep_ns
