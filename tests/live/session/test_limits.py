"""Under a low ulimit, pxtop works or names that limit. A recording leaves room on its disk."""

import json
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import (AS_NOBODY, IS_SANITIZED, PXTOP, needs_root, run, running, with_mount, words,
                     workload)

pytestmark = needs_root
CAPABLE = [*AS_NOBODY, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
OTHER_CAUSES = r"sudo|Mount|CONFIG_|5\.19|Give -o|--exact|Free some|no tracepoint"


def blames_only(result, letter):
    """Returns whether the run had a complaint."""
    assert result.returncode in (0, 1), result.stderr
    assert not re.search(OTHER_CAUSES, result.stderr)
    assert set(re.findall(r"ulimit -H?(\w)", result.stderr)) <= {letter}
    has_complaint = bool(result.returncode or re.search("cannot|unavailable", result.stderr))
    assert not has_complaint or "ulimit -" in result.stderr, result.stderr
    return has_complaint


@pytest.mark.parametrize("line, limits", [
    ("-- true", [4, 6, 7, 16, 22, 30, 50, 75, 100]),
    ("record -- true", [7, 22, 50, 100, 130]),
    ("kwork --source perf -- true", [12, 20, 24, 40]),
    ("--demo", [4, 5])])
def test_too_few_descriptors(tmp_path, line, limits):
    complaints = [blames_only(run(*line.split(), prefix=["prlimit", f"--nofile={limit}"],
                                  cwd=tmp_path), "n") for limit in [*limits, 20_000]]
    assert complaints[0] and not complaints[-1]


@pytest.mark.skipif(IS_SANITIZED, reason="ASan reserves terabytes of address space")
def test_too_little_address_space():
    complaints = [blames_only(run("--", "true", prefix=["prlimit", f"--as={megabytes << 20}"]), "v")
                  for megabytes in (16, 26, 45, 58, 68, 4000)]
    assert complaints[0] and not complaints[-1]


@pytest.mark.parametrize("line", ["--demo", "-o out -- true", "record -- true"])
def test_too_small_a_file_size(tmp_path, line):
    assert blames_only(run(*line.split(), prefix=["prlimit", "--fsize=100"], cwd=tmp_path), "f")


def as_nobody(limit, *arguments):
    """Root is exempt from these limits."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o777)
        copy = shutil.copy(PXTOP, directory)
        return run(*arguments, cwd=directory,
                   prefix=[*CAPABLE, "prlimit", limit, "sh", "-c", f'shift; exec {copy} "$@"', "-"])


def test_doctor_does_not_blame_the_kernel():
    assert blames_only(run("doctor", prefix=["prlimit", "--nofile=4"]), "n")


def test_too_few_processes():
    assert blames_only(as_nobody("--nproc=1", "--demo"), "u")


def test_too_little_locked_memory():
    assert blames_only(as_nobody("--memlock=0", "record", "-F", "99", "-m", "64M", "true"), "l")


def test_a_recording_shows_its_growth_and_stops_before_the_disk_is_full(perf, tmp_path):
    (tmp_path / "small").mkdir()
    recorder = shlex.join(words([PXTOP, "record", "kwork", "--duration", 100]))
    with running(workload("flood", 100_000)):
        result = run(prefix=[*with_mount("-t tmpfs -o size=40m none small"), "sh", "-c",
                             f"cd small; {recorder}; echo $? $(stat -fc %a .); cp perf.data .."],
                     cwd=tmp_path)
    status, free_blocks = map(int, result.stdout.split())
    assert status == 1 and free_blocks * 4096 > 3 << 20
    assert re.search(r"perf.data has [\d.]+ MB, and grows by [\d.]+ MB/s", result.stderr)
    assert re.search(r"wrote perf.data: .* MB/s\)\n.*disk .* is nearly full", result.stderr)
    assert not json.loads(run("info", "--format", "json", cwd=tmp_path).stdout)["truncated"]
    assert "NET_RX" in perf.run("kwork report -i perf.data")


def test_a_recording_stops_whole_before_the_limit_on_its_size(tmp_path):
    result = run("record", "--", *workload("flood", 100_000), cwd=tmp_path,
                 prefix=["prlimit", f"--fsize={2 << 20}"])
    assert result.returncode == 1 and "ulimit -f" in result.stderr
    facts = json.loads(run("info", "--format", "json", cwd=tmp_path).stdout)
    assert not facts["truncated"] and facts["samples"] > 1000
