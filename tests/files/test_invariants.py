"""The check that live tests run on their snapshots notices each kind of contradiction."""

import json

import pytest

import harness
from harness import MS
from invariants import faults_of


def sound_snapshot():
    """One thread ran for 100 ms, and waited 100 times for a lock, 4 ms each time."""
    waits = {"count": 100, "total_ns": 400 * MS, "avg_ns": 4 * MS, "p50_ns": 4 * MS,
             "p99_ns": 5 * MS, "max_ns": 6 * MS, "open": 0, "estimated": False}
    thread = {"total_ns": 1000 * MS, "running_ns": 100 * MS, "irq_ns": None, "steal_ns": 0,
              "runnable_ns": 50 * MS, "blocked_ns": 850 * MS, "delay_ns": 450 * MS,
              "idle_time_ns": 450 * MS, "reasons": {"lock": 400 * MS, "timer": 450 * MS}}

    def view(row):
        summary = {field: row[field] for field in ("count", "total_ns", "self_ns") if field in row}
        return {"group_by": "caller", "summary": summary, "rows": [row]}

    return {"findings": [finding("lock", 400), finding("offcpu", 50)],
            "views": {"lock": view({**waits, "type": "futex", "min_ns": 3 * MS}),
                      "offcpu": view({**waits, "runnable_ns": MS}),
                      "kwork": view({**waits, "self_ns": 100 * MS}),
                      "threads": view(thread), "c2c": {"unavailable": "no reason"}}}


def finding(view, milliseconds, text="it waited", estimated=False):
    return {"view": view, "total_ns": milliseconds * MS, "text": text, "estimated": estimated}


def with_row(view, **figures):
    snapshot = sound_snapshot()
    snapshot["views"][view]["rows"][0].update(figures)
    return snapshot


def test_a_sound_snapshot_has_no_fault():
    assert faults_of(sound_snapshot()) == []


@pytest.mark.parametrize("view, figures, fault", [
    ("lock", {"total_ns": 400 * MS + 1}, "the rows' total_ns sums to"),
    ("lock", {"count": 99, "avg_ns": 400 * MS // 99}, "the rows' count sums to"),
    ("kwork", {"self_ns": 99 * MS}, "the rows' self_ns sums to"),
    ("kwork", {"self_ns": 401 * MS}, "self_ns exceeds total_ns"),
    ("offcpu", {"runnable_ns": 401 * MS}, "runnable_ns exceeds total_ns"),
    ("lock", {"min_ns": 5 * MS, "p50_ns": 5 * MS}, "min_ns exceeds avg_ns"),
    ("lock", {"p50_ns": 2 * MS}, "min_ns exceeds p50_ns"),
    ("lock", {"p99_ns": 3 * MS}, "p50_ns exceeds p99_ns"),
    ("lock", {"p99_ns": 7 * MS}, "p99_ns exceeds max_ns"),
    ("lock", {"max_ns": 401 * MS}, "max_ns exceeds total_ns"),
    ("lock", {"avg_ns": 5 * MS}, "count times avg_ns exceeds total_ns"),
    ("offcpu", {"p50_ns": MS, "p99_ns": MS, "max_ns": 3 * MS, "sampled": True},
     "avg_ns exceeds max_ns"),
    ("kwork", {"p50_ns": 10 * MS, "p99_ns": 10 * MS, "max_ns": 10 * MS}, "p50_ns is too large"),
    ("kwork", {"p99_ns": 500 * MS, "max_ns": 500 * MS}, "p99_ns is too large"),
    ("kwork", {"p50_ns": MS, "p99_ns": MS}, "the percentiles are too small"),
    ("threads", {"running_ns": 101 * MS}, "the parts do not sum"),
    ("threads", {"reasons": {"lock": 400 * MS}}, "the reasons do not sum"),
    ("threads", {"steal_ns": 51 * MS}, "steal_ns exceeds runnable_ns"),
    ("threads", {"idle_time_ns": 800 * MS}, "some time is both delay and idle")])
def test_a_row_that_contradicts_itself_or_the_summary_is_a_fault(view, figures, fault):
    assert any(each.startswith(f"{view}: {fault}") for each in faults_of(with_row(view, **figures)))


def test_rows_may_fall_short_of_the_summary_only_if_some_are_left_out():
    snapshot = sound_snapshot()
    snapshot["views"]["offcpu"]["summary"]["total_ns"] += 1
    assert faults_of(snapshot) and not faults_of(snapshot, has_all_rows=False)
    snapshot["views"]["offcpu"]["summary"]["total_ns"] -= 2
    assert faults_of(snapshot, has_all_rows=False)


def test_waits_from_an_earlier_window_may_be_longer_than_the_total():
    lengths = dict.fromkeys(("min_ns", "p50_ns", "p99_ns", "max_ns"), 9000 * MS)
    snapshot = with_row("lock", count=0, avg_ns=200 * MS, **lengths)
    snapshot["views"]["lock"]["summary"]["count"] = 0
    assert faults_of(snapshot) == []


@pytest.mark.parametrize("extra, fault", [
    (finding("offcpu", 400), "some time is in two"),
    (finding("lock", 20), "those of lock exceed"),
    (finding("kwork", 200), "those of kwork exceed"),
    (finding("offcpu", 0, "it waited ~1 ms"), "`estimated` and the ~ disagree"),
    (finding("offcpu", 0, estimated=True), "`estimated` and the ~ disagree")])
def test_a_finding_that_claims_too_much_is_a_fault(extra, fault):
    snapshot = sound_snapshot()
    snapshot["findings"].append(extra)
    assert any(each.startswith(f"findings: {fault}") for each in faults_of(snapshot))


def test_a_finding_of_a_spinlock_may_be_of_running_time():
    snapshot = with_row("lock", type="spinlock")
    snapshot["findings"].append(finding("offcpu", 100))
    assert faults_of(snapshot) == []


def test_the_harness_checks_what_it_runs_and_what_it_parses(monkeypatch):
    text = json.dumps({"schema": 1, **with_row("lock", p99_ns=7 * MS)})
    monkeypatch.setattr(harness, "checks_invariants", True)
    with pytest.raises(AssertionError, match="p99_ns exceeds max_ns"):
        harness.json_lines(text)
    with pytest.raises(AssertionError, match="p99_ns exceeds max_ns"):
        harness.run(text, program="echo")
