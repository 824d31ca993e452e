"""A runtime's memory changes under its reader, and may hold anything.

FUZZ_ROUNDS repeats the fuzzing with further seeds. It finds most in a build with the sanitizers.
"""

import os
import re
import subprocess

import pytest

from binaries import tool
from harness import (ENVIRONMENT, PXTOP, SOURCE, json_lines, needs_root, running, snapshots,
                     symbols, total)
from languages import VERSIONS, shop

pytestmark = needs_root

# A small code cache soon gives the address of one method to another.
FLAGS = {"java": ["-XX:ReservedCodeCacheSize=4m"], "go": ["-ldflags=-s -w"]}


def churning(language):
    return running(shop(language, "churn", flags=FLAGS.get(language, [])), ready=True)


@pytest.mark.parametrize("language", ["python", "java", "javascript"])
def test_code_that_is_freed_and_replaced_gets_no_wrong_name(language):
    with churning(language) as program:
        (snapshot,), _ = snapshots("cpu", "-p", program.pid, "--duration", 2, "--group-by", "stack")
    numbered = [set(re.findall(r"(?:inner|outer|Work)_(\d+)", str(symbols(row))))
                for row in snapshot["views"]["cpu"]["rows"] if row["stack"]]
    assert len(set().union(*numbered)) >= 5
    assert not [numbers for numbers in numbered if len(numbers) > 1]


def test_gos_callers_are_found_from_its_system_stack_and_the_vdso():
    with churning("go") as program:
        (snapshot,), _ = snapshots("cpu", "-p", program.pid, "--duration", 1, "--group-by", "stack")
    rows = [row for row in snapshot["views"]["cpu"]["rows"] if row["stack"]]
    in_clock = [row for row in rows if any(frame["object"] == "[vdso]" for frame in row["stack"])
                and "runtime.findRunnable" not in symbols(row)]
    grown = [row for row in rows if "runtime.copystack" in symbols(row)]
    for group in (in_clock, grown):
        assert total(row for row in group if "main.churn" in symbols(row)) > total(group) / 2


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.execv('/bin/sleep', ['sleep', '0.1'])"])
def test_a_python_that_goes_leaves_its_own_names_or_none(ending):
    """It counts CPU time, so that on a busy machine it still outlasts the loading of its files."""
    code = ("import os, time\ndef spin():\n while time.process_time() < 0.7: pass\n"
            f"os.fork()\nspin()\n{ending}")
    (snapshot,), _ = snapshots("cpu", "--group-by", "stack", "--", *shop("python")[:1], "-S", "-c",
                               code)
    rows = [row for row in snapshot["views"]["cpu"]["rows"] if row["stack"]]
    assert total(row for row in rows if "spin" in symbols(row)) > total(rows) * 0.7
    for row in rows:
        names = [frame["symbol"] for frame in row["stack"] if frame["language"] == "python"]
        assert "spin" not in names or names == ["spin", "<module>"]
        assert row["comm"] != "sleep" or not names


def test_deep_stacks_are_sampled_less_after_the_first_answer():
    code = "def down(depth):\n while not depth: pass\n down(depth - 1)\nprint('ready')\ndown(60)"
    with running([*shop("python")[:1], "-uc", code], ready=True) as program:
        seconds, _ = snapshots("cpu", "-p", program.pid, "--duration", 7, "--interval", 1)
    first, last = (max(second["views"]["cpu"]["rows"], key=lambda row: row["total_ns"])
                   for second in (seconds[1], seconds[6]))
    assert 0 < last["samples"] < first["samples"] / 3
    assert last["total_ns"] > first["total_ns"] / 3


@pytest.fixture(scope="module")
def garbler(tmp_path_factory):
    path = tmp_path_factory.mktemp("garbler") / "garble.so"
    tool("gcc", "-D_GNU_SOURCE", "-O2", "-shared", "-fPIC", "-o", path,
         SOURCE / "tests" / "workloads" / "libraries" / "garble.c")
    return path


LOCKING_MODES = {"go": "mutex", "python": "deadlock", "java": "monitor",
                 "javascript": "blocked_loop"}


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", 1))))
@pytest.mark.parametrize("language", VERSIONS)
def test_damaged_memory_is_survived(language, seed, garbler):
    locking = shop(language, LOCKING_MODES[language], flags=FLAGS.get(language, []))
    environment = {**ENVIRONMENT, "LD_PRELOAD": str(garbler), "GARBLE_SEED": str(seed),
                   "GARBLE": str([300, 3000, 50][seed % 3]), "GARBLE_FILE": str(locking[0]),
                   "ASAN_OPTIONS": "verify_asan_link_order=0"}
    with churning(language) as busy, running(locking, ready=True) as locked:
        result = subprocess.run(
            [PXTOP, "--format", "json", "--duration", "1", "-p", f"{busy.pid},{locked.pid}"],
            env=environment, capture_output=True, encoding="utf-8", timeout=60)
    assert result.returncode == 0, result.stderr
    assert "runtime error" not in result.stderr
    assert int(re.findall(r"garbled (\d+) words", result.stderr)[-1]) > 10
    assert len(json_lines(result.stdout)) == 1
