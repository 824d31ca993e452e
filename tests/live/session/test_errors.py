"""When pxtop cannot run, it says why in one message, with the remedy."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, needs_root, one_message, run, with_mount

WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []


@pytest.mark.parametrize("value", ["abc", "12x", "-1", "", "18446744073709551616", "9223372036855",
                                   " 5", "1e3"])
def test_a_bad_off_cpu_threshold_is_a_usage_error(value):
    one_message(run("offcpu", "--off-cpu-thresh", value), 2, "--off-cpu-thresh", f"'{value}'")


@pytest.mark.parametrize("arguments, phrase", [
    ("kwrok", "unknown view 'kwrok'"),
    ("--thresh 1ms", "unknown option --thresh"),
    ("--threshold 5", "250us"),
    ("--duration", "needs a value"),
    ("--duration 0", "at least"),
    ("--exact=yes", "takes no value"),
    ("--format xml", "text, json, csv"),
    ("--tid 1,x", "812,907"),
    ("-C 3-1", "0,2-5"),
    ("-S net", "pxtop lock -S"),
    ("kwork,lock -k irq", "single view"),
    ("kwork -k sched", "workqueue"),
    ("kwork -s speed", "delay_avg"),
    ("lock -Y futile", "spinlock"),
    ("lock -L 0xzz", "hexadecimal"),
    ("lock --group-by cpu", "caller lock thread owner type cgroup"),
    ("lock sleep 1", "after --"),
    ("-a -p 1", "cannot go with"),
    ("--", "a command must follow"),
])
def test_wrong_usage_names_the_cause(arguments, phrase):
    one_message(run(*arguments.split()), 2, phrase)


def test_the_manual_has_every_option():
    manual = "".join(page.read_text() for page in (SOURCE / "doc" / "reference").glob("*.md"))
    options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", run("--help").stdout, re.M))
    assert len(options) > 25
    assert not [option for option in options if not re.search(option + r"(?![\w-])", manual)]


def test_no_privilege():
    one_message(run("--", "true", prefix=WITHOUT_PRIVILEGE), 1, "sudo", "CAP_BPF")
    doctor = run("doctor", prefix=WITHOUT_PRIVILEGE)
    assert doctor.returncode == 1 and re.search(r"^NO +privileges .*sudo", doctor.stdout, re.M)


def test_a_pid_that_does_not_exist():
    one_message(run("-p", "4194305"), 1, "no process 4194305")


@needs_root
class TestAsRoot:
    def test_privilege_only_in_a_user_namespace(self):
        one_message(run("--", "true", prefix=["unshare", "-Ur"]), 1, "user namespace")

    def test_no_btf(self):
        result = run("--source", "bpf", "--", "true",
                     prefix=with_mount("-t tmpfs none /sys/kernel/btf"))
        one_message(result, 1, "CONFIG_DEBUG_INFO_BTF")

    def test_a_missing_tracepoint_leaves_the_other_views_working(self, tmp_path):
        types = Path("/sys/kernel/btf/vmlinux").read_bytes()
        (tmp_path / "btf").write_bytes(types.replace(b"btf_trace_contention_begin",
                                                     b"btf_trace_contention_gone_"))
        older = with_mount(f"--bind {tmp_path}/btf /sys/kernel/btf/vmlinux")
        one_message(run("lock", "--source", "bpf", "--", "true", prefix=older), 1,
                    "lock:contention_begin", "5.19")
        result = run("--source", "bpf", "--format", "json", "--", "sleep", "0.1", prefix=older)
        views = json.loads(result.stdout)["views"]
        assert result.returncode == 0 and len(result.stderr.splitlines()) == 1
        assert "contention_begin" in views["lock"]["unavailable"]
        assert views["kwork"]["rows"] and views["offcpu"]["rows"]
        assert re.search(r"^note +lock +works from perf events.*contention_begin.*\nok +offcpu",
                         run("doctor", prefix=older).stdout, re.M)

    def test_an_unwritable_output_fails_before_the_command_runs(self, tmp_path):
        result = run("-o", tmp_path / "missing" / "out", "--", "touch", tmp_path / "ran")
        one_message(result, 1, "missing/out", "No such file")
        assert not (tmp_path / "ran").exists()

    def test_a_full_disk(self):
        one_message(run("-o", "/dev/full", "--", "true"), 1, "/dev/full", "No space")

    def test_a_command_that_cannot_run_leaves_an_old_output_alone(self, tmp_path):
        (tmp_path / "out").write_text("precious")
        one_message(run("-o", tmp_path / "out", "--", "/no/such"), 1, "cannot run '/no/such'")
        assert (tmp_path / "out").read_text() == "precious"

    def test_targets_that_do_not_exist(self):
        one_message(run("--cgroup", "no/such"), 1, "cgroup")
        one_message(run("kwork", "-C", "8000"), 1, "no CPU 8000")
        one_message(run("lock", "-Y", "mutex", "-L", "nil", "--", "true"), 1, "no lock 'nil'")
        assert "that -L names" in run("lock", "-L", "no_such", "--", "true").stderr

    def test_doctor_finds_every_view_working(self):
        result = run("doctor")
        assert result.returncode == 0
        assert re.findall(r"^ok +(kwork|lock|offcpu) ", result.stdout, re.M) == [
            "kwork", "lock", "offcpu"]


def test_configure_names_each_missing_dependency_and_its_package(tmp_path):
    for name in ("configure", "Makefile.in", "config.h.in"):
        shutil.copy(SOURCE / name, tmp_path)
    for name in ("src", ".aux"):
        (tmp_path / name).symlink_to(SOURCE / name)
    result = subprocess.run(["./configure", "CLANG=false", "ac_cv_header_bpf_libbpf_h=no",
                             "ac_cv_header_curses_h=no"],
                            cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode
    assert "apt-get install clang libbpf-dev libncurses-dev\n" in result.stderr
