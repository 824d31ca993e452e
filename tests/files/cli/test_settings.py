"""Options that are given twice, and paths that begin with ~."""

import os
import pwd
import shutil

import pytest

from harness import ENVIRONMENT, SOURCE, one_message, run

SAMPLE = SOURCE / "tests" / "recordings" / "format-1.data"


@pytest.mark.parametrize("line", [
    "-i a -i b", "-i a --input=b", "--demo -i a", "-i a --demo", "info a -i b", "-o a -o b",
    "--cgroup a --cgroup b", "lock -t -l", "--reasons a --reasons b", "--symfs a --symfs b",
    "--config a --config b", "lock -i a contention -i b", "record -G a -G b"])
def test_a_second_file_is_refused(line):
    one_message(run(*line.split(), prefix=["setpriv", "--bounding-set=-all"] * (not os.geteuid())),
                2, "only one of")


def test_a_later_figure_overrides_an_earlier_one():
    alone = run("--demo", "--entries", 1).stdout
    assert "more rows" in alone and run("--demo", "--entries", 9, "--entries", 1).stdout == alone


@pytest.mark.parametrize("line", ["--format csv --format csv", "-x ; --format csv",
                                  "-t --group-by thread", "-v -v -q -q"])
def test_a_value_may_be_given_again(line):
    assert run("lock", "--demo", *line.split()).returncode == 0


@pytest.mark.parametrize("view, option, first, second", [
    ("kwork", "-C", "0", "1"), ("kwork", "-k", "irq", "softirq"), ("kwork", "-n", "RCU", "TIMER"),
    ("lock", "-Y", "futex", "spinlock"), ("lock", "-F", "contended", "wait_max"),
    ("offcpu", "--callstack-filter", "futex", "sleep")])
def test_lists_add_up(view, option, first, second):
    whole = run(view, "--demo", option, f"{first},{second}").stdout
    assert whole == run(view, "--demo", option, first, option, second).stdout
    assert whole != run(view, "--demo", option, second).stdout


@pytest.fixture
def at_home(tmp_path):
    return {"env": {**ENVIRONMENT, "HOME": str(tmp_path)}, "cwd": "/"}


def test_an_option_s_path_may_begin_at_home(tmp_path, at_home):
    shutil.copy(SAMPLE, tmp_path / "in")
    (tmp_path / "config").touch()
    result = run("--input=~/in", "-o~/out", "--symfs=~", "--config=~/config", **at_home)
    assert result.returncode == 0 and "Findings:" in (tmp_path / "out").read_text()


def test_a_setting_s_path_may_begin_at_home(tmp_path, at_home):
    user = pwd.getpwuid(os.getuid())
    (tmp_path / "config").write_text("symfs = ~/debug\nreasons = '~/my rules'\n")
    (tmp_path / "debug").mkdir()
    (tmp_path / "my rules").touch()
    assert run("--demo", "--config", tmp_path / "config", **at_home).returncode == 0
    (tmp_path / "config").write_text(f"symfs = ~{user.pw_name}/no/such\n")
    one_message(run("--demo", "--config", tmp_path / "config"), 1, f"{user.pw_dir}/no/such")


@pytest.mark.parametrize("path", ["~no-such-user/x", "$HOME/x"])
def test_a_path_that_cannot_be_expanded_is_refused_by_line(tmp_path, path):
    (tmp_path / "config").write_text(f"\nreasons = {path}\n")
    one_message(run("--demo", "--config", tmp_path / "config"), 2, "config:2: reasons")


def test_a_setting_that_another_replaces_is_pointed_out(tmp_path):
    (tmp_path / "config").write_text("[lock]\nsort=max\n[kwork]\nsort=max\n[lock]\nsort=p99\n")
    result = run("--demo", "--config", tmp_path / "config")
    assert result.returncode == 0
    assert result.stderr.endswith("config:6: sort is set again, so line 2 has no effect\n")
