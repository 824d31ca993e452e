"""How a run ends: with its target, or before its command has finished."""

import json
import os
import signal
import subprocess
import sys

import pytest

from harness import PXTOP, needs_root, run, running, wait_until, workload

pytestmark = needs_root
ENDED = "pxtop ended it"
# Says that it is ready, and takes SIGTERM for a reason to succeed.
OBLIGING = ["sh", "-c", "trap 'exit 0' TERM; echo ready; while :; do sleep 0.05; done"]
# After one line of input it leaves an orphan, which exits after another.
DAEMON = [sys.executable, "-c", """
import os
print("ready", flush=True)
os.read(0, 1)
if os.fork() or os.fork():
    os._exit(0)
os.read(0, 1)
"""]


@pytest.mark.parametrize("line", ["kwork --duration 0.3", "kwork --interval 0.2 --count 2",
                                  "record kwork --duration 0.3"])
def test_a_command_whose_time_is_up_is_not_ended_in_silence(tmp_path, line):
    result = run(*line.split(), "--", *OBLIGING, cwd=tmp_path)
    assert result.returncode == 0 and ENDED in result.stderr


@pytest.mark.parametrize("answer, status", [("exit 3", 3), ("kill -SEGV $$", 139)])
def test_a_command_that_fails_when_its_time_is_up_keeps_its_status(answer, status):
    script = f"ulimit -c 0; trap '{answer}' TERM; while :; do sleep 0.05; done"
    assert run("kwork", "--duration", "0.3", "--", "sh", "-c", script).returncode == status


def test_a_command_that_finishes_in_time_keeps_its_status():
    result = run("kwork", "--duration", "100", "--", "true")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("line", ["kwork", "record kwork"])
def test_a_command_that_is_ended_on_a_signal_has_not_succeeded(tmp_path, line):
    with running([PXTOP, *line.split(), "--", *OBLIGING], ready=True, cwd=tmp_path,
                 stderr=subprocess.PIPE) as pxtop:
        pxtop.terminate()
        assert ENDED in pxtop.communicate()[1] and pxtop.returncode == 143


def test_ctrl_c_gives_the_status_of_the_interrupted_command():
    with running([PXTOP, "kwork", "--", *workload("crowd", 0)], ready=True, stderr=subprocess.PIPE,
                 start_new_session=True,
                 preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as pxtop:
        os.killpg(pxtop.pid, signal.SIGINT)
        assert "ended by signal 2" in pxtop.stderr.read() and pxtop.wait() == 130


def test_a_reader_that_leaves_does_not_make_the_command_a_success():
    with running([PXTOP, "kwork", "--interval", "0.05", "--", "sleep", "100"],
                 stderr=subprocess.PIPE) as pxtop:
        pxtop.stdout.readline()
        pxtop.stdout.close()
        assert ENDED in pxtop.stderr.read() and pxtop.wait() == 143


@pytest.mark.parametrize("line", [
    "offcpu --interval 0.1 -p", "offcpu --source perf --interval 0.1 -p", "kwork --interval 0.1 -p",
    "record --interval 0.1 -p", "lock record -p"])
def test_a_run_ends_with_the_last_descendant_of_its_target(tmp_path, line):
    with running(DAEMON, ready=True) as target:
        with running([PXTOP, *line.split(), target.pid], cwd=tmp_path,
                     stderr=subprocess.PIPE) as pxtop:
            assert (pxtop.stderr if "record" in line else pxtop.stdout).readline()
            os.write(target.stdin.fileno(), b"\n")
            target.wait()
            with pytest.raises(subprocess.TimeoutExpired):
                pxtop.communicate(timeout=1.2 if line.startswith("lock") else 0.5)
            os.write(target.stdin.fileno(), b"\n")
            assert "the target has exited" in pxtop.communicate(timeout=20)[1]
            assert pxtop.returncode == 0
    if "record" in line:
        assert not json.loads(run("info", "--format", "json", cwd=tmp_path).stdout)["truncated"]


@pytest.mark.parametrize("line", ["offcpu --duration 100 --tid", "lock contention -b -p"])
def test_a_target_that_is_not_yet_reaped_has_exited(line):
    with running(["true"]) as target:
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
        with running([PXTOP, *line.split(), target.pid], stderr=subprocess.PIPE) as pxtop:
            assert "the target has exited" in pxtop.communicate(timeout=20)[1]


def test_a_command_beside_the_target_is_left_to_finish(tmp_path):
    with running(workload("crowd", 0), ready=True) as target:
        with running([PXTOP, "offcpu", "--interval", "0.1", "-o", "/dev/null", "-p", target.pid,
                      "--", "sh", "-c", "echo ready; read line; exit 7"], ready=True,
                     stderr=(errors := (tmp_path / "errors").open("w"))) as pxtop, errors:
            target.kill()
            wait_until(lambda: "the target has exited" in (tmp_path / "errors").read_text())
            pxtop.communicate("\n")
            assert pxtop.returncode == 7
