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


def number_of_thread(row):
    """Java inlines one method into the other, so a stale pair would agree with each other."""
    letters = re.findall(r"^work-([a-j]{5})$", row["comm"] or "") if row["samples"] else []
    return {each.translate(str.maketrans("abcdefghij", "0123456789")) for each in letters}


@pytest.mark.parametrize("language", ["python", "java", "javascript"])
def test_code_that_is_freed_and_replaced_gets_no_wrong_name(language):
    with churning(language) as program:
        (snapshot,), _ = snapshots("cpu", "-p", program.pid, "--duration", 2, "--group-by", "stack")
    rows = [row for row in snapshot["views"]["cpu"]["rows"] if row["stack"]]
    in_frames = [set(re.findall(r"(?:inner|outer|Work)_(\d+)", str(symbols(row)))) for row in rows]
    numbered = [numbers | number_of_thread(row) for numbers, row in zip(in_frames, rows)]
    assert len(set().union(*in_frames)) >= 5
    assert not [numbers for numbers in numbered if len(numbers) > 1]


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
