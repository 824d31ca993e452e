"""pxtop-static, in a root that holds nothing else; and terminals that a server does not know."""

import os
import pty
import re
import shutil
import subprocess
import termios

import pytest

from harness import (BUILD, ENVIRONMENT, IS_SANITIZED, PXTOP, SOURCE, make, one_message, read_until,
                     run, running)

pytestmark = [pytest.mark.skipif(IS_SANITIZED, reason="the sanitizers cannot be linked statically"),
              pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")]

CHROOT = shutil.which("chroot", path="/usr/sbin:/usr/bin")
# As ssh would bring it. The root has no locale at all.
UTF8 = {"LANG": "en_US.UTF-8"}
# Characters of two, three and four bytes, and of one and two columns.
WIDE = "é漢😀"


@pytest.fixture
def root(tmp_path, static):
    shutil.copy(static, tmp_path / "pxtop")
    return tmp_path


@pytest.fixture(scope="module")
def static():
    make("static")
    return BUILD / "pxtop-static"


def run_in(root, *arguments, env=UTF8):
    return run(*arguments, prefix=[CHROOT, root], program="/pxtop", env=env)


def draw(command, env, first_sent):
    """On a terminal, it must send that sequence, and show what is typed in the filter box."""
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (24, 120))
    with running(command, stdin=slave, stdout=slave, stderr=slave, env=env) as pxtop:
        read_until(master, first_sent, b"threads")
        for character in WIDE:
            os.write(master, f"/{character}".encode())
            read_until(master, character.encode())
            os.write(master, b"\r")
        os.write(master, b"q")
        assert pxtop.wait(20) == 0
    os.close(slave)
    os.close(master)


def capability(terminal, name):
    return subprocess.check_output(["tput", "-T", terminal, name]).rstrip(b"\0")


@pytest.mark.parametrize("form", ["text", "json"])
def test_the_demo_reads_as_it_does_in_the_ordinary_build(root, form):
    arguments = ["--demo", "--format", form]
    result = run_in(root, *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == run(*arguments, env={**ENVIRONMENT, "TZ": "UTC"}).stdout != ""
    assert os.listdir(root) == ["pxtop"]


@pytest.mark.parametrize("terminal, described_as, first_sent", [
    ("xterm-256color", "xterm-256color", "smcup"), ("tmux-256color", "tmux-256color", "civis"),
    ("linux", "linux", "civis"), ("vt100", "vt100", "smkx"), ("putty", "putty", "smcup"),
    ("xterm-ghostty", "xterm-256color", "smcup")])
def test_the_screen_is_drawn_in_utf8_by_a_built_in_description(root, terminal, described_as,
                                                               first_sent):
    draw([CHROOT, root, "/pxtop", "--demo"], {**UTF8, "TERM": terminal},
         capability(described_as, first_sent))


def test_the_ordinary_build_too_draws_for_a_terminal_and_a_locale_that_are_not_installed():
    draw([PXTOP, "--demo"], {"LANG": "xx_XX.UTF-8", "TERM": "xterm-nonesuch"},
         capability("xterm-256color", "smcup"))


@pytest.mark.parametrize("env, shown", [
    (UTF8, "é\\xcd\\xb8"), ({"LC_CTYPE": "de_DE.utf8"}, "é"), ({}, "\\xc3\\xa9"),
    ({**UTF8, "LC_ALL": "de_DE.ISO-8859-1"}, "\\xc3\\xa9")])
def test_only_what_the_locale_can_print_is_left_unescaped(root, env, shown):
    unassigned = "\u0378"
    one_message(run_in(root, "-i", f"é{unassigned}", env=env), 1, f"cannot read {shown}")


def test_debuginfod_is_refused_with_the_reason(root):
    result = run_in(root, "--demo", "--debuginfod", env={"DEBUGINFOD_URLS": "file:///nonexistent"})
    one_message(result, 1, "--debuginfod", "the static pxtop cannot load")


def test_every_file_that_would_be_installed_can_be_printed(root):
    unused_at_run_time = {"make-deb", "demo.data.zst"}
    files = {str(path.relative_to(SOURCE / "data")): path for path in (SOURCE / "data").rglob("*")
             if path.is_file() and path.name not in unused_at_run_time}
    files |= {"pxtop.1": SOURCE / "doc" / "pxtop.1", "NOTICES": BUILD / "pxtop-static.NOTICES"}
    listed = run_in(root, "--help").stdout.split("--print-file")[1]
    for name, path in files.items():
        assert f"  {name} " in listed
        assert run_in(root, "--print-file", name).stdout == path.read_text(encoding="utf-8")
    one_message(run_in(root, "--print-file", "nonesuch"), 2, " config ")
    one_message(run_in(root, "--print-file"), 2, " config ")


def test_the_notices_name_the_source_and_licence_of_each_library(static):
    notices = static.with_suffix(".NOTICES").read_text(encoding="utf-8")
    sources = set(re.findall(r"^    ([\w-]+)=\d\S+$", notices, re.M))
    assert {"glibc", "elfutils", "libbpf", "libtraceevent", "ncurses"} <= sources
    assert "Not from a Debian package" not in notices
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices and "Thomas E. Dickey" in notices
