"""What is inferred from many samples of a runtime, or looks at it. These need a quiet machine."""

import re

import pytest

from harness import needs_root, running, snapshots, symbols, total
from languages import VERSIONS, shop, stripped_go_flags, versions_to_test

pytestmark = needs_root


def test_gos_callers_are_found_from_its_system_stack_and_the_vdso():
    with running(shop("go", "churn", flags=["-ldflags=-s -w"]), ready=True) as program:
        (snapshot,), _ = snapshots("cpu", "-p", program.pid, "--duration", 2, "--group-by", "stack")
    rows = [row for row in snapshot["views"]["cpu"]["rows"] if row["stack"]]
    in_clock = [row for row in rows if any(frame["object"] == "[vdso]" for frame in row["stack"])
                and "runtime.findRunnable" not in symbols(row)]
    grown = [row for row in rows if "runtime.copystack" in symbols(row)]
    for group in (in_clock, grown):
        assert total(row for row in group if "main.churn" in symbols(row)) > total(group) / 2


def test_deep_stacks_are_sampled_less_after_the_first_answer():
    code = "def down(depth):\n while not depth: pass\n down(depth - 1)\nprint('ready')\ndown(60)"
    with running([*shop("python")[:1], "-uc", code], ready=True) as program:
        seconds, _ = snapshots("cpu", "-p", program.pid, "--duration", 7, "--interval", 1)
    first, last = (max(second["views"]["cpu"]["rows"], key=lambda row: row["total_ns"])
                   for second in (seconds[1], seconds[6]))
    assert 0 < last["samples"] < first["samples"] / 3
    assert last["total_ns"] > first["total_ns"] / 3


@pytest.mark.parametrize("version", [VERSIONS["go"][0], VERSIONS["go"][-1]])
@pytest.mark.parametrize("kind, waiters, idle, holder", [
    # With so many, the slice of all goroutines has over twice the capacity that it needs.
    ("mutex", 57, 0, "sleeps in Store.Reload"), ("rwlock", 16, 600, "sleeps in Store.Reindex"),
    ("global", 16, 0, "runs in main.compactJournal")])
def test_a_go_locks_holder_is_the_goroutine_in_a_critical_section(version, kind, waiters, idle,
                                                                  holder):
    command = shop("go", "crowd", kind, waiters, idle, version=version,
                   flags=stripped_go_flags(version))
    with running(command, ready=True) as program:
        (snapshot,), _ = snapshots("threads", "-p", program.pid, "--duration", 3)
    assert f"held by a goroutine that {holder}" in snapshot["findings"][0]["text"]


def test_a_monitors_holders_are_its_own_and_form_no_cycle_as_they_take_turns():
    with running(shop("java", "future"), ready=True) as program:
        seconds, _ = snapshots("lock,threads", "-p", program.pid, "--duration", 4, "--interval", 1)
    for second in seconds:
        assert [finding["kind"] for finding in second["findings"]] == ["lock"]
        assert "checkout-" in second["findings"][0]["culprit"]["name"]
        assert not re.search("which wait(s|ed) for a (monitor|lock)", second["findings"][0]["text"])


@pytest.mark.parametrize("version", versions_to_test("javascript"))
def test_a_turn_of_nodes_loop_does_not_end_where_a_timer_is_set(version):
    with running(shop("javascript", "batched_loop", version=version), ready=True) as program:
        (snapshot,), _ = snapshots("threads,cpu", "-p", program.pid, "--duration", 3)
    assert re.search(r"runs ~1\d\d ms at a time in sortBatch", snapshot["findings"][0]["text"])


def test_a_decorators_lock_is_named_with_the_callers_of_its_wrapper():
    with running(shop("python", "decorated"), ready=True) as program:
        (snapshot,), _ = snapshots("threads", "-p", program.pid, "--duration", 1.5)
    assert "for a lock in inner under check_out" in snapshot["findings"][0]["text"]
